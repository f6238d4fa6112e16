import numpy as np
import pytest

from ptk_datasets.solids import as_mesh, box, lathe
from pyptk import Mesh
from pyptk.data import transforms
from pyptk.data.views import camera
from pyptk.data.views.camera import Camera, Subject, view_counts
from pyptk.errors import DataError, UsageError

CUBE = as_mesh([box((1, 1, 1), (0, 0, 0))])
BALL = as_mesh([lathe(np.sin(np.linspace(0, np.pi, 60)), np.cos(np.linspace(0, np.pi, 60)), 120)])


def views(mesh, count, points=300, up="z", metres=1.0, **settings):
    rng, subject = np.random.default_rng(0), Subject(mesh)
    return [Camera(**settings).view(subject, points, rng, up=up, metres=metres) for _ in range(count)]


@pytest.mark.parametrize(("pose", "uniform"), [("any", True), ("euler", False)])
def test_rotations_are_uniform_but_for_the_papers(pose, uniform):
    """Under uniform rotations, each entry of the matrix is uniform from -1 to 1."""
    rng = np.random.default_rng(0)
    turns = np.array([camera._turn(pose, rng) for _ in range(4000)])
    np.testing.assert_allclose(np.linalg.det(turns), 1)
    assert (np.abs(np.sort(turns.reshape(-1, 9), axis=0) - np.linspace(-1, 1, 4000)[:, None]).max() < 0.06) == uniform


@pytest.mark.parametrize("up", ["x", "y", "z"])
def test_an_upright_cone_is_seen_from_above_with_its_tip_at_the_top(up):
    cone = as_mesh([lathe([0, 0.2, 0], [0, 0, 3])])
    cone.positions = cone.positions[:, np.argsort(transforms.Z_UP_ORDER[up])]
    for view in views(cone, 20, up=up, pose="upright", noise=0):
        top, bottom = np.array_split(view[np.argsort(view[:, 1])], 8)[::7]
        assert top[:, 0].std() < bottom[:, 0].std()
        assert top[:, 2].mean() < bottom[:, 2].mean()


def test_thin_meshes_still_give_every_point():
    ring = as_mesh([lathe(1 + 0.01 * np.cos(np.arange(5) * np.pi / 2), 0.01 * np.sin(np.arange(5) * np.pi / 2))])
    assert {len(np.unique(view, axis=0)) for view in views(ring, 5, points=2048, noise=0)} == {2048}


def test_views_of_one_flat_side_are_dropped():
    def flat(**settings):
        return sum(np.linalg.eigvalsh(np.cov(view.T))[0] < 1e-6 for view in views(CUBE, 150, noise=0, **settings))

    assert flat() == 0 < flat(informative=False)


def test_a_sheet_is_seen_but_not_edge_on():
    sheet = Mesh([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]], faces=[[0, 1, 2], [0, 2, 3]])
    assert min(np.linalg.eigvalsh(np.cov(view[:, :2].T))[0] for view in views(sheet, 100, noise=0)) > 5e-4


@pytest.mark.parametrize(("units", "noisy"), [(None, False), ("mm", True)])
def test_parts_with_units_have_noise_and_real_size(units, noisy):
    settings = Camera(distance=(0.02, 0.02) if units else None).for_units(units)
    for view in views(BALL, 5, metres=0.001, **dict(settings)):
        view = view.astype(np.float64)
        *center, _ = np.linalg.lstsq(np.c_[2 * view, np.ones(len(view))], (view**2).sum(1), rcond=None)[0]
        radii = np.linalg.norm(view - center, axis=1) / 0.001
        assert radii.mean() == pytest.approx(1, abs=0.03)
        assert (0.002 < radii.std() < 0.04) == noisy
        assert center[2] == pytest.approx(0.02, rel=0.01) or not units


def test_a_real_lens_sets_the_number_of_points():
    (view,) = views(BALL, 1, points=10_000, metres=0.05, intrinsics="525,525,319.5,239.5", distance="1,1", noise=0)
    assert len(view) == pytest.approx(np.pi * (525 * 0.05) ** 2, rel=0.02)
    with pytest.raises(DataError, match="smaller than a pixel"):
        views(BALL, 1, metres=1e-3, intrinsics="5,5,319.5,239.5", distance="1,1")
    with pytest.raises(DataError, match="in metres"):
        views(BALL, 1, metres=0.05, distance="500,1000")
    with pytest.raises(UsageError, match="--units"):
        Camera(distance=(1, 2)).for_units(None)


def test_stray_vertices_and_broken_faces_do_not_shrink_the_mesh():
    positions = np.concatenate([CUBE.positions, [[1e9, 0, 0], [np.nan, 0, 0]]])
    subject = Subject(Mesh(positions, faces=np.concatenate([CUBE.faces, [[0, 1, len(positions) - 1]]])))
    assert subject.radius == pytest.approx(3**0.5 / 2)


def test_classes_get_as_many_views():
    assert view_counts(np.array([0, 1, 0, 0, 5]), 10).tolist() == [3, 10, 3, 4, 10]
    assert view_counts(np.array([0, 0, 0]), 2).tolist() == [1, 1, 1]


def test_occlusion_hides_at_most_half():
    rng, (view,) = np.random.default_rng(0), views(CUBE, 1, noise=0)
    shares = [transforms.unoccluded(view, rng).mean() for _ in range(100)]
    assert 0.5 <= min(shares) < 0.6
    assert 0.9 < max(shares) < 1
