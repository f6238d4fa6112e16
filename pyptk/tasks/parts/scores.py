"""The shape-by-shape IoU of the ShapeNetPart benchmark (Yi et al. 2016)."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from pyptk.contracts.card import Description
from pyptk.tasks.metrics import CategoryScores, Evaluator, Scores, with_categories
from pyptk.tasks.parts.classes import spans


class PartEvaluator:
    """A shape's IoU is the mean over its category's parts. A part in neither truth nor prediction scores 1."""

    def __init__(self, description: Description) -> None:
        self._names, self._spans = [found.name for found in description.categories], spans(description)
        self._points = Evaluator([found.name for found in description.classes])
        self._shapes: dict[int, list[float]] = defaultdict(list)

    def add(self, category: int, truth: NDArray[np.int64], predicted: NDArray[np.int64]) -> None:
        """One shape's outputs (N,). Negative truths are ignored."""
        truth, predicted, span = truth[truth >= 0], predicted[truth >= 0], self._spans[category]
        if len(truth):
            self._points.add(truth, predicted)
            both, true, said = (
                np.bincount(part, minlength=span.stop)[span] for part in (truth[truth == predicted], truth, predicted)
            )
            either = true + said - both
            self._shapes[category].append(float(np.where(either > 0, both / either.clip(1), 1).mean()))

    def __len__(self) -> int:
        return sum(map(len, self._shapes.values()))

    def scores(self, votes: int) -> Scores:
        per_category = {
            self._names[category]: CategoryScores(len(ious), float(np.mean(ious)))
            for category, ious in sorted(self._shapes.items())
        }
        return with_categories(replace(self._points.scores(votes), unit="points"), per_category)
