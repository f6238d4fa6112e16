"""Whole steps: the published networks against the baseline, and every installed model in its default recipe."""

import copy
import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from benchmarks import inputs, plain_networks, steps
from benchmarks.timing import OURS, Job, Row, keep_freed_pages, race
from pyptk import registry
from pyptk.cloud import COLOR_FIELDS
from pyptk.contracts.config import Config
from pyptk.tasks import task_named

_PUBLISHED = {  # The baseline, its batch, points, channels and classes, and the lead that we aim for.
    "convpoint-cls": (plain_networks.ConvPointClassifier, 32, 1024, 0, 40, 3),
    "convpoint-seg": (plain_networks.ConvPointSceneNet, 8, 8192, 3, 13, 3),
    "pointnet2-cls": (plain_networks.pointnet2_ssg, 32, 1024, 0, 40, 2),
    "pointnet2-3dnet": (plain_networks.pointnet2_3dnet, 32, 2048, 0, 10, 2),
}
_GPU_GOAL = 2


def rows(choice: inputs.Choice) -> Iterator[Row]:
    keep_freed_pages()
    scene, rate = choice.cloud(choice.scene_kind, 200_000), _product_rate(choice.device)
    print(f"A large matrix product runs at {rate / 1e9:.0f} GFLOP/s.")

    def raced(
        name: str, models: dict[str, nn.Module], clouds: np.ndarray, channels: int, goal: float = 0
    ) -> Iterator[Row]:
        points = torch.from_numpy(clouds).to(choice.device)
        features = torch.rand(*points.shape[:2], channels, device=choice.device) if channels else None
        parts = {"category": points.new_zeros(len(points)).long()} if getattr(models[OURS], "categories", 0) else {}
        for mode, training in steps.MODES.items():
            jobs: dict[str, Job] = {
                side: steps.network_step(model.to(choice.device), points, features, training=training, **parts)
                for side, model in models.items()
            }
            row = Row.raced(f"{name}, {mode}", points[..., 0].numel(), jobs, goal)
            share = _products(models[OURS], points, features, parts) / row.ours.seconds / rate
            yield dataclasses.replace(row, note=f"{share:.0%} of the product rate")

    def clouds(model: str, batch: int, points: int) -> np.ndarray:
        is_scene = registry.models.get(model).spec.task == "scenes"
        return inputs.columns(scene, batch, points) if is_scene else inputs.shapes(batch, points)

    for model, (baseline, batch, points, channels, classes, goal) in _PUBLISHED.items():
        if choice.wants(name := f"published {model}"):
            pair = {
                OURS: registry.models.create(model, in_channels=channels, num_classes=classes),
                "baseline": baseline(),
            }
            ours, theirs = (sum(weights.numel() for weights in one.parameters()) for one in pair.values())
            assert abs(ours / theirs - 1) < 0.01, f"{model} has {ours} parameters, and the published network {theirs}"
            yield from raced(
                name, pair, clouds(model, batch, points), channels, goal if choice.device == "cpu" else _GPU_GOAL
            )

    for model in registry.models.names():
        if choice.wants(name := f"default {model}"):
            spec = registry.models.get(model).spec
            config, task = Config(**spec.recipes.get("default", {})), task_named(spec.task)
            context: dict[str, Any] = {"in_channels": 3, "channel_names": COLOR_FIELDS, **task.sample_context}
            network = registry.models.create(model, num_classes=10, **context, **config.model)
            points = task.settings_type(**config.samples).points
            yield from raced(name, {OURS: network}, clouds(model, config.train.batch_size, points), 3)


def _product_rate(device: str) -> float:
    size, dtype = (1536, torch.float32) if device == "cpu" else (8192, torch.bfloat16)
    matrix = torch.rand(size, size, dtype=dtype, device=device)
    return 2 * size**3 / race({OURS: lambda: (matrix @ matrix)[0, 0].item()})[OURS].seconds


def _products(model: nn.Module, points: Tensor, features: Tensor | None, keywords: dict[str, Tensor]) -> int:
    """The floating-point operations in the plain form's matrix products, which the meta device runs without work."""
    model, keywords = copy.deepcopy(model).to("meta"), {name: value.to("meta") for name, value in keywords.items()}
    with FlopCounterMode(display=False) as counter, torch.set_grad_enabled(model.training):
        logits = model(points.to("meta"), None if features is None else features.to("meta"), **keywords)
        if model.training:
            logits.sum().backward()
    return counter.get_total_flops()
