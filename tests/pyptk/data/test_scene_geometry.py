import numpy as np
import pytest

from pyptk import Item, PointCloud
from pyptk.data.scenes import geometry, spill, tiles
from pyptk.data.scenes.blocks import blocks_of
from pyptk.data.scenes.scene import Needs, open_scenes
from pyptk.data.scenes.variants import variants
from pyptk.io import edits


def features_of(points, voxel=0.25):
    table = np.empty((len(points), len(geometry.NAMES)), np.float32)
    geometry.write_features(points, voxel, table)
    return dict(zip(geometry.NAMES, table.T, strict=True))


def metres(feature, voxel=0.25):
    return np.copysign(np.expm1(np.abs(feature)), feature) * voxel / 4


@pytest.fixture
def slope():
    """A 30 % slope, and last a bush 1 m above it."""
    rng = np.random.default_rng(0)
    across = np.concatenate([rng.uniform(-15, 15, (6000, 2)), rng.uniform(0, 0.4, (10, 2))])
    return np.column_stack([across, 0.3 * across[:, 0] + (np.arange(len(across)) >= 6000)])


def test_heights_above_minima_equal_a_search_of_all_points(slope):
    points = slope[-1500:] * (0.3, 0.3, 1)
    near = np.linalg.norm(points[:, None] - points, axis=2) <= 2.5
    assert near.sum(1).min() >= 4
    for size in (2, 8):
        cells = np.floor(points[:, :2] / 0.25) // size
        around = (np.abs(cells[:, None] - cells) <= 1).all(2)
        expected = points[:, 2] - np.where(around, points[:, 2], np.inf).min(1)
        assert np.allclose(metres(features_of(points)[f"above@{size}"]), expected, atol=1e-4)
        expected = np.where(around, points[:, 2], -np.inf).max(1) - points[:, 2]
        assert np.allclose(metres(features_of(points)[f"below@{size}"]), expected, atol=1e-4)


def test_heights_over_the_ground_follow_a_slope_and_ignore_a_stray(slope):
    found = features_of(np.concatenate([[(0.2, 0.2, -50)], slope]))
    assert np.allclose(metres(found["over@16"])[1:], np.arange(len(slope)) >= 6000, atol=1e-3)
    assert np.abs(metres(found["smoothed@2"])[1:] - (np.arange(len(slope)) >= 6000)).mean() < 0.08
    assert metres(found["above@32"])[1:].max() < 6


def test_no_point_beyond_the_reach_matters():
    rng = np.random.default_rng(0)
    points = rng.uniform(0, (70, 8, 3), (8000, 3))
    kept = points[:, 0] < 20.1 + geometry.REACH * 0.25
    whole, part = features_of(points), features_of(points[kept])
    assert all(np.array_equal(whole[name][points[:, 0] < 20.1], part[name][points[kept, 0] < 20.1]) for name in whole)


def test_variants_thin_the_points_and_keep_heights_above_the_ground(slope):
    cloud = PointCloud(np.concatenate([slope, slope + np.array([0, 0, 2])]), {"row": np.arange(2 * len(slope))})
    varied = variants(6, 1.0, 0)[-1].applied(cloud, 4, 0)
    assert 0.2 < len(varied) / len(cloud) < 0.95
    lifts = np.full(len(cloud), np.nan)
    lifts[varied.fields["row"]] = (varied.positions - cloud.positions[varied.fields["row"]])[:, 2]
    assert np.nanmax(np.abs(lifts[: len(slope)] - lifts[len(slope) :])) < 1e-9
    assert np.nanstd(lifts) > 0.3


def test_voxels_that_every_chunk_repeats_count_once(monkeypatch):
    monkeypatch.setattr(edits, "CHUNK_POINTS", 3000)
    monkeypatch.setattr(tiles, "_RECORDS_AT_ONCE", 5000)
    monkeypatch.setattr(spill, "_CROWDED", 10)
    points = np.random.default_rng(0).uniform(0, (10, 10, 1), (60_000, 3))
    (scene,) = open_scenes([Item(points)], Needs(()), up="z", given="m", trained=None)
    tiled = tiles.TiledScene(scene, tiles.Voxelling(0.5, 4, (), geometry=False), None)
    assert tiled.own_records > 15_000
    (box,) = tiled.boxes(2000)
    tile = tiled.tile(box)
    assert len(tile.own) == len(np.unique(np.floor(scene.local(points) / 0.5), axis=0))
    for start, voxels in tile.spans:
        records = tiled.spill.table.read(start, start + len(voxels))["xyz"]
        assert np.array_equal(np.floor(records / 0.5), np.floor(tile.positions[voxels] / 0.5))
    assert sum(len(voxels) for _, voxels in tile.spans) == tiled.own_records
    tiled.close()


@pytest.mark.parametrize("spacing", [0.002, 0.25, 7])
def test_the_spacing_is_found_at_any_scale(spacing):
    points = np.random.default_rng(0).uniform(0, (300 * spacing, 300 * spacing, spacing), (90_000, 3))
    (scene,) = open_scenes([Item(points)], Needs(()), up="z", given="m", trained=None)
    assert scene.survey.spacing == pytest.approx(spacing, rel=0.1)


def test_a_stray_costs_a_block_no_precision():
    points = np.random.default_rng(0).uniform(0, 20, (3000, 3)) + 6e6
    points[1000] = 0
    (scene,) = open_scenes([Item(points)], Needs(()), up="z", given="m", trained=None)
    (block,) = blocks_of(scene, tiles.Voxelling(0.1, 8, (), geometry=False), most_voxels=9000, variant=None)
    assert len(np.unique(block.positions[:, 1])) > 2900
