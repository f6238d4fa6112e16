import os
from pathlib import Path

import numpy as np
import pytest

from pyptk import Item, Mesh, PointCloud, io
from pyptk.cloud import COLOR_FIELDS
from pyptk.data import transforms
from pyptk.data.objects import load_pool
from pyptk.data.surface import sample_surface
from pyptk.errors import DataError


def test_surfaces_are_sampled_by_area():
    corners = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 5], [3, 0, 5], [0, 3, 5], [np.nan, 0, 0]]
    mesh = Mesh(corners, {"x": np.array(corners)[:, 0]}, faces=[[0, 1, 2], [3, 4, 5], [0, 0, 1], [0, 1, 6]])
    cloud = sample_surface(mesh, 20_000, np.random.default_rng(0))
    large = cloud.positions[cloud.positions[:, 2] > 1]
    assert len(large) / len(cloud) == pytest.approx(0.9, abs=0.01)
    assert np.mean(large[:, :2].sum(1) < 1.5) == pytest.approx(0.25, abs=0.01)
    np.testing.assert_allclose(cloud.fields["x"], cloud.positions[:, 0])


def test_a_far_object_in_other_units_gives_the_same_pool(make_object):
    points = make_object("ball", 0) / 100
    near, far = (load_pool(Item(one), 50, [], cached=False) for one in (points * 1000, points + 6_000_000))
    np.testing.assert_allclose(near.positions, far.positions, atol=1e-6)


@pytest.mark.parametrize(("top", "dtype"), [(1, np.float32), (255, np.uint8), (255, np.float64), (65535, np.uint16)])
def test_colour_depth_is_decided_per_object(top, dtype):
    cloud = PointCloud(np.eye(3), dict(zip(COLOR_FIELDS, (np.eye(3) * top).astype(dtype), strict=True)))
    assert load_pool(Item(cloud), 9, COLOR_FIELDS, cached=False).fields["green"].tolist() == [0, 1, 0]


def test_the_cache_is_used_and_notices_changes(monkeypatch):
    reads = []
    monkeypatch.setattr(io, "read", lambda path, read=io.read: reads.append(path) or read(path))
    pools = []
    for seed in (0, 1):
        np.save("large.npy", np.random.default_rng(seed).random((20_000, 4)))
        os.utime("large.npy", (0, 0))
        pools += [load_pool(Item(Path("large.npy")), 50, ["column4"], cached=True) for _ in range(2)]
    assert len(reads) == 2
    assert pools[0].digest == pools[1].digest != pools[2].digest
    np.testing.assert_array_equal(pools[2].positions, pools[3].positions)
    np.testing.assert_array_equal(pools[2].fields["column4"], pools[3].fields["column4"])


@pytest.mark.parametrize(
    "source", [np.empty((0, 3)), np.full((4, 3), np.nan), Mesh(np.zeros((3, 3)), faces=[[0, 1, 2]]), np.zeros(3)]
)
def test_unusable_objects_are_named(source):
    with pytest.raises(DataError, match=r"^thing: "):
        load_pool(Item(source, name="thing"), 9, [], cached=False)


@pytest.mark.parametrize("rotate", ["none", "quarter", "up", "any"])
def test_turns_are_rotations(rotate):
    rng = np.random.default_rng(0)
    maps = np.array([transforms.random_linear_map(rng, 3, stretch=0, mirror=False, rotate=rotate) for _ in range(2000)])
    np.testing.assert_allclose(maps @ maps.transpose(0, 2, 1), np.broadcast_to(np.eye(3), maps.shape), atol=1e-6)
    np.testing.assert_allclose(np.linalg.det(maps), 1, atol=1e-5)
    mean = {"none": [1, 1, 1], "any": [0, 0, 0]}.get(rotate, [0, 0, 1])
    np.testing.assert_allclose(maps.mean(0), np.diag(mean), atol=0.06)


def test_a_sensors_zero_rows_are_not_part_of_the_object(make_object):
    points = make_object("ball", 0) + 50
    clean, padded = (
        load_pool(Item(rows), 200, [], cached=False) for rows in (points, np.pad(points, ((0, 30), (0, 0))))
    )
    assert np.array_equal(clean.positions, padded.positions)
    assert padded.dropped == 30
