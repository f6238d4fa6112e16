"""The entry point, and the one place where errors become messages and exit codes."""

import atexit
import errno
import gc
import io
import logging
import signal
import sys
from typing import Annotated

import typer

from ptk_cli import terminal
from ptk_cli.commands import (
    check,
    demo,
    doctor,
    evaluate,
    export,
    importing,
    info,
    listing,
    new_plugin,
    predict,
    render,
    submission,
    train,
    view,
)
from pyptk.contracts import progress
from pyptk.errors import PtkError

_OBJECTS_PER_COLLECTION = 50_000

# Plain help: importing Rich to draw it would double the time that it takes.
app = typer.Typer(
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command("demo")(demo.demo)
app.command("list")(listing.list_plugins)
app.command("info")(info.info)
app.command("view")(view.view)
app.command("render")(render.render)
app.command("train")(train.train)
app.command("evaluate")(evaluate.evaluate)
app.command("predict")(predict.predict)
app.command("import")(importing.import_weights)
app.command("submission")(submission.submission)
app.command("export")(export.export)
app.command("new-plugin")(new_plugin.new_plugin)
app.command("check")(check.check)
app.command("doctor")(doctor.doctor)


def _print_version(wanted: bool) -> None:
    if wanted:
        import pyptk._core  # Shows that the native module loads.

        print(f"pyptk {pyptk.__version__}")
        raise typer.Exit


@app.callback()
def _ptk(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Deep learning on point clouds.

    \b
    ptk demo
    ptk train convpoint-cls my-objects/ --minutes 10
    ptk train convpoint-seg tiles/ --minutes 20 -o run
    ptk predict run new/ -o labelled/
    ptk view labelled/
    """


def main() -> None:
    # Importing torch makes a million lasting objects. Scanning them, then and at the exit, takes most of a second.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logger = logging.getLogger("pyptk")
    logger.addHandler(terminal.Messages())
    logger.setLevel(logging.INFO)
    logger.propagate = False
    # So that what is half written is tidied away, as after Ctrl-C.
    usual = signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        with progress.shown_by(terminal.progress_bar):
            app(prog_name="ptk")
    except PtkError as error:
        terminal.say(f"Error: {error}")
        sys.exit(1)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        fix = " Make room there, and try again." if error.errno in (errno.ENOSPC, errno.EDQUOT) else ""
        terminal.say(f"Error: {place}{error.strerror or error}.{fix}")
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, usual)
