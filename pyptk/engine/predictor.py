"""A trained model, ready to use."""

import dataclasses
import logging
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import NonNegativeInt, PositiveInt
from torch import nn

from pyptk.contracts.dataset import Axis, Dataset, Item, Source
from pyptk.contracts.settings import Settings, parse
from pyptk.engine import model_file, models, run_folder
from pyptk.engine.runner import Runner, make_fabric
from pyptk.errors import DataError, UsageError
from pyptk.tasks import Scores, task_named

log = logging.getLogger(__name__)

_ITEMS_IN_MEMORY = 64


class _Options(Settings):
    votes: PositiveInt
    up: Axis | None
    seed: NonNegativeInt


class Predictor:
    """Loads a model file or a run folder. `model` is needed only for a module that was never registered.

    In every method, `votes` is the number of draws to combine, by default the model's own; `up` is the
    inputs' vertical axis, by default that of the training data; and the same `seed` gives the same answer.
    """

    def __init__(self, path: Path, *, device: str = "auto", model: nn.Module | None = None) -> None:
        self.path = run_folder.model_path(path)
        self.card, weights = model_file.load_model(self.path)
        if self.card.steps_done < self.card.steps:
            log.warning("%s is unfinished: %d of %d training steps.", path, self.card.steps_done, self.card.steps)
        self._task = task_named(self.card.data.task)(self.card.data)
        self.model = models.build_model(self.card.model, self._task.model_context()) if model is None else model
        models.load_weights(self.model.eval(), weights, self.path)
        self._runner = Runner(self.model, make_fabric(device))

    @property
    def classes(self) -> list[str]:
        """The names of the model's outputs, in order."""
        return [found.name for found in self.card.data.classes]

    def predict(self, source: Source, *, votes: int | None = None, up: Axis | None = None, seed: int = 0) -> Any:
        """The task's answer for an (N, D) array, a PointCloud or a path: for objects, a `Prediction`."""
        (answer,) = self.predict_each([source], votes=votes, up=up, seed=seed)
        if isinstance(answer, DataError):
            raise answer
        return answer

    def predict_each(
        self, sources: Iterable[Source], *, votes: int | None = None, up: Axis | None = None, seed: int = 0
    ) -> Iterator[Any]:
        """As `predict`, in batches. An input that cannot be used yields its DataError, and the rest go on."""
        options = self._options(votes, up, seed)
        items = map(Item, sources)
        while group := list(islice(items, _ITEMS_IN_MEMORY)):
            yield from self._task.predict(group, self._runner.infer, options.votes, up=options.up, seed=options.seed)

    def evaluate(
        self,
        dataset: Dataset,
        *,
        split: str | None = None,
        votes: int | None = None,
        up: Axis | None = None,
        seed: int = 0,
    ) -> Scores:
        """Scores on `split`. By default that is "test", else "val", else all that the model was not trained on."""
        options = self._options(votes, up, seed)
        if dataset.task != self._task.name:
            raise UsageError(f"The model is for {self._task.name}, and the dataset for {dataset.task}.")
        name, samples = self._task.held_out(dataset, split, up=options.up, seed=options.seed)
        return dataclasses.replace(self._task.score(samples, self._runner.infer, options.votes), split=name)

    def _options(self, votes: int | None, up: Axis | None, seed: int) -> _Options:
        return parse(_Options, {"votes": self.card.votes if votes is None else votes, "up": up, "seed": seed})
