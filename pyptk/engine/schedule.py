"""What happens at each step of a run. It is a pure function of the step, and of where phases were stopped early."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from pyptk.contracts.config import Training
from pyptk.tasks.base import Key, Samples

DEFAULT_EPOCHS = 40
DEFAULT_FEWEST_STEPS = 1000
_MOST_REPORTS = 100
_NORM_MOMENTA = 0.5, 0.01
"""On the staircase: the first, which halves at each stair, and the least."""


class Phase(NamedTuple):
    """steps: as planned. end: the step after its last, which is sooner if it was stopped."""

    name: str
    first: int
    steps: int
    end: int


@dataclass(frozen=True)
class Schedule:
    """shares: the phases in order, with their lengths in `epochs`. The learning rate runs its course in each.

    steps: as planned. spared: how many of those each phase that was stopped early did not take.
    """

    settings: Training
    items: int
    seed: int
    steps: int
    shares: Mapping[str, float] = field(default_factory=dict)
    spared: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: Training, items: int, seed: int, shares: Mapping[str, float] | None = None) -> "Schedule":
        """With the length that the settings give. `minutes` must first be turned into steps."""
        per_epoch = cls(settings, items, seed, 0).steps_per_epoch
        epochs = settings.epochs or max(DEFAULT_EPOCHS, math.ceil(DEFAULT_FEWEST_STEPS / per_epoch))
        steps = settings.steps or round(epochs * per_epoch * (sum(shares.values()) if shares else 1))
        return cls(settings, items, seed, max(steps, len(shares or ()), 1), shares or {})

    @property
    def end(self) -> int:
        return self.steps - sum(self.spared.values())

    @property
    def phases(self) -> list[Phase]:
        """A run that declares none has one, with no name."""
        shares = self.shares or {"": 1.0}
        spare, unit = self.steps - len(shares), self.steps / sum(shares.values())
        sums = enumerate(itertools.accumulate(shares.values(), initial=0))
        spans = itertools.pairwise(min(max(round(unit * total), number), spare + number) for number, total in sums)
        phases: list[Phase] = []
        for name, (start, stop) in zip(shares, spans, strict=True):
            first = phases[-1].end if phases else 0
            phases.append(Phase(name, first, stop - start, first + stop - start - self.spared.get(name, 0)))
        return phases

    def phase_at(self, step: int) -> Phase:
        return next(phase for phase in reversed(self.phases) if phase.first <= step)

    @property
    def batch_size(self) -> int:
        return min(self.settings.batch_size, self.items)

    @property
    def steps_per_epoch(self) -> int:
        """Batches are whole, as batch norm needs. Each epoch leaves out other leftovers."""
        return self.items // self.batch_size

    @property
    def report_period(self) -> int:
        """Steps between validations: an epoch, or several in a run of very many that waits for no peak."""
        epochs = 1 if self.settings.patience else math.ceil(self.steps / self.steps_per_epoch / _MOST_REPORTS)
        return self.settings.validate_every or epochs * self.steps_per_epoch

    @property
    def reports(self) -> int:
        """At most: one each period, and one at the end of each phase."""
        return math.ceil(self.steps / self.report_period) + len(self.phases) - 1

    def epochs_at(self, step: int) -> float:
        return round(step / self.steps_per_epoch, 2)

    def batches(self, samples: Samples, first_step: int) -> Iterator[list[Key]]:
        """From that step to the end of its phase."""
        order = None
        for step in range(first_step, self.phase_at(first_step).end):
            epoch, place = divmod(step, self.steps_per_epoch)
            if order is None or place == 0:
                order = samples.epoch_order(np.random.default_rng([self.seed, epoch])).tolist()
            indices = order[place * self.batch_size : (place + 1) * self.batch_size]
            yield [(index, draw) for draw, index in enumerate(indices, start=step * self.batch_size)]

    def learning_rate(self, step: int) -> float:
        settings, (name, first, steps, _) = self.settings, self.phase_at(step)
        step -= first
        if settings.schedule == "cosine":
            decay = (1 + math.cos(math.pi * step / steps)) / 2
        elif settings.schedule == "staircase":
            decay = settings.stair_decay ** self._stairs(step)
        else:
            decay = 0.1 ** sum(step >= round(milestone * steps) for milestone in settings.milestones)
        peak = (name in settings.phases and settings.phases[name].learning_rate) or settings.learning_rate
        return max(peak * min(decay, (step + 1) / max(settings.warmup * steps, 1)), settings.least_learning_rate)

    def norm_momentum(self, step: int, usual: float) -> float:
        """Batch norm's statistics start at 0 and 1. At the usual momentum, that would spoil a short run's model."""
        step -= self.phase_at(step).first
        if self.settings.norm_staircase:
            first, least = _NORM_MOMENTA
            return max(first * 0.5 ** self._stairs(step), least)
        return max(usual, 2 / (step + 2))

    def first_frozen_step(self, step: int) -> int:
        """From which batch norm keeps its statistics, for the rest of that step's phase."""
        _, first, steps, _ = self.phase_at(step)
        return first + steps - math.floor(self.settings.frozen_norm * steps)

    def _stairs(self, steps: int) -> int:
        return steps * self.batch_size // self.settings.stair_samples

    def step_seed(self, step: int) -> int:
        return int(np.random.SeedSequence([self.seed, step], spawn_key=[1]).generate_state(1, np.uint64)[0])
