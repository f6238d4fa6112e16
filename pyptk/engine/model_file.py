"""The model file: tensors and JSON in one .safetensors file. Reading it runs no code and imports nothing it names."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from pyptk.contracts.card import Card
from pyptk.contracts.settings import parse
from pyptk.errors import DataError, UsageError, first_line
from pyptk.io.atomic import replacing

FORMAT_VERSION = 1
_KEY = "pyptk"


def save_model(path: Path, card: Card, weights: Mapping[str, Tensor]) -> None:
    save_tensors(path, weights, {"card": card.model_dump(mode="json")})


def load_model(path: Path) -> tuple[Card, dict[str, Tensor]]:
    weights, document = load_tensors(path)
    try:
        return parse(Card, document.get("card", {}), "card"), weights
    except UsageError as error:
        raise DataError(f"{path}: not a pyptk model file, or a damaged one. {error}") from None


def save_tensors(path: Path, tensors: Mapping[str, Tensor], document: Mapping[str, Any]) -> None:
    # Copies, because safetensors refuses tied weights.
    separate = {name: tensor.detach().to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}
    metadata = {_KEY: json.dumps({"format_version": FORMAT_VERSION, **document})}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.torch.save(separate, metadata))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            document = json.loads((file.metadata() or {})[_KEY])
            version = document["format_version"]
            # Cloned, so that they outlive the file being replaced.
            tensors = {name: file.get_tensor(name).clone() for name in file.offset_keys()}
    except (OSError, safetensors.SafetensorError) as error:
        raise DataError(f"{path}: not a whole model file ({first_line(error)}).") from error
    except (KeyError, TypeError, ValueError) as error:
        raise DataError(f"{path}: not a model file made by pyptk.") from error
    if version != FORMAT_VERSION:
        raise DataError(
            f"{path}: its format version is {version}, and this pyptk reads {FORMAT_VERSION}. Upgrade pyptk."
        )
    return tensors, document
