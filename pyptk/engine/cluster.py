"""Spreading a prediction's files over the workers of a Dask cluster."""

import functools
import logging
import logging.handlers
import os
import pickle
import queue
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import cloudpickle
import torch
from torch import nn

import pyptk
from pyptk.engine import memory
from pyptk.engine.devices import OneDevice, available_devices
from pyptk.engine.runner import Runner
from pyptk.errors import DataError, UsageError, WorkerLostError, first_line, needing
from pyptk.tasks.base import Infer
from pyptk.tasks.crew import Crew

log = logging.getLogger(__name__)


_CONNECT_SECONDS = 10
_one_job_at_a_time = threading.Lock()
"""In a worker with several threads: torch's generator is the whole process's, and so is --max-memory."""


class Spread(NamedTuple):
    """The scheduler at `cluster`, or else `workers` new processes of this machine; and the workers' device."""

    cluster: str | None
    workers: int | None
    device: str


@contextmanager
def dask_crew(model: nn.Module, batch_size: int, spread: Spread) -> Iterator[Crew]:
    cluster, workers, device = spread
    if cluster is not None and workers is not None:
        raise UsageError("Give --cluster or --workers, not both.")
    if workers is not None and workers < 1:
        raise UsageError(f"--workers must be at least 1, not {workers}.")
    with needing("cluster"):
        import distributed

    with ExitStack() as tidying, ExitStack() as stack:
        if workers:
            # Under this name, multiprocessing does not run the user's script again in each worker.
            stack.enter_context(patch.object(sys.modules["__main__"], "__spec__", ModuleSpec("__main__", None)))
            stack.enter_context(patch.dict(os.environ))  # Dask sets its workers' variables in this very process.
            with needing("cluster"):
                target = stack.enter_context(_local_cluster(workers))
        try:
            client = distributed.Client(target if workers else cluster, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise UsageError(f"No Dask scheduler answers at '{cluster}': {first_line(error)}.") from error
        stack.enter_context(client)
        if not client.nthreads():
            log.warning("The cluster has no workers yet. Waiting for them.")
        threads = workers and max(torch.get_num_threads() // workers, 1)
        kit = cloudpickle.dumps((pyptk.__version__, cloudpickle.dumps((model, device, batch_size, threads))))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            # Submitted, so that the scheduler keeps it. Scattered data dies with the workers that hold it.
            shared = client.submit(bytes, kit, pure=False)
        yield _DaskCrew(client, shared, tidying)


def _local_cluster(workers: int) -> Any:
    """With keys of its own: whoever can reach a scheduler can run code on it, and loopback is open to all users."""
    import distributed

    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        memory_limit=None,
        host="127.0.0.1",
        security=True,
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        preload=["import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"],  # Ctrl-C is for the caller.
        silence_logs=logging.CRITICAL,
    )


class _DaskCrew(Crew):
    remote = True

    def __init__(self, client: Any, kit: Any, tidying: ExitStack) -> None:
        self._client, self._kit, self._tidying = client, kit, tidying

    def afterwards(self, tidy: Callable[[], None]) -> None:
        self._tidying.callback(tidy)

    def located(self, path: Path) -> Path:
        return path.absolute()

    def _answers[T, R](self, job: Callable[[Infer, T], R], items: list[T]) -> Iterator[R | DataError]:
        done: dict[int, R | DataError] = {}
        given = 0
        for place, answer in self._finished(job, items):
            done[place] = answer
            while given in done:
                yield done.pop(given)
                given += 1

    def _finished[T, R](self, job: Callable[[Infer, T], R], items: list[T]) -> Iterator[tuple[int, R | DataError]]:
        """Each item's place and answer, as they come."""
        from distributed import KilledWorker, as_completed

        places, suspects = {self._submitted(job, item): place for place, item in enumerate(items)}, []
        for future in as_completed(places, loop=self._client.loop):
            try:
                yield places[future], _answer(future)
            except KilledWorker:
                suspects.append(places[future])
        # Dask blames a worker's death on all that it had been given, so each of those has another try alone.
        for place in suspects:
            try:
                yield place, _answer(self._submitted(job, items[place]))
            except KilledWorker:
                yield place, WorkerLostError(f"{items[place]}: each worker that took it died. Is memory short?")

    def _submitted[T, R](self, job: Callable[[Infer, T], R], item: T) -> Any:
        # As bytes, or Dask would look into the job for tasks of its own.
        return self._client.submit(_work, self._kit, cloudpickle.dumps((job, item)), pure=False)


def _answer(future: Any) -> Any:
    try:
        answer, messages = pickle.loads(future.result())
    except CancelledError as error:
        raise UsageError(f"The cluster has gone ({first_line(error)}). What was finished is whole.") from error
    finally:
        future.release()  # Or Dask would do it again when its worker dies.
    for level, message in messages:
        log.log(level, message)
    return answer


def _work(kit: bytes, order: bytes) -> bytes:
    """In a worker: the job's answer, and what it logged."""
    version, model = pickle.loads(kit)
    if version != pyptk.__version__:
        raise UsageError(f"A worker has pyptk {pyptk.__version__}, and this is {version}. Install the same on all.")
    records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    logger, handler = logging.getLogger("pyptk"), logging.handlers.QueueHandler(records)
    with _one_job_at_a_time, ExitStack() as listening:
        logger.addHandler(handler)
        listening.callback(logger.removeHandler, handler)
        job, item = pickle.loads(order)
        (answer,) = Crew(_runner(model).infer).map(job, [item])
    logged = [records.get() for _ in range(records.qsize())]
    return bytes(cloudpickle.dumps((answer, [(record.levelno, record.getMessage()) for record in logged])))


@functools.lru_cache(1)
def _runner(kit: bytes) -> Runner[OneDevice]:
    from distributed import get_worker

    try:
        model, device, batch_size, threads = pickle.loads(kit)
    except ImportError as error:
        raise UsageError(f"A worker lacks the model's code ({error}). Install its plugin on every machine.") from error
    memory.as_usual()  # Dask's workers give memory back at once, and so fault it in again for each batch.
    if threads:
        torch.set_num_threads(threads)
        if device in ("auto", "cuda") and (gpus := available_devices()["cuda"]):
            device = f"cuda:{int(str(get_worker().name)) % gpus}"
    # A Dask worker is a daemon, which may start no loader processes.
    return Runner(model, OneDevice(device), batch_size=batch_size, workers=0)
