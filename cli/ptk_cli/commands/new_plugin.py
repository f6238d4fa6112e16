import shlex
from pathlib import Path
from typing import Annotated

import typer

import pyptk
from ptk_cli import terminal


def new_plugin(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The package will be ptk-plugin-NAME.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to make it in.")] = Path(),
) -> None:
    """Start a package of your own, with a model, a layer, a dataset and tests."""
    folder = pyptk.new_plugin(name, output=output)
    terminal.show(
        f"Wrote {folder}. Next, as its README.md goes on:\n  cd {shlex.quote(str(folder))}\n  pip install -e ."
    )
