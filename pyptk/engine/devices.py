"""Choosing devices and precision, as a Lightning Fabric."""

import datetime
import logging
import re
from typing import Any, NamedTuple

import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins import ClusterEnvironment, MixedPrecision
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.strategies.ddp import DDPStrategy
from torch import nn

from pyptk.contracts.config import Precision
from pyptk.errors import UsageError

RANK_TIMEOUT = datetime.timedelta(minutes=30)
"""How long a rank waits for the others. Preparing the data can take them very different times."""


class Group(NamedTuple):
    """The processes of a run: who started them, and how many there are on each of how many machines."""

    environment: ClusterEnvironment
    per_node: int
    nodes: int = 1


class _Autocast(MixedPrecision):
    """Fabric would cast the inputs to 16 bits, before the model had taken the differences of positions."""

    def convert_input(self, data: Any) -> Any:
        return data


class _Replicas(DDPStrategy):
    """Leaves the module as it is: `Ranks.combine` sums the gradients."""

    def setup_module(self, module: nn.Module) -> Any:
        return module


def available_devices() -> dict[str, int]:
    """How many there are of each kind, the preferred first."""
    cuda = torch.cuda.device_count() if torch.cuda.is_available() else 0
    return {"cuda": cuda, "mps": int(torch.backends.mps.is_available()), "cpu": 1}


def choose_device(device: str, count: int = 1) -> tuple[str, int]:
    """The kind, and the index of the first of `count`. A CPU serves any number of processes."""
    named = re.fullmatch(r"(auto|cpu|cuda|mps)(?::(\d+))?", device.lower())
    if not named:
        raise UsageError(f"Unknown device '{device}'. Use auto, cpu, cuda, cuda:N or mps.")
    available = {"cpu": 1} if named[1] == "cpu" else available_devices()
    kind = next(kind for kind, found in available.items() if found) if named[1] == "auto" else named[1]
    index = int(named[2] or 0)
    if index >= available[kind]:
        raise UsageError(f"torch {torch.__version__} finds no device '{device}' here. Use --device cpu or auto.")
    if kind != "cpu" and index + count > available[kind]:
        raise UsageError(f"{count} processes need a GPU each, and there are {available[kind] - index} for them here.")
    return kind, index


def backend_for(kind: str) -> str:
    return "cpu:gloo,cuda:nccl" if kind == "cuda" else "gloo"


def make_fabric(device: str = "auto", precision: Precision = "auto", group: Group | None = None) -> Fabric:
    """By default a GPU if there is one, with mixed precision on CUDA, and float32 elsewhere."""
    count = group.per_node if group else 1
    kind, index = choose_device(device, count)
    if precision == "auto" and kind == "cuda":
        precision = "bf16-mixed" if torch.cuda.get_device_capability(index)[0] >= 8 else "16-mixed"
    if precision == "16-mixed" and kind == "cpu":
        raise UsageError("On a CPU, train.precision is 32-true or bf16-mixed.")
    # Naming the environment keeps Fabric from taking any SLURM or MPI job for a distributed run.
    plugins: list[Any] = [group.environment if group else LightningEnvironment()]
    if precision in ("bf16-mixed", "16-mixed"):
        plugins.append(_Autocast(precision, kind))
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    return Fabric(
        accelerator=kind,
        devices=list(range(index, index + count)) if kind == "cuda" else count,
        num_nodes=group.nodes if group else 1,
        strategy=_Replicas(process_group_backend=backend_for(kind), timeout=RANK_TIMEOUT) if group else "auto",
        plugins=plugins,
    )
