import typer

import pyptk
from ptk_cli import options, terminal


def doctor(json: options.Json = False) -> None:
    """Show versions, devices and live back ends, and what is broken. Add its output to a bug report."""
    found = pyptk.doctor()
    if json:
        terminal.show_json(found)
    else:
        sections = {
            "system": found["system"] | {"devices": ", ".join(found["devices"])},
            "back ends": {name.replace("_", " "): value for name, value in found["back_ends"].items()},
            "versions": found["versions"],
            "working plugins": {package: str(len(names)) for package, names in found["plugins"].items()},
        }
        for title, values in sections.items():
            terminal.show(title)
            terminal.show_table([(name, value or "none") for name, value in values.items()], "<<", indent="  ")
        terminal.show("\n  ".join(["problems", *found["problems"]]) if found["problems"] else "No problems found.")
    if found["problems"]:
        raise typer.Exit(1)
