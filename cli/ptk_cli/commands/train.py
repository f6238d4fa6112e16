import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import pyptk
from ptk_cli import options, scores, terminal
from pyptk.errors import Interrupted, UsageError


def _option(metavar: str, meaning: str) -> Any:
    return typer.Option(metavar=metavar, help=meaning)


def train(
    model: Annotated[str | None, typer.Argument(metavar="MODEL", help="A model's name. ptk list shows them.")] = None,
    dataset: Annotated[
        str | None,
        typer.Argument(metavar="DATASET", help="A dataset's name, or a folder of tiles or of class folders."),
    ] = None,
    data: options.Data = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="RUN", help="The run folder. Default: a new one in runs/.")
    ] = None,
    epochs: Annotated[int | None, _option("N", "Passes over the training data.")] = None,
    minutes: Annotated[float | None, _option("M", "Wall time to fill, from reading to the final scores.")] = None,
    recipe: Annotated[str | None, _option("NAME", "default, or paper for the published one.")] = None,
    seed: Annotated[int | None, _option("N", "Default: 0.")] = None,
    classes: Annotated[
        str | None, _option("SPEC", "Keep, name and merge classes: 1,2,veg=3+4+5 or seat=chair+stool")
    ] = None,
    features: Annotated[str | None, _option("A,B", "Fields to learn from, such as rgb,normals; or none.")] = None,
    up: options.Up = None,
    units: options.Units = None,
    label_field: options.LabelField = None,
    views: Annotated[
        int | None, _option("N", "Learn from that many depth-camera views of each mesh an epoch; 0 for whole shapes.")
    ] = None,
    votes: options.Votes = None,
    config: Annotated[Path | None, _option("FILE", "Settings in TOML. A run's config.toml replays it.")] = None,
    overrides: options.Set = None,
    init_from: Annotated[Path | None, _option("MODEL", "Start from these weights. New classes get a new head.")] = None,
    parts: Annotated[
        list[str] | None,
        typer.Option("--part", metavar="NAME=MODEL", help="A trained model, as that part of a combined one."),
    ] = None,
    resume: Annotated[Path | None, _option("RUN", "Carry on a stopped run.")] = None,
    device: options.Device = "auto",
    devices: Annotated[int | None, _option("N", "Share each batch among that many GPUs, or CPU processes.")] = None,
    overwrite: options.Overwrite = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check the data and estimate the time only.")] = False,
) -> None:
    """Train a model on a dataset or on your own files.

    \b
    ptk train convpoint-cls my-objects/ --minutes 10 -o run
    ptk train convpoint-seg tiles/ --minutes 20 -o run
    ptk train --resume run
    """
    started = time.monotonic()
    choices: dict[str, Any] = {
        "model": model,
        "dataset": dataset,
        "output": output,
        "epochs": epochs,
        "minutes": minutes,
        "recipe": recipe,
        "seed": seed,
        "classes": classes,
        "features": features,
        "up": up,
        "units": units,
        "label_field": label_field,
        "views": views,
        "votes": votes,
        "config": config,
        "overrides": overrides or None,
        "init_from": init_from,
        "parts": options.named_parts(parts),
        "overwrite": overwrite or None,
        "dry_run": dry_run or None,
    }
    given = {name: value for name, value in choices.items() if value is not None}
    if resume and given:
        raise UsageError(
            "--resume keeps the run's own settings, and takes only --data, --device and --devices. "
            f"To train on with others, start a new run with --init-from {resume}."
        )
    with resumable(*(["--devices", devices] if devices else []), *(["--device", device] if device != "auto" else [])):
        if resume:
            run = pyptk.resume(resume, data=data, device=device, devices=devices)
        else:
            run = pyptk.train(**given, data=data, device=device, devices=devices, started=started)
    if run.rank:
        return
    if dry_run:
        terminal.show("That was a dry run: nothing was written.")
        return
    for found in run.scores.values():
        scores.show_summary(found)
    terminal.show(f"The model is {run.model_path}, and its report {run.report_path}. Next:")
    if run.scores:
        terminal.show(f"  {terminal.command('evaluate', run.path)}")
    inputs = ["YOUR_FRAME", "--tabletop"] if run.description.samples.get("partial") else ["YOUR_FILE"]
    terminal.show(f"  {terminal.command('predict', run.path, *inputs)}")


@contextmanager
def resumable(*options: object) -> Iterator[None]:
    try:
        yield
    except Interrupted as stop:
        terminal.say(
            f"Stopped and saved. Continue with:\n  {terminal.command('train', '--resume', stop.run, *options)}"
        )
        raise typer.Exit(130) from None
