"""The benchmarks' own arithmetic and inputs. Nothing is timed here."""

import importlib

import numpy as np
import pytest


@pytest.fixture
def bench():
    return lambda name: importlib.import_module(f"benchmarks.{name}")


@pytest.mark.parametrize("kind", ["uniform", "surface", "terrestrial", "duplicates", "gridded", "yours"])
def test_each_kind_has_the_size_asked(bench, kind, tiles):
    choice = bench("inputs").Choice([], [], [kind], [tiles], "cpu", None)
    for size in (100, 40_000):
        cloud = choice.cloud(kind, size)
        assert cloud.shape == (size, 3)
        assert (len(np.unique(cloud, axis=0)) < size / 2) == (kind == "duplicates")


def test_the_report_names_what_misses_a_goal(bench):
    report, cost, row = bench("report").Report(), bench("timing").Cost, bench("timing").Row
    assert "0.50x" in report.line(row("a", 100, cost(40e-6, 0), {"peer": cost(20e-6), "slow": cost(1)}, goal=1))
    report.line(row("a", 100_000, cost(1, 10), {"peer": cost(2)}, goal=2))
    assert report.missed == []
    assert report.line(row("a", 10**7, cost(400, 1000), {"peer": cost(700)}, goal=2)).endswith("MISSED: lead, time")
    assert "20.0x time, 10.0x memory" in report.missed[0]
