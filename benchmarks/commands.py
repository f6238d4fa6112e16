"""Each command from its start to its exit, with an empty cache. Needs 60 bytes of disk for each point."""

import dataclasses
import os
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks import browser, inputs
from benchmarks.processes import ptk
from benchmarks.timing import Cost, Row
from ptk_datasets import solids, town
from pyptk import registry

_SMALL_SCENE = 10_000
_VIEW = "ptk view, until on screen"
_BRIEF = ("--set=train.steps=10", "--votes=1")


def rows(choice: inputs.Choice) -> Iterator[Row]:
    device = f"--device={choice.device}"
    _apart(_save_objects)
    objects = ("train", "convpoint-cls", "objects", *_BRIEF, device)
    ptk(*objects, "-o", "classifier")
    if not choice.model:
        ptk(
            "train",
            "convpoint-seg",
            "town",
            "--set=dataset.train=1",
            "--set=dataset.test=0",
            *_BRIEF[:1],
            "-o",
            "labeller",
        )
    labeller = choice.model or "labeller"

    small = {
        "--help": ("--help",),
        "list": ("list",),
        "doctor": ("doctor",),
        "new-plugin": ("new-plugin", "timed"),
        "check": ("check", "convpoint-cls"),
        "export": ("export", "classifier", "-o", "out/model.onnx"),
        "render, 2,000 views": ("render", "meshes", "--views=200", "-o", "out"),
        "train, 200 objects, 10 steps": (*objects, "-o", "out"),
        "evaluate, 200 objects": ("evaluate", "classifier", "objects", "--split=train", device),
        "predict, 200 objects": ("predict", "classifier", "objects", device),
        "predict, one object": ("predict", "classifier", next(Path("objects").glob("*/*")), device),
    }
    for name, arguments in small.items():
        if choice.wants(f"ptk {name}"):
            yield Row(f"ptk {name}", None, _cold(*arguments))

    large = {
        "info": ("info", "scene.laz"),
        "view --png": ("view", "scene.laz", "--png", "out/scene.png"),
        "train, 10 steps": ("train", "convpoint-seg", "scene.laz", *_BRIEF, device, "-o", "out"),
        "evaluate": ("evaluate", labeller, "scene.laz", "--split=train", device),
        "predict": ("predict", labeller, "scene.laz", device, "-o", "out/scene.laz"),
    }
    wanted = {name: arguments for name, arguments in large.items() if choice.wants(f"ptk {name}, scene")}
    viewed = browser.CHROMIUM and choice.wants(_VIEW)
    for size in (_SMALL_SCENE, *choice.large_sizes) if wanted or viewed else ():
        _apart(_save_scene, choice, size)
        if viewed:
            yield Row(_VIEW, size, _until_on_screen("scene.laz"))
        for name, arguments in wanted.items():
            row = Row(f"ptk {name}, scene", size, _cold(*arguments))
            alone = {"one thread": _cold(*arguments, OMP_NUM_THREADS="1")} if (name, size) == ("predict", 10**6) else {}
            yield dataclasses.replace(row, peers=alone, note=f"{size / row.ours.seconds:,.0f} points/s")


def _cold(*arguments: object, **environment: str) -> Cost:
    for folder in ("out", os.environ["PTK_CACHE"]):
        shutil.rmtree(folder, ignore_errors=True)
    return ptk(*arguments, **environment)


def _until_on_screen(file: str) -> Cost:
    with browser.opened() as chromium:
        page, start = chromium.new_page(viewport=browser.WINDOW), time.perf_counter()
        with browser.viewing(file) as url:
            page.goto(url)
            browser.wait_for_points(page)
            return Cost(time.perf_counter() - start)


def _apart(job, *arguments: object) -> None:
    """In another process, so that this one stays smaller than those that it measures."""
    with ProcessPoolExecutor(1) as pool:
        pool.submit(job, *arguments).result()


def _save_scene(choice: inputs.Choice, size: int) -> None:
    town.write_laz(Path("scene.laz"), choice.pieces(choice.scene_kind, size))


def _save_objects() -> None:
    import trimesh

    for number, item in enumerate(registry.datasets.create("shapes", train=20).splits["train"]):
        Path("objects", item.label).mkdir(parents=True, exist_ok=True)
        np.savetxt(Path("objects", item.label, f"{number}.xyz"), item.source().positions, "%.5f")
    Path("meshes").mkdir()
    for number in range(10):
        mesh = solids.as_mesh([solids.lathe([0, 1, 1, 0.1 * number + 0.1, 0], [0, 0, 1, 2, 2])])
        trimesh.Trimesh(mesh.positions, mesh.faces).export(f"meshes/{number}.stl")
