"""Training recipes, laid out as in config.toml."""

from pyptk.contracts import Recipe

CLASSIFIER: dict[str, Recipe] = {
    "default": {
        "model": {"dropout": 0.2, "offset_gain": 4},
        "train": {"batch_size": 16, "learning_rate": 2e-3, "weight_decay": 0.1},
    },
}
POINTNET = VIEW_CLASSIFIER = CLASSIFIER
SEGMENTER: dict[str, Recipe] = {
    "default": {
        "model": {"dropout": 0, "offset_gain": 4, "skip_input": True},
        "samples": {"points": 2048},
        "train": {"batch_size": 8, "learning_rate": 4e-3, "weight_decay": 0.1, "label_smoothing": 0.05, "votes": 2},
    }
}
