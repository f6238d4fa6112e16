"""Help pages that name arguments as the manual does. Typer's own add braces and Python's types."""

from typing import Any

from typer.core import TyperArgument, TyperCommand


class PlainCommand(TyperCommand):
    def _arguments(self) -> list[TyperArgument]:
        return [one for one in self.params if isinstance(one, TyperArgument)]

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(f"{one.metavar}" if one.required else f"[{one.metavar}]" for one in self._arguments())]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        options = (one.get_help_record(ctx) for one in self.get_params(ctx) if not isinstance(one, TyperArgument))
        sections = {
            "Arguments": [(one.metavar, one.help) for one in self._arguments()],
            "Options": list(filter(None, options)),
        }
        for title, rows in sections.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows)
