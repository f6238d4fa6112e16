import json
import re
import shlex
import shutil
import socket
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from PIL import Image

import pyptk
from benchmarks import browser

pytestmark = pytest.mark.skipif(not browser.CHROMIUM, reason="needs Chromium on the PATH")

MARKUP = "<img src=x onerror=\"window.ran=1\"> & 'é' {{ 7 }}"


@pytest.fixture(scope="module")
def chromium():
    with browser.opened() as opened:
        yield opened


@pytest.fixture
def page(chromium):
    """It must end with no error, having run none of a name's markup, and having asked no other host."""
    page, asked, errors = chromium.new_page(viewport=browser.WINDOW), [], []
    page.on("request", lambda request: asked.append(urlsplit(request.url)))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    assert (page.evaluate("window.ran"), errors) == (None, [])
    assert {url.hostname for url in asked if url.scheme not in ("data", "blob")} <= {None, "127.0.0.1"}
    page.close()


def drawn(page):
    return page.evaluate("window.__viserTestpoints?.rendererInfo.render.points")


def test_the_viewer_hides_classes_and_changes_colours(page, tiles, trained_on_tiles):
    tile = shutil.copy(tiles / "test/c.laz", f"{MARKUP}.laz")
    codes = pyptk.load(trained_on_tiles.path).predict(tile).labels
    with pyptk.view(tile, model=trained_on_tiles.path, port=0) as viewer:
        page.goto(viewer.url)
        browser.wait_until(lambda: drawn(page) == len(codes))
        assert page.get_by_text(tile).is_visible()
        red, green, blue = np.median(browser.scene(page), axis=0)
        assert red > green > blue  # The ground's colour.

        page.get_by_label("2 ground").click()
        browser.wait_until(lambda: drawn(page) == (codes != 2).sum())
        page.get_by_label("Colour by").first.click()
        offered = page.get_by_role("option").all_inner_texts()
        assert offered[:6] == ["prediction", "class", "error", "confidence", "height", "intensity"]
        page.get_by_role("option", name="error").click()
        page.get_by_label("wrong").wait_for()
        browser.wait_until(lambda: drawn(page) == len(codes))
        red, green, blue = np.median(browser.scene(page), axis=0)
        assert red < green < blue  # That of right answers.


def test_the_command_serves_all_points_to_this_machine_and_page_alone(page):
    np.save("cloud.npy", np.random.default_rng(0).random((90_000, 3)) * (1, 1, 0))
    with browser.viewing("cloud.npy", "--port", 0) as url:
        port = urlsplit(url).port
        with socket.socket() as elsewhere:
            assert elsewhere.connect_ex(("127.0.0.2", port))
        with page.expect_websocket() as opening:
            page.goto(url)
        browser.wait_until(lambda: drawn(page) == 90_000)
        assert opening.value.url.startswith(f"ws://127.0.0.1:{port}")


def test_another_site_gets_no_points():
    import viser
    from websockets.exceptions import ConnectionClosed
    from websockets.sync.client import connect

    with pyptk.view(np.eye(3), port=0) as viewer:
        asking = {
            "uri": viewer.url.replace("http", "ws"),
            "subprotocols": [f"viser-v{viser.__version__}"],
            "proxy": None,
        }
        with connect(**asking, origin=viewer.url) as own:
            assert own.recv(10)
        with connect(**asking, origin="http://localhost:1") as foreign, pytest.raises(ConnectionClosed):
            foreign.recv(10)


def test_a_runs_report(page, trained_on_tiles):
    run, scores = trained_on_tiles, trained_on_tiles.scores["test"]
    page.goto(Path(shutil.copy(run.report_path, "alone.html")).absolute().as_uri())
    assert f"{scores.mean_iou:.1%}" in page.locator(".card").first.inner_text()
    cells = page.locator(".matrix td").evaluate_all("cells => cells.map(cell => cell.title)")
    assert [int(cell.replace(",", "") or 0) for cell in cells] == np.ravel(scores.confusion).tolist()
    assert page.locator("#classes tbody tr").count() == len(scores.per_class)
    rows = len((run.path / "metrics.csv").read_text().splitlines()) - 1
    assert page.locator("polyline").evaluate_all("lines => lines.map(line => line.points.length)") == [rows] * 4
    for section in ("#typical", "#worst"):
        widths = page.locator(f"{section} img").evaluate_all("images => images.map(image => image.naturalWidth)")
        assert len(widths) % 3 == 0
        assert min(widths) > 100
    assert page.locator("#settings pre").text_content() == (run.path / "config.toml").read_text()
    assert page.locator("#command pre").text_content() == f"ptk train --config {run.path / 'config.toml'}"
    page.screenshot(path="page.png")
    assert np.asarray(Image.open("page.png")).std() > 10


def test_an_evaluations_report_keeps_names_as_text_and_its_command_repeats_it(page, ptk, objects, tiny):
    shutil.copytree(objects, MARKUP)
    Path(MARKUP, "ball").rename(Path(MARKUP, MARKUP))
    shutil.copy(objects / "rod/0.xyz", Path(MARKUP, "disc", f"{MARKUP}.xyz"))
    pyptk.train("convpoint-cls", MARKUP, overrides=tiny | {"train.steps": 40}, output="a run")
    options = ("--split", "train", "--votes", "1,2", "--points", 48, "--set", "model.neighbors=4,16", "--seed", 3)
    first = json.loads(ptk("evaluate", "a run", MARKUP, *options, "--json")[1])

    page.goto(Path(first.pop("report")).absolute().as_uri())
    assert page.title() == f"convpoint-cls on {MARKUP}"
    assert MARKUP in page.locator("#classes tbody th").all_inner_texts()
    assert re.search(re.escape(f"{MARKUP}.xyz"), page.locator("#worst").inner_text())
    assert page.locator(".card").count() == 2
    command = shlex.split(page.locator("#command pre").text_content())
    assert json.loads(ptk(*command[1:], "--json", "--no-report")[1]) == first
    assert len(list(Path("evaluations").iterdir())) == 1
