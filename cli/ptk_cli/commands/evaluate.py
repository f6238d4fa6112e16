from typing import Annotated

import typer

import pyptk
from ptk_cli import options, scores, terminal


def evaluate(
    model: options.TrainedModel,
    dataset: Annotated[
        str | None, typer.Argument(help="A dataset's name, or a folder. Default: the one it was trained with.")
    ] = None,
    data: options.Data = None,
    split: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="test, val or train. Default: test, else val, else all not trained on."),
    ] = None,
    votes: options.Votes = None,
    up: options.Up = None,
    units: options.Units = None,
    label_field: options.LabelField = None,
    max_memory: options.MaxMemory = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    json: options.Json = False,
) -> None:
    """Score a trained model, class by class."""
    found = pyptk.evaluate(
        model,
        dataset,
        data=data,
        split=split,
        votes=votes,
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
    scores.show_summary(found)
