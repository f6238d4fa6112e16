"""Turning another code base's weights into a model file."""

import logging
import pickle
import pkgutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

import pyptk
from pyptk import registry
from pyptk.api import configuration
from pyptk.api.inputs import AnyPath
from pyptk.contracts import ModelSpec
from pyptk.contracts.card import Card, Description, Feature, ModelReference
from pyptk.contracts.config import overlay
from pyptk.contracts.dataset import Axis, Dataset
from pyptk.contracts.imported import Converted, Foreign
from pyptk.contracts.settings import split_names
from pyptk.data.folder import ONLY_CATEGORY
from pyptk.engine import model_file, models
from pyptk.errors import DataError, UsageError, first_line, listed, unknown_name
from pyptk.io import atomic
from pyptk.tasks import Parts

log = logging.getLogger(__name__)

_STATE_KEYS = ("model_state_dict", "state_dict")


def import_weights(
    weights: AnyPath,
    *,
    output: AnyPath | None = None,
    classes: str | Sequence[str] | None = None,
    features: str | None = None,
    up: Axis | None = None,
    parts: Mapping[str, AnyPath] | None = None,
    overrides: configuration.Overrides = (),
    overwrite: bool = False,
) -> Path:
    """Write a model file, and return its path. The keywords are the options of `ptk import`."""
    source = Path(weights)
    target = Path(output) if output else Path(source.name).with_suffix(".safetensors")
    if target.is_dir() or not target.suffix:
        target /= "model.safetensors"
    if target.resolve() in {Path(path).resolve() for path in (source, *(parts or {}).values())}:
        raise UsageError(f"{target} is one of the inputs. Write the model somewhere else with -o.")
    atomic.check_writable(target, overwrite=overwrite)
    bases = {name: _state(Path(path)) for name, path in (parts or {}).items()}
    plugin, found = _converted(source, Foreign(state=_state(source), parts=bases, benchmark=not classes))
    outline = _outline(found, plugin.spec.task, split_names(classes or ()))

    asked = {"recipe": "paper" if "paper" in plugin.spec.recipes else "default", "samples": found.samples}
    asked = overlay(asked, {"model": {"name": f"{plugin.package}:{plugin.name}", **found.settings}})
    asked = overlay(asked, {"dataset": {"name": found.dataset}}, configuration.nested(overrides))
    own_dataset = None if found.dataset else outline
    config, task_type = configuration.resolve(asked, base=None, parts={}, own_model=False, own_dataset=own_dataset)
    up = up or config.samples.get("up")
    description = Description(
        task=task_type.name,
        **task_type.outputs(outline),
        features=_features(found, features),
        dim=found.dim,
        up=up or outline.up or found.up,
        mesh_up=outline.mesh_up or up or outline.up or found.up,
        units=outline.units,
        samples=task_type.imported_settings(config.samples, up or found.up),
        trained_on="",
    )
    if len(description.classes) != found.outputs:
        raise UsageError(f"{source} has {found.outputs} outputs, and --classes names {len(description.classes)}.")
    settings = {key: value for key, value in config.model.items() if key != "name"}
    reference = ModelReference(name=plugin.name, package=plugin.package, settings=settings)
    network = models.build_model(reference, task_type(description).model_context())
    models.load_weights(network, found.weights, source)
    card = Card(
        model=reference,
        data=description,
        dataset=found.dataset,
        votes=config.train.votes,
        steps=0,
        steps_done=0,
        pyptk_version=pyptk.__version__,
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    model_file.save_model(target, card, network.state_dict())
    trained_on = f", taken to be trained on {found.dataset}; --classes says otherwise" if found.dataset else ""
    log.info("It is a %s%s.", plugin.name, trained_on)
    log.info("Classes: %s.", listed((one.name for one in description.classes), 13))
    log.info("Features: %s.", listed((one.name for one in description.features), 12) or "positions only")
    return target


def _state(path: Path) -> dict[str, torch.Tensor]:
    """Tensors and plain numbers are all that is unpickled. Training scripts store their best score as NumPy's."""
    scalar: Any = np.float64(0).__reduce__()[0]
    numbers: list[Any] = [np.dtype, *(type(np.dtype(kind)) for kind in ("f4", "f8", "i4", "i8"))]
    numbers += [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]
    try:
        with torch.serialization.safe_globals(numbers):
            stored = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise DataError(
            f"{path}: not a file of plain weights. Save the model's state_dict() with torch.save."
        ) from error
    except Exception as error:  # torch lets through whatever its readers raise.
        raise DataError(f"{path}: missing, or not a whole PyTorch file ({first_line(error)}).") from error
    if isinstance(stored, Mapping):
        stored = next((stored[key] for key in _STATE_KEYS if key in stored), stored)
    if not (isinstance(stored, Mapping) and stored and all(map(torch.is_tensor, stored.values()))):
        raise DataError(f"{path}: it holds no state dict.")
    # The prefix is DataParallel's.
    return {str(name).removeprefix("module."): value for name, value in stored.items()}


def _converted(source: Path, foreign: Foreign) -> tuple[registry.Plugin[ModelSpec], Converted]:
    plugins = [plugin for plugin in registry.models.plugins() if plugin.spec.importer]
    for plugin in plugins:
        try:
            if found := pkgutil.resolve_name(str(plugin.spec.importer))(foreign):
                return plugin, found
        except (LookupError, RuntimeError) as error:
            raise DataError(f"{source}: it is like a {plugin.name}, but not laid out as published: {error}.") from error
    raise DataError(f"{source}: its weights are of none of these: {listed((plugin.name for plugin in plugins), 20)}.")


def _outline(found: Converted, task: str, entries: Sequence[str]) -> Dataset:
    """The classes in the order of the outputs. An entry is NAME, NAME=CODE, or for parts CATEGORY/NAME."""
    if found.dataset:
        outline: Dataset = registry.datasets.get(found.dataset).spec.load_outline()
        codes = dict(zip(outline.classes, outline.codes, strict=False))
        return (
            replace(outline, classes=found.order, codes=[codes[name] for name in found.order])
            if found.order
            else outline
        )
    if not entries:
        raise UsageError(f"Its {found.outputs} outputs are of no known dataset. Name them in order with --classes.")
    names, numbers, parts = [], [], dict[str, dict[int, str]]()
    for place, (name, _, code) in enumerate(entry.partition("=") for entry in entries):
        if name in names or (code and not code.strip().isdecimal()):
            raise UsageError(f"--classes takes different names, each as NAME or NAME=CODE, not '{entries[place]}'.")
        names.append(name)
        numbers.append(int(code) if code else int(name) if name.isdecimal() else place)
        category, _, part = name.rpartition("/")
        category = (category or ONLY_CATEGORY) if task == Parts.name else ""
        if category in list(parts)[:-1]:
            raise UsageError(f"The parts of {category} must follow each other among the outputs, and in --classes.")
        if numbers[-1] in parts.setdefault(category, {}):
            raise UsageError(f"--classes gives {name} the code {numbers[-1]}, which is taken. Write each as NAME=CODE.")
        parts[category][numbers[-1]] = part
    return Dataset(splits={}, task=task, classes=names, codes=numbers, parts=parts)


def _features(found: Converted, asked: str | None) -> tuple[Feature, ...]:
    if asked and asked.lower() not in found.features:
        raise UsageError(unknown_name("input of these weights", asked, found.features))
    if not asked and len(found.features) > 1:
        raise UsageError(f"The weights do not say what they were fed. Add --features {' or '.join(found.features)}.")
    return tuple(found.features[asked.lower() if asked else next(iter(found.features))])
