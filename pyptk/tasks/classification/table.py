"""The file that objects' labels are written to."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pyptk import io
from pyptk.errors import UsageError
from pyptk.io import atomic, tables


def target_for(output: Path, inputs: Sequence[Path], *, overwrite: bool) -> Path:
    """`output` is a table's name, or a folder for one. Raises now if it could not be written."""
    if output.is_dir() or not output.suffix:
        output = output / io.PREDICTIONS
    elif output.suffix.lower() not in (".csv", ".json", ".txt"):
        raise UsageError(f"Objects' labels are written as a table: end {output.name} in .csv or .json.")
    if output.exists() and any(file.exists() and output.samefile(file) for file in inputs):
        raise UsageError(f"{output} is one of the inputs. Write the output somewhere else.")
    atomic.check_writable(output, overwrite=overwrite)
    return output


def write(target: Path, rows: Sequence[dict[str, Any]], *, positions: bool) -> None:
    if target.suffix.lower() == ".json":
        tables.write_json(target, rows)
    elif positions:
        flat = [row | dict(zip("xyz", row["position"], strict=True)) for row in rows]
        tables.write_csv(target, ("path", "object", "label", "confidence", "x", "y", "z", "points"), flat)
    else:
        tables.write_csv(target, ("path", "label", "confidence"), rows)
