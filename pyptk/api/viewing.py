"""Looking at files, and at what a model makes of them."""

import logging
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pyptk import io
from pyptk.api.exhibiting import AXES, exhibit_of
from pyptk.api.inputs import AnyPath, input_files
from pyptk.cloud import PointCloud
from pyptk.contracts.dataset import Item
from pyptk.contracts.settings import split_names
from pyptk.engine import memory
from pyptk.errors import UsageError, needing, unknown_name
from pyptk.io import atomic
from pyptk.viz import pictures
from pyptk.viz.colors import Coloring
from pyptk.viz.exhibit import Exhibit

if TYPE_CHECKING:
    from pyptk.engine.predictor import Predictor
    from pyptk.viz.viewer import Viewer

log = logging.getLogger(__name__)

Viewable = AnyPath | PointCloud | NDArray[Any]

_USUAL_POINTS, _MOST_POINTS = 1_000_000, 20_000_000
_FEWEST_POINTS = 500


def view(
    inputs: Viewable | Iterable[Viewable],
    *,
    model: "AnyPath | Predictor | None" = None,
    color: str | None = None,
    hide: str | Sequence[str] = (),
    png: AnyPath | None = None,
    points: int | None = None,
    up: str | None = None,
    label_field: str | None = None,
    apart: bool | None = None,
    host: str = "127.0.0.1",
    port: int = 8080,
    on_listening: Callable[[str], object] | None = None,
    device: str = "auto",
    overwrite: bool = False,
    **options: Any,
) -> "Viewer | None":
    """Serve a 3D view of files, folders or clouds, or with `png` write a picture. The options are those of `ptk view`.

    The viewer has a `url`, and runs in the background until its `close()`.
    on_listening: called with that address before the files are read.
    """
    items, most = _items(inputs), _USUAL_POINTS if points is None else points
    options = {name: value for name, value in options.items() if value}
    _check(most, len(items), up, options if model is None else {})
    for path in (item.source for item in items if isinstance(item.source, Path)):
        io.has_faces(path)  # So that a wrong name is refused before a browser opens.

    def read() -> tuple[Exhibit, str, set[str], NDArray[np.bool_] | slice]:
        with memory.recycled():
            exhibit = exhibit_of(items, _predictor(model, device), most, up, label_field, apart, options)
        name = exhibit.chosen(color)
        return exhibit, name, *_hidden(exhibit, name, split_names(hide))

    if png:
        if Path(png).suffix.lower() != ".png":
            raise UsageError(f"--png takes a file name that ends in .png, not {png}.")
        atomic.check_writable(Path(png), overwrite=overwrite, option="--png")
        _save_picture(Path(png), *read())
        return None
    with needing("view"):
        from pyptk.viz.viewer import Viewer, is_loopback
    with ExitStack() as unless_shown:
        viewer = unless_shown.enter_context(Viewer(host, port))
        if not is_loopback(host):
            log.warning("Whoever can reach %s on the network can see these points.", host)
        if on_listening:
            on_listening(viewer.url)
        viewer.present(*read()[:3])
        unless_shown.pop_all()
    return viewer


def _predictor(model: "AnyPath | Predictor | None", device: str) -> "Predictor | None":
    if model is None:
        return None
    from pyptk.api.prediction import as_predictor  # Only now: it imports torch.

    return as_predictor(model, device)


def _save_picture(path: Path, exhibit: Exhibit, name: str, hidden: set[str], shown: NDArray[np.bool_] | slice) -> None:
    coloring = exhibit.colorings[name]()
    keys = [key for key in coloring.keys if key.name not in hidden]
    panel = {f"{exhibit.title}, by {name}": Coloring(coloring.colors[shown], keys, span=coloring.span)}
    with atomic.replacing(path) as partial:
        pictures.with_legend(exhibit.points[shown], panel).save(partial, "png")


def _items(inputs: Viewable | Iterable[Viewable]) -> list[Item]:
    items = []
    for one in [inputs] if isinstance(inputs, str | os.PathLike | PointCloud | np.ndarray) else inputs:
        if isinstance(one, str | os.PathLike):
            items += [Item(path) for path, _ in input_files(one)]
        else:
            items.append(Item(one, name=f"cloud {len(items) + 1}"))
    return items


def _check(most: int, files: int, up: str | None, unused: Iterable[str]) -> None:
    if not _FEWEST_POINTS <= most <= _MOST_POINTS:
        raise UsageError(f"--points must be from {_FEWEST_POINTS} to {_MOST_POINTS:,}, not {most:,}.")
    if not 0 < files <= most // _FEWEST_POINTS:
        raise UsageError(
            f"{most:,} points can show 1 to {most // _FEWEST_POINTS:,} files, not {files:,}. See --points."
        )
    if up not in (None, *AXES):
        raise UsageError(unknown_name("axis", str(up), AXES))
    for name in unused:
        raise UsageError(f"--{name.replace('_', '-')} is for the model: add --model.")


def _hidden(exhibit: Exhibit, coloring: str, asked: Sequence[str]) -> tuple[set[str], NDArray[np.bool_] | slice]:
    """The legend's entries that --hide means, by code or by name, and the points that are left."""
    if not asked:
        return set(), slice(None)
    own = exhibit.colorings[coloring]()
    grouped = own if own.keys else exhibit.grouping()
    names = [key.name for key in grouped.keys] if grouped else []
    hidden = set()
    for word in asked:
        found = {name for name in names if word.lower() in (name.lower(), *name.lower().split(" ", 1))}
        if not found:
            raise UsageError(unknown_name("entry of the legend", word, names))
        hidden |= found
    if not grouped or grouped.groups is None or len(hidden) == len(names):
        raise UsageError("--hide leaves no point to show.")
    return hidden, ~np.isin(names, list(hidden))[grouped.groups]
