"""Training recipes, laid out as in config.toml."""

from pyptk.contracts import Recipe

_PAPER_TRAINING = {"weight_decay": 0.05, "label_smoothing": 0.2, "warmup": 0.1, "validation": 0}

CLASSIFIER: dict[str, Recipe] = {
    "default": {
        "model": {
            "widths": [48, 96, 192],
            "depths": [2, 2, 2],
            "neighbors": 16,
            "first_code": [16, 24],
            "later_code": [16, 32],
            "head_widths": [512, 256],
            "drop": 0.05,
            "dropout": 0.2,
            "training_sampler": "farthest",
        },
        "train": {"batch_size": 16, "learning_rate": 3e-3, "weight_decay": 0.1},
    },
    "paper": {
        "samples": {"features": [], "rotate": "none", "stretch": 0.5, "balance": 0},
        "train": {**_PAPER_TRAINING, "epochs": 600, "batch_size": 32, "learning_rate": 2e-3, "votes": 1},
    },
}

SEGMENTER: dict[str, Recipe] = {
    "default": {
        "model": {
            "widths": [64, 64, 64, 96],
            "depths": [2, 2, 2, 2],
            "points": [256, 64, 16],
            "neighbors": 8,
            "first_code": [32],
            "later_code": [16, 32],
            "head_width": 96,
            "scale": 100,
            "spreads": [1, 3, 9, 27],
            "compress": True,
            "skip_input": True,
            "norm_momentum": 0.05,
            "drop": 0.05,
            "stage_dropout": 0,
        },
        "samples": {"points": 1024, "context": 11.3},
        "train": {
            "batch_size": 16,
            "learning_rate": 4e-3,
            "weight_decay": 0.1,
            "label_smoothing": 0.05,
            "frozen_norm": 0.15,
            "votes": 4,
        },
    },
    "paper": {
        "samples": {
            "points": 30_000,
            "voxel": 0.04,
            "column": 4,
            "geometry": False,
            "mirror": False,
            "stretch": 0.2,
            **dict.fromkeys(("varied", "field_noise", "balance", "weighting"), 0),
        },
        "train": {**_PAPER_TRAINING, "steps": 76_500, "batch_size": 8, "learning_rate": 6e-3, "votes": 12},
    },
}
