"""Headless Chromium, which draws in software here, and `ptk view` in it. The tests use this too."""

import io
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import Image

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
_FLAGS = (
    *("--use-angle=swiftshader", "--enable-unsafe-swiftshader"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)
WINDOW = {"width": 1280, "height": 720}
_SCENE = {"x": 320, "y": 160, "width": 560, "height": 480}
"""Between viser's notices and its panel."""


@contextmanager
def opened() -> Iterator:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=_FLAGS) as browser:
        yield browser


@contextmanager
def viewing(*arguments: object) -> Iterator[str]:
    """Runs `ptk view`, and yields its address."""
    command = [sys.executable, "-m", "ptk_cli", "view", "--no-browser", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.terminate()


def wait_for_points(page, fewest: int = 1) -> None:
    """Until a frame with that many points has been drawn, which reading a pixel back waits for."""
    page.wait_for_function(f"window.__viserTestpoints?.rendererInfo.render.points >= {fewest}", timeout=90_000)
    page.evaluate("""() => {
        const gl = window.__viserMutable.canvas.getContext("webgl2");
        gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4));
    }""")


def scene(page) -> np.ndarray:
    """(pixels, 3): the colours in the middle of the 3D view, less the white background."""
    pixels = np.asarray(Image.open(io.BytesIO(page.screenshot(clip=_SCENE))).convert("RGB"), int).reshape(-1, 3)
    return pixels[pixels.min(1) < 240]


def wait_until(holds, seconds: float = 60) -> None:
    end = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < end, "The page did not get there in time."
