from collections.abc import Sequence
from typing import Annotated, Any

import typer

import pyptk
from ptk_cli import options, terminal
from pyptk.errors import CheckError


def check(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A model's name. ptk list shows them.")],
    recipe: Annotated[str, typer.Option(metavar="NAME", help="Whose settings to build it with.")] = "default",
    overrides: options.Set = None,
    skip: Annotated[str, typer.Option(metavar="A,B", help="Checks that do not apply to this model.")] = "",
    json: options.Json = False,
) -> None:
    """Try a model on synthetic clouds: shapes, gradients, tiny clouds, batches, seeds, reloading and learning."""
    try:
        _show(pyptk.check(model, recipe=recipe, overrides=overrides or (), skip=skip), json)
    except CheckError as error:
        _show(error.findings, json)
        terminal.say("If a check does not apply to this model, leave it out with --skip.")
        raise typer.Exit(1) from None


def _show(findings: Sequence[Any], json: bool) -> None:
    if json:
        terminal.show_json([vars(finding) for finding in findings])
    else:
        terminal.show_table([(one.name, f"FAILED: {one.fault}" if one.fault else "ok") for one in findings], "<<")
