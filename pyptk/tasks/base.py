"""All that the engine knows of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pyptk.contracts.card import Description
from pyptk.contracts.config import Config
from pyptk.contracts.dataset import Axis, Dataset, Item
from pyptk.contracts.settings import Settings
from pyptk.errors import DataError
from pyptk.ops import Neighborhood
from pyptk.tasks.metrics import Scores

Key = tuple[int, int]
"""Which item, and which draw of it: counted through the run in training, and the vote otherwise."""


class Sample(NamedTuple):
    """points: (N, D). features: (N, C), where C may be 0. label: an output's index, or -1."""

    points: NDArray[np.float32]
    features: NDArray[np.float32]
    label: int
    seed: int


class Batch(NamedTuple):
    """points: (B, N, D). features: (B, N, C) or None. labels: (B,). seeds: (B,), for the model's own sampling."""

    points: Tensor
    features: Tensor | None
    labels: Tensor
    seeds: Tensor
    neighborhoods: dict[str, Neighborhood[Tensor]] | None = None


def collate(samples: Sequence[Sample]) -> Batch:
    points, features, labels, seeds = (torch.from_numpy(np.stack(part)) for part in zip(*samples, strict=True))
    return Batch(points, features if features.shape[-1] else None, labels, seeds)


class Samples(torch.utils.data.Dataset[Sample], ABC):
    """Model inputs, each a pure function of its key. A plain index takes its draw from `epoch`."""

    epoch = 0

    def __getitem__(self, key: int | Key) -> Sample:
        return self.draw(*key) if isinstance(key, tuple) else self.draw(key, self.epoch)

    @abstractmethod
    def draw(self, index: int, number: int) -> Sample: ...

    @abstractmethod
    def __len__(self) -> int: ...

    def epoch_order(self, rng: np.random.Generator) -> NDArray[np.int64]:
        """The len(self) items that one epoch visits."""
        return rng.permutation(len(self))

    @abstractmethod
    def fingerprint(self) -> str:
        """Changes with the data, so that a run is not resumed on other data."""


Infer = Callable[[Samples, Sequence[Key]], Iterator[Tensor]]
"""The model's logits for those keys, in order, a batch at a time, as float32 on the host."""


class Task(ABC):
    """A kind of problem, bound to one description of its classes and features."""

    name: ClassVar[str]
    settings_type: ClassVar[type[Settings]]

    def __init__(self, description: Description) -> None:
        self.description = description

    @classmethod
    @abstractmethod
    def prepare(cls, dataset: Dataset, config: Config) -> tuple[Self, dict[str, Samples]]:
        """Describe the data, and make samples of "train", and of "val" and "test" where there are any."""

    @abstractmethod
    def held_out(self, dataset: Dataset, split: str | None, *, up: Axis | None, seed: int) -> tuple[str, Samples]:
        """The name and the samples of a split to score. By default, the fairest one."""

    @abstractmethod
    def loss(self, logits: Tensor, batch: Batch, label_smoothing: float) -> Tensor: ...

    @abstractmethod
    def score(self, samples: Any, infer: Infer, votes: int) -> Scores:
        """Score samples that this task made."""

    @abstractmethod
    def predict(
        self, items: Sequence[Item], infer: Infer, votes: int, *, up: Axis | None, seed: int
    ) -> list[Any | DataError]:
        """For each item its prediction, or what is wrong with it."""

    def model_context(self) -> dict[str, int]:
        """What a model's factory is told of the data."""
        found = self.description
        return {"in_channels": len(found.features), "num_classes": len(found.classes), "dim": found.dim}
