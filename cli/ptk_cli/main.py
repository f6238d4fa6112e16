"""The entry point, and the one place where errors become messages and exit codes."""

import atexit
import errno
import gc
import io
import logging
import signal
import sys
from collections.abc import Callable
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
from ptk_cli.help import PlainCommand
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
_COMMANDS: dict[str, Callable[..., None]] = {
    "demo": demo.demo,
    "list": listing.list_plugins,
    "info": info.info,
    "view": view.view,
    "render": render.render,
    "train": train.train,
    "evaluate": evaluate.evaluate,
    "predict": predict.predict,
    "import": importing.import_weights,
    "submission": submission.submission,
    "export": export.export,
    "new-plugin": new_plugin.new_plugin,
    "check": check.check,
    "doctor": doctor.doctor,
}
for _name, _command in _COMMANDS.items():
    app.command(_name, cls=PlainCommand)(_command)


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


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # Its bindings would report their objects as leaks.
        gc.freeze()


def main() -> None:
    # Importing torch makes a million lasting objects. Scanning them, then and at the exit, takes most of a second.
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(_skip_last_collection)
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
