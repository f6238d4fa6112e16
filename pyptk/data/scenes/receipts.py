"""A hidden file beside each labelled file, which says what made it."""

import hashlib
import json
from pathlib import Path
from typing import Any

from pyptk.io import atomic


def save(target: Path, written: Path, source: Path, maker: str, row: dict[str, Any]) -> None:
    """written: the file that will become `target`. maker: stands for the model and the options. row: the report."""
    atomic.flush(written)  # That can take seconds, in which a kill would leave a receipt for no file.
    digests = {"maker": maker, "input": _digest(source), "output": _digest(written)}
    atomic.write_text(_beside(target), json.dumps(digests | {"row": {"path": "", "output": ""} | row}))


def earlier_row(target: Path, source: Path, maker: str) -> dict[str, Any] | None:
    """What was reported then, if this maker made the target from this source, and neither has changed."""
    saved = _current(target)
    if saved and source.is_file() and (saved.get("maker"), saved.get("input")) == (maker, _digest(source)):
        return dict(saved["row"], path=str(source), output=str(target), skipped=True)
    return None


def is_prediction(path: Path) -> bool:
    """Whether a model labelled this file, and nobody has corrected it since."""
    return _current(path) is not None


def _current(target: Path) -> dict[str, Any] | None:
    try:
        saved = json.loads(_beside(target).read_bytes())
        return dict(saved) if saved["output"] == _digest(target) else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _beside(target: Path) -> Path:
    return target.with_name(f".{target.name}.ptk.json")


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
