import contextlib
import json
import logging
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask.config
import distributed
import psutil
import pytest

import pyptk
from pyptk.engine import cluster as cluster_module
from pyptk.errors import SomeFailedError, UsageError


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    """Two workers, in another working folder than the tests'."""
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
    with dask.config.set({"distributed.nanny.pre-spawn-environ": {}}):
        with contextlib.chdir(tmp_path_factory.mktemp("elsewhere")):
            cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options)
        with cluster:
            yield cluster


@pytest.fixture
def survey(make_survey):
    """Four tiles that adjoin."""
    Path("in").mkdir()
    for number in range(4):
        make_survey(f"in/{number}.laz", range(20 + number, 21 + number), range(2))
    return "in"


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_local_workers_give_the_same_files_and_listen_on_loopback_alone(trained_on_tiles, survey, ptk, monkeypatch):
    listening, variables = set(), dict(os.environ)

    def spread(self, *arguments, original=cluster_module._DaskCrew.map):
        for process in (psutil.Process(), *psutil.Process().children()):
            listening.update(one.laddr.ip for one in process.net_connections() if one.status == "LISTEN")
        assert self._client.scheduler.address.startswith("tls://")
        return original(self, *arguments)

    monkeypatch.setattr(cluster_module._DaskCrew, "map", spread)
    Path("in/bad.laz").write_text("not a cloud")
    alone = ptk("predict", trained_on_tiles.path, survey, "-o", "out", "--json")
    Path("out").rename("alone")
    assert ptk("predict", trained_on_tiles.path, survey, "-o", "out", "--json", "--workers", 2) == alone
    assert (alone[0], len(json.loads(alone[1]))) == (1, 4)
    assert contents("out") == contents("alone")
    assert listening == {"127.0.0.1"}
    assert dict(os.environ) == variables


def test_objects_and_parts_are_spread_too(trained, objects, briefly_trained, scheduler):
    address = scheduler.scheduler_address
    assert pyptk.predict(trained.path, objects, cluster=address) == pyptk.predict(trained.path, objects)
    Path("one.xyz").write_bytes((objects / "rod/0.xyz").read_bytes())
    parts = {"model": briefly_trained("convpoint-part").path, "inputs": "one.xyz", "category": "airplane"}
    rows, before = pyptk.predict(**parts), contents("labelled")
    assert pyptk.predict(**parts, cluster=address, overwrite=True) == rows
    assert contents("labelled") == before


def killer(deaths, name, times):
    """Kills the workers that write that file, when it is nearly whole. `deaths` gets a letter for each."""

    class Killer(distributed.WorkerPlugin):
        def setup(self, worker):
            def fsync(descriptor, original=os.fsync):
                partial = deaths.parent / f"out/.{name}.ptk-partial"
                is_it = partial.exists() and os.path.samestat(partial.stat(), os.fstat(descriptor))
                if is_it and len(deaths.read_text()) < times:
                    deaths.write_text(deaths.read_text() + "x")
                    os.kill(os.getpid(), signal.SIGKILL)
                original(descriptor)

            os.fsync = fsync

    return Killer()


@pytest.mark.parametrize("times", [1, 99])
def test_a_killed_worker_loses_no_file_and_leaves_no_partial_one(times, trained_on_tiles, survey, scheduler):
    pyptk.predict(trained_on_tiles.path, survey, output="alone")
    marker, wanted = Path("deaths").absolute(), contents("alone")
    marker.touch()
    scheduler.scheduler.allowed_failures = 1

    with distributed.Client(scheduler, set_as_default=False) as client:
        client.register_plugin(killer(marker, "1.laz", times), name="killer")
        try:
            rows = pyptk.predict(trained_on_tiles.path, survey, output="out", cluster=scheduler.scheduler_address)
        except SomeFailedError as error:
            rows, (failure,) = error.results, error.failures
            assert "1.laz: each worker that took it died" in str(failure)
            wanted = {name: content for name, content in wanted.items() if "1.laz" not in name}
        client.unregister_worker_plugin("killer")
    assert len(marker.read_text()) == min(times, 4)
    assert len(rows) == (4 if times == 1 else 3)
    assert contents("out") == wanted


def test_wrong_options(trained, objects, monkeypatch):
    monkeypatch.setattr(cluster_module, "_CONNECT_SECONDS", 0.2)
    for options, message in (
        ({"workers": 0}, "at least 1"),
        ({"workers": 1, "cluster": "x"}, "not both"),
        ({"cluster": "nonsense://x"}, "No Dask scheduler"),
    ):
        with pytest.raises(UsageError, match=message):
            pyptk.predict(trained.path, objects, **options)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_stopping_is_quiet_and_leaves_only_whole_files(number, trained_on_tiles, survey):
    command = [
        "-m",
        "ptk_cli",
        "predict",
        trained_on_tiles.path,
        survey,
        "-o",
        "out",
        "--workers",
        "1",
        "--votes",
        "64",
    ]
    job = subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, text=True, start_new_session=True)
    while job.poll() is None and not Path("out/0.laz").exists():
        time.sleep(0.02)
    for left_by_a_kill in (".3.laz.ptk-partial", ".3.laz.ptk-lock"):
        Path("out", left_by_a_kill).touch()
    os.killpg(job.pid, number)
    assert "Traceback" not in job.communicate(timeout=60)[1]
    assert job.returncode == 128 + number
    assert not list(Path("out").glob(".*.ptk-*"))
    assert len(pyptk.read("out/0.laz")) == len(pyptk.read("in/0.laz"))


def test_a_script_needs_no_guard(trained, objects):
    Path("script.py").write_text(
        "import sys, pyptk\nprint('Once')\nprint(len(pyptk.predict(*sys.argv[1:], workers=1)))"
    )
    assert subprocess.check_output([sys.executable, "script.py", trained.path, objects], text=True) == "Once\n36\n"
