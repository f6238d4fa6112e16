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
    outline="ptk_datasets.modelnet:OUTLINE40",
    recipes=_MODELNET_RECIPES,
)

MODELNET10 = DatasetSpec(
    summary="Princeton ModelNet: 4,899 CAD shapes in 10 classes (downloaded, or --data)",
    task="classification",
    factory="ptk_datasets.modelnet:modelnet10",
    outline="ptk_datasets.modelnet:OUTLINE10",
    recipes=_MODELNET_RECIPES,
)

SHAPES = DatasetSpec(
    summary="Synthetic furniture and tableware in 10 classes, made on the spot",
    task="classification",
    factory="ptk_datasets.shapes:shapes",
)


def _digits(summary: str, factory: str, points: int, samples: Recipe, network: Recipe) -> DatasetSpec:
    upright = {"points": points, "rotate": "none", "balance": 0}
    return DatasetSpec(
        summary=f"MNIST: 70,000 digits as 2D clouds of {summary} (downloaded, or --data)",
        task="classification",
        factory=f"ptk_datasets.mnist:{factory}",
        recipes={
            "default": {
                "samples": {**upright, "tilt": 0.12, "shear": 0.2, "stretch": 0.15, **samples},
                "train": {"validation": 0.03, "votes": 16},
                "for": {
                    "convpoint-cls": {
                        "model": {"widths": [32, 64, 128, 192], **network},
                        "train": {"batch_size": 64, "learning_rate": 6e-3, "weight_decay": 0.1, "label_smoothing": 0.1},
                    }
                },
            },
            "paper": {"samples": {**upright, "replace": False, "features": None}},
        },
    )


MNIST = _digits(
    "all pixels' grey levels", "grey_levels", 784, {}, {"points": [196, 49, 16, 1], "neighbors": [20, 16, 16, 16]}
)
MNIST_INK = _digits(
    "the ink's pixels",
    "ink",
    256,
    {"points": 192, "jitter": 0.01},
    {"points": [96, 40, 16, 1], "neighbors": [20, 16, 16, 16]},
)

PARTS = DatasetSpec(
    summary="Synthetic objects in 5 categories with 17 labelled parts, made on the spot",
    task="parts",
    factory="ptk_datasets.parts:parts",
)

SHAPENETPART = DatasetSpec(
    summary="ShapeNetPart: 16,881 shapes in 16 categories with 50 parts (--data)",
    task="parts",
    factory="ptk_datasets.shapenetpart:shapenetpart",
    outline="ptk_datasets.shapenetpart:OUTLINE",
    recipes={
        "default": {"samples": {"rotate": "none", "stretch": 0.25}},
        "paper": {"for": {"pointnet2-part": {"dataset": {"train_on_val": True}, "samples": {"features": ["normals"]}}}},
    },
)

HOUSEHOLD = DatasetSpec(
    summary="Synthetic meshes of boxes and of round things, in metres, made on the spot",
    task="classification",
    factory="ptk_datasets.household:household",
    # These are kinds of thing, not parts: their sizes overlap, and say nothing.
    recipes={"default": {"samples": {"size": False}}},
)


def _three_d_net(classes: int, class_views: int) -> DatasetSpec:
    return DatasetSpec(
        summary=f"3DNet: CAD models in {classes} classes, tested on real table-top frames (downloaded, or --data)",
        task="classification",
        factory=f"ptk_datasets.three_d_net:cat{classes}",
        recipes={
            "default": {"samples": {"camera": {"noise": 0.03}}},
            "paper": {"samples": {"class_views": class_views}},
        },
    )


CAT10, CAT60, CAT200 = _three_d_net(10, 15_000), _three_d_net(60, 5000), _three_d_net(200, 5000)

TOWN = DatasetSpec(
    summary="A synthetic aerial survey in 6 classes, made on the spot as LAZ tiles",
    task="scenes",
    factory="ptk_datasets.town:town",
)


def _scene_recipes(default: Recipe, paper: Recipe, epochs: int) -> dict[str, Recipe]:
    """A benchmark is trained on whole, however large."""
    whole = {"most_voxels": 300_000_000}
    return {
        "default": {"samples": {**default, **whole}},
        "paper": {"samples": {**paper, **whole}, "train": {"epochs": epochs}},
    }


S3DIS = DatasetSpec(
    summary="Stanford indoor spaces: 272 rooms in 13 classes (--data)",
    task="scenes",
    factory="ptk_datasets.s3dis:s3dis",
    outline="ptk_datasets.s3dis:OUTLINE",
    recipes=_scene_recipes(
        {"column": 3, "voxel": 0.05, "relief": 0},
        {"column": 2, "voxel": 0.001, "step": 0.1, "features": ["rgb"], "color_jitter": 0.4},
        epochs=50,
    ),
)

SEMANTIC3D = DatasetSpec(
    summary="Semantic3D: 30 terrestrial scans in 8 classes (--data)",
    task="scenes",
    factory="ptk_datasets.semantic3d:semantic3d",
    outline="ptk_datasets.semantic3d:OUTLINE",
    recipes=_scene_recipes(
        {"column": 12, "voxel": 0.12},
        {"column": 8, "voxel": 0.1, "step": 0.5, "features": ["rgb"], "color_jitter": 0.4},
        epochs=100,
    ),
)

NPM3D = DatasetSpec(
    summary="Paris-Lille-3D: mobile scans of streets in 9 classes (--data)",
    task="scenes",
    factory="ptk_datasets.npm3d:npm3d",
    outline="ptk_datasets.npm3d:OUTLINE",
    recipes=_scene_recipes(
        {"column": 12, "voxel": 0.12},
        {"column": 8, "voxel": 0.001, "step": 0.5, "features": ["intensity"]},
        epochs=100,
    ),
)
