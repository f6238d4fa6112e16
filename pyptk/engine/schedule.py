"""What happens at each step of a run. All of it is a pure function of the step, so resuming needs no other state."""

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


class Phase(NamedTuple):
    name: str
    first: int
    steps: int


@dataclass(frozen=True)
class Schedule:
    """shares: the phases in order, with their lengths in `epochs`. The learning rate runs its course in each."""

    settings: Training
    items: int
    seed: int
    steps: int
    shares: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, settings: Training, items: int, seed: int, shares: Mapping[str, float] | None = None) -> "Schedule":
        """With the length that the settings give. `minutes` must first be turned into steps."""
        per_epoch = cls(settings, items, seed, 0).steps_per_epoch
        epochs = settings.epochs or max(DEFAULT_EPOCHS, math.ceil(DEFAULT_FEWEST_STEPS / per_epoch))
        steps = settings.steps or round(epochs * per_epoch * (sum(shares.values()) if shares else 1))
        return cls(settings, items, seed, max(steps, len(shares or ()), 1), shares or {})

    @property
    def phases(self) -> list[Phase]:
        """A model that declares none has one, with no name."""
        shares = self.shares or {"": 1.0}
        spare, unit = self.steps - len(shares), self.steps / sum(shares.values())
        sums = enumerate(itertools.accumulate(shares.values(), initial=0))
        spans = itertools.pairwise(min(max(round(unit * total), number), spare + number) for number, total in sums)
        return [Phase(name, first, end - first) for name, (first, end) in zip(shares, spans, strict=True)]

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
        """Steps between validations: an epoch, or several in a run of very many."""
        return self.steps_per_epoch * math.ceil(self.steps / self.steps_per_epoch / _MOST_REPORTS)

    def epochs_at(self, step: int) -> float:
        return round(step / self.steps_per_epoch, 2)

    def batches(self, samples: Samples, first_step: int) -> Iterator[list[Key]]:
        order = None
        for step in range(first_step, self.steps):
            epoch, place = divmod(step, self.steps_per_epoch)
            if order is None or place == 0:
                order = samples.epoch_order(np.random.default_rng([self.seed, epoch])).tolist()
            indices = order[place * self.batch_size : (place + 1) * self.batch_size]
            yield [(index, draw) for draw, index in enumerate(indices, start=step * self.batch_size)]

    def learning_rate(self, step: int) -> float:
        settings, (_, first, steps) = self.settings, self.phase_at(step)
        step -= first
        if settings.schedule == "cosine":
            decay = (1 + math.cos(math.pi * step / steps)) / 2
        else:
            decay = 0.1 ** sum(step >= round(milestone * steps) for milestone in settings.milestones)
        return settings.learning_rate * min(decay, (step + 1) / max(settings.warmup * steps, 1))

    def step_seed(self, step: int) -> int:
        return int(np.random.SeedSequence([self.seed, step], spawn_key=[1]).generate_state(1, np.uint64)[0])
