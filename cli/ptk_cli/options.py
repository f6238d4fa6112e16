"""Options that mean the same in several commands."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from pyptk.errors import UsageError

TrainedModel = Annotated[Path, typer.Argument(metavar="MODEL", help="A run folder or a model file.")]
Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Files, or folders of them.")]
Category = Annotated[
    str | None, typer.Option(metavar="NAME", help="Parts: what the objects are. Default: their folder's name.")
]
Tabletop = Annotated[
    bool, typer.Option("--tabletop", help="Objects: each file is a depth camera's frame of things on a table.")
]
Data = Annotated[Path | None, typer.Option(metavar="DIR", help="A local copy of the dataset: a folder or an archive.")]
Device = Annotated[str, typer.Option(metavar="D", help="auto, cpu, cuda, cuda:N or mps.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
LabelField = Annotated[
    str | None, typer.Option(metavar="NAME", help="The field of the points' classes. Default: classification or label.")
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace existing output.")]
Seed = Annotated[int, typer.Option(metavar="N", help="Seeds the votes.")]
UnitName = Literal["m", "cm", "mm", "ft", "us-ft"]
Set = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting, such as samples.points=512.")
]
Units = Annotated[
    UnitName | None,
    typer.Option(
        case_sensitive=False,
        help="Of the coordinates. Default: the CRS's, or metres. Objects trained with units keep their real size.",
    ),
]
Intrinsics = Annotated[str | None, typer.Option(metavar="FX,FY,CX,CY", help="The depth camera's, in pixels.")]
MaxMemory = Annotated[
    str | None, typer.Option(metavar="SIZE", help="Scenes: the memory for each process. Default: 2GiB.")
]
Up = Annotated[
    Literal["x", "y", "z"] | None,
    typer.Option(case_sensitive=False, help="The files' vertical axis. Default: a trained model's, or else z."),
]
Votes = Annotated[int | None, typer.Option(metavar="N", help="Draws of each cloud to combine. Default: the recipe's.")]


def named_parts(texts: list[str] | None) -> dict[str, str] | None:
    parts = {}
    for text in texts or ():
        name, _, path = text.partition("=")
        if not (name and path):
            raise UsageError(f"--part takes NAME=MODEL, such as color=run, not '{text}'.")
        parts[name.strip().lower()] = path
    return parts or None
