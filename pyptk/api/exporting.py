"""Handing a trained model to other runtimes."""

import dataclasses
import json
import logging
import math
from functools import partial
from pathlib import Path

import torch
from torch import nn

from pyptk.api.inputs import AnyPath
from pyptk.api.prediction import as_predictor
from pyptk.contracts import progress
from pyptk.engine import onnx_file
from pyptk.engine.devices import OneDevice
from pyptk.engine.predictor import Predictor
from pyptk.engine.probes import synthetic_batch
from pyptk.engine.run_folder import RunFolder
from pyptk.engine.runner import Runner, plan_of
from pyptk.errors import PluginError, UsageError, first_line, needing
from pyptk.io import atomic
from pyptk.tasks import Batch, task_named

log = logging.getLogger(__name__)

_TOLERANCE = 1e-4
_SUFFIX = ".onnx"


@dataclasses.dataclass(frozen=True)
class Exported:
    """inputs: the graph's, by name. difference: the largest between its logits and the model's, on fresh clouds."""

    path: Path
    inputs: list[str]
    difference: float


def export(model: AnyPath | Predictor, *, output: AnyPath | None = None, overwrite: bool = False) -> Exported:
    """Write a model file or a run folder as ONNX, by default beside it. No file appears unless the two agree."""
    with needing("export"):
        import onnxruntime  # noqa: F401
        import onnxscript  # noqa: F401

    predictor = as_predictor(model, "cpu")
    target = Path(output) if output else predictor.path.with_suffix(_SUFFIX)
    if target.is_dir():
        target /= RunFolder(target).model.with_suffix(_SUFFIX).name
    if target.suffix.lower() != _SUFFIX:
        raise UsageError(f"{target}: the name of an ONNX file ends in {_SUFFIX}.")
    atomic.check_writable(target, overwrite=overwrite)

    data, network = predictor.card.data, predictor.model_on_cpu()
    task = task_named(data.task)(data)
    size = task.settings_type(**data.samples).model_dump()["points"]
    batch = partial(synthetic_batch, task.model_context(), per_point=task.labels_points)
    plan = plan_of(network) or {}
    about = {
        "plan": {name: dataclasses.asdict(step) for name, step in plan.items()},
        "data": data.model_dump(mode="json") | {"trained_on": ""},
    }
    with progress.track("Exporting", None), atomic.replacing(target) as unchecked:
        example = batch(2, size)
        any_size = onnx_file.write_graph(unchecked, network, example, {"pyptk": json.dumps(about)})
        # More points can raise a step's k, if the trained size was below it.
        grows = any_size and all(step.k <= size for step in plan.values())
        fresh = batch(3, size, seed=1), batch(1, size + grows * (size // 4 + 1), seed=2)
        difference = max(_difference(unchecked, network, clouds) for clouds in fresh)
    if not any_size:
        log.info("The graph takes clouds of exactly %d points, as the model's code fixes that number.", size)
    return Exported(target, list(onnx_file.graph_inputs(network, example)), difference)


@torch.no_grad()
def _difference(path: Path, network: nn.Module, batch: Batch) -> float:
    wanted = Runner(network, OneDevice("cpu")).logits(batch)
    try:
        found = onnx_file.run_graph(path, onnx_file.graph_inputs(network, batch))
    except Exception as error:  # onnxruntime's errors have no common base.
        raise PluginError(f"onnxruntime cannot run the exported model: {first_line(error)}") from error
    difference = float((found - wanted).abs().max()) if found.shape == wanted.shape else math.inf
    if not difference <= _TOLERANCE * max(float(wanted.abs().max()), 1):
        raise PluginError(
            f"The exported model's logits differ by {difference:.2g} on fresh clouds, so nothing was written. "
            "Does its forward draw random numbers, or branch on a size? Sampling belongs in a plan."
        )
    return difference
