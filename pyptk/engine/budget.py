"""Turning minutes into a number of steps."""

import copy
import dataclasses
import itertools
import math
import time
from collections.abc import Iterator, Mapping
from typing import Any

from lightning_fabric import Fabric
from torch import Tensor

from pyptk.contracts import progress
from pyptk.engine import memory
from pyptk.engine.learner import Learner
from pyptk.engine.ranks import Ranks
from pyptk.engine.runner import Runner
from pyptk.engine.schedule import Schedule
from pyptk.tasks.base import Samples, Task

_TIMED_SHARE = 0.02
_LONGEST_TIMING_SECONDS = 15.0
_WARM_UP_BATCHES = 2
_FILLED_SHARE = 0.98
"""The rest is for checkpoints, and for a machine that is not quite steady."""


@dataclasses.dataclass(frozen=True)
class Pace:
    """Seconds for a training step, and for one vote on one sample."""

    step: float
    vote: float

    def seconds(self, schedule: Schedule, splits: Mapping[str, Samples]) -> float:
        """For the whole run, validation and final scores included."""
        validations = schedule.reports * len(splits.get("val", ()))
        final = schedule.settings.votes * sum(len(samples) for name, samples in splits.items() if name != "train")
        return schedule.steps * self.step + (validations + final) * self.vote

    def steps_within(self, seconds: float, schedule: Schedule, splits: Mapping[str, Samples]) -> int:
        """About the most steps that fit. Scoring never takes more than half of the time from training."""
        low, high = max(int(seconds / 2 / self.step), 1), max(math.ceil(seconds / self.step), 1)
        while low < high:
            middle = (low + high + 1) // 2
            fits = self.seconds(dataclasses.replace(schedule, steps=middle), splits) <= seconds * _FILLED_SHARE
            low, high = (middle, high) if fits else (low, middle - 1)
        return low


def measure_pace(runner: Runner[Fabric], task: Task[Any], schedule: Schedule, samples: Samples) -> Pace:
    """Time some real steps and votes. The model is left as it was."""
    seconds = min(_TIMED_SHARE * 60 * (schedule.settings.minutes or 1), _LONGEST_TIMING_SECONDS)
    endless = dataclasses.replace(schedule, steps=1 << 30)
    weights = copy.deepcopy(runner.model.state_dict())
    learner = Learner(runner, task, endless)
    with progress.track("Timing a few steps", None), memory.recycled():
        batches, step = runner.training_batches(samples, endless.batches(samples, 0), endless.steps), 0.0
        for phase in endless.phases:
            share = phase.steps / endless.steps
            steps = map(learner.step, batches, itertools.repeat(phase.first))
            step += share * _seconds_each(steps, share * seconds * 0.85, runner.ranks)
        keys = [(number % len(samples), 0) for number in range(256 * runner.batch_size * runner.ranks.size)]
        rounds = itertools.islice(runner.infer(samples, keys), 0, None, runner.ranks.size)
        vote = _seconds_each(rounds, seconds * 0.15, runner.ranks) / runner.batch_size / runner.ranks.size
    runner.model.load_state_dict(weights)
    return runner.ranks.first(Pace(step, vote))


def _seconds_each(results: Iterator[Tensor], seconds: float, ranks: Ranks) -> float:
    for _ in range(_WARM_UP_BATCHES):
        next(results).cpu()
    start, count = time.perf_counter(), 0
    for result in results:
        count += 1
        if count >= 2 and ranks.any(time.perf_counter() - start > seconds):
            result.cpu()  # Waits for the device.
            break
    return (time.perf_counter() - start) / count
