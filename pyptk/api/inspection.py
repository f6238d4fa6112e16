"""What is in a file."""

from typing import Any

import numpy as np

from pyptk import io
from pyptk.api.inputs import AnyPath, input_files
from pyptk.cloud import LABEL_FIELD, Mesh
from pyptk.contracts import progress


def info(*paths: AnyPath) -> list[dict[str, Any]]:
    """For each file, or each file in a folder: its points, bounds, fields and the count of each class code."""
    files = input_files(paths)
    summaries = []
    with progress.track("Reading", len(files)) as advance:
        for file in files:
            cloud = io.read(file)
            axes = cloud.finite().positions.T
            labels = cloud.fields.get(LABEL_FIELD, np.empty(0))
            codes, counts = np.unique(labels[labels == labels], return_counts=True)
            summaries.append(
                {
                    "path": str(file),
                    "points": len(cloud),
                    "non_finite": len(cloud) - axes.shape[1],
                    "faces": len(cloud.faces) if isinstance(cloud, Mesh) else 0,
                    "min": [float(axis.min()) for axis in axes] if axes.size else None,
                    "max": [float(axis.max()) for axis in axes] if axes.size else None,
                    "fields": list(cloud.fields),
                    "classes": dict(
                        zip((str(code).removesuffix(".0") for code in codes), counts.tolist(), strict=True)
                    ),
                }
            )
            advance(1)
    return summaries
