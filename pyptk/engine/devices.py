"""Choosing a device and its precision."""

import re
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, Protocol

import torch

from pyptk.errors import UsageError


class Host(Protocol):
    """Where a model runs. A Fabric is one."""

    @property
    def device(self) -> torch.device: ...

    @property
    def global_rank(self) -> int: ...

    @property
    def world_size(self) -> int: ...

    def autocast(self) -> AbstractContextManager[Any]: ...


class OneDevice:
    """The host for prediction, which is a second quicker to start without importing Fabric."""

    global_rank, world_size = 0, 1

    def __init__(self, device: str = "auto") -> None:
        kind, index = choose_device(device)
        self.device = torch.device(kind if kind == "cpu" else f"{kind}:{index}")
        self._half = {"bf16-mixed": torch.bfloat16, "16-mixed": torch.float16}.get(usual_precision(kind, index))

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, self._half) if self._half else nullcontext()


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


def usual_precision(kind: str, index: int) -> Literal["32-true", "bf16-mixed", "16-mixed"]:
    if kind != "cuda":
        return "32-true"
    return "bf16-mixed" if torch.cuda.get_device_capability(index)[0] >= 8 else "16-mixed"
