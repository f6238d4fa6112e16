"""Filling named parts of a model with trained ones."""

from collections.abc import Mapping

from torch import Tensor, nn

from pyptk.contracts.card import Card, Description
from pyptk.engine.models import load_weights
from pyptk.errors import UsageError, listed, unknown_name

Trained = tuple[Card, dict[str, Tensor]]


def joined_description(parts: Mapping[str, Trained]) -> Description:
    """As if one model had all the parts' features, and had seen all that they were trained on."""
    each = sorted((card.data for card, _ in parts.values()), key=lambda data: len(data.features))
    features = {feature.name: feature for data in each for feature in data.features}
    trained_on = Description.pack(digest for data in each for digest in data.digests())
    return each[-1].model_copy(update={"features": tuple(features.values()), "trained_on": trained_on})


def fill_parts(model: nn.Module, data: Description, parts: Mapping[str, Trained]) -> None:
    """They stay frozen, so their inputs and outputs must be exactly what they were trained with."""
    wanted: Mapping[str, list[str]] = getattr(model, "parts", {})
    for name, (card, weights) in parts.items():
        if name not in wanted:
            raise UsageError(unknown_name("part", name, wanted))
        had = [feature.name for feature in card.data.features]
        if had != list(wanted[name]):
            different = listed(sorted(set(had) ^ set(wanted[name]))) or "their order"
            raise UsageError(f"--part {name}: its features differ from that part's, in {different}. See --features.")
        if card.data.classes != data.classes:
            raise UsageError(f"--part {name}: it has other classes. Give the --classes that it was trained with.")
        if not set(card.data.features) <= set(data.features):
            raise UsageError(f"--part {name}: it scales its features unlike the other part. Train both on one folder.")
        load_weights(model.get_submodule(name), weights, f"--part {name}")
