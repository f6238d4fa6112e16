"""Which of the files' fields a model sees, and how they are scaled."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.cloud import COLOR_FIELDS, LABEL_FIELD, NORMAL_FIELDS, PointCloud
from pyptk.contracts.card import Feature
from pyptk.errors import DataError, UsageError
from pyptk.io.columns import field_names, find_field

Fields = Mapping[str, NDArray[np.float32]]

_GROUPS = {"rgb": COLOR_FIELDS, "color": COLOR_FIELDS, "colour": COLOR_FIELDS, "normals": NORMAL_FIELDS, "none": ()}
_GROUPS["reflectance"] = ("reflectance",)  # Some scanners store it beside the intensity.

# What a sensor measures. Times, source ids and extra fields can give the label away, so they must be asked for.
MEASURED = (("intensity",), ("return_number", "number_of_returns"), COLOR_FIELDS, ("nir",))


def wanted_fields(spec: Sequence[str] | None) -> list[str]:
    """The fields that `spec` names, or without one all that may be chosen by default."""
    if spec is None:
        return [name for group in MEASURED for name in group]
    names = [name for entry in spec for name in _GROUPS.get(entry.lower(), field_names([entry]))]
    if LABEL_FIELD in names:
        raise UsageError(f"'{LABEL_FIELD}' holds labels, so it cannot be a feature.")
    if 0 < len(set(names) & set(NORMAL_FIELDS)) < len(NORMAL_FIELDS):
        raise UsageError("Normals turn with the points, so they come whole: write --features normals.")
    return list(dict.fromkeys(names))


def named_fields(cloud: PointCloud, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """Those of the fields that the cloud has, under the names that they were asked for by."""
    return {name: cloud.fields[found] for name in names if (found := find_field(cloud.fields, name))}


def measured_by_all(clouds: Sequence[Fields]) -> list[str]:
    """The sensor fields that every cloud really holds: a group that is all zeros is only a placeholder."""

    def holds(fields: Fields, group: Sequence[str]) -> bool:
        return fields.keys() >= set(group) and any(np.nan_to_num(fields[name]).any() for name in group)

    return [name for group in MEASURED if all(holds(fields, group) for fields in clouds) for name in group]


def fit_feature(name: str, clouds: Sequence[Fields]) -> Feature:
    """Scaling that gives the field mean 0 and deviation 1. Normals stay as they are."""
    if name in NORMAL_FIELDS:
        return Feature(name=name)
    values = np.concatenate([fields[name] for fields in clouds], dtype=np.float64)
    values = values[np.isfinite(values)]
    if not len(values):
        raise DataError(f"The field '{name}' has no finite value. Leave it out of --features.")
    return Feature(name=name, mean=float(values.mean()), scale=float(values.std()) or 1.0)


def scaled_features(fields: Fields, features: Sequence[Feature], size: int) -> NDArray[np.float32]:
    """(size, len(features)). A missing value becomes the mean."""
    table = np.empty((size, len(features)), np.float32)
    for column, feature in enumerate(features):
        table[:, column] = (fields[feature.name] - feature.mean) / feature.scale
    table[~np.isfinite(table)] = 0
    return table


def unit_colors(channels: Sequence[NDArray[Any]]) -> NDArray[np.float32]:
    """(3, N) colours in 0..1, from one file's, which may be fractions, 8-bit or 16-bit."""
    colors = np.array(channels, np.float32)
    top = np.max(colors, where=np.isfinite(colors), initial=0)
    return colors / np.float32(color_range(float(top), channels[0].dtype))


def color_range(brightest: float, dtype: np.dtype[Any]) -> int:
    """Full brightness, in a file whose largest colour value is that."""
    return 1 if brightest <= 1 and dtype.kind == "f" else 255 if brightest <= 255 else 65535
