"""report.html: one file, with no script and nothing to fetch."""

import base64
import functools
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jinja2
import numpy as np
from PIL import Image

import pyptk
from pyptk.contracts.card import Class
from pyptk.tasks import Scores
from pyptk.tasks.gallery import Comparison, Example, Gallery, Shown, wrong_share
from pyptk.viz import colors, curves
from pyptk.viz.pictures import object_picture
from pyptk.viz.raster import Projection

_CURVES = {
    "val_overall_accuracy": "accuracy",
    "val_mean_accuracy": "mean class accuracy",
    "val_mean_iou": "mean IoU",
    "val_instance_miou": "instance mIoU",
}
_MOST_IN_MATRIX, _MOST_PAIRS = 60, 8
_OBJECT_SIDE, _PANEL_SIDES = 200, (260, 620)
_POINTS_FOR_LARGE = 30_000


@dataclass(frozen=True)
class Report:
    """scores: the first is shown in detail, and the gallery is its. settings: as TOML. history: metrics.csv's rows."""

    title: str
    facts: Sequence[str]
    scores: Sequence[Scores]
    gallery: Gallery
    classes: Sequence[Class]
    command: str
    settings: str
    history: Sequence[Mapping[str, Any]] = ()

    def html(self) -> str:
        labels_points = any(isinstance(one, Comparison) for one in self.gallery.typical)
        keys = colors.class_keys(self.classes, asprs=self.gallery.asprs) if labels_points else []
        names = [key.name for key in keys] or [one.name for one in self.classes]
        return _template().render(
            report=self,
            version=pyptk.__version__,
            box=curves,
            charts=[chart for chart in self._charts() if chart],
            keys=keys,
            names=names,
            error_keys=(colors.RIGHT, colors.WRONG, colors.NOT_SCORED),
            has_matrix=len(names) <= _MOST_IN_MATRIX,
            pairs=_most_confused(self.scores[0], names) if self.scores else [],
            typical=[_case(one, keys) for one in self.gallery.typical],
            worst=[_case(one, keys) for one in self.gallery.worst],
        )

    def _charts(self) -> list[curves.Chart | None]:
        def series(column: str, scale: float) -> curves.Series:
            return [(row["step"], scale * row[column]) for row in self.history if row.get(column) is not None]

        scores = {name: series(column, 100) for column, name in _CURVES.items()}
        return [curves.chart("Training loss", {"loss": series("loss", 1)}), curves.chart("Validation, in %", scores)]


@functools.cache
def _template() -> jinja2.Template:
    loader = jinja2.PackageLoader("pyptk.viz", "")
    pages = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined)
    pages.filters["percent"] = lambda share: "n/a" if share is None else f"{share:.1%}"
    pages.filters["count"] = "{:,}".format
    return pages.get_template("report.html")


class _Case(NamedTuple):
    """images: data URLs, by their captions."""

    name: str
    verdict: str
    is_wrong: bool
    images: dict[str, str]


def _case(shown: Shown, keys: Sequence[colors.Key]) -> _Case:
    if isinstance(shown, Example):
        wrong = shown.label != shown.truth
        verdict = f"{shown.label}, {shown.confidence:.0%}" + f" (is {shown.truth})" * wrong
        return _Case(shown.name, verdict, wrong, {"": _url(object_picture(shown.points, shown.shades, _OBJECT_SIDE))})
    side = _PANEL_SIDES[len(shown.points) > _POINTS_FOR_LARGE]
    projection = Projection(shown.points, side * 4 // 3, side)
    panels = {
        "truth": colors.by_group(shown.truth, [*keys, colors.NOT_SCORED]),
        "prediction": colors.by_group(shown.predicted, [*keys, colors.NOT_SCORED]),
        "errors": colors.by_error(shown.truth, shown.predicted),
    }
    images = {name: _url(projection.painted(coloring.colors)) for name, coloring in panels.items()}
    return _Case(
        shown.name, f"{wrong_share(shown.truth, shown.predicted):.1%} of the points shown are wrong", False, images
    )


def _url(image: Image.Image) -> str:
    image.save(data := io.BytesIO(), "jpeg", quality=88, subsampling=0)
    return f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"


def _most_confused(scores: Scores, names: Sequence[str]) -> list[tuple[str, str, int, float]]:
    """The truth, what was said, how often, and the share of that truth."""
    counts = np.array(scores.confusion)
    totals = counts.sum(1)
    np.fill_diagonal(counts, 0)
    places = (divmod(int(cell), len(counts)) for cell in np.argsort(-counts, axis=None, kind="stable")[:_MOST_PAIRS])
    return [
        (names[truth], names[said], int(count), count / totals[truth])
        for truth, said in places
        if (count := counts[truth, said])
    ]
