"""What is in a file."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from pyptk import io
from pyptk.api.inputs import AnyPath, input_files
from pyptk.cloud import LABEL_FIELD, Mesh
from pyptk.contracts import progress
from pyptk.io.columns import find_field


def info(*paths: AnyPath, label_field: str | None = None) -> list[dict[str, Any]]:
    """For each file, or each file in a folder: its points, bounds, fields, CRS and the count of each class code."""
    files = input_files(paths)
    summaries = []
    with progress.track("Reading", len(files)) as advance:
        for file, _ in files:
            summaries.append(_summary(file, label_field or LABEL_FIELD))
            advance(1)
    return summaries


def _summary(file: Path, label_field: str) -> dict[str, Any]:
    points = finite = 0
    lows, highs = [], []
    classes: Counter[Any] = Counter()
    for cloud in [io.read(file)] if io.has_faces(file) else io.chunks(file):
        axes = cloud.finite().positions.T
        points, finite = points + len(cloud), finite + axes.shape[1]
        if axes.size:
            lows.append([axis.min() for axis in axes])
            highs.append([axis.max() for axis in axes])
        labels = cloud.fields.get(find_field(cloud.fields, label_field) or "", np.empty(0))
        codes, counts = np.unique(labels[labels == labels], return_counts=True)
        classes.update(dict(zip(codes.tolist(), counts.tolist(), strict=True)))
    frame = io.frame(file)
    return {
        "path": str(file),
        "points": points,
        "non_finite": points - finite,
        "faces": len(cloud.faces) if isinstance(cloud, Mesh) else 0,
        "min": np.min(lows, axis=0).tolist() if lows else None,
        "max": np.max(highs, axis=0).tolist() if highs else None,
        "crs": "degrees" if frame.degrees else frame.crs,
        "fields": list(cloud.fields),
        "classes": {str(code).removesuffix(".0"): classes[code] for code in sorted(classes)},
    }
