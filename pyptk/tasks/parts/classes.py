"""A part model's outputs: the parts of each category in turn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyptk.contracts.card import Class, Description
from pyptk.contracts.dataset import Item
from pyptk.errors import DataError, listed
from pyptk.tasks.objects.reading import Labelled

_MOST_PARTS = 256


def part_classes(parts: Mapping[str, Mapping[int, str]]) -> tuple[Class, ...]:
    """parts: for each category, its parts' names by code."""
    for category, names in parts.items():
        if not 0 < len(names) <= _MOST_PARTS:
            raise DataError(f"The labels of {category} have {len(names):,} values, not parts. See --label-field.")
    return tuple(
        Class(name=f"{category}/{name}", codes=(str(code),), category=category)
        for category, names in parts.items()
        for code, name in names.items()
    )


def spans(description: Description) -> list[slice]:
    """Each category's outputs."""
    owners = [found.category for found in description.classes]
    return [slice(first := owners.index(one.name), first + owners.count(one.name)) for one in description.categories]


def codes_in(item: Item, fields: Mapping[str, NDArray[Any]], label_field: str) -> NDArray[np.int64]:
    """(N,), and -1 where a point has no label."""
    if label_field not in fields:
        raise DataError(f"{item}: it has no field '{label_field}'. Name the parts' field with --label-field.")
    labels = np.nan_to_num(fields[label_field], nan=-1).astype(np.float64)
    if (labels % 1).any() or (labels >= 2**24).any():
        shown = listed(np.unique(labels), 3)
        raise DataError(f"{item}: '{label_field}' should hold small whole codes, not {shown}. See --label-field.")
    return np.asarray(labels.clip(-1), np.int64)


def every_code(found: Labelled, label_field: str) -> set[int]:
    """Of the whole object, and not only of its pool."""
    fields = {label_field: found.pool.codes} if label_field in found.pool.fields else {}
    return set(codes_in(found.item, fields, label_field).tolist()) - {-1}


def outputs_of(codes: NDArray[np.int64], classes: Sequence[Class], span: slice) -> NDArray[np.int64]:
    """Each code's output in that category, or -1."""
    outputs = np.full(len(codes), -1)
    for index in range(span.start, span.stop):
        outputs[codes == int(classes[index].codes[0])] = index
    return outputs
