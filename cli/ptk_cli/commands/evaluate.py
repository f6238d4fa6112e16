from pathlib import Path
from typing import Annotated

import typer

import pyptk
from ptk_cli import options, scores, terminal


def evaluate(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL... [DATASET]",
            help="A run folder or a model file, or one for each fold. Then a dataset or a folder; by default, its own.",
        ),
    ],
    data: options.Data = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="test, val or train. Default: test, else val, else all not trained on."),
    ] = None,
    votes: Annotated[
        str | None, typer.Option(metavar="N,...", help="Draws of each cloud to combine; several are each scored.")
    ] = None,
    points: Annotated[int | None, typer.Option(metavar="N", help="Another input size than in training.")] = None,
    overrides: options.Set = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="DIR", help="For report.html. Default: a new one in evaluations/."),
    ] = None,
    report: Annotated[bool, typer.Option("--report/--no-report", help="Write that report.")] = True,
    plots: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Draw the confusion, the mistakes, the features and the layers.")
    ] = None,
    overwrite: options.Overwrite = False,
    up: options.Up = None,
    units: options.Units = None,
    label_field: options.LabelField = None,
    max_memory: options.MaxMemory = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    json: options.Json = False,
) -> None:
    """Score a trained model, class by class."""
    last = Path(names[-1])
    has_dataset = len(names) > 1 and not (last.suffix == ".safetensors" or any(last.glob("*.safetensors")))
    found = pyptk.evaluate(
        names[:-1] if has_dataset else names,
        names[-1] if has_dataset else None,
        data=data,
        split=split,
        votes=votes,
        points=points,
        overrides=overrides or (),
        output=output,
        report=report,
        plots=plots,
        overwrite=overwrite,
        up=up,
        units=units,
        label_field=label_field,
        max_memory=max_memory,
        seed=seed,
        device=device,
    )
    if json:
        terminal.show_json(found.as_dict())
        return
    scores.show_classes(found)
    terminal.show()
    for one in found.by_votes or [found]:
        scores.show_summary(one)
