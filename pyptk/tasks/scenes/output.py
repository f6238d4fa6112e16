"""Writing a scene's labels into a copy of its file."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk import io
from pyptk.cloud import LABEL_FIELD, PointCloud
from pyptk.contracts.card import Class
from pyptk.data.features import named_fields
from pyptk.io import atomic, edits
from pyptk.io.columns import plain_name
from pyptk.tasks.labels import code_type, output_codes
from pyptk.tasks.scenes.labelling import ChunkLabels
from pyptk.tasks.scenes.settings import SceneOptions

_UNCLASSIFIED = (0, 1, 12)
"""LAS codes that say nothing worth keeping."""


class Output:
    """One file's copy. Making this checks all that can be checked before the work."""

    def __init__(
        self, path: Path, target: Path, classes: Sequence[Class], label_field: str, options: SceneOptions
    ) -> None:
        self._options = options
        self._codes, self._field = output_codes(classes), options.written_field(label_field)
        self._learned = [int(code) for found in classes for code in found.codes]
        self._in_place = plain_name(self._field) in (LABEL_FIELD, plain_name(label_field))
        self._old_field = plain_name(self._field) if self._in_place else LABEL_FIELD
        self._asprs = io.frame(path).asprs and plain_name(self._field) == LABEL_FIELD
        extremes = np.array([*self._codes, *(() if self._asprs else options.keep_classes or ())])
        fields = {self._field: extremes.astype(code_type(extremes))}
        fields |= {"confidence": np.array([0, 1], np.float32)} if options.confidence else {}
        self._write = io.writer(path, target, io.Edit(fields, options.upgrade))

    def write(self, labels: ChunkLabels, partial: Path) -> dict[str, Any]:
        """Returns the counts of points: in all, changed, kept from the input by code, and written by code."""
        kept: Counter[int] = Counter()
        written: Counter[int] = Counter()
        changed = 0

        def values(chunk: PointCloud) -> edits.Values:
            nonlocal changed
            indices, confidence = labels(chunk)
            codes = self._codes[indices]
            if (before := named_fields(chunk, [self._old_field]).get(self._old_field)) is not None:
                before = np.nan_to_num(before).astype(np.int64)
                keep = ((indices < 0) & self._in_place) | self._keeps(before)
                codes, confidence = np.where(keep, before, codes), np.where(keep, np.float32(0), confidence)
                kept.update(_counted(before[keep]))
            changed += len(codes) if before is None else int((codes != before).sum())
            written.update(_counted(codes))
            return {self._field: codes} | ({"confidence": confidence} if self._options.confidence else {})

        self._write(values, partial)
        by_code = {
            name: {str(code): counts[code] for code in sorted(counts)}
            for name, counts in (("kept", kept), ("classes", written))
        }
        return {"points": written.total(), "changed": changed, **by_code}

    def _keeps(self, before: NDArray[np.int64]) -> NDArray[np.bool_]:
        if self._options.keep_classes is not None:
            return np.isin(before, self._options.keep_classes)
        return ~np.isin(before, [*self._learned, *_UNCLASSIFIED]) & self._asprs


def write_code_list(path: Path, classes: Sequence[Class], chunks: Iterable[NDArray[np.int64]]) -> None:
    """A line for each point, with the code of its class index."""
    lines = np.array([b"%d\n" % code for code in output_codes(classes)])
    with atomic.replacing(path) as partial, partial.open("wb") as file:
        for indices in chunks:
            file.write(lines[indices].tobytes().replace(b"\0", b""))


def _counted(codes: NDArray[Any]) -> dict[int, int]:
    values, counts = np.unique(codes, return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))
