import numpy as np

from pyptk import registry


def test_meshes_are_repeatable_distinct_and_of_household_sizes():
    first, second = (registry.datasets.create("household", train=8, test=4) for _ in range(2))
    meshes = [item.source().positions for items in first.splits.values() for item in items]
    assert np.array_equal(meshes[5], second.splits["train"][5].source().positions)
    assert len({mesh.tobytes() for mesh in meshes}) == 24
    assert all(0.069 < np.ptp(mesh, axis=0).max() < 0.361 for mesh in meshes)
