"""The files of `ptk evaluate --plots`."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from pyptk.engine.predictor import Predictor
from pyptk.io import atomic
from pyptk.tasks import Scores
from pyptk.tasks.gallery import Example

log = logging.getLogger(__name__)

_FEWEST_TO_EMBED = 5


class Pictures:
    """Making this checks that they can be written. Any of the model's modules with a method `draw` adds its own."""

    def __init__(self, folder: Path, predictor: Predictor, *, overwrite: bool) -> None:
        self._folder = folder
        modules: list[tuple[str, Any]] = list(predictor.model.named_modules())
        self._own = {name or "model": module.draw for name, module in modules if hasattr(module, "draw")}
        for name in ("confusion", "mistakes", "features", *self._own):
            atomic.check_writable(folder / f"{name}.png", overwrite=overwrite, option="--plots")

    def draw(self, scores: Scores, examples: Sequence[Example]) -> None:
        from pyptk.viz import studies  # Only now: matplotlib is slow to import.

        figures: dict[str, Callable[[], Any]] = {"confusion": partial(studies.confusion_figure, scores)}
        if examples:
            figures["mistakes"] = partial(studies.mistakes_figure, examples)
        if len(examples) >= _FEWEST_TO_EMBED and examples[0].features is not None:
            figures["features"] = partial(studies.features_figure, examples)
        for name, draw in (figures | self._own).items():
            with atomic.replacing(self._folder / f"{name}.png") as partial_file:
                draw().savefig(partial_file, format="png")
        log.info("The pictures are in %s.", self._folder)
