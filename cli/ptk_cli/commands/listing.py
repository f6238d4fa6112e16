from typing import Annotated, Literal

import typer

from ptk_cli import options, terminal


def list_plugins(
    kind: Annotated[
        Literal["models", "layers", "datasets"] | None,
        typer.Argument(metavar="KIND", help="Only models, layers or datasets."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Show the installed models, layers and datasets."""
    from pyptk import registry

    found = {
        name: [
            {"name": plugin.name, "summary": plugin.spec.summary, "package": plugin.package}
            for plugin in getattr(registry, name).plugins()
        ]
        for name in ([kind] if kind else ["models", "layers", "datasets"])
    }
    if json:
        terminal.show_json(found)
        return
    for name, plugins in found.items():
        terminal.show(name)
        terminal.show_table([(one["name"], one["package"], one["summary"]) for one in plugins], "<<<", indent="  ")
