from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageColor

import pyptk
from pyptk.data.thinning import Thinner
from pyptk.viz import colors, curves, raster


def share_of(color, path):
    """Of the pixels above the legend that are not white: those of that hue, however shaded."""
    pixels = np.asarray(Image.open(path), float)[60:-60].reshape(-1, 3)
    pixels, wanted = pixels[pixels.min(1) < 250], np.array(ImageColor.getrgb(color))
    return np.mean(pixels @ wanted / np.linalg.norm(pixels, axis=1) / np.linalg.norm(wanted) > 0.9995)


GROUND, BUILDING = (colors.code_key(code, asprs=True).color for code in (2, 6))


@given(st.integers(0, 1000), st.floats(0.5, 3))
def test_the_depth_buffer_equals_a_search_of_all_discs(seed, radius):
    pixels = np.random.default_rng(seed).uniform(0, (12, 9, 50), (15, 3))
    nearest = raster._nearest(pixels, radius, 12, 9)
    for (row, column), found in np.ndenumerate(nearest):
        distances = np.hypot(*(pixels[:, :2].astype(int) - (column, row)).T)
        depths = np.where(distances <= radius, pixels[:, 2] + distances**2 / radius / 2, np.inf)
        assert (found == raster._EMPTY) == np.isinf(depths.min())
        assert found == raster._EMPTY or depths[found & 0xFFFFFFFF] < depths.min() + 0.13


@given(st.integers(0, 1000), st.integers(1, 9), st.sampled_from([1e-3, 1, 1e4]))
def test_thinning_keeps_real_points_from_everywhere(seed, chunks, scale):
    points = np.random.default_rng(seed).random((9000, 3)) * (scale, scale, scale / 100)
    points = np.vstack([points[np.argsort(points[:, 0])], [3 * scale, 0, 0]])
    thinner = Thinner(1000)
    for rows in np.array_split(np.arange(len(points)), chunks):
        thinner.add(pyptk.PointCloud(points[rows], {"row": rows}))
    kept = thinner.cloud()
    assert 150 < len(kept) <= 1000
    assert (kept.positions == points[kept.fields["row"]]).all()
    assert pyptk.ops.knn(kept.positions, points, 1).distances.max() < scale / 5


def test_classes_have_their_colours_and_can_be_hidden(ptk, tiles):
    assert ptk("view", tiles / "test", "--png", "all.png")[0] == 0
    assert ptk("view", tiles / "test", "--png", "less.PNG", "--hide", "Ground,5")[0] == 0
    assert share_of(GROUND, "all.png") > 0.3 > share_of(BUILDING, "all.png") > 0.02
    assert share_of(GROUND, "less.PNG") < 0.01
    assert share_of(BUILDING, "less.PNG") > 0.3


def test_errors_are_those_of_the_scores(trained_on_tiles, tiles):
    pyptk.view(tiles / "test", model=trained_on_tiles.path, color="error", png="errors.png")
    wrong = 1 - trained_on_tiles.scores["test"].overall_accuracy
    assert wrong / 4 < share_of(colors.WRONG.color, "errors.png") < 4 * wrong


def test_a_stray_point_and_a_far_origin_change_nothing(tiles):
    cloud = pyptk.read(tiles / "test/c.laz")
    strayed = pyptk.PointCloud(np.vstack([cloud.positions, cloud.positions[0] + 1e6, [np.nan] * 3]))
    for name, points in {"near": cloud.positions - cloud.positions[0], "far": strayed}.items():
        pyptk.view(points, png=f"{name}.png")
    near, far = (np.asarray(Image.open(f"{name}.png").resize((60, 40)), float) for name in ("near", "far"))
    assert np.abs(near - far).mean() < 3


@pytest.mark.parametrize("points", [np.zeros((1, 3)), np.ones((600, 3)), np.eye(3), np.arange(40).reshape(20, 2)])
def test_degenerate_clouds_are_drawn(points):
    pyptk.view(points, png="picture.png")
    assert np.asarray(Image.open("picture.png"))[54:-54].min() < 200


def test_objects_are_coloured_by_their_predicted_names(trained, objects):
    pyptk.view([objects / "ball/0.xyz", objects / "rod/0.xyz"], model=trained.path, png="objects.png")
    ball, disc, rod = (share_of(colors.numbered_color(number), "objects.png") for number in range(3))
    assert min(ball, rod) > 0.02 > disc


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--color", "intesity"], "Did you mean intensity"),
        (["--color", "error"], "needs --model"),
        (["--hide", "water"], "Unknown entry of the legend 'water'"),
        (["--votes", "2"], "add --model"),
        (["missing.laz"], "no such file"),
    ],
)
def test_mistakes_leave_no_picture(ptk, tiles, arguments, message):
    code, _, said = ptk("view", tiles / "test", "--png", "picture.png", *arguments)
    assert (code, message in said, list(Path().glob("*png*"))) == (1, True, [])


@given(st.lists(st.floats(-1e6, 1e6, width=32) | st.just(float("nan")), min_size=1, max_size=900))
def test_a_curve_stays_inside_its_axes(values):
    chart = curves.chart("", {"line": list(enumerate(values))})
    assert (chart is None) == np.isnan(values).all()
    for x, y in chart.lines[0].points if chart else ():
        assert curves.LEFT <= x <= curves.RIGHT
        assert curves.TOP <= y <= curves.BOTTOM


def test_rendered_views_stand_upright_and_side_by_side():
    Path("cad").mkdir()
    trimesh.creation.box((160, 90, 50)).export("cad/box.stl")
    pyptk.render("cad", output="views", units="mm", views=8)
    pyptk.view("views", png="usual.png")
    pyptk.view("views", png="asked.png", up="-y", apart=True)
    assert Path("usual.png").read_bytes() == Path("asked.png").read_bytes()
