"""The run folder, and the checkpoint in it."""

import importlib.util
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import Field
from torch import Tensor

from pyptk.contracts.card import Card, Description
from pyptk.contracts.config import Config
from pyptk.contracts.settings import Settings, parse
from pyptk.engine import model_file
from pyptk.errors import DataError, UsageError
from pyptk.io import atomic, tables

Row = dict[str, Any]
REPORT = "report.html"
METRICS = (
    "epoch",
    "step",
    "seconds",
    "learning_rate",
    "loss",
    "val_overall_accuracy",
    "val_mean_accuracy",
    "val_mean_iou",
    "val_instance_miou",
    "phase",
)


class RunState(Settings):
    """All of a checkpoint but its tensors. The loss is summed over the steps since the last row of history."""

    config: Config
    card: Card
    base: Description | None = None
    """That of the model that the run started from."""
    fingerprint: str
    history: list[Row] = Field(default_factory=list)
    spared: dict[str, int] = Field(default_factory=dict)
    """As in `Schedule`. The card's steps are less by these."""
    loss_sum: float = 0.0
    seconds: float = 0.0
    scaler: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class Checkpoint:
    state: RunState
    weights: dict[str, Tensor]
    optimizer: dict[str, Tensor]
    best: dict[str, Tensor]
    """With early stopping, the weights at this phase's best validation so far."""


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.model = path / "model.safetensors"
        self.config = path / "config.toml"
        self.metrics = path / "metrics.csv"
        self.scores = path / "scores.json"
        self.report = path / REPORT
        self.checkpoint = path / "checkpoint.safetensors"
        self.tensorboard = path / "tensorboard"
        self._files = (self.checkpoint, self.model, self.config, self.metrics, self.scores, self.report)

    def phase_model(self, name: str) -> Path:
        return self.path / f"phase-{name}.safetensors"

    def check_usable(self, *, overwrite: bool) -> None:
        taken = [path for path in (*self._files, self.tensorboard, *self._phase_models()) if path.exists()]
        if taken and not (self.checkpoint.exists() or self.model.exists()):
            raise UsageError(f"{taken[0]} is not from a run, and would be replaced. Choose another folder with -o.")
        if taken and not overwrite:
            raise UsageError(
                f"{self.path} holds a run already. Continue it with --resume, or replace it with --overwrite."
            )
        for file in self._files:
            atomic.check_writable(file, overwrite=True)

    def check_resumable(self) -> None:
        if not self.checkpoint.is_file():
            raise DataError(f"{self.path} has no {self.checkpoint.name} to resume from. Start the run with ptk train.")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the folder's only writer."""
        self.path.mkdir(parents=True, exist_ok=True)
        with atomic.claimed(self.path / "run", wait=False):
            atomic.sweep(self.path)
            yield

    def clear(self) -> None:
        """Delete a run's own files, and none of the user's."""
        shutil.rmtree(self.tensorboard, ignore_errors=True)
        for file in (*self._phase_models(), *reversed(self._files)):
            file.unlink(missing_ok=True)

    def _phase_models(self) -> list[Path]:
        return sorted(self.path.glob(self.phase_model("*").name))

    def save(self, checkpoint: Checkpoint) -> None:
        """The checkpoint comes first: every other file can be made again from it."""
        state = checkpoint.state
        parts = {"model": checkpoint.weights, "optimizer": checkpoint.optimizer, "best": checkpoint.best}
        tensors = {f"{part}/{name}": tensor for part, named in parts.items() for name, tensor in named.items()}
        model_file.save_tensors(self.checkpoint, tensors, {"run": state.model_dump(mode="json")})
        atomic.write_text(self.config, toml_text(state.config.model_dump(mode="json")))
        self.save_metrics(state.history)
        if state.card.steps_done:
            model_file.save_model(self.model, state.card, checkpoint.weights)

    def save_metrics(self, history: list[Row]) -> None:
        tables.write_csv(self.metrics, METRICS, history)

    def save_phase(self, name: str, card: Card, weights: dict[str, Tensor]) -> None:
        model_file.save_model(self.phase_model(name), card, weights)

    def save_scores(self, scores: dict[str, Any]) -> None:
        tables.write_json(self.scores, scores)

    def board(self, first_step: int) -> AbstractContextManager[Any]:
        """A TensorBoard writer if that is installed, otherwise None."""
        if not importlib.util.find_spec("tensorboard"):
            return nullcontext()
        from torch.utils.tensorboard import SummaryWriter

        return SummaryWriter(str(self.tensorboard), purge_step=first_step + 1)

    def load(self) -> Checkpoint:
        tensors, document = model_file.load_tensors(self.checkpoint)
        weights, optimizer, best = (
            {name.removeprefix(part): tensor for name, tensor in tensors.items() if name.startswith(part)}
            for part in ("model/", "optimizer/", "best/")
        )
        return Checkpoint(parse(RunState, document.get("run", {}), "run"), weights, optimizer, best)


class OthersFolder(RunFolder):
    """The folder as the ranks after the first have it: they only read."""

    def _leave(self, *arguments: Any, **keywords: Any) -> Any:
        return nullcontext()

    check_usable = locked = clear = save = save_metrics = save_phase = save_scores = board = _leave


def model_path(path: Path) -> Path:
    """The model file that a user means by a file or a run folder."""
    folder = RunFolder(path)
    if path.is_dir() and not folder.model.is_file():
        fix = f"Continue it with: ptk train --resume {path}" if folder.checkpoint.exists() else "Is it a run folder?"
        raise DataError(f"{path} has no {folder.model.name} yet. {fix}")
    if not path.exists():
        raise DataError(f"{path}: no such model file or run folder. ptk train makes one.")
    return folder.model if path.is_dir() else path


def toml_text(table: dict[str, Any]) -> str:
    """With each list on one line, which tomli_w has no option for. Its strings never hold a line break."""
    return re.sub(r",\n +", ", ", re.sub(r"(?<=\[)\n +|,\n *(?=\])", "", tomli_w.dumps(_without_none(table))))


def _without_none(table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null."""
    return {
        key: _without_none(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value is not None
    }
