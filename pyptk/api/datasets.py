"""From what a user calls a dataset to the [dataset] table, and from that to the data."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pyptk import registry
from pyptk.api.inputs import AnyPath
from pyptk.contracts import DatasetSpec
from pyptk.contracts.card import Card
from pyptk.contracts.dataset import Dataset
from pyptk.errors import UsageError, unknown_name
from pyptk.tasks import task_named


def dataset_table(dataset: AnyPath | None, data: AnyPath | None) -> dict[str, Any]:
    """`dataset` is a registered name, or a folder or archive. `data` is a registered dataset's local copy."""
    table = {} if data is None else {"path": str(Path(data).resolve())}
    if dataset is None:
        return table
    name, exists = os.fspath(dataset), Path(dataset).exists()
    if isinstance(dataset, str) and name.rpartition(":")[2] in registry.datasets.names():
        if data is None and Path(name).is_dir():
            raise UsageError(
                f"'{name}' is both a dataset and a folder here. Write ./{name} for the folder's own classes, "
                f"add --data {name} if it is a copy of the dataset, "
                f"or write {registry.datasets.get(name).package}:{name} to ignore the folder."
            )
        return table | {"name": name}
    if not exists:
        if isinstance(dataset, str) and Path(name).name == name:
            raise UsageError(unknown_name("dataset or folder", name, registry.datasets.names()))
        raise UsageError(f"{name}: no such folder or archive.")
    if data is not None:
        raise UsageError(
            f"--data is the local copy of a registered dataset. {name} is a folder itself, so leave it out."
        )
    return {"name": None, "path": str(Path(name).resolve())}


def dataset_plugin(table: Mapping[str, Any], task: str) -> registry.Plugin[DatasetSpec]:
    if not (table.get("name") or table.get("path")):
        raise UsageError("Name a dataset or a folder. ptk list shows the datasets.")
    if not table.get("name"):
        folder = DatasetSpec(summary="A user's folder", task=task, factory=task_named(task).open_folder)
        return registry.Plugin("dataset", "", registry.OWN_PACKAGE, folder)
    plugin = registry.datasets.get(str(table["name"]))
    if plugin.spec.task != task:
        raise UsageError(f"The model is for {task}, and {plugin.name} is a dataset for {plugin.spec.task}.")
    return plugin


def check_installed(table: Mapping[str, Any], card: Card) -> None:
    """If the table names the dataset that the model was trained on, and that is gone, say which package had it."""
    if card.dataset and card.dataset_package and table.get("name") == card.dataset:
        registry.datasets.get(registry.datasets.qualified(card.dataset, card.dataset_package))


def dataset_settings(table: Mapping[str, Any], task: str) -> dict[str, Any]:
    """The table's own settings, checked and completed."""
    given = {key: value for key, value in table.items() if key not in ("name", "path")}
    return dataset_plugin(table, task).stored_settings(given)


def open_dataset(table: Mapping[str, Any], task: str) -> Dataset:
    path = Path(table["path"]) if table.get("path") else None
    dataset: Dataset = dataset_plugin(table, task).create(path=path, **dataset_settings(table, task))
    return dataset
