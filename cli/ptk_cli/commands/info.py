from pathlib import Path
from typing import Annotated

import typer

import pyptk
from ptk_cli import options, terminal


def info(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files, or folders of them.")],
    label_field: options.LabelField = None,
    json: options.Json = False,
) -> None:
    """Show the points, bounds, fields and classes of files."""
    summaries = pyptk.info(*paths, label_field=label_field)
    if json:
        terminal.show_json(summaries)
        return
    for summary in summaries:
        rows = {
            "vertices" if summary["faces"] else "points": f"{summary['points']:,}",
            "not finite": summary["non_finite"] and f"{summary['non_finite']:,}",
            "faces": summary["faces"] and f"{summary['faces']:,}",
            **{bound: " ".join(f"{value:.10g}" for value in summary[bound] or ()) for bound in ("min", "max")},
            "CRS": summary["crs"],
            "fields": ", ".join(summary["fields"]),
            "classes": ", ".join(f"{code}: {count:,}" for code, count in summary["classes"].items()),
        }
        terminal.show(summary["path"])
        terminal.show_table([row for row in rows.items() if row[1]], "<<", indent="  ")
