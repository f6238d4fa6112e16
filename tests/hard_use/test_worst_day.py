"""Kills, a full disk and rival jobs: whatever has its final name is whole, and the next run tidies the rest."""

import csv
import random
import shutil
import time
import tomllib
import zipfile
from pathlib import Path

import pytest
from safetensors.numpy import load_file

jobs = pytest.importorskip("jobs", reason="needs POSIX")

CHANGING = {  # Files that differ with the moment, and how to tell that one is whole.
    ".safetensors": load_file,
    ".toml": lambda path: tomllib.loads(path.read_text())["train"],
    ".csv": lambda path: all(None not in row.values() for row in csv.DictReader(path.read_text().splitlines())),
    ".html": lambda path: path.read_text().endswith("</html>"),
}


@pytest.fixture(params=["training", "caching", "downloading", "predicting"])
def job(request, tiny, tiny_scenes):
    given = request.getfixturevalue
    if request.param == "training":
        return jobs.training, given("objects"), tiny | {"train.steps": 16}
    if request.param == "caching":
        return jobs.caching, given("tiles"), tiny_scenes
    if request.param == "predicting":
        return jobs.predicting, given("trained_on_tiles").path, given("tiles")
    with zipfile.ZipFile(given("served").folder / "data.zip", "w") as archive:
        for number in range(200):
            archive.writestr(f"data/{number}.bin", random.Random(number).randbytes(100_000))
    return jobs.downloading, f"{given('served').url}/data.zip"


def finish(folder, job, **limit):
    process = jobs.started(folder, *job, **limit)
    process.join(120)
    return process.exitcode


def files(folder):
    return {path.relative_to(folder) for path in folder.rglob("*") if path.is_file()}


def is_unfinished(path):
    return any(part.endswith((".ptk-partial", ".ptk-lock")) for part in path.parts)


def assert_whole(folder, unbroken):
    for name in (name for name in files(folder) if not is_unfinished(name) and name.parts[0] != "temporary"):
        if name.parts[0] == "run" and name.suffix in CHANGING:
            assert CHANGING[name.suffix](folder / name), name
        else:
            assert (folder / name).read_bytes() == (unbroken / name).read_bytes(), name


def assert_next_run_mends(folder, job, unbroken):
    assert_whole(folder, unbroken)
    assert finish(folder, job) == 0
    assert_whole(folder, unbroken)
    assert len(files(folder)) == len(files(unbroken)), files(folder) ^ files(unbroken)
    assert not [path for path in folder.rglob("*") if is_unfinished(path)]
    if (model := folder / "run/model.safetensors").exists():
        assert model.read_bytes() == (unbroken / "run/model.safetensors").read_bytes()
    shutil.rmtree(folder)


@pytest.fixture
def unbroken(job):
    assert finish(Path("unbroken"), job) == 0
    assert files(Path("unbroken"))
    return Path("unbroken")


def test_a_kill_at_any_moment(job, unbroken, pytestconfig):
    process, start = jobs.started(Path("timed"), *job), time.monotonic()
    process.join()
    seconds, rng, kills, in_a_write = time.monotonic() - start, random.Random(0), 0, 0
    while kills < pytestconfig.getoption("--kills"):
        process = jobs.started(Path("killed"), *job)
        process.join(rng.uniform(0, seconds))
        # Writing is a small part of most jobs, so every other kill waits for it.
        while kills % 2 and process.is_alive() and not any(Path("killed").rglob(".*.ptk-partial")):
            pass
        process.kill()
        process.join()
        kills += process.exitcode < 0
        in_a_write += any(map(is_unfinished, Path("killed").rglob("*")))
        assert_next_run_mends(Path("killed"), job, unbroken)
    print(f"{job[0].__name__}: {kills} kills, {in_a_write} of them in the middle of a write")


@pytest.mark.parametrize("share", [0.02, 0.9])
def test_a_full_disk(share, job, unbroken):
    largest = max((unbroken / name).stat().st_size for name in files(unbroken))
    assert finish(Path("full"), job, largest_file=int(share * largest)) == jobs.REFUSED
    assert not [path for path in Path("full").rglob("*") if is_unfinished(path)]
    assert_next_run_mends(Path("full"), job, unbroken)


def test_two_jobs_at_once(job, unbroken):
    rivals = [jobs.started(Path("shared"), *job) for _ in range(2)]
    for process in rivals:
        process.join(120)
    # A run folder has one writer, and the other job is told so.
    assert sorted(process.exitcode for process in rivals) == [0, jobs.REFUSED * (job[0] is jobs.training)]
    assert_next_run_mends(Path("shared"), job, unbroken)
