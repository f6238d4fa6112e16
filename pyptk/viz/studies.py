"""Pictures of an evaluation: what is confused with what, which objects are wrong, and how the features lie."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from pyptk.tasks import Scores
from pyptk.tasks.gallery import Example
from pyptk.viz.objects import draw_clouds, draw_confusion

_SHOWN = 24
_MOST_EMBEDDED = 3000


def confusion_figure(scores: Scores) -> Figure:
    side = min(4 + 0.25 * len(scores.per_class), 30)
    figure = Figure(figsize=(side, side), dpi=110, layout="constrained")
    figure.suptitle(f"{scores.overall_accuracy:.1%} of {scores.count:,} {scores.unit} right", fontweight="bold")
    draw_confusion(figure.add_subplot(), scores)
    return figure


def mistakes_figure(examples: Sequence[Example]) -> Figure:
    """The wrong answers that the model is surest of."""
    wrong = sorted((one for one in examples if one.label != one.truth), key=lambda one: -one.confidence)
    figure = Figure(figsize=(13, 1 + 2.2 * -(-min(len(wrong), _SHOWN) // 6)), dpi=110, layout="constrained")
    surest = f"; the {_SHOWN} surest" if len(wrong) > _SHOWN else ""
    figure.suptitle(f"{len(wrong):,} of {len(examples):,} are wrong{surest}", fontweight="bold")
    draw_clouds(figure, wrong[:_SHOWN], columns=6)
    return figure


def features_figure(examples: Sequence[Example]) -> Figure:
    """t-SNE (van der Maaten and Hinton 2008), coloured by the truth. Crosses are wrong answers."""
    from sklearn.manifold import TSNE

    shown = [examples[int(place)] for place in np.random.default_rng(0).permutation(len(examples))[:_MOST_EMBEDDED]]
    embedding = TSNE(perplexity=min(30, (len(shown) - 1) / 3), max_iter=500, init="random", random_state=0)
    places = embedding.fit_transform(np.array([one.features for one in shown]))
    truths, right = np.array([one.truth for one in shown]), np.array([one.label == one.truth for one in shown])

    figure = Figure(figsize=(10, 9), dpi=110, layout="constrained")
    axes = figure.add_subplot()
    figure.suptitle(f"The features of {len(shown):,} objects, by t-SNE. Crosses are wrong answers", fontweight="bold")
    for number, name in enumerate(np.unique(truths)):
        color = colormaps["tab20"](2 * number % 20 + number // 10 % 2)
        for marker, chosen in (("o", right), ("x", ~right)):
            x, y = places[chosen & (truths == name)].T
            axes.scatter(x, y, s=14, color=color, marker=marker, linewidths=0.8)
        box = {"facecolor": "white", "edgecolor": color, "alpha": 0.8, "pad": 1}
        x, y = np.median(places[truths == name], axis=0)
        axes.text(x, y, name, fontsize=9, bbox=box, parse_math=False)
    axes.set_axis_off()
    return figure
