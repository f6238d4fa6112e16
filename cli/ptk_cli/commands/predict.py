from pathlib import Path
from typing import Annotated, Any

import typer

import pyptk
from ptk_cli import options, terminal
from pyptk.errors import SomeFailedError


def predict(
    model: options.TrainedModel,
    inputs: options.Inputs,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="OUT", help="A file, or a folder. To label, by default labelled/."),
    ] = None,
    votes: options.Votes = None,
    up: options.Up = None,
    units: options.Units = None,
    reject_below: Annotated[
        float | None, typer.Option(metavar="P", help="Objects: answer 'unknown' below this confidence, such as 0.7.")
    ] = None,
    tabletop: options.Tabletop = False,
    largest: Annotated[bool, typer.Option("--largest", help="Table: name only the largest object.")] = False,
    top: Annotated[int | None, typer.Option(metavar="K", help="Table: the classes to list. Default: 3.")] = None,
    reach: Annotated[
        float | None, typer.Option("--range", metavar="D", help="Table: ignore what is farther from the camera.")
    ] = None,
    plane: Annotated[
        str | None,
        typer.Option(metavar="A,B,C,D|FRAME", help="Table: a fixed camera's plane, or a frame to fit it on once."),
    ] = None,
    intrinsics: options.Intrinsics = None,
    depth_scale: Annotated[
        float | None, typer.Option(metavar="S", help="Table: metres in a depth image's unit. Default: 0.001.")
    ] = None,
    category: options.Category = None,
    field: Annotated[
        str | None, typer.Option(metavar="NAME", help="Scenes, parts: the field to write. Default: the one it learned.")
    ] = None,
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Scenes, parts: also write a field 'confidence'.")
    ] = False,
    keep_classes: Annotated[
        str | None,
        typer.Option(metavar="CODES", help="Scenes: input classes to keep, or none. Default: those never learned."),
    ] = None,
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Scenes: write LAS 1.4 if the classes need it.")] = False,
    skip_existing: Annotated[
        bool, typer.Option("--skip-existing", help="Scenes: skip what this model has made from the same input.")
    ] = False,
    max_memory: options.MaxMemory = None,
    workers: Annotated[
        int | None, typer.Option(metavar="N", help="Spread the files over that many processes of this machine.")
    ] = None,
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread them over the workers of this Dask scheduler.")
    ] = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Name the object in each file or the objects on a table, or label every point of each scene or object."""
    show = terminal.show_json if json else show_rows
    try:
        rows = pyptk.predict(
            model,
            inputs,
            output=output,
            votes=votes,
            up=up,
            units=units,
            reject_below=reject_below,
            tabletop=tabletop,
            largest=largest,
            top=top,
            range=reach,
            plane=plane,
            intrinsics=intrinsics,
            depth_scale=depth_scale,
            category=category,
            field=field,
            confidence=confidence,
            keep_classes=keep_classes,
            upgrade=upgrade,
            skip_existing=skip_existing,
            max_memory=max_memory,
            workers=workers,
            cluster=cluster,
            seed=seed,
            device=device,
            overwrite=overwrite,
        )
    except SomeFailedError as error:
        show(error.results)
        raise
    show(rows)


def show_rows(rows: list[dict[str, Any]]) -> None:
    if rows and "output" in rows[0]:
        for row in rows:
            kept = ", ".join(f"{count:,} of class {code}" for code, count in row.get("kept", {}).items())
            done = f"{row['points']:,} points, {row['changed']:,} changed" + (f"; kept {kept}" if kept else "")
            terminal.show(f"{row['output']}: {'made already' if row.get('skipped') else done}")
    elif rows and "position" in rows[0]:
        for row in rows:
            row["at"] = "at " + " ".join(f"{value:.3f}" for value in row["position"])
        cells = [
            (row["path"], row["label"], f"{row['confidence']:.0%}", row["at"], f"{row['points']:,} points")
            for row in rows
        ]
        terminal.show_table(cells, "<<><>")
    elif rows:
        terminal.show_table([(row["path"], row["label"], f"{row['confidence']:.0%}") for row in rows], "<<>")
