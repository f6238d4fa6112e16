from pathlib import Path
from typing import Annotated, Any

import typer

import pyptk
from ptk_cli import options, terminal
from pyptk.errors import SomeFailedError


def predict(
    model: options.TrainedModel,
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Files, or folders of them.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="OUT", help="A .csv or .json file, or a folder.")
    ] = None,
    votes: options.Votes = None,
    up: options.Up = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Name the object in each file."""
    try:
        rows = pyptk.predict(
            model, inputs, output=output, votes=votes, up=up, seed=seed, device=device, overwrite=overwrite
        )
    except SomeFailedError as error:
        _show(error.results, json)
        raise
    _show(rows, json)


def _show(rows: list[dict[str, Any]], json: bool) -> None:
    if json:
        terminal.show_json(rows)
    elif rows:
        terminal.show_table([(row["path"], row["label"], f"{row['confidence']:.0%}") for row in rows], "<<>")
