"""Running a job as every rank of a run: alone, among the processes of torchrun or srun, or with helpers of its own.

Fabric's own launcher would run the user's whole script again in each process, which a notebook cannot be.
"""

import atexit
import logging
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

import cloudpickle
import torch
from lightning_fabric import Fabric
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from lightning_fabric.plugins.environments.slurm import SLURMEnvironment
from lightning_fabric.plugins.environments.torchelastic import TorchElasticEnvironment
from torch import distributed

from pyptk import registry
from pyptk.contracts import progress
from pyptk.contracts.config import Precision
from pyptk.engine.devices import choose_device
from pyptk.engine.fabric import RANK_TIMEOUT, Group, backend_for, make_fabric
from pyptk.errors import Interrupted, RankLostError, UsageError, first_line

type Job[T] = Callable[[Fabric], T]

_LOOPBACK = {"linux": "lo", "darwin": "lo0"}
_LAST_WORDS_SECONDS = 5


def on_every_rank[T](job: Job[T], device: str, precision: Precision, devices: int | None) -> T:
    """What the job gives in this process. devices: the processes on this machine, of which this is the first."""
    if devices is not None and devices < 1:
        raise UsageError(f"--devices must be at least 1, not {devices}.")
    if group := _launched_group():
        if devices not in (None, group.per_node):
            raise UsageError(f"The launcher has started {group.per_node} processes a machine. Leave --devices out.")
        atexit.register(_leave_group)
        return _as_rank(job, make_fabric(device, precision, group))
    if devices in (None, 1):
        return job(make_fabric(device, precision))
    assert devices
    make_fabric(device, precision, Group(_Local(0), devices))  # So that a wrong device starts nothing.
    if distributed.is_initialized():
        raise UsageError("This process is in a torch.distributed group of its own. Leave `devices` out.")
    with tempfile.TemporaryDirectory(prefix="ptk-ranks-") as name:
        arguments = job, device, precision, devices, Path(name), max(torch.get_num_threads() // devices, 1)
        with _helpers(arguments, devices, Path(name)):
            return _as_local_rank(0, *arguments)


def _launched_group() -> Group | None:
    environment: TorchElasticEnvironment | SLURMEnvironment
    if TorchElasticEnvironment.detect():
        environment, nodes = TorchElasticEnvironment(), int(os.environ["GROUP_WORLD_SIZE"])
    # Only srun sets this. A batch script has SLURM_NTASKS too, and is one process.
    elif int(os.environ.get("SLURM_STEP_NUM_TASKS", "1")) > 1:
        environment, nodes = _Srun(auto_requeue=False), int(os.environ["SLURM_STEP_NUM_NODES"])
    else:
        return None
    per_node, rest = divmod(environment.world_size(), nodes)
    if rest or environment.local_rank() >= per_node:
        raise UsageError("Start the same number of processes on each machine.")
    return Group(environment, per_node, nodes) if environment.world_size() > 1 else None


def _as_rank[T](job: Job[T], fabric: Fabric) -> T:
    try:
        fabric.launch()
    except (RuntimeError, ValueError) as error:
        raise RankLostError(f"The processes of this run could not meet: {first_line(error)}") from error
    if fabric.is_global_zero:
        return job(fabric)
    logger = logging.getLogger("pyptk")
    with ExitStack() as quiet:
        quiet.enter_context(progress.shown_by(None))
        quiet.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.ERROR)
        return job(fabric)


def _leave_group() -> None:
    if distributed.is_initialized():
        distributed.destroy_process_group()


class _Srun(SLURMEnvironment):
    @staticmethod
    def _validate_srun_variables() -> None:
        """Fabric would refuse `srun -n 4`, though tasks that are spread evenly are all that it needs."""


class _Local(LightningEnvironment):
    """One of the processes that were started here."""

    creates_processes_externally = True

    def __init__(self, rank: int) -> None:
        super().__init__()
        self._rank = rank

    def local_rank(self) -> int:
        return self._rank

    def node_rank(self) -> int:
        return 0


def _as_local_rank[T](
    rank: int, job: Job[T], device: str, precision: Precision, size: int, folder: Path, threads: int
) -> T:
    """They meet in a private file and talk on loopback, so that nothing listens on the network."""
    variables = {"OMP_NUM_THREADS": str(threads)}
    if loopback := _LOOPBACK.get(sys.platform):
        variables |= {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback}
    with ExitStack() as undo:
        undo.enter_context(patch.dict(os.environ, variables))
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(threads)
        undo.callback(_leave_group)
        backend, meeting = backend_for(choose_device(device)[0]), (folder / "meeting").as_uri()
        distributed.init_process_group(backend, meeting, RANK_TIMEOUT, world_size=size, rank=rank)
        return _as_rank(job, make_fabric(device, precision, Group(_Local(rank), size)))


@contextmanager
def _helpers(arguments: tuple[object, ...], size: int, folder: Path) -> Iterator[None]:
    """Ranks 1 and up, ready to meet. They end with this block, or with this process."""
    try:
        # Unlike pickle, this carries the classes that a script or a notebook has defined.
        (folder / "job").write_bytes(cloudpickle.dumps((registry.registered(), arguments)))
    except (pickle.PickleError, TypeError) as error:
        raise UsageError(f"The model or dataset cannot be sent to other processes: {first_line(error)}.") from error
    helpers: dict[int, subprocess.Popen[bytes]] = {}
    with ExitStack() as running:
        for rank in range(1, size):
            helper = subprocess.Popen(
                [
                    sys.executable,
                    "-P",
                    "-c",
                    f"import {__name__} as launch; launch.help_with()",
                    str(folder),
                    str(rank),
                ],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=running.enter_context((folder / f"{rank}.log").open("wb")),
                env=os.environ | {"PYTHONPATH": os.pathsep.join(path or os.curdir for path in sys.path)},
                start_new_session=True,  # Ctrl-C is for rank 0, which tells the others.
            )
            helpers[rank] = running.enter_context(helper)
            running.callback(helper.kill)
        try:
            if not all(helper.stdout and helper.stdout.read(1) for helper in helpers.values()):
                raise RankLostError("Another process of this run did not start.")
            yield
        except RankLostError as error:
            causes = (_last_words(rank, helper, folder) for rank, helper in helpers.items())
            raise RankLostError(next(filter(None, causes), str(error))) from error


def _last_words(rank: int, helper: subprocess.Popen[bytes], folder: Path) -> str | None:
    with suppress(subprocess.TimeoutExpired):
        helper.wait(_LAST_WORDS_SECONDS)
    if not helper.returncode:
        return None
    lines = (folder / f"{rank}.log").read_text(errors="replace").strip().splitlines()
    cause = lines[-1] if lines and helper.returncode > 0 else f"signal {-helper.returncode}, perhaps for lack of memory"
    return f"Rank {rank} of this run has stopped: {cause}"


def help_with() -> None:
    """A helper's whole life. Its standard output says that it is ready, and the end of its input that it is alone."""
    folder, rank = Path(sys.argv[1]), int(sys.argv[2])
    ready = os.dup(1)
    os.dup2(2, 1)

    def leave_with_parent() -> None:
        os.read(0, 1)
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)

    threading.Thread(target=leave_with_parent, daemon=True).start()
    plugins, arguments = pickle.loads((folder / "job").read_bytes())
    registry.register_again(plugins)
    os.write(ready, b"!")
    with suppress(Interrupted, RankLostError):
        _as_local_rank(rank, *arguments)
