"""All that the engine knows of a task."""

import copy
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyptk.contracts.card import Class, Description
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import Axis, Dataset, Item
from pyptk.errors import DataError, UsageError, unknown_name
from pyptk.ops import Neighborhood
from pyptk.tasks.crew import Crew
from pyptk.tasks.gallery import Example, Gallery
from pyptk.tasks.metrics import Scores
from pyptk.tasks.settings import Options, SampleSettings

log = logging.getLogger(__name__)

Key = tuple[int, int]
"""Which item, and which draw of it: counted through the run in training, and the vote otherwise."""


class Sample(NamedTuple):
    """points: (N, D). features: (N, C), where C may be 0. label: an output's index or -1, or (N,) of them.

    category: for parts, the object's.
    """

    points: NDArray[np.float32]
    features: NDArray[np.float32]
    label: int | NDArray[np.int64]
    seed: int
    category: int = -1


class Batch(NamedTuple):
    """points: (B, N, D). features: (B, N, C) or None. labels: (B,) or (B, N). seeds: (B,), for the model.

    category: (B,) for parts, and otherwise -1.
    """

    points: Tensor
    features: Tensor | None
    labels: Tensor
    seeds: Tensor
    category: Tensor
    neighborhoods: dict[str, Neighborhood[Tensor]] | None = None


def collate(samples: Sequence[Sample]) -> Batch:
    points, features, labels, seeds, category = (
        torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True)
    )
    return Batch(points, features if features.shape[-1] else None, labels, seeds, category)


class Samples(torch.utils.data.Dataset[Sample], ABC):
    """Model inputs, each a pure function of its key. A plain index takes its draw from `epoch`."""

    epoch = 0
    settings: SampleSettings
    note: str | None = None
    """For the scores of these samples."""

    def __getitem__(self, key: int | Key) -> Sample:
        return self.draw(*key) if isinstance(key, tuple) else self.draw(key, self.epoch)

    @abstractmethod
    def draw(self, index: int, number: int) -> Sample: ...

    @abstractmethod
    def __len__(self) -> int: ...

    def varied(self, changes: Mapping[str, Any]) -> Self:
        """The same items, drawn with other values of the settings' VARIABLE keys."""
        other = copy.copy(self)
        if changes:
            other.settings = self.settings.model_validate(dict(self.settings) | dict(changes))
        return other

    def epoch_order(self, rng: np.random.Generator) -> NDArray[np.int64]:
        """The len(self) items that one epoch visits."""
        return rng.permutation(len(self))

    def fingerprint(self) -> str:
        """Changes with the data, so that a run is not resumed on other data. Only training samples need one."""
        return ""


Infer = Callable[[Samples, Sequence[Key]], Iterator[Tensor]]
"""The model's logits for those keys, in order, a batch at a time, as float32 on the host."""


class InputFile(NamedTuple):
    """name: the file's path from the folder that the user gave, or just its name."""

    path: Path
    name: Path


