from pathlib import Path
from typing import Annotated

import typer

import pyptk
from ptk_cli import options, scores, terminal
from ptk_cli.commands.train import resumable


def demo(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="Where to work. Default: a new ptk-demo folder."),
    ] = None,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
) -> None:
    """Train, score and predict on built-in data, in under a minute."""
    with resumable():
        done = pyptk.demo(output, device=device, overwrite=overwrite)
    said = done.prediction
    scores.show_summary(done.run.scores["test"])
    terminal.show(f"{said['path']} is a {done.truth}, and the model says {said['label']} ({said['confidence']:.0%}).")
    terminal.show(f"The picture is {done.picture}. Next:")
    terminal.show(f"  {terminal.command('evaluate', done.run.path)}")
    terminal.show(f"  {terminal.command('train', done.run.config.model['name'], 'YOUR_FOLDER', '--minutes', 10)}")
