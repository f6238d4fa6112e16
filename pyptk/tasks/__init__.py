"""Each task owns its samples, loss, metrics and prediction. The pieces also serve a training loop of your own."""

from typing import Any

from pyptk.errors import UsageError, unknown_name
from pyptk.tasks.base import Batch, Infer, Sample, Samples, Task, collate
from pyptk.tasks.classification import Classification, Detection, Detections, Prediction
from pyptk.tasks.labels import PointLabels
from pyptk.tasks.metrics import Evaluator, Scores
from pyptk.tasks.parts import Parts
from pyptk.tasks.scenes import Scenes

__all__ = [
    "Batch",
    "Classification",
    "Detection",
    "Detections",
    "Evaluator",
    "Infer",
    "Parts",
    "PointLabels",
    "Prediction",
    "Sample",
    "Samples",
    "Scenes",
    "Scores",
    "Task",
    "collate",
    "task_named",
]

_TASKS: dict[str, type[Task[Any]]] = {task.name: task for task in (Classification, Parts, Scenes)}


def task_named(name: str) -> type[Task[Any]]:
    if name not in _TASKS:
        raise UsageError(unknown_name("task", name, _TASKS))
    return _TASKS[name]
