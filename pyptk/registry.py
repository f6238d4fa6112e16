"""Names to plugins: `registry.models`, `registry.layers` and `registry.datasets`.

Listing loads only light specs, and so never imports torch.
"""

import configparser
import functools
import inspect
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import entrypoints

from pyptk.contracts import DatasetSpec, LayerSpec, ModelSpec, Spec
from pyptk.errors import PluginError, UsageError, first_line, unknown_name

if TYPE_CHECKING:
    from pyptk.contracts.settings import Settings

OWN_PACKAGE = "pyptk"
NO_PACKAGE = "local"
"""Stands for the package of whatever `register` was given."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Plugin[S: Spec]:
    """A spec, with its name and the package that provides it."""

    kind: str
    name: str
    package: str
    spec: S

    def declared_settings(self) -> type["Settings"]:
        """This imports the factory."""
        from pyptk.contracts.settings import settings_of

        with _blamed_on(self.kind, self.name, self.package):
            return settings_of(self.spec.load_factory(), self.spec.CONTEXT)

    def settings(self, values: Mapping[str, Any]) -> "Settings":
        """`values`, checked and completed with the defaults."""
        from pyptk.contracts.settings import parse

        return parse(self.declared_settings(), values, self.kind)

    def stored_settings(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """The same as JSON. A default that JSON cannot hold, such as a class, is left to the factory."""
        from pydantic_core import PydanticSerializationError, to_jsonable_python

        stored = {}
        for name, value in self.settings(values):
            try:
                stored[name] = to_jsonable_python(value)
            except PydanticSerializationError:
                if name in values:
                    raise UsageError(f"{self.kind}.{name} cannot be stored: give a number, a text or a list.") from None
        return stored

    def create(self, **arguments: Any) -> Any:
        """Call the factory with the settings in `arguments`, and with as much of the context as it takes."""
        settings = self.settings({key: value for key, value in arguments.items() if key not in self.spec.CONTEXT})
        factory = self.spec.load_factory()
        wanted = inspect.signature(factory).parameters.keys() & self.spec.CONTEXT
        return factory(**{key: arguments[key] for key in wanted if key in arguments}, **dict(settings))


class Registry[S: Spec]:
    """The plugins of one kind. Where several packages use one name, "package:name" picks among them."""

    def __init__(self, kind: str, spec_type: type[S]) -> None:
        self.kind = kind
        self._spec_type = spec_type
        self._registered: dict[str, S] = {}
        self._providers: ContextVar[dict[str, str] | None] = ContextVar(f"{kind} providers", default=None)

    def names(self) -> list[str]:
        return sorted(self._installed.keys() | self._registered.keys())

    def plugins(self, report: Callable[[str], None] = log.warning) -> list[Plugin[S]]:
        """Every plugin that loads. Those that do not, and clashes, are reported."""
        loaded = []
        for name in self.names():
            packages = self._packages(name)
            if len(packages) > 1:
                report(self._clash(name, packages))
            for package in packages:
                try:
                    loaded.append(self._load(name, package))
                except PluginError as error:
                    report(str(error))
        return loaded

    def get(self, name: str) -> Plugin[S]:
        """The plugin of that name. In a clash, a registered one wins, then pyptk's own; others must be named."""
        package, _, bare = name.rpartition(":")
        packages = self._packages(bare)
        if package and package not in packages:
            fix = "Register it again first." if package == NO_PACKAGE else f"Install the package {package}."
            raise PluginError(f"The {self.kind} '{bare}' of {package} is not available. {fix}")
        if not packages:
            raise UsageError(unknown_name(self.kind, name, self.names()))
        if not package and len(packages) > 1:
            if packages[0] not in (NO_PACKAGE, OWN_PACKAGE):
                raise PluginError(self._clash(bare, packages))
            _warn_once(f"{self._clash(bare, packages)} Using {packages[0]}:{bare}.")
        return self._load(bare, package or packages[0])

    def create(self, name: str, /, **arguments: Any) -> Any:
        known = self._providers.get()
        plugin = self.get(self.qualified(name, known[name]) if known and name in known else name)
        if known is not None:
            known[name] = plugin.package
        return plugin.create(**arguments)

    def qualified(self, name: str, package: str) -> str:
        """How to ask for the plugin that a file names. One that began in a notebook may since have become a package."""
        bare = name.rpartition(":")[2]
        return bare if package == NO_PACKAGE and bare in self.names() else f"{package}:{bare}"

    @contextmanager
    def provided_by(self, packages: dict[str, str]) -> Iterator[None]:
        """In this block, `create` takes these names from these packages, and adds the names that it takes besides."""
        token = self._providers.set(packages)
        try:
            yield
        finally:
            self._providers.reset(token)

    def register(self, name: str, plugin: S | Callable[..., Any], /, **details: Any) -> None:
        """Add a spec, or a factory with the rest of its spec in `details`. A second call replaces the first."""
        if not name or ":" in name:
            raise UsageError(f"'{name}' cannot name a {self.kind}: a name is not empty and has no colon.")
        if callable(plugin):
            plugin = self._spec_type(factory=plugin, **{"summary": (plugin.__doc__ or "").split("\n")[0], **details})
        self._registered[name] = plugin

    @functools.cached_property
    def _installed(self) -> dict[str, dict[str, str]]:
        """name -> package -> "module:attribute"."""
        found: dict[str, dict[str, str]] = {}
        group = f"ptk.{self.kind}s"
        for groups, package in _distributions():
            for name, target in groups.get(group, ()):
                found.setdefault(name, {})[package.lower().replace("_", "-")] = target
        return found

    def _packages(self, name: str) -> list[str]:
        installed = sorted(self._installed.get(name, ()), key=lambda package: (package != OWN_PACKAGE, package))
        return [NO_PACKAGE, *installed] if name in self._registered else installed

    def _load(self, name: str, package: str) -> Plugin[S]:
        if package == NO_PACKAGE:
            return Plugin(self.kind, name, package, self._registered[name])
        with _blamed_on(self.kind, name, package):
            spec = entrypoints.EntryPoint.from_string(self._installed[name][package], name).load()
            if not isinstance(spec, self._spec_type):
                raise TypeError(f"its entry point names a {type(spec).__name__}, not a {self._spec_type.__name__}")
        return Plugin(self.kind, name, package, spec)

    def _clash(self, name: str, packages: list[str]) -> str:
        choices = " or ".join(f"{package}:{name}" for package in packages)
        return f"Several packages provide the {self.kind} '{name}'. Write {choices} to choose."


