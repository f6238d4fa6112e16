"""What pyptk raises for a mistake that the user can fix. Each message names the cause and the fix."""

from collections.abc import Iterable


class PtkError(Exception):
    """The base of all such errors."""


class UsageError(PtkError, ValueError):
    """A wrong name, setting or argument."""


class DataError(PtkError, ValueError):
    """A file, folder or download that cannot be used."""


class PluginError(PtkError):
    """A plugin that is missing or broken, or clashes with another."""


class TrainingError(PtkError):
    """A run that cannot go on."""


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
    texts = [str(name) for name in names]
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def first_line(error: BaseException) -> str:
    """Another library's error, short enough to quote."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
