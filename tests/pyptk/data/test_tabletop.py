import numpy as np
import pytest

import pyptk
from ptk_datasets.solids import box, lathe
from pyptk.data.transforms import turns
from pyptk.data.views.tabletop import find_objects
from pyptk.errors import DataError

CAN = lathe([0, 0.04, 0.04, 0], [0, 0, 0.12, 0.12], 32)
BOWL = lathe([0, 0.03, 0.07, 0.085], [0.003, 0.003, 0.04, 0.09], 32)
TUB = lathe([0, 0.1, 0.105], [0.004, 0.004, 0.07], 32)
THINGS = [box((0.2, 0.1, 0.05), (-0.2, 0.7, 0)), CAN + np.array([-0.035, 0.7, 0]), BOWL + np.array([0.2, 0.9, 0])]
ROOM = [box((9, 9, 0.1), (0, 2, -0.8)), box((9, 0.1, 4), (0, 1.3, -0.8)), box((0.05, 0.05, 0.7), (0.38, 0.55, -0.71))]


def overlaps(objects, truth, count):
    """Each true object's best IoU."""
    return [
        max((truth[rows] == one).sum() / ((truth == one).sum() + (truth[rows] != one).sum()) for rows in objects)
        for one in range(count)
    ]


@pytest.mark.parametrize("noise", [0, 0.0015])
@pytest.mark.parametrize("elevation", [25, 45, 90])
def test_objects_close_together_are_told_apart(make_frame, noise, elevation):
    points, truth = make_frame(THINGS, noise=noise, elevation=elevation)
    objects = find_objects(points).objects
    assert len(objects) == 3
    assert min(overlaps(objects, truth, 3)) > 0.8
    assert list(map(len, objects)) == sorted(map(len, objects), reverse=True)


def test_a_vessels_floor_is_part_of_it_and_the_table_seen_through_a_ring_is_not(make_frame):
    things = [TUB + np.array([-0.15, 0.8, 0]), lathe([0.1, 0.105], [0, 0.07], 32) + np.array([0.15, 0.8, 0])]
    points, truth = make_frame(things, elevation=55)
    assert min(overlaps(find_objects(points).objects, truth, 2)) > 0.85


@pytest.mark.parametrize("elevation", [20, 50])
def test_a_larger_wall_or_floor_is_not_the_table(make_frame, elevation):
    points, truth = make_frame(THINGS[::2], background=ROOM, elevation=elevation, distance=1.4, table=(0.8, 0.7))
    objects = find_objects(points).objects
    assert len(objects) == 2
    assert min(overlaps(objects, truth, 2)) > 0.7


@pytest.mark.parametrize("elevation", [25, 50, 85])
def test_a_large_box_that_carries_or_touches_something_is_not_the_table(make_frame, elevation):
    things = [box((0.4, 0.3, 0.12), (0, 0.8, 0)), CAN + np.array([0, 0.8, 0.12]), CAN + np.array([0.1, 0.61, 0])]
    points, truth = make_frame(things, elevation=elevation)
    (pile,) = find_objects(points).objects
    assert overlaps([pile], np.minimum(truth, 0), 1)[0] > 0.9


@pytest.mark.parametrize("elevation", [45, 90])
def test_an_empty_table_or_a_narrow_belt_wins_over_the_floor(make_frame, elevation):
    empty, _ = make_frame([], background=ROOM[:1], elevation=elevation, table=(0.7, 0.5))
    table = find_objects(empty)
    assert (table.objects, table.plane[3]) == ([], pytest.approx(0.9 * np.sin(np.radians(elevation)), abs=0.01))
    points, truth = make_frame(
        [box((0.12, 0.1, 0.1), (0, 0.8, 0))], background=ROOM[:1], elevation=elevation, table=(2, 0.2)
    )
    assert overlaps(find_objects(points).objects, truth, 1)[0] > 0.8


def test_a_bracket_is_no_vessel(make_frame):
    arms = np.concatenate([box((0.2, 0.02, 0.04), (0.1, 0, 0)), box((0.02, 0.2, 0.04), (0, -0.1, 0))])
    things = [arms @ turns([0, 0, np.pi / 4]) + [0, 0.95, 0], CAN * [0.4, 0.4, 1 / 3] + [0, 0.7, 0]]
    assert len(find_objects(make_frame(things)[0]).objects) == 2


def test_units_order_and_marks_for_no_depth_change_little(make_frame):
    points, _ = make_frame(THINGS)
    expected = find_objects(points).objects
    assert all(map(np.array_equal, find_objects(np.nan_to_num(points) * 1024).objects, expected))
    order = np.random.default_rng(0).permutation(len(points))
    for rows, same in zip(find_objects(points[order]).objects, expected, strict=True):
        assert len(np.setxor1d(order[rows], same)) < 0.03 * len(same)


def test_a_plane_from_the_empty_table_serves_again(make_frame):
    empty = find_objects(make_frame([])[0])
    assert empty.objects == []
    points, truth = make_frame(THINGS)
    again = find_objects(points, plane=empty.plane)
    assert again.plane == pytest.approx(empty.plane)
    assert min(overlaps(again.objects, truth, 3)) > 0.8
    with pytest.raises(DataError, match="camera moved"):
        find_objects(make_frame(THINGS, elevation=80, distance=1.5)[0], plane=empty.plane)
    for shift in (-0.03, -0.01, 0.005, 0.015):
        with pytest.raises(DataError, match="camera moved"):
            find_objects(points, plane=np.add(empty.plane, [0, 0, 0, shift]).tolist())


def test_range_and_trained_sizes_leave_things_out(make_frame):
    points, truth = make_frame([CAN + np.array([0, 0.55, 0]), box((0.3, 0.2, 0.2), (0, 1.1, 0))])
    for table in (find_objects(points, reach=0.85), find_objects(points, spreads=(0.03, 0.04))):
        assert len(table.objects) == 1
        assert overlaps(table.objects, truth, 1)[0] > 0.8
    assert len(table.unfit) == 1


def test_frames_without_a_table_are_refused(make_frame):
    rng = np.random.default_rng(0)
    for points, cause in (
        (np.full((50, 3), np.nan), "no 3D points"),
        (rng.random((50, 2)), "no 3D points"),
        (np.ones((50, 3)), "No table"),
        (rng.normal(size=(9000, 3)), "No table"),
        (np.c_[rng.random((9000, 2)), rng.normal(0, 0.001, 9000)], "camera's frame"),
    ):
        with pytest.raises(DataError, match=cause):
            find_objects(points)


@pytest.mark.parametrize("step", [1, 2])
def test_real_frames(real_data, step):
    for path in sorted((real_data / "tabletop").glob("*.pcd")):
        cloud = pyptk.read(path).select(np.arange(480 * 640).reshape(480, 640)[::step, ::step].ravel())
        truth = cloud.fields["classification"].astype(int) // 10 - 2
        objects = find_objects(cloud.positions).objects
        assert len(objects) == truth.max() + 1, path.name
        assert min(overlaps(objects, truth, len(objects))) > 0.8, path.name
