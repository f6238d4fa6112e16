"""Long jobs, each with the call that a user makes after it was killed. They run in forks of a warm process."""

import multiprocessing
import os
import resource
import tempfile
from pathlib import Path

import torch

import pyptk
from pyptk.data.download import Remote, download
from pyptk.errors import PtkError

REFUSED = 3
_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    ["pyptk.api.prediction", "pyptk.api.training", "pyptk.io.las", "pyptk.io.text", "torch._dynamo", "pooch", "pyproj"]
)


def training(objects, settings):
    if Path("run/checkpoint.safetensors").exists():
        pyptk.resume("run")
    else:
        pyptk.train("convpoint-cls", objects, overrides=settings | {"train.checkpoint_seconds": 0.01}, output="run")


def caching(tiles, settings):
    pyptk.train("convpoint-seg", tiles, overrides=settings | {"train.minutes": 0.01}, dry_run=True)


def downloading(url):
    download([Remote(url)], lambda folder: None)


def predicting(run, tiles):
    pyptk.predict(run, tiles, output="out", skip_existing=True)


def started(folder, job, *arguments, largest_file=resource.RLIM_INFINITY):
    """All that the job writes goes below `folder`. Past `largest_file`, a write fails as it does on a full disk."""
    (folder / "temporary").mkdir(parents=True, exist_ok=True)
    process = _forks.Process(target=_run, args=(folder.absolute(), largest_file, job, arguments))
    process.start()
    return process


def _run(folder, largest_file, job, arguments):
    os.chdir(folder)
    os.environ.update(PTK_CACHE=str(folder / "cache"), no_proxy="127.0.0.1")
    tempfile.tempdir = str(folder / "temporary")
    torch.set_num_threads(1)
    resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    try:
        job(*arguments)
    except (OSError, PtkError):  # Those that the command line makes a message of.
        os._exit(REFUSED)
