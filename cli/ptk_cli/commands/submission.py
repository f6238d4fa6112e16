from pathlib import Path
from typing import Annotated

import typer

import pyptk
from ptk_cli import options, terminal


def submission(
    model: options.TrainedModel,
    dataset: Annotated[
        str | None, typer.Argument(metavar="DATASET", help="A dataset's name. Default: the one it was trained with.")
    ] = None,
    data: options.Data = None,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Where to write.")] = Path("submission"),
    votes: options.Votes = None,
    max_memory: options.MaxMemory = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Write the files that a benchmark's server scores."""
    choices = {"votes": votes, "max_memory": max_memory, "seed": seed, "overwrite": overwrite}
    for path in pyptk.submission(model, dataset, data=data, output=output, device=device, **choices):
        terminal.show(str(path))