class Task[OptionsT: Options](ABC):
    """A kind of problem, bound to one description of its classes and features."""

    name: ClassVar[str]
    settings_type: ClassVar[type[SampleSettings]]
    options_type: type[OptionsT]
    inference_batch = 32
    labels_points = False
    """Whether the model answers for each point, or once for a cloud."""
    sample_context: ClassVar[Mapping[str, Any]] = {}
    """Likely values of what this task adds to `model_context`, for trying a model without data."""
    headline = "overall_accuracy"
    """The score that early stopping follows."""
    optional_features: Sequence[str] = ()
    """Those that the model can do without. Where a cloud lacks one, the model gets NaN."""

    def __init__(self, description: Description) -> None:
        self.description = description
        self.class_names = [found.name for found in description.classes]

    @staticmethod
    @abstractmethod
    def open_folder(path: Path) -> Dataset:
        """A user's folder as a dataset."""

    @classmethod
    @abstractmethod
    def prepare(cls, dataset: Dataset, config: Config, base: Description | None = None) -> tuple[Self, dict[str, Any]]:
        """Describe the data. "train" is `Samples`; "val" and "test", where there are any, are what `score` takes.

        The length of each is the number of samples in one pass. base: that of the model that training starts from.
        """

    @abstractmethod
    def loss(self, logits: Tensor, batch: Batch, label_smoothing: float) -> Tensor: ...

    def loss_weight(self, batch: Batch) -> Tensor:
        """The sum of the weights that `loss` is a mean by."""
        return (batch.labels >= 0).sum()

    @abstractmethod
    def score(self, split: Any, infer: Infer, votes: int, gallery: Gallery | None = None) -> Scores: ...

    @abstractmethod
    def evaluate(
        self, dataset: Dataset, split: str | None, infer: Infer, options: OptionsT, gallery: Gallery | None = None
    ) -> Scores:
        """On the split that `choose_split` gives."""

    @abstractmethod
    def predict(self, items: Iterable[Item], infer: Infer, options: OptionsT) -> Iterator[Any | DataError]:
        """For each item its prediction, or what is wrong with it."""

    @abstractmethod
    def predict_files(
        self, files: Sequence[InputFile], output: Path | None, crew: Crew, options: OptionsT, model_digest: str
    ) -> Iterator[dict[str, Any] | DataError]:
        """Write the results. Yields a row of JSON for each file, or what is wrong with it."""

    def embed(self, item: Item, embed: Infer, options: OptionsT) -> NDArray[np.float32]:
        """The features that `embed` gives in place of logits."""
        raise UsageError(f"A model for {self.name} gives features only from its module: predictor.model.embed.")

    def examples(
        self, dataset: Dataset, split: str | None, infer: Infer, embed: Infer | None, options: OptionsT
    ) -> list[Example]:
        """What `evaluate` scores, one by one, if the task has such a thing to show."""
        return []

    @classmethod
    def outputs(cls, outline: Dataset) -> dict[str, Any]:
        """The fields of a description that say what the outputs are, for weights that were trained elsewhere."""
        return {"classes": tuple(Class(name=name, codes=(name,)) for name in outline.classes)}

    @classmethod
    def imported_settings(cls, samples: Mapping[str, Any], up: Axis) -> dict[str, Any]:
        """Likewise its sample settings. up: the axis that the network had as its vertical."""
        return cls.settings_type(**{**samples, "model_up": up}).stored()

    def write_submission(self, dataset: Dataset, folder: Path, infer: Infer, options: OptionsT) -> list[Path]:
        """Write the files of `dataset.submission`."""
        raise UsageError(f"There are no submission files for {self.name}.")

    def frame(self) -> str:
        """How the points are taken to stand, for people."""
        return f"{self.description.up} is up" if self.description.dim == 3 else "The points are 2D"

    def model_context(self) -> dict[str, Any]:
        """What a model's factory is told of the data."""
        found = self.description
        names = tuple(feature.name for feature in found.features)
        return {"in_channels": len(names), "channel_names": names, "num_classes": len(found.classes), "dim": found.dim}


def choose_split(dataset: Dataset, split: str | None) -> tuple[str, Sequence[Item], bool]:
    """The split to score, by default the fairest; its items; and whether only what training did not see counts."""
    offered = [name for name in ("test", "val", "train") if dataset.splits.get(name)]
    if not offered or (split is not None and split not in [*offered, "val"]):
        raise UsageError(unknown_name("split", split or "test", offered))
    name = split or offered[0]
    # Without a split of its own, validation is whatever training did not see.
    only_unseen = (name == "val" and "val" not in offered) or (split is None and name == "train")
    return name, dataset.splits.get("train" if only_unseen else name, ()), only_unseen


def warn_of_overlap(split: str, digests: Iterable[int], description: Description) -> None:
    trained = description.digests()
    if split != "train" and (count := sum(digest in trained for digest in digests)):
        log.warning("%d of the %s split are also training data, which flatters its scores.", count, split)
