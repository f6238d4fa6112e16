"""Time pyptk beside its peers. A lead is the peer's time over ours, within one run.

make bench
make bench ARGS="operators --only knn --sizes 1e5 1e6 1e7"
make bench ARGS="--data my-tiles/"
"""

import argparse
import importlib
import multiprocessing
import os
import platform
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version
from pathlib import Path

from benchmarks import inputs, report

SUITES = ("operators", "layers", "networks", "files", "training", "commands")


def run(suite: str, choice: inputs.Choice) -> list[str]:
    """Returns the lines that miss a goal."""
    lines = report.Report()
    for row in importlib.import_module(f"benchmarks.{suite}").rows(choice):
        print(lines.line(row), flush=True)
    return lines.missed


def main() -> None:
    parser = argparse.ArgumentParser("make bench", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"of {', '.join(SUITES)}; default: all")
    parser.add_argument("--only", nargs="+", default=[], metavar="TEXT", help="the rows whose names hold any of these")
    parser.add_argument("--sizes", nargs="+", type=float, default=[1e2, 1e3, 1e4, 1e5, 1e6], metavar="N", help="points")
    parser.add_argument("--kinds", nargs="+", choices=inputs.KINDS, help="of synthetic clouds; default: all")
    parser.add_argument("--data", nargs="+", type=Path, default=[], metavar="PATH", help="your own clouds, in metres")
    parser.add_argument("--model", type=Path, help="a scene model for the commands; default: one trained in seconds")
    parser.add_argument("--device", default="cpu", help="for layers, networks, training and commands")
    arguments = parser.parse_args()
    for suite in set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite '{suite}'")
    for path in (path for path in arguments.data if not path.exists()):
        parser.error(f"there is no {path}")

    kinds = [inputs.OWN] * bool(arguments.data) + (arguments.kinds or []) or list(inputs.KINDS)
    data, model = [path.resolve() for path in arguments.data], arguments.model and arguments.model.resolve()
    choice = inputs.Choice(arguments.only, sorted(map(round, arguments.sizes)), kinds, data, arguments.device, model)
    print(f"{platform.platform()}, {os.cpu_count()} cores, pyptk {version('pyptk')}, torch {version('torch')}")
    missed = []
    for suite in arguments.suites or SUITES:
        print(f"\n{suite}{report.HEADING[len(suite) :]}", flush=True)
        # A process for each, so that none inherits another's memory, threads or caches.
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _work_in, (folder,)) as pool,
        ):
            missed += pool.submit(run, suite, choice).result()
    print(f"\n{len(missed)} rows miss a goal.", *missed, sep="\n")
    sys.exit(bool(missed))


def _work_in(folder: str) -> None:
    os.chdir(folder)
    os.environ["PTK_CACHE"] = str(Path(folder, "cache"))
