import re
from pathlib import Path

import pytest

from pyptk.contracts.config import Training
from pyptk.data.views.camera import Camera
from pyptk.tasks.classification import ObjectSettings
from pyptk.tasks.scenes import SceneSettings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("plugins/*/README.md")]


@pytest.mark.parametrize("page", ["api.md", "plugins.md"])
def test_examples_run(page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        exec(example, {})


def test_links_lead_somewhere():
    links = [page.parent / link for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert [link for link in links if not link.exists()] == []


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
