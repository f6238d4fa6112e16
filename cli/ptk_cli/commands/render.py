from pathlib import Path
from typing import Annotated, Literal

import typer

import pyptk
from ptk_cli import options, terminal


def render(
    meshes: Annotated[
        Path, typer.Argument(metavar="MESHES", help="A mesh, a folder of meshes, or a folder of class folders.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to make.")] = Path("views"),
    views: Annotated[
        int | None, typer.Option(metavar="N", help="For each mesh; more in classes with fewer meshes. Default: 200.")
    ] = None,
    points: Annotated[int | None, typer.Option(metavar="N", help="For each view. Default: 2048.")] = None,
    units: Annotated[
        options.UnitName | None,
        typer.Option(case_sensitive=False, help="Of the meshes. Views then keep real size, and have noise."),
    ] = None,
    pose: Annotated[
        Literal["any", "upright", "euler"] | None,
        typer.Option(case_sensitive=False, help="Uniform rotations (the default), on a table, or Euler angles."),
    ] = None,
    up: options.Up = None,
    noise: Annotated[
        float | None, typer.Option(metavar="SHARE", help="At most, of the radius. Default: 0.03 with --units, or 0.")
    ] = None,
    intrinsics: options.Intrinsics = None,
    distance: Annotated[
        str | None, typer.Option(metavar="NEAR,FAR", help="From the camera, in metres. Default: 3 to 8 radii.")
    ] = None,
    keep_all: Annotated[bool, typer.Option("--keep-all", help="Keep edge-on and flat views too.")] = False,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed gives other views.")] = 0,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Render what a depth camera would see of meshes, to train on.

    \b
    ptk render cad/ --units mm -o views/
    ptk train MODEL views/ -o run
    ptk predict run frame.pcd --tabletop
    """
    summary = pyptk.render(
        meshes,
        output=output,
        views=views,
        points=points,
        units=units,
        pose=pose,
        up=up,
        noise=noise,
        intrinsics=intrinsics,
        distance=distance,
        informative=not keep_all,
        seed=seed,
        overwrite=overwrite,
    )
    if json:
        terminal.show_json(summary)
    else:
        counts = f"{summary['views']:,} views of {summary['meshes']:,} meshes in {len(summary['classes'])} classes"
        terminal.show(f"{summary['output']}: {counts}.")
