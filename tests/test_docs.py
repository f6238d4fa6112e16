import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pyptk
from ptk_datasets.solids import box
from pyptk import registry
from pyptk.contracts.config import Training
from pyptk.data.views.camera import Camera
from pyptk.tasks.classification import ObjectSettings
from pyptk.tasks.scenes import SceneSettings

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("page", ["api.md", "plugins.md"])
def test_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


@pytest.fixture
def follow(ptk):
    """Run a guide's commands and code in order, with little training, and with pictures in place of the viewer."""

    def run(guide, brief):
        text = (ROOT / "docs/guides" / guide).read_text()
        for kind, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
            if kind == "python":
                exec(block, {})
            for line in block.splitlines() if kind == "sh" else ():
                if line.startswith("pip install -e"):
                    yield Path(line.split()[-1])
                    continue
                line = re.sub(r"--minutes \d+|(?<=--dry-run)", f" {brief}", line)
                line += " --png seen.png --overwrite" * (line.startswith("ptk view") and "--png" not in line)
                code, _, said = ptk(*shlex.split(line)[1:])
                assert code == 0, f"{line}\n{said}"

    return run


def test_the_guide_for_surveys(follow, tiles):
    shutil.copytree(tiles, "tiles")
    shutil.copytree(tiles / "test", "new")
    assert not list(follow("surveys.md", "--set train.steps=2 --set samples.points=256 --set samples.varied=0"))
    assert "confidence" in pyptk.read("labelled/c.laz").fields


def test_the_guide_for_robots(follow, save_mesh, make_frame):
    save_mesh("cad/brick.stl", [box((160, 80, 50), (0, 0, 0))])
    save_mesh("cad/post.stl", [box((50, 50, 150), (0, 0, 0))])
    points = make_frame([box((0.16, 0.08, 0.05), (0, 0.8, 0))])[0].astype("<f4")
    Path("frame.pcd").write_bytes(b"FIELDS x y z\nPOINTS %d\nDATA binary\n" % len(points) + points.tobytes())
    brief = "--set train.steps=1 --set train.batch_size=4 --set samples.scored_views=2 --set samples.views=20"
    assert not list(follow("robots.md", brief))
    assert len(pyptk.predict("run", "frame.pcd", tabletop=True)) == 1


def test_the_guide_for_research(follow, monkeypatch):
    brief = "--set train.steps=2 --set dataset.train=4 --set dataset.test=1 --set samples.points=64 --votes 1"
    for package in follow("research.md", brief):
        offline = "install --quiet --no-index --no-deps --no-build-isolation --target site"
        subprocess.run([sys.executable, "-m", "pip", *offline.split(), package.absolute()], check=True)
        monkeypatch.syspath_prepend(Path("site").absolute())
        monkeypatch.setattr(registry, "_distributions", registry._distributions.__wrapped__)
        for plugins in (registry.models, registry.layers, registry.datasets):
            fresh = registry.Registry(plugins.kind, plugins._spec_type)
            monkeypatch.setitem(vars(plugins), "_installed", fresh._installed)
    assert Path("runs/again/model.safetensors").read_bytes() == Path("runs/mine/model.safetensors").read_bytes()


def test_the_command_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/tools/commands.py"))["page"]()
    assert (ROOT / "docs/commands.md").read_text() == f"{page}\n", "Run make docs."


def test_the_manual_builds_with_every_link_and_anchor():
    command = [
        sys.executable,
        "-m",
        "mkdocs",
        "build",
        "--strict",
        "-f",
        ROOT / "mkdocs.yml",
        "-d",
        Path("site").absolute(),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert Path("site/plugins/dela/index.html").is_file()


def test_every_setting_is_explained():
    text = (ROOT / "docs/settings.md").read_text()
    assert [
        key
        for key in (
            *Training.model_fields,
            *ObjectSettings.model_fields,
            *SceneSettings.model_fields,
            *(f"camera.{name}" for name in Camera.model_fields),
        )
        if f"`{key}`" not in text
    ] == []
