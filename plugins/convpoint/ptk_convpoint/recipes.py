"""Training recipes, laid out as in config.toml."""

from pyptk.contracts import Recipe

CLASSIFIER_RECIPES: dict[str, Recipe] = {
    "default": {"model": {"dropout": 0.2}, "train": {"weight_decay": 0.2}},
    "paper": {
        "model": {"layer_settings": {"convpoint": {"init": "paper"}}},
        "samples": {"features": [], "replace": True, "rotate": "none", "stretch": 0, "balance": 0},
        "train": {
            "epochs": 100,
            "batch_size": 16,
            "learning_rate": 1e-3,
            "weight_decay": 0,
            "schedule": "steps",
            "milestones": [0.3, 0.6, 0.9],
            "warmup": 0,
            "label_smoothing": 0,
            "validation": 0,
            "votes": 16,
        },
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

_LIGHT_SEGMENTER = {
    "widths": [32, 48, 64, 96, 128],
    "points": [1024, 256, 64, 16],
    "neighbors": [16, 16, 16, 16, 8],
    "decoder_widths": [96, 64, 48, 32],
    "decoder_neighbors": [4, 4, 6, 6],
    "point_width": 64,
    "dropout": 0,
}

SEGMENTER_RECIPES: dict[str, Recipe] = {
    "default": {
        "model": _LIGHT_SEGMENTER,
        "samples": {"points": 4096},
        "train": {"batch_size": 6, "learning_rate": 4e-3, "label_smoothing": 0.05, "votes": 2},
    },
}
