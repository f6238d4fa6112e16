from pathlib import Path
from typing import Annotated

import typer

import pyptk
from ptk_cli import options, scores, terminal
from ptk_cli.commands.predict import show_rows
from ptk_cli.commands.train import resumable


def demo(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Where to work. Default: a new ptk-demo folder."),
    ] = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Train, score and predict on built-in objects and a built-in survey, in about a minute."""
    with resumable():
        demos = pyptk.demo(output, device=device, overwrite=overwrite)
    for done in demos:
        terminal.show(f"\n{done.run.config.model['name']} on {done.run.config.dataset['name']}, which is synthetic:")
        scores.show_summary(done.run.scores["test"])
        show_rows([done.prediction])
        terminal.show(f"The picture is {done.picture}. Next:")
        terminal.show(f"  {terminal.command('evaluate', done.run.path)}")
        terminal.show(f"  {terminal.command('train', done.run.config.model['name'], 'YOUR_FOLDER', '--minutes', 10)}")
