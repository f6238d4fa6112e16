"""python fuzzer.py PARSER SECONDS [SEED]: damage files at random, and read, summarise and rewrite each.

Anything but a DataError is a fault, and so is taking too much memory or time. Faulty inputs stay in this folder.
"""

import itertools
import logging
import random
import re
import resource
import signal
import sys
import time
import traceback
import warnings
from pathlib import Path

import numpy as np
import sample_files
from sample_files import FILES, POINTS, ROWS, content

import pyptk
from pyptk import io
from pyptk.errors import DataError

MOST_BYTES, MOST_SECONDS_EACH, FEWEST_FILES = 2 << 30, 10, 250
SEEDS = FILES | {
    "mesh.off": content("OFF\n# a comment\n4 2 0\n0 0 0\n1 0 0\n0 1 0\n0 0 1.5\n3 0 1 2\n4 0 1 2 3\n"),
    "touching.off": content("COFF3 1 0\r\n0 0 0 1 1 1\r\n1 0 0 1 1 1\r\n0 1 0 1 1 1\r\n3 0 1 2 255 0 0\r\n"),
    "counted.pts": content("\n".join(["50", *(row.rpartition(" ")[0] for row in ROWS)])),
    "bare.txt": content("\n".join(ROWS).replace(" ", "\t")),
    "colored.pcd": content(
        "FIELDS x y z rgb\nSIZE 4 4 4 4\nTYPE F F F F\nPOINTS 2\nDATA ascii\n1 2 3 4e-39\n1 1 nan 9\n"
    ),
    "plain.npy": lambda path: np.save(path, POINTS),
    "wkt.las": lambda path: sample_files.las(path, crs="EPSG:2154+5720"),
    "keys.laz": lambda path: sample_files.las(path, 1, "1.2", "EPSG:2992"),
}
PARSERS = {
    "ply": ".ply",
    "pcd": ".pcd",
    "off": ".off",
    "text": ".xyz .csv .pts .txt",
    "las": ".las .laz",
    "numpy": ".npy .npz",
}
NUMBERS = ["0", "1", "-1", "3", "255", "65536", "2147483647", "4294967296", "1" + "0" * 18, "9" * 30, "9" * 5000]
ODDITIES = [
    *'\0\n\r\t ,;|"#%\x1a\ufeff\xa0\u2028²٣',
    "\r\n",
    "",
    "nan",
    "-inf",
    "1e999",
    "1e300",
    "0.5",
    "1,5",
    "list",
    "x",
]


def damaged(data, others, rng):
    # Most of the structure is at the start.
    place = rng.randrange(min(len(data), rng.choice([120, 400, len(data)])) + 1)
    lines, words = data.splitlines(keepends=True) or [b""], list(re.finditer(rb"[\w.]+", data[:1500]))
    line, word = rng.randrange(len(lines)), rng.choice(words) if words else re.match(b"", data)
    integer = rng.choice([0, 1, 2**7, 2**15, 2**24, 2**31 - 1, 2**32 - 1, 2**40, 2**63 - 1, 2**64 - 1])
    packed = integer.to_bytes(8, "little")[: rng.choice([1, 2, 4, 8])]
    token = rng.choice([*(text.encode() for text in (*NUMBERS, *ODDITIES)), *(one[0] for one in words[:30])])
    ways = [
        lambda: data[:place] + rng.randbytes(1) + data[place + 1 :],
        lambda: data[:place] + packed + data[place + len(packed) :],
        lambda: data[:place] + token + data[place:],
        lambda: data[: word.start()] + token + data[word.end() :],
        lambda: data[:place] + data[place + rng.randrange(40) :],
        lambda: data[: rng.randrange(len(data) + 1)],
        lambda: b"".join(lines[:line] + lines[line + 1 :]),
        lambda: b"".join([*lines[:line], rng.choice(lines[:20]), *lines[line:]]),
        lambda: data[: place * rng.randrange(2)] + rng.choice(others),
        lambda: data[:-40] + data[-40:].replace(data[-rng.randrange(1, 40) :][:1], packed, 1),
    ]
    return rng.choices(ways, [4, 4, 3, 6, 1, 1, 1, 1, 0.3, 1])[0]()


def use(path):
    (summary,), cloud = pyptk.info(path), pyptk.read(path)
    assert summary["points"] == len(cloud)
    copy, codes = path.with_stem("copy"), np.array([1], np.uint8)
    if path.suffix == ".off":
        return
    write = io.writer(path, copy, io.Edit({"classification": codes, "added": codes}))
    write(lambda chunk: dict.fromkeys(("classification", "added"), codes.repeat(len(chunk))), copy)
    if cloud.positions.shape[1] == 2:  # With no header, its new column is read as z.
        return
    try:
        np.testing.assert_array_equal(pyptk.read(copy).positions[:, :2], cloud.positions[:, :2])
    except DataError as error:
        raise AssertionError("The copy cannot be read.") from error


def main(parser, seconds, seed=0):
    resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    warnings.simplefilter("ignore", UserWarning)
    warnings.simplefilter("error", RuntimeWarning)
    logging.disable()
    for name, make in SEEDS.items():
        make(Path(name))
    seeds = {Path(name): Path(name).read_bytes() for name in SEEDS}
    own = [path for path in seeds if path.suffix in PARSERS[parser].split()]
    rng, end, faults, refused = random.Random(int(seed)), time.monotonic() + float(seconds), set(), 0
    for count in itertools.count():
        if count >= FEWEST_FILES and time.monotonic() > end:
            break
        source = rng.choice(own)
        data, path = seeds[source], source.with_stem("damaged")
        for _ in range(rng.choice([1, 1, 2, 3, 6])):
            data = damaged(data, list(seeds.values()), rng)
        path.write_bytes(data)
        signal.alarm(MOST_SECONDS_EACH)
        try:
            use(path)
        except DataError as error:
            refused += 1
            if len(str(error)) > 1500:
                raise
        except BaseException as error:  # Rust's panics are no Exception.
            ours = [frame for frame in traceback.extract_tb(error.__traceback__) if "pyptk" in frame.filename]
            if (fault := (type(error), (ours and f"{ours[-1].filename}:{ours[-1].lineno}") or "")) not in faults:
                faults.add(fault)
                kept = path.rename(path.with_stem(f"fault-{len(faults)}"))
                print(kept, source, *fault, repr(error.__cause__ or error)[:200], flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"{parser}: {count:,} files, {refused:,} refused, {len(faults)} faults, {peak} MB at most")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
