from pathlib import Path
from typing import Annotated

import typer

import pyptk
from ptk_cli import options, terminal


def export(
    model: options.TrainedModel,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Default: beside the model, ending in .onnx.")
    ] = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a model as ONNX, with its neighbour tables as inputs, and check it on fresh clouds."""
    found = pyptk.export(model, output=output, overwrite=overwrite)
    if json:
        terminal.show_json(vars(found) | {"path": str(found.path)})
    else:
        terminal.show(
            f"Wrote {found.path}. On fresh clouds, its logits are within {found.difference:.1e} of the model's."
        )
        terminal.show(f"Inputs: {', '.join(found.inputs)}")
