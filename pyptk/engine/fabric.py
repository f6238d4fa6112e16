"""Training's devices, precision and processes, as a Lightning Fabric."""

import datetime
import logging
from typing import NamedTuple

from lightning_fabric import Fabric
from lightning_fabric.plugins import ClusterEnvironment
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.strategies.ddp import DDPStrategy

from pyptk.contracts.config import Precision
from pyptk.engine.devices import choose_device, usual_precision
from pyptk.errors import UsageError

RANK_TIMEOUT = datetime.timedelta(minutes=30)
"""How long a rank waits for the others. Preparing the data can take them very different times."""


class Group(NamedTuple):
    """The processes of a run: who started them, and how many there are on each of how many machines."""

    environment: ClusterEnvironment
    per_node: int
    nodes: int = 1


def backend_for(kind: str) -> str:
    return "cpu:gloo,cuda:nccl" if kind == "cuda" else "gloo"


def make_fabric(device: str = "auto", precision: Precision = "auto", group: Group | None = None) -> Fabric:
    """Set up no module with it: it would round positions to 16 bits, and sum the gradients that `Ranks` sums."""
    count = group.per_node if group else 1
    kind, index = choose_device(device, count)
    if precision == "16-mixed" and kind == "cpu":
        raise UsageError("On a CPU, train.precision is 32-true or bf16-mixed.")
    logging.getLogger("lightning_fabric").setLevel(logging.WARNING)
    return Fabric(
        accelerator=kind,
        devices=list(range(index, index + count)) if kind == "cuda" else count,
        num_nodes=group.nodes if group else 1,
        strategy=DDPStrategy(process_group_backend=backend_for(kind), timeout=RANK_TIMEOUT) if group else "auto",
        precision=usual_precision(kind, index) if precision == "auto" else precision,
        # Naming the environment keeps Fabric from taking any SLURM or MPI job for a distributed run.
        plugins=group.environment if group else LightningEnvironment(),
    )
