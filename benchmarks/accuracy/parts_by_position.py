"""What a point's position and its object's category alone say of its part, on the synthetic `parts` dataset.

python benchmarks/accuracy/parts_by_position.py
"""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from pyptk import registry
from pyptk.contracts.config import Config
from pyptk.tasks import Parts
from pyptk.tasks.parts.scores import PartEvaluator


def inputs(points):
    """Headings are random, so the distance from the axis is a help."""
    return np.column_stack([points, np.hypot(points[:, 0], points[:, 1])])


def main() -> None:
    config = Config(samples={"points": 2000, "stretch": 0})
    task, splits = Parts.prepare(registry.datasets.create("parts"), config)
    evaluator = PartEvaluator(task.description)
    for category in range(len(task.description.categories)):
        train, test = (
            [splits[name][index] for index in np.flatnonzero(splits[name].labels == category)]
            for name in ("train", "test")
        )
        points, labels = (np.concatenate([one[part][:300] for one in train]) for part in (0, 2))
        trees = HistGradientBoostingClassifier(random_state=0).fit(inputs(points), labels)
        for one in test:
            evaluator.add(category, one.label, trees.predict(inputs(one.points)))
    print(evaluator.scores(1).summary())


if __name__ == "__main__":
    main()
