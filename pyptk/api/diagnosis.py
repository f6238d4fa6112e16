"""What is installed, and what of it works. Anything here may be broken, so nothing heavy is imported at the top."""

import platform
import re
import sys
from collections.abc import Callable
from importlib import metadata
from typing import Any

from pyptk import registry
from pyptk.errors import PluginError, first_line

_NATIVE_SUFFIX = "._native"


def doctor() -> dict[str, Any]:
    """The document of `ptk doctor --json`. Its "problems" are empty if all is well."""
    problems: list[str] = []

    def found(subject: str, look: Callable[[], Any]) -> Any:
        try:
            return look()
        except Exception as error:  # A broken library may raise anything on import.
            problems.append(f"{subject}: {type(error).__name__}: {first_line(error)}. Reinstall it.")
            return None

    system = {"python": platform.python_version(), "platform": platform.platform()}
    versions = found("pyptk", lambda: _versions(problems)) or {}
    devices = found("torch", _devices) or []
    core = found("pyptk's core", _core) or {}
    plugins = _plugins(problems)
    kernels = sorted(name.removesuffix(_NATIVE_SUFFIX) for name in list(sys.modules) if name.endswith(_NATIVE_SUFFIX))
    back_ends = core | {
        "plugin_kernels": ", ".join(name for name in kernels if name.replace("_", "-").startswith("ptk-")) or None,
        "laz": found("laspy", _laz),
    }
    return {
        "system": system,
        "versions": versions,
        "devices": devices,
        "back_ends": back_ends,
        "plugins": plugins,
        "problems": problems,
    }


def _versions(problems: list[str]) -> dict[str, str | None]:
    """Of pyptk and what it depends on. An optional package that is absent has None."""
    versions: dict[str, str | None] = {"pyptk": metadata.version("pyptk")}
    for line in (line for line in metadata.requires("pyptk") or () if not re.search("extra == .(dev|bench).", line)):
        name = re.split(r"[^\w.-]", line)[0]
        try:
            versions[name] = metadata.version(name)
        except metadata.PackageNotFoundError:
            versions[name] = None
            if "extra ==" not in line:
                problems.append(f"{name} is missing: pip install {name}")
    return versions


def _devices() -> list[str]:
    import torch

    from pyptk.engine.devices import available_devices

    counts = available_devices()
    gpus = [f"cuda:{index} ({torch.cuda.get_device_name(index)})" for index in range(counts["cuda"])]
    return [*gpus, *["mps"] * counts["mps"], f"cpu ({torch.get_num_threads()} threads)"]


def _core() -> dict[str, str]:
    from pyptk import _core, ops
    from pyptk.ops.threads import follow_torch

    ops.knn([[0.0, 0.0]], [[0.0, 0.0]], 1)  # type: ignore[type-var]
    pool = "torch's OpenMP" if follow_torch() else "oneTBB"
    return {"vector_instructions": _core.instruction_set(), "core_threads": f"{_core.thread_count()}, of {pool}"}


def _laz() -> str:
    import laspy

    if not (codecs := laspy.LazBackend.detect_available()):
        raise ImportError("it finds no LAZ codec, such as lazrs")
    return str(codecs[0].name)


def _plugins(problems: list[str]) -> dict[str, list[str]]:
    """The names that work, by package. Unlike listing, this loads each one's code."""
    working: dict[str, list[str]] = {}
    for kind in registry.EVERY:
        for plugin in kind.plugins(problems.append):
            try:
                plugin.declared_settings()
            except PluginError as error:
                problems.append(str(error))
            else:
                working.setdefault(plugin.package, []).append(plugin.name)
    return working
