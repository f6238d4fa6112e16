"""A model as an ONNX graph. Its neighbour tables are inputs, so the graph is plain arithmetic."""

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pyptk import ops
from pyptk.contracts.plan import INPUT, Plan
from pyptk.engine.runner import keywords_of, plan_of
from pyptk.errors import PluginError, first_line
from pyptk.tasks.base import Batch

_OPSET = 20


def graph_inputs(model: nn.Module, batch: Batch) -> dict[str, Tensor]:
    """By name: the batch's tensors, and as "STEP.PART" those of each neighbourhood that are not among the others."""
    named = {"points": batch.points, "features": batch.features}
    named["category"] = batch.category if "category" in keywords_of(model.forward) and batch.category[0] >= 0 else None
    plan = plan_of(model) or {}
    for name, near in ops.neighborhoods(plan, batch.points, batch.seeds).items():
        # A copy, or the exporter would take a step that kept every point for one that always does.
        chosen = near.queries.clone() if plan[name].count and plan[name].queries is None else None
        named |= {f"{name}.queries": chosen, f"{name}.indices": near.indices, f"{name}.counts": near.counts}
    return {name: tensor for name, tensor in named.items() if tensor is not None}


class _Graph(nn.Module):
    def __init__(self, model: nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self._names = model, names
        self._plan, self._keywords = plan_of(model), keywords_of(model.forward)

    def forward(self, tensors: list[Tensor]) -> Tensor:
        named = dict(zip(self._names, tensors, strict=True))
        keywords = {"category": named.get("category"), "neighborhoods": _neighborhoods(self._plan or {}, named)}
        given = {name: value for name, value in keywords.items() if name in self._keywords}
        logits: Tensor = self.model(named["points"], named.get("features"), **given)
        return logits


def _neighborhoods(plan: Plan, named: Mapping[str, Tensor]) -> dict[str, ops.Neighborhood[Tensor]] | None:
    found, chosen = {}, {INPUT: named["points"]}
    for name, step in plan.items():
        points = chosen[step.source or INPUT]
        chosen[name] = named.get(f"{name}.queries", points) if step.queries is None else chosen[step.queries]
        found[name] = ops.Neighborhood(points, chosen[name], named[f"{name}.indices"], named.get(f"{name}.counts"))
    return found or None


def write_graph(path: Path, model: nn.Module, example: Batch, metadata: Mapping[str, str]) -> bool:
    """The number of clouds stays free, and so does that of the points if the model allows it. Says if it does."""
    inputs = graph_inputs(model, example)
    free = [dict.fromkeys(range(min(tensor.ndim, 2)), torch.export.Dim.AUTO) for tensor in inputs.values()]
    try:
        with _quietly(), torch.no_grad():
            graph = _Graph(model, list(inputs)).eval()
            traced = torch.export.export(graph, (list(inputs.values()),), dynamic_shapes=(free,), strict=False)
            program = torch.onnx.export(
                traced, dynamo=True, input_names=list(inputs), output_names=["logits"], opset_version=_OPSET
            )
    except Exception as error:  # The tracer lets through whatever the model raises.
        raise PluginError(
            f"This model cannot be exported ({first_line(error.__cause__ or error)}). Its forward must be plain tensor "
            "code that takes no decision on values, with what it needs of pyptk.ops in a plan."
        ) from error
    assert program
    for shape in (value.shape for value in (*program.model.graph.inputs, *program.model.graph.outputs) if value.shape):
        for axis, size in enumerate(shape):
            if str(size).isdecimal():  # The exporter gives a size that the model fixed as a name, which nothing checks.
                shape[axis] = int(str(size))
    clouds, points, _ = list(program.model.graph.inputs[0].shape or ())
    if isinstance(clouds, int):
        raise PluginError(
            "This model cannot be exported: it fixes the batch size. Write x.shape[0] in place of len(x)."
        )
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of this machine.
    program.model.graph.metadata_props.clear()
    program.model.metadata_props.update(metadata)
    path.write_bytes(program.model_proto.SerializeToString())
    return not isinstance(points, int)


def run_graph(path: Path, inputs: Mapping[str, Tensor]) -> Tensor:
    import onnxruntime

    session: Any = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    return torch.from_numpy(session.run(None, {one.name: inputs[one.name].numpy() for one in session.get_inputs()})[0])


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter prints its progress, and warns of its own internals."""
    with contextlib.ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
        stack.enter_context(contextlib.redirect_stderr(io.StringIO()))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.CRITICAL)
        yield
