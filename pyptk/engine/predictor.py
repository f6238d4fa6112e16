"""A trained model, ready to use."""

import copy
import hashlib
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import nn

from pyptk.contracts.card import Card
from pyptk.contracts.config import overlay
from pyptk.contracts.dataset import Dataset, Item, Source
from pyptk.contracts.settings import parse
from pyptk.engine import model_file, models, run_folder
from pyptk.engine.cluster import Spread, dask_crew
from pyptk.engine.devices import OneDevice
from pyptk.engine.runner import Runner
from pyptk.errors import DataError, UsageError
from pyptk.tasks import Scores, task_named
from pyptk.tasks.base import InputFile
from pyptk.tasks.crew import Crew
from pyptk.tasks.gallery import Example, Gallery
from pyptk.tasks.settings import Options

log = logging.getLogger(__name__)

_CHANGEABLE_SAMPLES = {"points", "replace", "scored_views", "camera", "val_jitter", "step"}


class Predictor:
    """Loads a model file or a run folder. `model` is needed only for a module that was never registered.

    The options are those of the commands. The same `seed` gives the same answer.
    changes: to the tables [model] and [samples], such as another k or input size than in training.
    """

    def __init__(
        self,
        path: Path,
        *,
        device: str = "auto",
        model: nn.Module | None = None,
        changes: Mapping[str, Any] | None = None,
    ) -> None:
        self.path = run_folder.model_path(path)
        self.card, weights = model_file.load_model(self.path)
        self.card = _changed(self.card, changes) if changes else self.card
        if self.card.steps_done < self.card.steps:
            log.warning("%s is unfinished: %d of %d training steps.", path, self.card.steps_done, self.card.steps)
        with self.path.open("rb") as file:
            self._digest = hashlib.file_digest(file, "sha256").hexdigest() + str(changes or "")
        self._task = task_named(self.card.data.task)(self.card.data)
        self.model = models.build_model(self.card.model, self._task.model_context()) if model is None else model
        models.load_weights(self.model.eval(), weights, self.path)
        self._task.optional_features = getattr(self.model, "optional_features", ())
        self._runner = Runner(self.model, OneDevice(device), batch_size=self._task.inference_batch)

    @property
    def classes(self) -> list[str]:
        """The names of the model's outputs, in order."""
        return [found.name for found in self.card.data.classes]

    @property
    def labels_points(self) -> bool:
        """Whether it answers for each point, or once for an object."""
        return self._task.labels_points

    def model_on_cpu(self) -> nn.Module:
        return self.model if self._runner.host.device.type == "cpu" else copy.deepcopy(self.model).cpu()

    def predict(self, source: Source, **options: Any) -> Any:
        """For an (N, D) array, a PointCloud or a path: an object's `Prediction`, or a scene's `PointLabels`."""
        (answer,) = self.predict_each([source], **options)
        if isinstance(answer, DataError):
            raise answer
        return answer

    def predict_each(self, sources: Iterable[Source], **options: Any) -> Iterator[Any]:
        """As `predict`. An input that cannot be used yields its DataError, and the rest go on."""
        return self._task.predict(map(Item, sources), self._runner.infer, self._options(options))

    def embed(self, source: Source, **options: Any) -> NDArray[np.float32]:
        """What the model's last layer sees, averaged over the votes: (C,) for an object, and (N, C) for parts."""
        return self._task.embed(Item(source), self._runner.embed, self._options(options))

    def examples(self, dataset: Dataset, *, split: str | None = None, **options: Any) -> list[Example]:
        """The objects that `evaluate` scores, each with its answer and, if the model gives them, its features."""
        embed = self._runner.embed if hasattr(self.model, "embed") else None
        return self._task.examples(self._suited(dataset), split, self._runner.infer, embed, self._options(options))

    def predict_files(
        self, files: Sequence[InputFile], output: Path | None, spread: Spread | None = None, **options: Any
    ) -> Iterator[Any]:
        """spread: the workers to do it on, if not in this process."""
        checked, batch = self._options(options), self._task.inference_batch
        with dask_crew(self.model_on_cpu(), batch, spread) if spread else nullcontext(Crew(self._runner.infer)) as crew:
            yield from self._task.predict_files(files, output, crew, checked, self._digest)

    def evaluate(
        self, dataset: Dataset, *, split: str | None = None, gallery: Gallery | None = None, **options: Any
    ) -> Scores:
        """Scores on `split`. By default that is "test", else "val", else all that the model was not trained on."""
        return self._task.evaluate(self._suited(dataset), split, self._runner.infer, self._options(options), gallery)

    def write_submission(self, dataset: Dataset, folder: Path, **options: Any) -> list[Path]:
        return self._task.write_submission(self._suited(dataset), folder, self._runner.infer, self._options(options))

    def _suited(self, dataset: Dataset) -> Dataset:
        if dataset.task != self._task.name:
            raise UsageError(f"The model is for {self._task.name}, and the dataset for {dataset.task}.")
        return dataset

    def _options(self, options: Mapping[str, Any]) -> Options:
        given = {name: value for name, value in options.items() if value is not None and value is not False}
        for name in given.keys() - self._task.options_type.model_fields.keys():
            raise UsageError(f"--{name.replace('_', '-')} is not an option of a model for {self._task.name}.")
        checked: Options = parse(self._task.options_type, {"votes": self.card.votes} | given)
        return checked


def _changed(card: Card, changes: Mapping[str, Any]) -> Card:
    samples = changes.get("samples", {})
    fixed = changes.keys() - {"model", "samples"} | {f"samples.{key}" for key in samples.keys() - _CHANGEABLE_SAMPLES}
    for key in sorted(fixed | ({"model.name"} if "name" in changes.get("model", {}) else set())):
        free = ", ".join(f"samples.{name}" for name in sorted(_CHANGEABLE_SAMPLES))
        raise UsageError(f"{key} is fixed by training. What can change is the model's settings, and {free}.")
    model = card.model.model_copy(update={"settings": overlay(card.model.settings, changes.get("model", {}))})
    data = card.data.model_copy(update={"samples": overlay(card.data.samples, samples)})
    return card.model_copy(update={"model": model, "data": data})
