"""Deep learning on point clouds. The names here load on first use, so importing pyptk costs nothing."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyptk.api.demonstration import demo
    from pyptk.api.evaluation import evaluate, submission
    from pyptk.api.importing import import_weights
    from pyptk.api.inspection import info
    from pyptk.api.prediction import load, predict
    from pyptk.api.rendering import render
    from pyptk.api.training import Run, resume, train
    from pyptk.cloud import Mesh, PointCloud
    from pyptk.contracts.dataset import Dataset, Item, Stream
    from pyptk.errors import PtkError
    from pyptk.io import read

__version__ = "0.1.0"

__all__ = [
    "Dataset",
    "Item",
    "Mesh",
    "PointCloud",
    "PtkError",
    "Run",
    "Stream",
    "demo",
    "evaluate",
    "import_weights",
    "info",
    "load",
    "predict",
    "read",
    "render",
    "resume",
    "submission",
    "train",
]

_HOMES = {
    "api.demonstration": ("demo",),
    "api.evaluation": ("evaluate", "submission"),
    "api.importing": ("import_weights",),
    "api.inspection": ("info",),
    "api.prediction": ("load", "predict"),
    "api.rendering": ("render",),
    "api.training": ("Run", "resume", "train"),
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
