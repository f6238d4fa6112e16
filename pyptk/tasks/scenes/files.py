"""Labelling many files: which are to be done, and the job that each one is."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pyptk.contracts.dataset import Item
from pyptk.data.scenes import receipts
from pyptk.data.scenes.adjoining import Neighbors
from pyptk.data.scenes.scene import Scene
from pyptk.errors import DataError
from pyptk.io import atomic
from pyptk.tasks.base import Infer
from pyptk.tasks.crew import Crew
from pyptk.tasks.labels import Copy, copied
from pyptk.tasks.scenes.labelling import Labeller
from pyptk.tasks.scenes.output import Output
from pyptk.tasks.scenes.settings import SceneOptions

Row = dict[str, Any]


@dataclass(frozen=True)
class _SceneCopy(Copy):
    scene: Scene
    neighbors: Neighbors


@dataclass(frozen=True)
class FileLabeller:
    """maker: stands for the model and the options, in receipts."""

    labeller: Labeller
    output: Callable[[Path, Path], Output]
    options: SceneOptions
    halo: float
    maker: str

    def rows(
        self, targets: Mapping[Path, Path], crew: Crew, opener: Callable[[Sequence[Item]], list[Scene | DataError]]
    ) -> Iterator[Row | DataError]:
        """Label each input into its target."""
        options, usable = self.options, dict(targets)
        earlier = ((path, receipts.earlier_row(target, path, self.maker)) for path, target in targets.items())
        skipped = {path: row for path, row in earlier if row} if options.skip_existing else {}
        wanted = []
        for path, target in (pair for pair in targets.items() if pair[0] not in skipped):
            if options.skip_existing and target.is_file() and not options.overwrite:
                yield DataError(f"{target} exists, but is not from this model and input. Replace it with --overwrite.")
                continue
            atomic.check_writable(target, overwrite=options.overwrite)
            try:
                self.output(path, target)
                wanted.append(path)
            except DataError as error:
                del usable[path]
                yield error
        yield from skipped.values()
        if not wanted:
            return

        # Skipped files still lend their edges, so that the result is that of an unbroken call.
        opened = dict(zip(usable, opener([Item(crew.located(path), name=str(path)) for path in usable]), strict=True))
        scenes = {path: scene for path, scene in opened.items() if isinstance(scene, Scene)}
        yield from (failure for path in wanted if isinstance(failure := opened[path], DataError))
        folder = crew.located(next(iter(usable.values())).parent)
        folder.mkdir(parents=True, exist_ok=True)
        with closing(Neighbors(list(scenes.values()), self.halo, folder)) as neighbors:
            copies = [
                _SceneCopy(path, targets[path], scene, neighbors.only(scene) if crew.remote else neighbors)
                for path in wanted
                if (scene := scenes.get(path))
            ]
            title = "Labelling" if crew.remote else ""  # In this process, each file has a bar of its own.
            yield from copied(functools.partial(self._write, folder), copies, crew, self.maker, title)

    def _write(self, folder: Path, infer: Infer, copy: _SceneCopy, partial: Path) -> Row:
        with self.labeller.labelled(copy.scene, copy.neighbors, folder, infer) as labels:
            return self.output(copy.path, copy.target).write(labels, partial)
