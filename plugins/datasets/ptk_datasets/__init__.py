"""Public benchmarks and built-in data. This module holds only the light specs."""

from pyptk.contracts import DatasetSpec, Recipe

_MODELNET_RECIPES: dict[str, Recipe] = {
    # Headings are far from random here, so turning the shapes would throw a cue away.
    "default": {"samples": {"rotate": "none", "mirror": True, "stretch": 0.35}, "train": {"validation": 0.03}},
}

MODELNET40 = DatasetSpec(
    summary="Princeton ModelNet: 12,311 CAD shapes in 40 classes (downloaded, or --data)",
    task="classification",
    factory="ptk_datasets.modelnet:modelnet40",
    recipes=_MODELNET_RECIPES,
)

MODELNET10 = DatasetSpec(
    summary="Princeton ModelNet: 4,899 CAD shapes in 10 classes (downloaded, or --data)",
    task="classification",
    factory="ptk_datasets.modelnet:modelnet10",
    recipes=_MODELNET_RECIPES,
)

SHAPES = DatasetSpec(
    summary="Synthetic furniture and tableware in 10 classes, made on the spot",
    task="classification",
    factory="ptk_datasets.shapes:shapes",
)

TOWN = DatasetSpec(
    summary="A synthetic aerial survey in 6 classes, made on the spot as LAZ tiles",
    task="scenes",
    factory="ptk_datasets.town:town",
)
