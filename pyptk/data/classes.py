"""From the user's labels to a model's outputs."""

from collections.abc import Sequence

from pyptk.contracts.card import Class
from pyptk.data.folder import label_key
from pyptk.errors import UsageError, unknown_name


def choose_classes(available: Sequence[str], spec: Sequence[str] | None) -> tuple[Class, ...]:
    """One class per label, or those of `spec`: "table" keeps a label, and "seat=chair+stool" names and merges."""
    if spec is None:
        return tuple(Class(name=label, codes=(label,)) for label in available)
    by_key = {label_key(label): label for label in available}
    classes = []
    for entry in spec:
        name, _, merged = ("", "", entry) if label_key(entry) in by_key else entry.rpartition("=")
        keys = [label_key(merged)] if label_key(merged) in by_key else [label_key(part) for part in merged.split("+")]
        for key in keys:
            if key not in by_key:
                raise UsageError(unknown_name("class", key, available))
        classes.append(Class(name=name.strip() or by_key[keys[0]], codes=tuple(by_key[key] for key in keys)))
    for used in ([found.name for found in classes], [code for found in classes for code in found.codes]):
        if repeated := next((name for name in used if used.count(name) > 1), None):
            raise UsageError(f"--classes uses '{repeated}' twice.")
    return tuple(classes)


def class_indices(classes: Sequence[Class]) -> dict[str, int]:
    """Each output's index, by the `label_key` of its codes."""
    return {label_key(code): index for index, found in enumerate(classes) for code in found.codes}