@functools.cache
def _distributions() -> list[tuple[dict[str, list[tuple[str, str]]], str]]:
    """Each package's (name, target) pairs by group, and the package."""
    try:
        return [
            ({group: parsed.items(group, raw=True) for group in parsed.sections()}, package.name)
            for parsed, package in entrypoints.iter_files_distros()
        ]
    except configparser.Error as error:
        log.warning("An installed package is damaged; reinstall it. %s", " ".join(str(error).split()))
    # `entrypoints` cannot go on past a damaged package. The standard library is slower, but takes one at a time.
    from importlib import metadata

    found = []
    for package in metadata.distributions():
        name = "unknown"
        with suppress(OSError):  # From Python 3.15, a package with no metadata raises.
            name = package.metadata.get("Name") or name
        with suppress(TypeError, ValueError):
            found += [({point.group: [(point.name, point.value)]}, name) for point in package.entry_points]
    return found


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


@contextmanager
def _blamed_on(kind: str, name: str, package: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise PluginError(
            f"The {kind} '{name}' of the package {package} is broken ({type(error).__name__}: {first_line(error)}). "
            "Update or uninstall that package."
        ) from error


models = Registry("model", ModelSpec)
layers = Registry("layer", LayerSpec)
datasets = Registry("dataset", DatasetSpec)
EVERY: tuple[Registry[Any], ...] = models, layers, datasets


def registered() -> list[dict[str, Any]]:
    """What `register` was given here, for `register_again` in another process."""
    return [dict(plugins._registered) for plugins in EVERY]


def register_again(specs: list[dict[str, Any]]) -> None:
    for plugins, named in zip(EVERY, specs, strict=True):
        plugins._registered.update(named)
