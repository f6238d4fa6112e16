import sys

import numpy as np
import pytest
import torch

from pyptk import _core, ops


@pytest.fixture(autouse=True)
def _restore_threads():
    count = torch.get_num_threads()
    yield
    torch.set_num_threads(count)
    ops.set_num_threads(None)


def test_results_do_not_depend_on_the_thread_count():
    rng = np.random.default_rng(0)
    results = []
    clouds = [rng.integers(0, 12, shape).astype(np.float32) for shape in [(40_000, 3), (6, 500, 3)]]
    for count in (1, 2, 5):
        ops.set_num_threads(count)
        results.append(
            [
                table.tobytes()
                for points in clouds
                for table in (
                    *ops.knn(points, points, 5),
                    *ops.ball_query(points, points, 1.0, 5),
                    *ops.score_sample(points, 100, 5, seed=1),
                    ops.farthest_point_sample(points, 100, seed=1),
                    ops.random_sample(points, 100, seed=1),
                )
            ]
        )
    assert results[0] == results[1] == results[2]


def test_the_core_follows_torch():
    torch.set_num_threads(3)
    ops.parallel_loop()
    assert _core.thread_count() == 3


def test_operators_work_without_torch(python):
    code = "import sys; from pyptk import ops; ops.knn([[0, 0]], [[1, 1]], 1); print('torch' in sys.modules)"
    assert python(code) == "False"


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.parametrize(
    "before_fork", ["search()", "import torch; search()", "import torch; torch.rand(2000, 2000).exp()"]
)
def test_a_forked_child_works(python, before_fork):
    code = f"""
import os, signal, numpy
def search():
    from pyptk import ops
    points = numpy.random.default_rng(0).random((20000, 3))
    return (ops.knn(points, points, 2).indices[:, 0] == numpy.arange(20000)).all()
{before_fork}
if not os.fork():
    signal.alarm(30)
    os._exit(0 if search() else 1)
print(os.wait()[1], search())
"""
    assert python(code) == "0 True"


@pytest.mark.skipif(sys.platform != "linux", reason="Only there does torch use libgomp.")
@pytest.mark.parametrize(
    ("chosen", "spins"), [({}, 3000), ({"GOMP_SPINCOUNT": "7"}, 7), ({"OMP_WAIT_POLICY": "passive"}, 0)]
)
def test_waiting_threads_soon_give_up_their_core_unless_the_user_has_chosen(python, chosen, spins):
    shown = python(
        "import os; os.dup2(1, 2); os.environ.pop('GOMP_SPINCOUNT', None); os.environ.pop('OMP_WAIT_POLICY', None);"
        f"os.environ.update({chosen}); import pyptk, torch",
        OMP_DISPLAY_ENV="verbose",
    )
    assert f"GOMP_SPINCOUNT = '{spins}'" in shown
