import contextlib
import os
import sys
import threading
import time
from pathlib import Path
from typing import Annotated, Literal

import typer

import pyptk
from ptk_cli import options, terminal


def view(
    inputs: options.Inputs,
    model: Annotated[
        Path | None, typer.Option("--model", metavar="MODEL", help="Also show what this run or model file predicts.")
    ] = None,
    color: Annotated[
        str | None,
        typer.Option(
            "--color", "--colour", metavar="NAME", help="class, prediction, error, confidence, rgb, height, or a field."
        ),
    ] = None,
    hide: Annotated[
        str | None, typer.Option(metavar="A,B", help="Entries of the legend to leave out, by code or by name.")
    ] = None,
    png: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a picture, and open no viewer.")] = None,
    points: Annotated[int | None, typer.Option(metavar="N", help="Thin to this many. Default: 1000000.")] = None,
    up: Annotated[
        Literal["x", "y", "z", "-x", "-y", "-z"] | None,
        typer.Option(case_sensitive=False, help="The files' vertical axis; -y for a camera's frame. Default: z."),
    ] = None,
    label_field: options.LabelField = None,
    apart: Annotated[
        bool | None,
        typer.Option("--apart/--together", help="Files side by side, or each in its place. Default: as suits them."),
    ] = None,
    tabletop: options.Tabletop = False,
    category: options.Category = None,
    units: options.Units = None,
    votes: options.Votes = None,
    device: options.Device = "auto",
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. By default, only this machine can connect.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", help="Or the next that is free.")] = 8080,
    browser: Annotated[bool, typer.Option("--browser/--no-browser", help="Open it in the web browser.")] = True,
    overwrite: options.Overwrite = False,
) -> None:
    """Look at files in 3D, in the browser, or write a picture of them.

    \b
    ptk view tile.laz
    ptk view tile.laz --model run --color error
    ptk view labelled/ --hide ground --png picture.png
    """

    def announce(url: str) -> None:
        terminal.show(f"The view is at {url} until Ctrl-C.")
        # With no display, Python would start a text browser in this terminal.
        if browser and (sys.platform != "linux" or os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"}):
            import webbrowser

            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()  # Some browsers make it wait.

    viewer = pyptk.view(
        inputs,
        model=model,
        color=color,
        hide=hide or (),
        png=png,
        points=points,
        up=up,
        label_field=label_field,
        apart=apart,
        tabletop=tabletop,
        category=category,
        units=units,
        votes=votes,
        device=device,
        host=host,
        port=port,
        on_listening=announce,
        overwrite=overwrite,
    )
    if viewer is None:
        terminal.show(f"The picture is {png}.")
        return
    with viewer, contextlib.suppress(KeyboardInterrupt):
        while True:
            time.sleep(3600)
