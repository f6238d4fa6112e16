"""Every model's plain form, which is what a GPU runs. Those marked cuda need one."""

import copy

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import pyptk
from pyptk import ops, registry
from pyptk.cloud import COLOR_FIELDS
from pyptk.contracts.plan import Step
from pyptk.engine.probes import synthetic_batch
from pyptk.engine.runner import plan_of, seeded
from pyptk.tasks import task_named

EVERY_MODEL = pytest.mark.parametrize("name", registry.models.names())
CUDA = pytest.param("cuda", marks=pytest.mark.cuda)


def built(name, device="cpu"):
    """The model in its default recipe, and its arguments with the neighbours found ahead."""
    spec, _ = registry.models.get(name).spec, torch.manual_seed(0)
    task = task_named(spec.task)
    context = {"in_channels": 3, "channel_names": COLOR_FIELDS, "num_classes": 4, "dim": 3, **task.sample_context}
    model = registry.models.create(name, **context, **spec.recipes["default"].get("model", {}))
    batch = synthetic_batch(context, 3, 40, per_point=task.labels_points)
    arguments = {"points": batch.points, "features": batch.features}
    arguments |= {"category": batch.category} if spec.task == "parts" else {}
    arguments["neighborhoods"] = ops.neighborhoods(plan_of(model) or {}, batch.points, 0)
    return model.to(device), tree_map_only(torch.Tensor, lambda tensor: tensor.to(device), arguments)


def step(model, arguments):
    logits = model(**arguments)
    (logits.float().square().mean() + getattr(model, "extra_loss", lambda progress: 0)(0)).backward()
    return logits


class HostTensors(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        tensors = (leaf for leaf in tree_leaves((arguments, keywords)) if isinstance(leaf, torch.Tensor))
        self.operations += [operation for tensor in tensors if tensor.is_cpu and tensor.ndim]
        return operation(*arguments, **keywords or {})


@EVERY_MODEL
def test_a_step_neither_reads_from_the_device_nor_sends_to_it(name):
    """The meta device has no values to read."""
    model, arguments = built(name, "meta")
    with HostTensors() as host:
        assert step(model, arguments).is_meta
    assert host.operations == []


@pytest.mark.cuda
@EVERY_MODEL
def test_a_step_never_waits_for_the_gpu(name):
    model, arguments = built(name, "cuda")
    step(model, arguments)
    torch.cuda.set_sync_debug_mode("error")
    try:
        with torch.autocast("cuda", torch.bfloat16):
            logits = step(model, arguments)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert logits.isfinite().all()


@pytest.mark.parametrize("device", ["cpu", CUDA])
@EVERY_MODEL
def test_bf16_gives_about_the_same(name, device):
    model, arguments = built(name, device)
    wanted = model.eval()(**arguments)
    with torch.autocast(device, torch.bfloat16):
        found = model(**arguments)
        step(model.train(), arguments)
    assert found.dtype == torch.bfloat16
    assert (found - wanted).abs().max() < 0.05 * wanted.abs().max()
    assert all(weights.grad.isfinite().all() for weights in model.parameters() if weights.grad is not None)


@pytest.mark.cuda
@EVERY_MODEL
def test_a_gpu_gives_the_cpus_logits_and_gradients(name):
    results = []
    for device in ("cpu", "cuda"):
        model, arguments = built(name, device)
        logits = step(model.eval(), arguments | {"neighborhoods": None, "seeds": 0})
        results.append([logits, *(weights.grad for weights in model.parameters() if weights.grad is not None)])
    for wanted, found in zip(*results, strict=True):
        torch.testing.assert_close(found.cpu(), wanted, rtol=0, atol=1e-3 * wanted.abs().max().item() + 1e-6)


@pytest.mark.parametrize("device", ["cpu", CUDA])
@pytest.mark.parametrize("name", ["convpoint-seg", "pointnet2-part", "dela-seg"])
def test_each_family_compiles_to_one_graph(name, device):
    """On a CPU it is only traced, because generating code takes minutes."""
    model, arguments = built(name, device)
    backend = "eager" if device == "cpu" else "inductor"
    compiled = torch.compile(copy.deepcopy(model).eval(), fullgraph=True, backend=backend)
    torch.testing.assert_close(step(compiled, arguments), step(model.eval(), arguments), rtol=1e-3, atol=1e-4)
    torch.testing.assert_close(compiled.head.weight.grad, model.head.weight.grad, rtol=1e-3, atol=1e-4)


def test_a_compiled_function_can_search():
    def search(points):
        near = ops.neighborhoods({"one": Step(count=9, k=4)}, points * 2, 7)["one"]
        return near.queries + 1, near.indices, ops.knn(points, points, 3).indices, ops.random_sample(points, 5, seed=-1)

    points = torch.rand(2, 30, 3)
    torch.testing.assert_close(torch.compile(search, backend="eager")(points), search(points))


def test_a_plan_reads_its_points_once(monkeypatch):
    reads, original = [], torch.Tensor.numpy
    model, arguments = built("convpoint-seg")
    monkeypatch.setattr(torch.Tensor, "numpy", lambda tensor, **how: reads.append(1) or original(tensor, **how))
    assert len(ops.neighborhoods(model.plan, arguments["points"], 0)) > 5
    assert len(reads) == 1


@pytest.mark.cuda
def test_the_seed_reaches_any_gpu():
    device, draws = torch.device("cuda", torch.cuda.device_count() - 1), []
    for seed in (1, 2, 1):
        with seeded(seed, device):
            draws.append(torch.rand(4, device=device).tolist())
    assert draws[0] == draws[2] != draws[1]


@pytest.mark.cuda
def test_a_gpu_trains_and_labels_as_the_cpu_does(tiles, tiny_scenes):
    run = pyptk.train("convpoint-seg", tiles, overrides=tiny_scenes | {"train.steps": 80}, device="cuda")
    assert run.scores["test"].overall_accuracy > 0.8
    first, second = (pyptk.load(run.path, device=device).predict(tiles / "test/c.laz") for device in ("cpu", "cuda"))
    assert (first.labels == second.labels).mean() > 0.99
