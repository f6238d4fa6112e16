"""The training loop: steps, validation, checkpoints and stopping."""

import dataclasses
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import torch
from torch import Tensor

from pyptk.contracts import progress
from pyptk.contracts.config import Stage
from pyptk.engine import memory
from pyptk.engine.learner import Learner
from pyptk.engine.run_folder import Checkpoint, Row, RunFolder, RunState
from pyptk.engine.schedule import Phase, Schedule
from pyptk.errors import Interrupted, TrainingError
from pyptk.tasks.base import Samples

log = logging.getLogger(__name__)

_VALIDATED = ("overall_accuracy", "mean_accuracy", "mean_iou")


class Trainer:
    """Carries a run on from `state`. The learner must hold the weights and optimiser of that moment.

    best: as in `Checkpoint`.
    """

    def __init__(self, learner: Learner, folder: RunFolder, state: RunState, best: dict[str, Tensor]) -> None:
        self._learner, self._folder, self._state, self._best = learner, folder, state, best
        self._settings, self._model = learner.schedule.settings, learner.runner.model
        self._step = state.card.steps_done
        self._history = list(state.history)
        self._loss_sum = torch.tensor(state.loss_sum, device=learner.runner.host.device)
        self._started = time.monotonic() - state.seconds
        self._saved_at = -math.inf

    @property
    def _schedule(self) -> Schedule:
        return self._learner.schedule

    def fit(self, training: Samples, validation: Samples | None) -> RunState:
        """Returns the last state. Raises `Interrupted`, after saving, on Ctrl-C or SIGTERM."""
        with (
            _deferred_stop() as stop,
            memory.recycled(),
            self._folder.board(self._step) as board,
            progress.track("Training", self._schedule.end, self._step) as advance,
        ):
            self._save()
            while self._step < self._schedule.end:
                phase = self._schedule.phase_at(self._step)
                changes = self._settings.phases.get(phase.name, Stage()).samples
                for ended in self._steps(
                    phase, training.varied(changes), validation and validation.varied(changes), board
                ):
                    advance(phase.end - self._step + 1 if ended else 1)
                    stopping = self._learner.runner.ranks.any(bool(stop))
                    if ended or stopping or time.monotonic() - self._saved_at >= self._settings.checkpoint_seconds:
                        self._save()
                        if stopping:
                            raise Interrupted(self._folder.path)
        return self._state

    def _steps(self, phase: Phase, training: Samples, validation: Samples | None, board: Any) -> Iterator[bool]:
        """Take the rest of a phase. After each step, yields whether that ended it."""
        keys = self._schedule.batches(training, self._step)
        with closing(self._learner.runner.training_batches(training, keys, phase.end - self._step)) as batches:
            for batch in batches:
                self._loss_sum += self._learner.step(batch, self._step)
                self._step += 1
                ended = self._step == phase.end
                if ended or self._step % self._schedule.report_period == 0:
                    self._report(phase, validation, board)
                    ended |= self._is_past_its_peak(phase)
                if ended:
                    self._close(phase)
                yield ended
                if ended:
                    return

    def _report(self, phase: Phase, validation: Samples | None, board: Any) -> None:
        schedule, step = self._schedule, self._step
        since = step - (self._history[-1]["step"] if self._history else 0)
        figures = {"learning_rate": schedule.learning_rate(step - 1), "loss": self._checked_loss() / since}
        self._loss_sum.zero_()
        named = f" ({phase.name})" if phase.name else ""
        message = f"Epoch {schedule.epochs_at(step):g} of {schedule.epochs_at(schedule.end):g}{named}: "
        message += f"loss {figures['loss']:.3f}"
        if validation is not None:
            with progress.shown_by(None):
                scores = self._learner.task.score(validation, self._learner.runner.infer, votes=1)
            figures |= {f"val_{name}": getattr(scores, name) for name in (*_VALIDATED, self._learner.task.headline)}
            message += f"; validation{f' on {scores.note}' if scores.note else ''}, 1 vote: {scores.summary()}"
        log.info(message)
        seconds = round(time.monotonic() - self._started, 2)
        self._history.append(
            {"epoch": schedule.epochs_at(step), "step": step, "seconds": seconds, **figures, "phase": phase.name}
        )
        self._folder.save_metrics(self._history)
        for name, value in figures.items() if board else ():
            board.add_scalar(name, value, step)

    def _peak(self, phase: Phase) -> Row:
        """The phase's best validation, and of equal ones the first."""
        rows = (row for row in self._history if row["step"] > phase.first)
        return max(rows, key=lambda row: row[f"val_{self._learner.task.headline}"])

    def _is_past_its_peak(self, phase: Phase) -> bool:
        if not self._settings.patience:
            return False
        peak = self._peak(phase)["step"]
        if peak == self._step:
            self._best = {name: value.clone() for name, value in self._model.state_dict().items()}
        return sum(row["step"] > peak for row in self._history) >= self._settings.patience

    def _close(self, phase: Phase) -> None:
        if self._step < phase.end:
            spared = {**self._schedule.spared, phase.name: phase.end - self._step}
            self._learner.schedule = dataclasses.replace(self._schedule, spared=spared)
        if self._best:
            log.info("Validation peaked at epoch %g, so those weights are kept.", self._peak(phase)["epoch"])
            self._model.load_state_dict(self._best)
            self._best = {}
        if phase.name in self._settings.phases:
            card = self._state.card.model_copy(update={"steps": self._step, "steps_done": self._step})
            self._folder.save_phase(phase.name, card, self._model.state_dict())

    def _save(self) -> None:
        optimizer, scaler = self._learner.state()
        changes = {
            "card": self._state.card.model_copy(update={"steps": self._schedule.end, "steps_done": self._step}),
            "history": self._history,
            "spared": dict(self._schedule.spared),
            "loss_sum": self._checked_loss(),
            "seconds": time.monotonic() - self._started,
            "scaler": scaler,
        }
        self._state = self._state.model_copy(update=changes)
        self._folder.save(Checkpoint(self._state, self._model.state_dict(), optimizer, self._best))
        self._saved_at = time.monotonic()

    def _checked_loss(self) -> float:
        """A diverged model must never replace the last good checkpoint."""
        sums = [self._loss_sum, *(parameter.detach().sum() for parameter in self._model.parameters())]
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
