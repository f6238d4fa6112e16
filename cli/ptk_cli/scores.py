"""Scores, for people."""

from typing import TYPE_CHECKING

from ptk_cli import terminal

if TYPE_CHECKING:
    from pyptk.tasks import Scores


def show_summary(scores: "Scores") -> None:
    terminal.show(f"{scores.heading()}: {scores.summary()}")


def show_classes(scores: "Scores") -> None:
    rows = [
        (name, f"{found.count:,}", *("n/a" if part is None else f"{part:.1%}" for part in (found.accuracy, found.iou)))
        for name, found in scores.per_class.items()
    ]
    terminal.show_table([("class", "count", "accuracy", "IoU"), *rows], "<>>>")
    if scores.per_category:
        terminal.show()
        shapes = [(name, f"{found.count:,}", f"{found.iou:.1%}") for name, found in scores.per_category.items()]
        terminal.show_table([("category", "shapes", "IoU"), *shapes], "<>>")
