"""Deep learning on point clouds. The names here load on first use, so importing pyptk costs nothing."""

import importlib
import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyptk.api.checking import check
    from pyptk.api.demonstration import demo
    from pyptk.api.diagnosis import doctor
    from pyptk.api.evaluation import evaluate, submission
    from pyptk.api.exporting import export
    from pyptk.api.importing import import_weights
    from pyptk.api.inspection import info
    from pyptk.api.prediction import load, predict
    from pyptk.api.rendering import render
    from pyptk.api.runs import Run
    from pyptk.api.scaffolding import new_plugin
    from pyptk.api.training import resume, train
    from pyptk.api.viewing import view
    from pyptk.cloud import Mesh, PointCloud
    from pyptk.contracts.dataset import Dataset, Item, Stream
    from pyptk.errors import PtkError
    from pyptk.io import read

__version__ = "0.1.0"

# Read when torch loads. At libgomp's 300,000 spins, a waiting thread keeps a busy machine's core from the very thread
# that it waits for.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")

__all__ = [
    "Dataset",
    "Item",
    "Mesh",
    "PointCloud",
    "PtkError",
    "Run",
    "Stream",
    "check",
    "demo",
    "doctor",
    "evaluate",
    "export",
    "import_weights",
    "info",
    "load",
    "new_plugin",
    "predict",
    "read",
    "render",
    "resume",
    "submission",
    "train",
    "view",
]

_HOMES = {
    "api.checking": ("check",),
    "api.demonstration": ("demo",),
    "api.diagnosis": ("doctor",),
    "api.evaluation": ("evaluate", "submission"),
    "api.exporting": ("export",),
    "api.importing": ("import_weights",),
    "api.inspection": ("info",),
    "api.prediction": ("load", "predict"),
    "api.rendering": ("render",),
    "api.runs": ("Run",),
    "api.scaffolding": ("new_plugin",),
    "api.training": ("resume", "train"),
    "api.viewing": ("view",),
    "cloud": ("Mesh", "PointCloud"),
    "contracts.dataset": ("Dataset", "Item", "Stream"),
    "errors": ("PtkError",),
    "io": ("read",),
}


def __getattr__(name: str) -> Any:
    if name in ("ops", "registry"):
        return importlib.import_module(f"pyptk.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"pyptk.{home}"), name)
    raise AttributeError(f"module 'pyptk' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "ops", "registry"]
