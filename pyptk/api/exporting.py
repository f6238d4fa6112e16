"""Handing a trained model to other runtimes."""

import dataclasses
import json
from pathlib import Path

import torch

from pyptk.api.inputs import AnyPath
from pyptk.api.prediction import as_predictor
from pyptk.contracts import progress
from pyptk.engine import onnx_file
from pyptk.engine.devices import make_fabric
from pyptk.engine.predictor import Predictor
from pyptk.engine.probes import synthetic_batch
from pyptk.engine.run_folder import RunFolder
from pyptk.engine.runner import Runner, plan_of
from pyptk.errors import PluginError, UsageError, first_line, needing
from pyptk.io import atomic
from pyptk.tasks import task_named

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

    data, network = predictor.card.data, predictor.copy_of_model()
    task = task_named(data.task)(data)
    size = task.settings_type(**data.samples).model_dump()["points"]
    example, fresh = (
        synthetic_batch(task.model_context(), clouds, size, per_point=task.labels_points, seed=clouds)
        for clouds in (2, 3)
    )
    about = {
        "plan": {name: dataclasses.asdict(step) for name, step in (plan_of(network) or {}).items()},
        "data": data.model_dump(mode="json") | {"trained_on": ""},
    }
    target.parent.mkdir(parents=True, exist_ok=True)
    with progress.track("Exporting", None), atomic.replacing(target) as partial, torch.no_grad():
        onnx_file.write_graph(partial, network, example, {"pyptk": json.dumps(about)})
        inputs, wanted = onnx_file.graph_inputs(network, fresh), Runner(network, make_fabric("cpu")).logits(fresh)
        try:
            difference = float((onnx_file.run_graph(partial, inputs) - wanted).abs().max())
        except Exception as error:  # onnxruntime's errors have no common base.
            raise PluginError(f"onnxruntime cannot run the exported model: {first_line(error)}") from error
        if not difference <= _TOLERANCE * max(float(wanted.abs().max()), 1):
            raise PluginError(
                f"The exported model's logits differ by {difference:.2g} on fresh clouds, so nothing was written. "
                "Does its forward sample or search by itself? That belongs in a plan."
            )
    return Exported(target, list(inputs), difference)
