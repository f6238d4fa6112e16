"""An epoch of ptk train, with its samples, validation and checkpoints, against as many bare steps on one batch."""

import csv
import itertools
import timeit
import tomllib
from collections.abc import Iterator
from pathlib import Path

import pyptk
from benchmarks import inputs, steps
from benchmarks.processes import ptk
from benchmarks.timing import Cost, Row, keep_freed_pages
from pyptk import registry
from pyptk.api.datasets import open_dataset
from pyptk.contracts.config import Config
from pyptk.tasks import collate, task_named

_EPOCHS = 4
_TURNS = 3
"""The sides take turns, or a slow spell of the machine would count against one of them."""
_GOAL = 1 / 1.15
_RUNS = {  # Epochs of a few seconds each.
    "convpoint-cls": ("shapes", "dataset.train=48", "dataset.test=1"),
    "pointnet2-cls": ("shapes", "dataset.train=16", "dataset.test=1"),
    "pointnet2-3dnet": ("household", "dataset.train=8", "dataset.test=1", "samples.views=8", "samples.scored_views=16"),
    "convpoint-part": ("parts", "dataset.train=80", "dataset.test=1"),
    "convpoint-seg": ("town", "dataset.test=0"),
    "dela-seg": ("town", "dataset.test=0"),
}


def rows(choice: inputs.Choice) -> Iterator[Row]:
    keep_freed_pages()
    for model, (dataset, *settings) in _RUNS.items():
        if model in registry.models.names() and choice.wants(name := f"epoch of {model}"):
            options = [f"--set={setting}" for setting in (*settings, "train.frozen_norm=0", "train.votes=1")]
            whole, bare = [], []
            for turn in range(_TURNS):
                run = Path(f"{model}-{turn}")
                ptk("train", model, dataset, *options, "--epochs", _EPOCHS, "--device", choice.device, "-o", run)
                with (run / "metrics.csv").open() as file:
                    epochs = list(csv.DictReader(file))
                ends = [float(epoch["seconds"]) for epoch in epochs]
                whole += [after - before for before, after in itertools.pairwise(ends)]
                bare.append(_bare_epoch(run, choice.device, int(epochs[0]["step"])))
            yield Row(name, None, Cost(min(whole)), {"bare steps": Cost(min(bare))}, _GOAL)


def _bare_epoch(run: Path, device: str, count: int) -> float:
    config, predictor = Config(**tomllib.loads((run / "config.toml").read_text())), pyptk.load(run, device=device)
    task = task_named(predictor.card.data.task)
    samples = task.prepare(open_dataset(config.dataset, task.name), config)[1]["train"]
    batch = collate([samples[index] for index in range(config.train.batch_size)])
    features = None if batch.features is None else batch.features.to(device)
    job = steps.network_step(
        predictor.model, batch.points.to(device), features, training=True, category=batch.category.to(device)
    )
    return min(timeit.repeat(job, "gc.enable()", number=count, repeat=_EPOCHS - 1))
