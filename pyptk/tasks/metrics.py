"""Scores, all from one confusion matrix."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pyptk.ops.arrays import on_host

_TITLES = {"val": "Validation", "test": "Test", "train": "Training data", "all": "All"}


@dataclass(frozen=True)
class ClassScores:
    """count: in the truth. Without any, accuracy is None; iou is None if the class was not predicted either."""

    count: int
    accuracy: float | None
    iou: float | None


@dataclass(frozen=True)
class CategoryScores:
    """count: its shapes. iou: the mean of theirs."""

    count: int
    iou: float


@dataclass(frozen=True)
class Scores:
    """Fractions. Each mean is over the classes that have a value. In `confusion`, rows are the truth."""

    overall_accuracy: float
    mean_accuracy: float
    mean_iou: float
    per_class: dict[str, ClassScores]
    confusion: list[list[int]]
    count: int
    votes: int
    unit: str = "objects"
    """What `count` counts."""
    split: str | None = None
    note: str | None = None
    """What a reader must know, to take the scores for no more than they are."""
    instance_miou: float | None = None
    class_miou: float | None = None
    per_category: dict[str, CategoryScores] | None = None
    """These three are for parts: the mean IoU of the shapes, that of the categories, and each category's."""
    by_votes: list["Scores"] | None = None
    """If several vote counts were asked for. The rest is then that of the largest."""
    report: str | None = field(default=None, compare=False)
    """The path of an evaluation's report.html."""

    def heading(self) -> str:
        """What was scored, for people."""
        votes = f"{self.votes} vote{'s' * (self.votes > 1)}"
        return f"{_TITLES.get(self.split or 'all')} ({self.count:,} {self.note or self.unit}, {votes})"

    def figures(self) -> dict[str, float | None]:
        """The three that sum it up, by their names for people."""
        if self.instance_miou is not None:
            means = {"instance mIoU": self.instance_miou, "class mIoU": self.class_miou}
        else:
            means = {"mean class accuracy": self.mean_accuracy, "mean IoU": self.mean_iou}
        return {"accuracy": self.overall_accuracy, **means}

    def summary(self) -> str:
        return ", ".join(f"{name} {share:.1%}" for name, share in self.figures().items())

    def never_predicted(self) -> list[str]:
        """Of the classes in the truth."""
        said = np.sum(self.confusion, axis=0)
        return [
            name for (name, one), times in zip(self.per_class.items(), said, strict=True) if one.count and not times
        ]

    def as_dict(self) -> dict[str, Any]:
        """Without the keys that only some evaluations have, where this one has not."""
        optional = ("instance_miou", "class_miou", "per_category", "by_votes", "report")
        return asdict(self, dict_factory=lambda pairs: {k: v for k, v in pairs if v is not None or k not in optional})


class Evaluator:
    """Sums a confusion matrix over any number of batches."""

    def __init__(self, class_names: Sequence[str]) -> None:
        self.class_names = list(class_names)
        self.confusion = np.zeros((len(class_names), len(class_names)), np.int64)

    def add(self, truth: ArrayLike, predicted: ArrayLike) -> None:
        """Class indices of any one shape. Negative truths are ignored."""
        rows, columns = on_host(truth).ravel(), on_host(predicted).ravel()
        np.add.at(self.confusion, (rows[rows >= 0], columns[rows >= 0]), 1)

    def scores(self, votes: int = 1) -> Scores:
        if not self.confusion.any():
            raise ValueError("There is nothing to score yet.")
        right, truths, predictions = (
            counts.tolist() for counts in (self.confusion.diagonal(), self.confusion.sum(1), self.confusion.sum(0))
        )
        per_class = {
            name: ClassScores(
                count, hits / count if count else None, hits / (count + said - hits) if count + said else None
            )
            for name, hits, count, said in zip(self.class_names, right, truths, predictions, strict=True)
        }
        return Scores(
            overall_accuracy=sum(right) / sum(truths),
            mean_accuracy=float(np.mean([one.accuracy for one in per_class.values() if one.accuracy is not None])),
            mean_iou=float(np.mean([one.iou for one in per_class.values() if one.iou is not None])),
            per_class=per_class,
            confusion=self.confusion.tolist(),
            count=sum(truths),
            votes=votes,
        )


def with_categories(scores: Scores, per_category: dict[str, CategoryScores]) -> Scores:
    counts, ious = np.array([(one.count, one.iou) for one in per_category.values()]).T
    means = {"instance_miou": float(counts @ ious / counts.sum()), "class_miou": float(ious.mean())}
    return replace(scores, per_category=per_category, **means)  # type: ignore[arg-type]


def pooled(folds: Sequence[Scores]) -> Scores:
    """From the sum of their confusion matrices. It states the fewest votes that any had."""
    evaluator = Evaluator(list(folds[0].per_class))
    evaluator.confusion += np.sum([fold.confusion for fold in folds], axis=0)
    note = next((fold.note for fold in folds if fold.note), None)
    scores = evaluator.scores(min(fold.votes for fold in folds))
    scores = replace(scores, unit=folds[0].unit, split=folds[0].split, note=note)
    per_category: dict[str, CategoryScores] = {}
    for name, one in (pair for fold in folds for pair in (fold.per_category or {}).items()):
        sofar = per_category.get(name, CategoryScores(0, 0))
        count = sofar.count + one.count
        per_category[name] = CategoryScores(count, sofar.iou + (one.iou - sofar.iou) * (one.count / count))
    return with_categories(scores, per_category) if per_category else scores
