from pathlib import Path
from typing import Annotated

import typer

import pyptk
from ptk_cli import options, terminal


def import_weights(
    weights: Annotated[Path, typer.Argument(metavar="WEIGHTS", help="A PyTorch state dict or checkpoint.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: its name, ending in .safetensors.")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(metavar="A,B", help="Its outputs in order, if it was not trained on a benchmark.")
    ] = None,
    features: Annotated[str | None, typer.Option(metavar="NAME", help="What it was fed, if that is unclear.")] = None,
    up: options.Up = None,
    parts: Annotated[
        list[str] | None,
        typer.Option("--part", metavar="NAME=FILE", help="The weights of a network that it builds on."),
    ] = None,
    overrides: options.Set = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Make a model file of weights that a paper's own code trained. Nothing in the file is run."""
    target = pyptk.import_weights(
        weights,
        output=output,
        classes=classes,
        features=features,
        up=up,
        parts=options.named_parts(parts),
        overrides=overrides or (),
        overwrite=overwrite,
    )
    terminal.show(f"The model is {target}. Next:\n  {terminal.command('predict', target, 'YOUR_FILE')}")
