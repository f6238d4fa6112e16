import importlib
import json
from pathlib import Path

import pytest

from pyptk import registry
from pyptk.contracts import ModelSpec
from pyptk.errors import PluginError, UsageError

SPEC = "from pyptk.contracts import ModelSpec\nSPEC = ModelSpec(summary='{}', factory='{}')\n"


@pytest.fixture
def install(monkeypatch):
    """install(package, source, name=target, ...) lays a package out as pip would. Returns a fresh registry."""
    site = Path("site").resolve()
    site.mkdir()
    monkeypatch.syspath_prepend(site)

    def add(package, source, **models):
        (site / f"{package}.py").write_text(source)
        (site / f"{package}-1.0.dist-info").mkdir()
        lines = [f"{name.replace('_', '-')} = {target}" for name, target in models.items()]
        (site / f"{package}-1.0.dist-info/entry_points.txt").write_text("\n".join(["[ptk.models]", *lines]))
        importlib.invalidate_caches()
        registry._distributions.cache_clear()
        return registry.Registry("model", ModelSpec)

    yield add
    registry._distributions.cache_clear()


def test_listing_imports_nothing_heavy(python):
    code = """
import json, sys
from ptk_cli.main import app
app(["list", "--json"], standalone_mode=False)
print(json.dumps(sorted(sys.modules.keys() & {"torch", "numpy", "rich"})))
"""
    listing, _, heavy = python(code).rpartition("\n")
    assert heavy == "[]"
    assert {"name": "convpoint", "package": "pyptk"}.items() <= json.loads(listing)["layers"][0].items()


def test_a_wrong_name_suggests_the_right_one():
    with pytest.raises(UsageError, match="Did you mean convpoint-cls"):
        registry.models.get("ConvPoint_cls")
    with pytest.raises(UsageError, match=r"Known: .*shapes"):
        registry.datasets.get("qqq")


def test_settings_are_checked():
    with pytest.raises(UsageError, match=r"Did you mean model\.dropout"):
        registry.models.create("convpoint-cls", in_channels=0, num_classes=2, dropuot=0.1)
    with pytest.raises(UsageError, match=r"model\.dropout = 2"):
        registry.models.create("convpoint-cls", in_channels=0, num_classes=2, dropout=2)


def test_an_installed_plugin_gets_the_context_that_it_takes(install):
    source = SPEC.format("Mine", "ptk_good:make") + "def make(num_classes, width: int = 3): return num_classes, width"
    models = install("ptk_good", source, good="ptk_good:SPEC")
    assert models.get("good").package == "ptk-good"
    assert models.create("good", in_channels=0, num_classes=5, dim=3, width="7") == (5, 7)


@pytest.mark.parametrize(
    ("package", "source", "target"),
    [
        ("ptk_import", "import not_installed", "ptk_import:SPEC"),
        ("ptk_exits", "raise SystemExit(3)", "ptk_exits:SPEC"),
        ("ptk_syntax", "def (", "ptk_syntax:SPEC"),
        ("ptk_type", "SPEC = 1", "ptk_type:SPEC"),
        ("ptk_target", "", "100% wrong"),
    ],
)
def test_a_broken_plugin_is_blamed_and_the_others_work(install, caplog, package, source, target):
    models = install(package, source, broken=target)
    assert "convpoint-cls" in [plugin.name for plugin in models.plugins()]
    assert f"package {package.replace('_', '-')} is broken" in caplog.text
    with pytest.raises(PluginError, match="is broken"):
        models.get("broken")


def test_a_broken_factory_is_blamed(install):
    models = install("ptk_lazy", SPEC.format("", "not_installed:Net"), lazy="ptk_lazy:SPEC")
    with pytest.raises(PluginError, match=r"ptk-lazy is broken .*not_installed"):
        models.create("lazy")


def test_clashes(install, caplog):
    install("ptk_one", SPEC.format("One", "x:y"), twin="ptk_one:SPEC", convpoint_cls="ptk_one:SPEC")
    models = install("ptk_two", SPEC.format("Two", "x:y"), twin="ptk_two:SPEC")
    assert models.get("convpoint-cls").package == "pyptk"
    assert "pyptk:convpoint-cls or ptk-one:convpoint-cls" in caplog.text
    with pytest.raises(PluginError, match="ptk-one:twin or ptk-two:twin"):
        models.get("twin")
    assert models.get("ptk-two:twin").spec.summary == "Two"


def test_registering_again_replaces():
    registry.models.register("mine", lambda: 1)
    registry.models.register("mine", lambda: 2, summary="Second")
    assert (registry.models.create("mine"), registry.models.get("mine").spec.summary) == (2, "Second")


def test_a_damaged_list_of_entry_points_does_not_hide_the_others(install):
    install("damaged", "", twice="a:b")
    Path("site/damaged-1.0.dist-info/entry_points.txt").write_text("[console_scripts]\na = a:b\na = a:c\n")
    assert {"convpoint-cls", "sound"} <= set(install("sound", SPEC.format("Fine", "a:b"), sound="sound:SPEC").names())
