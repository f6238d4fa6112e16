"""The training loop: steps, validation, checkpoints and stopping."""

import importlib.util
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import torch

from pyptk.contracts import progress
from pyptk.engine.learner import Learner
from pyptk.engine.run_folder import Checkpoint, RunFolder, RunState
from pyptk.errors import Interrupted, TrainingError
from pyptk.tasks.base import Samples

log = logging.getLogger(__name__)


class Trainer:
    """Carries a run on from `state`. The learner must hold the weights and optimiser of that moment."""

    def __init__(self, learner: Learner, folder: RunFolder, state: RunState) -> None:
        self._learner, self._folder, self._state = learner, folder, state
        self._schedule = learner.schedule
        self._step = state.card.steps_done
        self._history = list(state.history)
        self._loss_sum = torch.tensor(state.loss_sum, device=learner.runner.fabric.device)
        self._started = time.monotonic() - state.seconds
        self._saved_at = -math.inf

    def fit(self, training: Samples, validation: object | None) -> None:
        """Raises `Interrupted`, after saving, on Ctrl-C or SIGTERM."""
        schedule, first = self._schedule, self._step
        with (
            _deferred_stop() as stop,
            _tensorboard(self._folder.tensorboard, first) as board,
            progress.track("Training", schedule.steps, first) as advance,
            closing(
                self._learner.runner.batches(training, schedule.batches(training, first), schedule.steps - first)
            ) as batches,
        ):
            self._save()
            for batch in batches:
                self._loss_sum += self._learner.step(batch, self._step)
                self._step += 1
                advance(1)
                finished = self._step == schedule.steps
                if finished or self._step % schedule.report_period == 0:
                    self._report(validation, board)
                if finished or stop or time.monotonic() - self._saved_at >= schedule.settings.checkpoint_seconds:
                    self._save()
                    if stop:
                        raise Interrupted(self._folder.path)

    def _report(self, validation: object | None, board: Any) -> None:
        schedule, step = self._schedule, self._step
        since = step - (self._history[-1]["step"] if self._history else 0)
        row: dict[str, int | float] = {
            "epoch": schedule.epochs_at(step),
            "step": step,
            "seconds": round(time.monotonic() - self._started, 1),
            "learning_rate": schedule.learning_rate(step - 1),
            "loss": self._checked_loss() / since,
        }
        self._loss_sum.zero_()
        message = f"Epoch {row['epoch']:g} of {schedule.epochs_at(schedule.steps):g}: loss {row['loss']:.3f}"
        if phase := schedule.phase_at(step - 1).name:
            message = message.replace(":", f" ({phase}):")
        if validation is not None:
            with progress.shown_by(None):
                scores = self._learner.task.score(validation, self._learner.runner.infer, votes=1)
            row |= {f"val_{name}": getattr(scores, name) for name in ("overall_accuracy", "mean_accuracy", "mean_iou")}
            message += f"; validation, 1 vote: accuracy {scores.overall_accuracy:.1%}, mean IoU {scores.mean_iou:.1%}"
        log.info(message)
        self._history.append(row)
        self._folder.save_metrics(self._history)
        for name in row.keys() - {"epoch", "step", "seconds"} if board else ():
            board.add_scalar(name, row[name], step)

    def _save(self) -> None:
        weights = self._learner.runner.model.state_dict()
        optimizer, scaler = self._learner.state()
        changes = {
            "card": self._state.card.model_copy(update={"steps_done": self._step}),
            "history": self._history,
            "loss_sum": self._checked_loss(),
            "seconds": time.monotonic() - self._started,
            "scaler": scaler,
        }
        self._folder.save(Checkpoint(self._state.model_copy(update=changes), weights, optimizer))
        self._saved_at = time.monotonic()

    def _checked_loss(self) -> float:
        """A diverged model must never replace the last good checkpoint."""
        sums = [self._loss_sum, *(parameter.detach().sum() for parameter in self._learner.runner.model.parameters())]
        if not torch.stack(sums).isfinite().all():
            raise TrainingError(
                f"Training diverged by step {self._step}: the loss or a weight is not finite. "
                "Start again with a lower --set train.learning_rate=..."
            )
        return self._loss_sum.item()


@contextmanager
def _deferred_stop() -> Iterator[list[int]]:
    """Yield a list that the first Ctrl-C or SIGTERM is added to. A second one acts as it usually does."""
    received: list[int] = []
    signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    usual = {number: signal.getsignal(number) or signal.SIG_DFL for number in signals}

    def note(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(number, usual[signal.Signals(number)])

    for number in usual:
        signal.signal(number, note)
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


@contextmanager
def _tensorboard(folder: Path, first_step: int) -> Iterator[Any]:
    """A writer if TensorBoard is installed, otherwise None."""
    if not importlib.util.find_spec("tensorboard"):
        yield None
        return
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(str(folder), purge_step=first_step + 1) as writer:
        yield writer
