import gzip
from pathlib import Path

import numpy as np
import pytest

import pyptk
from ptk_convpoint import fused
from pyptk import registry
from pyptk.errors import DataError


def write(folder, pack=gzip.compress, suffix="-ubyte.gz"):
    """A 1 is a stroke down from the top of column 5, and a 0 one along the top."""
    folder.mkdir(exist_ok=True)
    labels = np.arange(8, dtype=np.uint8) % 2
    images = np.zeros((8, 28, 28), np.uint8)
    images[1::2, :9, 5], images[::2, 0, :9] = 51, 255
    images[:, 20, 20] = np.arange(8)
    for prefix in ("train", "t10k"):
        for kind, array in {"images-idx3": images, "labels-idx1": labels}.items():
            header = np.array([0x800 + array.ndim, *array.shape], ">u4").tobytes()
            (folder / f"{prefix}-{kind}{suffix}").write_bytes(pack(header + array.tobytes()))
    return folder


@pytest.mark.parametrize("options", [{}, {"pack": bytes, "suffix": "-ubyte"}])
def test_digits_are_upright(options):
    folder = write(Path("data"), **options)
    grey, ink = (registry.datasets.create(name, path=folder).splits["test"][1] for name in ("mnist", "mnist-ink"))
    assert (grey.label, len(grey.source()), grey.source().fields["intensity"].max()) == ("1", 784, np.float32(0.2))
    assert ink.source().positions.tolist() == [*([5, 27 - row] for row in range(9)), [20, 7]]
    assert not ink.source().fields


@pytest.mark.parametrize("name", ["mnist", "mnist-ink"])
def test_training_takes_the_small_network_and_the_fast_path(name, monkeypatch):
    calls, convolve = [], fused.convolve
    monkeypatch.setattr(fused, "convolve", lambda *inputs: calls.append(inputs[1].points.shape[2]) or convolve(*inputs))
    run = pyptk.train("convpoint-cls", name, data=write(Path("data")), epochs=1, votes=1)
    assert (len(run.config.model["widths"]), set(calls)) == (4, {2})
    assert len(run.description.features) == (name == "mnist")


def test_a_mirror_and_damaged_copies(served):
    write(served.folder)
    assert len(registry.datasets.create("mnist", mirror=served.url).splits["train"]) == 8
    registry.datasets.create("mnist-ink", mirror=served.url)
    assert len(served.requests) == 4
    for pack, cause in (
        (lambda data: gzip.compress(data)[:-9], "damaged"),
        (lambda data: gzip.compress(data[:-1]), "whole"),
    ):
        with pytest.raises(DataError, match=cause):
            registry.datasets.create("mnist", path=write(Path("data"), pack))


def test_the_real_files(real_data):
    splits = registry.datasets.create("mnist-ink", path=real_data / "mnist").splits
    assert (len(splits["train"]), len(splits["test"])) == (60_000, 10_000)
    assert [item.label for item in splits["test"][:3]] == ["7", "2", "1"]
