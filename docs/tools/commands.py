"""Prints commands.md, from the commands' own help. `make docs` runs it."""

import typer

from ptk_cli.main import app


def page() -> str:
    group = typer.main.get_command(app)
    root = group.make_context("ptk", [], resilient_parsing=True, terminal_width=110)
    parts = ["# Commands\n\nThis is what `ptk COMMAND --help` prints. `make docs` writes the page."]
    for name, command in group.commands.items():
        text = command.get_help(command.make_context(name, [], root, resilient_parsing=True))
        parts.append(f"## {name}\n\n```text\n{text}\n```")
    return "\n\n".join(parts)


if __name__ == "__main__":
    print(page())
