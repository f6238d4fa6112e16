"""Label generated LAZ files of growing size through the CLI, and print the time and the peak memory of each.

python benchmarks/large_scenes.py RUN [--millions 10 100] [--kind aerial|terrestrial|corridor] [--tiles FILE...]

The points are synthetic, unless --tiles gives square, classified LAS files of one size to repeat. --train trains on
each file instead. Options after -- go to ptk predict. Needs Linux or macOS, and 50 bytes of disk for each point.
"""

import argparse
import itertools
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import laspy
import numpy as np

from ptk_datasets import town

DENSITY = 20
PER_LOT = DENSITY * town.LOT**2
PIECE = 1_000_000


def aerial(count: int) -> Iterator[np.ndarray]:
    side = math.ceil(math.sqrt(count / PER_LOT))
    return (town.lot(column, row, DENSITY, 0) for column in itertools.count() for row in range(side))


def corridor(count: int) -> Iterator[np.ndarray]:
    """Three lots wide, along the diagonal."""
    return (town.lot(step + across, step, DENSITY, 0) for step in itertools.count() for across in range(3))


def terrestrial(count: int) -> Iterator[np.ndarray]:
    """Density falls with the square of the range. The points come in no order, which is the hardest case."""
    surfaces = np.concatenate([town.lot(column, row, 50, 0) for column in range(-7, 7) for row in range(-7, 7)])
    shares = np.cumsum(1 / (4 + (surfaces[:, :2] ** 2).sum(1)))
    rng = np.random.default_rng(0)
    while True:
        piece = surfaces[np.searchsorted(shares, rng.random(PIECE) * shares[-1])]
        piece[:, :3] += rng.normal(0, 0.05, (PIECE, 3))
        yield piece


def mosaic(count: int, files: list[Path]) -> Iterator[np.ndarray]:
    tiles = [laspy.read(file) for file in files]
    width, side = np.ptp(tiles[0].x), math.ceil(math.sqrt(count / np.mean([len(tile.points) for tile in tiles])))
    for number, tile in enumerate(itertools.cycle(tiles)):
        corner = np.percentile(tile.xyz, (0, 0, 5), axis=0).diagonal() - (*np.multiply(divmod(number, side), width), 0)
        codes = np.where(np.isin(tile.classification, list(town.CLASSES.values())), tile.classification, 3)
        yield np.column_stack([tile.xyz - corner, codes, tile.return_number])


def generate(path: Path, count: int, kind: str, tiles: list[Path] | None) -> None:
    def pieces() -> Iterator[np.ndarray]:
        source, left = mosaic(count, tiles) if tiles else KINDS[kind](count), count
        while left:
            gathered = []
            while sum(map(len, gathered)) < min(left, PIECE):
                gathered.append(next(source))
            yield (piece := np.concatenate(gathered)[:left])
            left -= len(piece)

    town.write_laz(path, pieces())


def ptk(*arguments: object) -> tuple[str, float, float]:
    """What it printed, its seconds, and its peak memory in GiB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "ptk_cli", *map(str, arguments)], stdout=subprocess.PIPE, text=True
    )
    printed = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"ptk {arguments[0]} failed")
    return printed, time.perf_counter() - start, usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


KINDS = {kind.__name__: kind for kind in (aerial, terrestrial, corridor)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("options", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("--millions", type=float, nargs="+", default=[1, 10])
    parser.add_argument("--kind", choices=KINDS, default="aerial")
    parser.add_argument("--tiles", type=Path, nargs="+")
    parser.add_argument("--train", action="store_true")
    arguments = parser.parse_intermixed_args()

    first = None
    for millions in arguments.millions:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["PTK_CACHE"], count = f"{folder}/cache", round(millions * 1e6)
            source, target = Path(folder, "in.laz"), Path(folder, "out.laz")
            # In another process: a child's peak memory starts at its parent's.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(generate, source, count, arguments.kind, arguments.tiles).result()
            if arguments.train:
                start = ("--init-from", arguments.run, "--classes", "1,2,3,5,6", "--set", "train.steps=300")
                _, seconds, peak = ptk("train", "convpoint-seg", source, *start, "-o", f"{folder}/run")
                print(f"{millions:g} million, prepared and 300 steps: {seconds:.0f} s, {peak:.2f} GiB", flush=True)
                continue
            printed, seconds, peak = ptk("predict", arguments.run, source, "-o", target, "--json", *arguments.options)
            (row,), (stored,) = json.loads(printed), json.loads(ptk("info", target, "--json")[0])
            if (stored["points"], stored["classes"]) != (count, row["classes"]):
                sys.exit("The output does not hold the classes that were reported.")
            first = first or seconds
            print(
                f"{millions:g} million: {seconds:.0f} s ({seconds / first:.1f}x), {count / seconds:,.0f} points/s, "
                f"{peak:.2f} GiB, {1 - row['changed'] / count:.1%} as in the input",
                flush=True,
            )


if __name__ == "__main__":
    main()
