"""Taking a validation split from the training objects."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from pyptk.tasks.objects.reading import Labelled

_FEWEST_TO_SPLIT = 4
"""A class with fewer objects keeps them all for training."""


def hold_out(
    objects: list[Labelled], share: float, seen_before: set[int], same_meshes: bool
) -> tuple[list[Labelled], list[Labelled]]:
    """Split each class by digests: the same for every seed, with copies on the same side.

    Views stay with their mesh, if every class has meshes to spare. Otherwise validation is other views of the same.
    """
    meshes = _by_class([found for found in objects if found.mesh is not None], lambda found: found.mesh or 0)
    same_meshes |= any(len(digests - seen_before) < _FEWEST_TO_SPLIT for digests in meshes.values())

    def unit(found: Labelled) -> int:
        return found.pool.digest if same_meshes or found.mesh is None else found.mesh

    shared = [found for found in objects if found.pool.subject] if same_meshes else []
    held: set[int] = set()
    for digests in _by_class([found for found in objects if not (shared and found.pool.subject)], unit).values():
        if len(digests) >= _FEWEST_TO_SPLIT:
            held.update(sorted(digests - seen_before)[: min(max(round(share * len(digests)), 1), len(digests) - 1)])
    return (
        [found for found in objects if unit(found) not in held],
        [*shared, *(found for found in objects if unit(found) in held)],
    )


def _by_class(objects: Sequence[Labelled], digest: Callable[[Labelled], int]) -> dict[int, set[int]]:
    by_class = defaultdict(set)
    for found in objects:
        by_class[found.label].add(digest(found))
    return by_class
