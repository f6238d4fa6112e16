"""Checking settings, with errors that name the key and suggest the right one."""

import inspect
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any

import pydantic

from pyptk.errors import UsageError, unknown_name


class Settings(pydantic.BaseModel):
    """Immutable, and strict about its keys."""

    model_config = pydantic.ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        arbitrary_types_allowed=True,
        protected_namespaces=(),
    )


def split_names(value: Any) -> list[str]:
    parts = value if isinstance(value, list | tuple) else str(value).split(",")
    return [str(part).strip() for part in parts if str(part).strip()]


def split_numbers(value: Any) -> Any:
    """A list as it is, or one text with commas, semicolons or spaces."""
    return re.findall(r"[^\s,;\[\]()]+", value) if isinstance(value, str) else value


def parse[S: Settings](kind: type[S], values: Mapping[str, Any], section: str = "") -> S:
    """`values` as settings of that kind. `section` is the table they stand in, for messages."""
    try:
        return kind.model_validate(values)
    except pydantic.ValidationError as error:
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        prefix = f"{section}." if section else ""
        key = prefix + ".".join(str(part) for part in problem["loc"])
        if problem["type"] == "extra_forbidden":
            raise UsageError(unknown_name("setting", key, [prefix + name for name in _keys(kind)])) from None
        if problem["type"] == "missing" and isinstance(problem["loc"][-1], int):
            raise UsageError(
                f"The setting {key.rpartition('.')[0]} needs more values than {problem['input']}."
            ) from None
        if problem["type"] == "missing":
            raise UsageError(f"The setting {key} is needed.") from None
        if problem["type"] in ("tuple_type", "list_type") and len(problem["loc"]) <= 2:
            raise UsageError(f"The setting {key} is a list: write [{problem['input']}].") from None
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise UsageError(f"Wrong setting {key} = {problem['input']!r}: {reason}.") from None


def _keys(kind: type[Settings]) -> list[str]:
    keys = []
    for name, field in kind.model_fields.items():
        keys.append(name)
        if inspect.isclass(field.annotation) and issubclass(field.annotation, Settings):
            keys += [f"{name}.{inner}" for inner in _keys(field.annotation)]
    return keys


def settings_of(factory: Callable[..., Any], without: Collection[str]) -> type[Settings]:
    """The settings that a factory's signature declares."""
    fields: dict[str, Any] = {
        name: (
            Any if given.annotation is given.empty else given.annotation,
            ... if given.default is given.empty else given.default,
        )
        for name, given in inspect.signature(factory, eval_str=True).parameters.items()
        if name not in without and given.kind not in (given.VAR_POSITIONAL, given.VAR_KEYWORD)
    }
    return pydantic.create_model("PluginSettings", __base__=Settings, **fields)
