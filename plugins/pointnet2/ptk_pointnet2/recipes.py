"""Training recipes, laid out as in config.toml."""

from typing import Any

from pyptk.contracts import Recipe

_PAPER_TRAINING: dict[str, Any] = {
    "batch_size": 32,
    "learning_rate": 1e-3,
    "schedule": "staircase",
    "least_learning_rate": 1e-5,
    "norm_staircase": True,
    "votes": 1,
    **dict.fromkeys(("weight_decay", "warmup", "label_smoothing", "validation"), 0),
}
_PAPER_SAMPLES = {"features": [], "rotate": "up", "stretch": 0, "balance": 0, "jitter": 0.01}
_MODERN_MODEL = {"dropout": 0.2, "offset_gain": 4}
_MODERN_TRAINING = {"batch_size": 16, "learning_rate": 2e-3, "weight_decay": 0.1}

POINTNET: dict[str, Recipe] = {
    "default": {"model": {"dropout": 0.2}, "train": {"learning_rate": 1e-3, "weight_decay": 0.1}},
    "paper": {"samples": _PAPER_SAMPLES, "train": {**_PAPER_TRAINING, "epochs": 250}},
}

CLASSIFIER: dict[str, Recipe] = {
    "default": {"model": _MODERN_MODEL, "train": _MODERN_TRAINING},
    "paper": {
        "samples": {**_PAPER_SAMPLES, "tilt": 0.06, "zoom": 0.25, "shift": 0.1},
        "train": {**_PAPER_TRAINING, "batch_size": 16, "epochs": 251},
    },
}

VIEW_CLASSIFIER: dict[str, Recipe] = {
    "default": {
        "model": _MODERN_MODEL,
        "samples": {"points": 2048, "views": 200, "jitter": 0.01, "camera": {"noise": 0.03}},
        "train": {**_MODERN_TRAINING, "steps": 2000, "label_smoothing": 0.05, "votes": 1},
    },
    "paper": {
        "samples": {
            **_PAPER_SAMPLES,
            "points": 2048,
            "views": 200,
            "scored_views": 10_000,
            "same_meshes": True,
            "size": False,
            "rotate": "none",
            "jitter": 0,
            "occlusion": 0,
            "camera": {"pose": "euler", "noise": 0, "informative": False},
        },
        "train": {
            **_PAPER_TRAINING,
            "epochs": 100,
            "validation": 0.1,
            "patience": 10,
            "phases": {"clean": {}, "noisy": {"samples": {"jitter": 0.01, "val_jitter": 0.01}}},
        },
    },
}

PART_SEGMENTER: dict[str, Recipe] = {
    "default": {
        "model": {"dropout": 0, "offset_gain": 4, "category": True},
        "samples": {"points": 1024},
        "train": {"batch_size": 8, "learning_rate": 3e-3, "weight_decay": 0.1, "label_smoothing": 0.05, "votes": 2},
    },
    "paper": {"samples": {**_PAPER_SAMPLES, "rotate": "none"}, "train": {**_PAPER_TRAINING, "epochs": 201}},
}

SEGMENTER: dict[str, Recipe] = {
    "default": {
        "model": {"dropout": 0, "offset_gain": 4, "skip_input": True},
        "samples": {"points": 2048},
        "train": {"batch_size": 8, "learning_rate": 4e-3, "weight_decay": 0.1, "label_smoothing": 0.05, "votes": 2},
    },
    "paper": {
        "samples": {
            "points": 8192,
            "geometry": False,
            "replace": True,
            "mirror": False,
            **dict.fromkeys(("stretch", "varied", "field_noise", "field_dropout", "balance"), 0),
        },
        "train": {**_PAPER_TRAINING, "epochs": 201},
    },
}
