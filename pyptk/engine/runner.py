"""Running a model on a device: precision, loading ahead, and the call itself."""

import functools
import inspect
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map_only

from pyptk import ops
from pyptk.contracts.plan import Plan
from pyptk.engine import memory
from pyptk.engine.devices import Host
from pyptk.engine.ranks import Ranks
from pyptk.errors import UsageError
from pyptk.tasks.base import Batch, Key, Sample, Samples, collate

_KEYWORDS = {"seeds", "neighborhoods", "category"}
_GRACE_SECONDS = 20
_MOST_WORKERS = 8
_BATCHES_PER_WORKER = 16
"""A worker process is not worth starting for fewer."""


class Runner[HostT: Host]:
    """A model on a device. `workers` is the number of loader processes; by default, none unless on a GPU."""

    def __init__(self, model: nn.Module, host: HostT, *, batch_size: int = 32, workers: int | None = None) -> None:
        self.model, self.host, self.batch_size = model.to(host.device), host, batch_size
        self.ranks = Ranks.of(host)
        self._workers = workers
        self._keywords = keywords_of(model.forward)

    def _batches(
        self, samples: Samples, keys: Iterable[Sequence[Key]], count: int, plan: Plan | None
    ) -> Generator[Batch, None, None]:
        """The `count` batches of those keys, on the device, with the model's plan already executed."""
        workers, start_method, device = self._workers, None, self.host.device
        if device.type == "cuda":
            torch.cuda.set_device(device)  # Each thread starts on the first GPU, and would pin memory through it.
        if workers is None:
            # Only by forking: other ways run the user's script again, which few scripts allow for.
            cores = (os.cpu_count() or 1) // min(self.ranks.size, max(torch.cuda.device_count(), 1))
            spare_cores = max(cores - 1, 0) if device.type != "cpu" and sys.platform == "linux" else 0
            workers = min(spare_cores, _MOST_WORKERS, count // _BATCHES_PER_WORKER)
            start_method = "fork" if workers else None
        loader: Iterable[Any] = torch.utils.data.DataLoader(
            samples,
            batch_sampler=keys,  # type: ignore[arg-type]  # Keys need not be integers.
            collate_fn=functools.partial(_collate, plan),
            num_workers=workers,
            multiprocessing_context=start_method,
            pin_memory=device.type == "cuda",
            worker_init_fn=_leave_interrupts_to_parent,
            generator=torch.Generator(),
        )
        # Only from CUDA's pinned memory may a copy go on after its source is dropped.
        send = functools.partial(Tensor.to, device=device, non_blocking=device.type == "cuda")
        yield from loader if device.type == "cpu" else (tree_map_only(Tensor, send, batch) for batch in loader)

    def training_batches(
        self, samples: Samples, keys: Iterable[Sequence[Key]], count: int
    ) -> Generator[Batch, None, None]:
        """This rank's share of each."""
        return self._batches(samples, map(self.ranks.share, keys), count, plan_of(self.model, training=True))

    def logits(self, batch: Batch) -> Tensor:
        return self._call(self.model, self._keywords, batch)

    def _call(self, method: Callable[..., Tensor], keywords: set[str], batch: Batch) -> Tensor:
        with self.host.autocast():
            found = method(batch.points, batch.features, **{name: getattr(batch, name) for name in keywords})
        return found.float() if getattr(found, "dtype", None) in (torch.bfloat16, torch.float16) else found

    def infer(self, samples: Samples, keys: Sequence[Key]) -> Iterator[Tensor]:
        return self._answers(self.logits, samples, keys)

    def embed(self, samples: Samples, keys: Sequence[Key]) -> Iterator[Tensor]:
        """As `infer`, with the model's `embed`."""
        method: Any = getattr(self.model, "embed", None)
        if not method:
            raise UsageError("This model has no method embed, so it gives no features.")
        return self._answers(functools.partial(self._call, method, keywords_of(method)), samples, keys)

    def _answers(self, call: Callable[[Batch], Tensor], samples: Samples, keys: Sequence[Key]) -> Iterator[Tensor]:
        if self.model.training:
            self.model.eval()
        self.ranks.copy_first(self.model.buffers())  # Each rank keeps its own batch-norm statistics as it trains.
        groups = [keys[first : first + self.batch_size] for first in range(0, len(keys), self.batch_size)]
        # Ranks take batches in turn and all get every answer, so that a task scores as it does in one process.
        own = self.ranks.share(groups)
        batches = self._batches(samples, own, len(own), plan_of(self.model))
        with memory.recycled() if len(groups) > 2 else nullcontext():
            for _ in range(0, len(groups), self.ranks.size):
                answer = None
                if batch := next(batches, None):
                    with torch.no_grad(), seeded(0, self.host.device):
                        answer = call(batch).float().cpu()
                yield from (found for found in self.ranks.gathered(answer) if found is not None)


def keywords_of(method: Callable[..., Any]) -> set[str]:
    """Which of a batch's optional parts it takes."""
    return inspect.signature(method).parameters.keys() & _KEYWORDS


def plan_of(model: nn.Module, *, training: bool = False) -> Plan | None:
    """The model's geometry, if it takes it ready made."""
    if "neighborhoods" not in keywords_of(model.forward):
        return None
    plan: Plan | None = (training and getattr(model, "training_plan", None)) or getattr(model, "plan", None)
    return plan


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's generators for the host and that device, and afterwards give the caller's state back."""
    gpus = [device.index or 0] if device.type in ("cuda", "mps") else []
    with torch.random.fork_rng(gpus, device_type=device.type if gpus else "cuda"):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[gpus[0]].manual_seed(seed)
        elif gpus:
            torch.mps.manual_seed(seed)
        yield


def _collate(plan: Plan | None, samples: Sequence[Sample]) -> Batch:
    batch = collate(samples)
    return batch._replace(neighborhoods=ops.neighborhoods(plan, batch.points, batch.seeds)) if plan else batch


def _leave_interrupts_to_parent(worker: int) -> None:
    """Ctrl-C, `timeout` and job schedulers signal every process. The parent needs its workers until it has saved."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform != "win32":
        signal.signal(signal.SIGTERM, lambda number, frame: signal.alarm(_GRACE_SECONDS))
