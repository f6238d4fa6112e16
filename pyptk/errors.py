"""What pyptk raises for a mistake that the user can fix. Each message names the cause and the fix."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any


class PtkError(Exception):
    """The base of all such errors."""


class UsageError(PtkError, ValueError):
    """A wrong name, setting or argument."""


class BusyError(UsageError):
    """Another process is writing there."""


class DataError(PtkError, ValueError):
    """A file, folder or download that cannot be used."""


class WorkerLostError(DataError):
    """An input that kills the workers which take it."""


class SomeFailedError(DataError):
    """Some of many inputs could not be used. `results` holds those of the others."""

    def __init__(self, failures: Sequence[DataError], results: list[Any]) -> None:
        super().__init__(failures, results)
        self.failures, self.results = failures, results

    def __str__(self) -> str:
        total = len(self.failures) + len({row["path"] for row in self.results})
        summary = [f"{len(self.failures)} of {total} files could not be used:"] if total > 1 else []
        return "\n".join([*summary, *map(str, self.failures)])


class PluginError(PtkError):
    """A plugin that is missing or broken, or clashes with another."""


class CheckError(PluginError):
    """A model that fails `check`. Each of `findings` has a `name`, and a `fault` or None."""

    def __init__(self, model: str, findings: Sequence[Any]) -> None:
        super().__init__(model, findings)
        self.model, self.findings = model, findings

    def __str__(self) -> str:
        return "\n".join([f"{self.model} fails:", *(f"{one.name}: {one.fault}" for one in self.findings if one.fault)])


class TrainingError(PtkError):
    """A run that cannot go on."""


class RankLostError(TrainingError):
    """Another process of the run is gone."""


class Interrupted(KeyboardInterrupt):
    """Training was asked to stop, and saved itself in the folder `run`."""

    def __init__(self, run: object) -> None:
        super().__init__(f"Training stopped. It is saved in {run}, and can be resumed.")
        self.run = run


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of one of pyptk's optional groups of dependencies."""
    try:
        yield
    except ImportError as error:
        raise UsageError(f"This needs more packages ({first_line(error)}): pip install 'pyptk[{extra}]'") from error


def unknown_name(kind: str, name: str, known: Iterable[str]) -> str:
    """A message that suggests the known names nearest to `name`, or lists them if none is near."""
    import difflib

    by_lower_case = {option.lower(): option for option in known}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=3)
    if near:
        return f"Unknown {kind} '{name}'. Did you mean {' or '.join(by_lower_case[key] for key in near)}?"
    return f"Unknown {kind} '{name}'. Known: {listed(sorted(by_lower_case.values()), 20) or 'none'}."


def listed(names: Iterable[object], most: int = 5) -> str:
    """The first few names, and how many more there are."""
    texts = [str(name)[:160] for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]


def raise_together(errors: Sequence[DataError], most: int = 3) -> None:
    """If there are any, one error that gives the first few."""
    if errors:
        more = [f"{len(errors) - most} more cannot be used either."] if len(errors) > most else []
        raise DataError("\n".join([*map(str, errors[:most]), *more]))
