"""Training recipes, laid out as in config.toml."""

from pyptk.contracts import Recipe

_PAPER_LAYERS = {"layer_settings": {"convpoint": {"init": "paper"}}}
_PAPER_TRAINING = {
    "epochs": 100,
    "batch_size": 16,
    "learning_rate": 1e-3,
    "schedule": "steps",
    **dict.fromkeys(("weight_decay", "warmup", "label_smoothing", "validation"), 0),
}

CLASSIFIER_RECIPES: dict[str, Recipe] = {
    "default": {"model": {"dropout": 0.2}, "train": {"weight_decay": 0.2}},
    "paper": {
        "model": _PAPER_LAYERS,
        "samples": {"features": [], "replace": True, "rotate": "none", "stretch": 0, "balance": 0},
        "train": {**_PAPER_TRAINING, "milestones": [0.3, 0.6, 0.9], "votes": 16},
    },
    # A small network, to learn something in seconds.
    "demo": {
        "model": {
            "widths": [32, 64, 96, 128],
            "points": [256, 64, 16, 1],
            "neighbors": [16, 16, 16, 16],
            "dropout": 0.2,
        },
        "dataset": {"name": "shapes"},
        "samples": {"points": 512},
        "train": {"minutes": 0.5, "learning_rate": 4e-3, "label_smoothing": 0.05},
    },
}

PART_RECIPES: dict[str, Recipe] = {
    "default": {
        "model": {"first_points": 512, "points": [128, 32, 16, 8], "positions": True, "point_width": 48, "dropout": 0},
        "samples": {"points": 1024},
        "train": {"batch_size": 16, "learning_rate": 8e-3, "label_smoothing": 0.05},
    },
    "paper": {
        "model": _PAPER_LAYERS,
        "samples": {"features": [], "points": 2500, "replace": True, "rotate": "none", "stretch": 0, "balance": 0},
        "train": {**_PAPER_TRAINING, "epochs": 200, "milestones": [0.3, 0.6], "votes": 16},
    },
}

_LIGHT_SEGMENTER = {
    "widths": [32, 48, 64, 96, 96],
    "points": [512, 128, 32, 8],
    "neighbors": [10, 16, 16, 16, 8],
    "decoder_widths": [64, 64, 32, 32],
    "decoder_neighbors": [4, 4, 4, 3],
    "point_width": 64,
    "dropout": 0,
}

_SCENES: Recipe = {
    "samples": {"points": 2048},
    "train": {"batch_size": 12, "learning_rate": 8e-3, "weight_decay": 0.1, "label_smoothing": 0.05, "votes": 2},
}
_PAPER_SCENES: Recipe = {
    "samples": {
        "points": 8192,
        "per_epoch": 16_000,
        "geometry": False,
        "replace": True,
        "mirror": False,
        "step": 0.5,
        **dict.fromkeys(("offset", "stretch", "varied", "field_noise", "field_dropout", "balance", "weighting"), 0),
    },
    "train": {**_PAPER_TRAINING, "votes": 1},
}

SEGMENTER_RECIPES: dict[str, Recipe] = {
    "default": {"model": _LIGHT_SEGMENTER, **_SCENES},
    "paper": {"model": _PAPER_LAYERS, **_PAPER_SCENES},
    "demo": {
        "model": _LIGHT_SEGMENTER,
        "dataset": {"name": "town", "train": 2, "lots": 4},
        "samples": {**_SCENES["samples"], "varied": 0},
        "train": {**_SCENES["train"], "minutes": 0.5, "learning_rate": 1e-2},
    },
}

FUSION_RECIPES: dict[str, Recipe] = {
    "default": {
        "model": {
            "color": _LIGHT_SEGMENTER,
            "geometry": _LIGHT_SEGMENTER,
            "widths": [32, 32],
            "neighbors": 8,
            "dropout": 0.2,
        },
        **_SCENES,
    },
    "paper": {"model": _PAPER_LAYERS, **_PAPER_SCENES},
}
