"""Building the network that a reference names, and giving it weights."""

import logging
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from pyptk import registry
from pyptk.contracts.card import Card, ModelReference
from pyptk.engine.runner import seeded
from pyptk.errors import DataError, PluginError, UsageError, listed
from pyptk.tasks.base import Task

log = logging.getLogger(__name__)


def build_model(reference: ModelReference, context: Mapping[str, Any], seed: int = 0) -> nn.Module:
    return build_new_model(reference, context, seed)[0]


def build_new_model(
    reference: ModelReference, context: Mapping[str, Any], seed: int
) -> tuple[nn.Module, ModelReference]:
    """Also gives the reference, completed with the layers that were used."""
    if reference.package is None:
        raise PluginError(
            f"The model was trained as an unregistered {reference.name} object. "
            "Build that module again and pass it in Python, as in pyptk.load(path, model=module)."
        )
    name, layers = registry.models.qualified(reference.name, reference.package), dict(reference.layers)
    with seeded(seed, torch.device("cpu")), registry.layers.provided_by(layers):
        model: nn.Module = registry.models.create(name, **{**reference.settings, **context})
    return model, reference.model_copy(update={"layers": layers})


def load_weights(model: nn.Module, weights: Mapping[str, Tensor], source: object) -> None:
    if unfit := _differing(model.state_dict(), weights):
        raise DataError(f"{source}: its weights do not fit the model, at {listed(sorted(unfit), 3)}.")
    model.load_state_dict(weights)


def initialize_from(
    model: nn.Module, reference: ModelReference, task: Task[Any], card: Card, weights: Mapping[str, Tensor]
) -> None:
    """Start from a trained model's weights, but for those that belong to other classes or other features."""
    old, new = card.data, task.description
    changed = {
        "num_classes": [found.name for found in old.classes] != [found.name for found in new.classes],
        "in_channels": [found.name for found in old.features] != [found.name for found in new.features],
        "num_categories": [found.name for found in old.categories] != [found.name for found in new.categories],
    }
    own = model.state_dict()
    fresh: set[str] = set()
    for size in (size for size, differs in changed.items() if differs):
        # Which tensors those are shows when that size is varied, so a model need not declare its head.
        context = task.model_context()
        varied = (
            build_model(reference, context | {size: context[size] + 2}).state_dict() if reference.package else weights
        )
        fresh |= _differing(own, varied)
    if unfit := _differing(own, weights) - fresh:
        raise UsageError(f"--init-from: that {card.model.name} does not fit this model, at {listed(sorted(unfit), 3)}.")
    model.load_state_dict({name: own[name] if name in fresh else weights[name] for name in own})
    if fresh:
        log.info("The classes or features differ, so these weights start anew: %s.", listed(sorted(fresh)))


def _differing(first: Mapping[str, Tensor], second: Mapping[str, Tensor]) -> set[str]:
    shared = first.keys() & second.keys()
    return (first.keys() ^ second.keys()) | {name for name in shared if first[name].shape != second[name].shape}
