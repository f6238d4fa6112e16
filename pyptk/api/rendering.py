"""Writing views of meshes."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from pyptk import io
from pyptk.api.inputs import AnyPath
from pyptk.contracts import progress
from pyptk.contracts.dataset import Axis, Dataset, Item
from pyptk.contracts.settings import parse
from pyptk.data.folder import label_key, object_folder
from pyptk.data.objects import load_pool
from pyptk.data.sources import naming
from pyptk.data.units import METRES, Units
from pyptk.data.views.camera import USUAL_VIEWS, Camera, Subject, view_counts
from pyptk.data.views.manifest import SUFFIX, Manifest
from pyptk.errors import DataError, UsageError, raise_together
from pyptk.io import atomic, ply

log = logging.getLogger(__name__)

_BYTES_PER_POINT = 12
_OURS_TO_DELETE = (io.VIEWS_MANIFEST, ".DS_Store")


class _Options(Camera):
    views: PositiveInt = USUAL_VIEWS
    points: Annotated[int, Field(ge=1, le=1 << 18)] = 2048
    units: Units | None = None
    up: Axis = "z"
    seed: NonNegativeInt = 0


class _Job(NamedTuple):
    item: Item
    subject: Subject
    digest: int
    stem: Path
    """Of its views' files, below the output."""
    views: int


def render(meshes: AnyPath, *, output: AnyPath = "views", overwrite: bool = False, **options: Any) -> dict[str, Any]:
    """Write views of a mesh, or of a folder of them, as a folder that `train` takes.

    The options and the summary are those of `ptk render --json`.
    """
    given = parse(_Options, {name: value for name, value in options.items() if value is not None})
    camera, source, target = given.for_units(given.units), Path(meshes), Path(output)
    _check_target(target, source, overwrite=overwrite)
    single = source.is_file() and io.is_readable(source)
    jobs = _jobs(
        Dataset(splits={"train": [Item(source, source.stem)]}) if single else object_folder(source), given.views
    )
    total, metres = sum(job.views for job in jobs), METRES[given.units or "m"]
    widths = [2 * job.subject.radius for job in jobs]
    log.info("The meshes are %.3g to %.3g %s across.", min(widths), max(widths), given.units or "units")

    with (
        _replacing(target, total * given.points * _BYTES_PER_POINT) as folder,
        progress.track("Rendering", total) as advance,
    ):
        for job in jobs:
            (folder / job.stem).parent.mkdir(parents=True, exist_ok=True)
            rng = np.random.default_rng([given.seed, job.digest % 2**64])
            for number in range(job.views):
                with naming(job.item):
                    view = camera.view(job.subject, given.points, rng, up=given.up, metres=metres)
                ply.write_points(folder / f"{job.stem}-{number:04}{SUFFIX}", view)
                advance(1)
        digests = {job.stem.name: f"{job.digest:x}" for job in jobs}
        Manifest(units="m" if given.units else None, pose=camera.pose, meshes=digests).save(folder)
    classes = sorted({str(job.item.label) for job in jobs})
    return {"output": str(target), "meshes": len(jobs), "views": total, "classes": classes}


def _jobs(dataset: Dataset, views: int) -> list[_Job]:
    jobs: list[_Job] = []
    errors, names = [], set[str]()
    for split, items in dataset.splits.items():
        meshes = _meshes(items)
        labels = np.unique([str(item.label) for item in meshes], return_inverse=True)[1]
        counts = view_counts(labels, views * int(np.bincount(labels).max(initial=0)))
        with progress.track(f"Reading {split}", len(meshes)) as advance:
            for item, count in zip(meshes, counts.tolist(), strict=True):
                try:
                    pool = load_pool(item, 1, (), cached=False, views=True)
                    if not pool.subject:
                        raise DataError(f"{item}: it has no faces.")
                except DataError as error:
                    errors.append(error)
                    continue
                name = Path(str(item)).stem
                name += f"~{len(jobs)}" if label_key(name) in names else ""
                names.add(label_key(name))
                place = Path(split if dataset.splits.keys() != {"train"} else "", str(item.label), name)
                jobs.append(_Job(item, pool.subject, pool.digest, place, count))
                advance(1)
    raise_together(errors)
    if not jobs:
        raise DataError(f"There are no meshes to render, in files of these kinds: {' '.join(io.MESH_SUFFIXES)}.")
    return jobs


def _meshes(items: Sequence[Item]) -> list[Item]:
    meshes = [item for item in items if io.has_faces(Path(str(item)))]
    if meshes and len(meshes) < len(items):
        log.warning("Left out %d files that hold points and no faces.", len(items) - len(meshes))
    return meshes


def _check_target(target: Path, source: Path, *, overwrite: bool) -> None:
    """Only a folder of nothing but rendered views is ever replaced."""
    if target.exists() and not target.is_dir():
        raise UsageError(f"{target} is a file, and the views need a folder. Choose another place with -o.")
    if Path.cwd().is_relative_to(target.resolve()):
        raise UsageError("The views get a folder of their own, not the one that you are in. Name it with -o.")
    if source.is_dir() and target.resolve().is_relative_to(source.resolve()):
        raise UsageError(f"Inside {source}, the views would become one of its classes. Choose another place with -o.")
    files = [path for path in target.rglob("*") if not path.is_dir() and path.name not in _OURS_TO_DELETE]
    manifest = Manifest.of(target)
    if foreign := [file for file in files if not manifest or manifest.origin(file) is None]:
        raise UsageError(f"{foreign[0]} is not a rendered view, and would be lost. Choose another folder with -o.")
    if files and not overwrite:
        raise UsageError(f"{target} holds views already. Choose another folder with -o, or add --overwrite.")
    atomic.check_writable(target.resolve().with_name(".probe"), overwrite=True)


@contextmanager
def _replacing(target: Path, size: int) -> Iterator[Path]:
    """Yield a folder to fill. If the block succeeds, it becomes `target`."""
    target = target.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    atomic.sweep(target.parent)
    if size > (free := shutil.disk_usage(target.parent).free):
        raise UsageError(f"The views need {size / 1e9:.1f} GB, with {free / 1e9:.1f} free. Ask for fewer --views.")
    with atomic.claimed(target) as scratch:
        new = scratch / "new"
        new.mkdir(parents=True)
        yield new
        if target.exists():
            target.rename(scratch / "old")
        new.rename(target)
