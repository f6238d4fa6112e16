import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pyptk import ops
from pyptk.errors import UsageError


def slowly(values, indices):
    return torch.stack([cloud[rows].max(1).values for cloud, rows in zip(values, indices, strict=True)])


def problem(batch=2, size=9, channels=5, queries=4, k=3, seed=0):
    """With few distinct values, so that there are ties."""
    rng = np.random.default_rng(seed)
    values = torch.tensor(rng.integers(-4, 4, (batch, size, channels)), dtype=torch.float32, requires_grad=True)
    return values, torch.tensor(rng.integers(size, size=(batch, queries, k)))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@given(st.integers(1, 9), st.integers(1, 20), st.integers(1, 130), st.integers(1, 9), st.integers(1, 9))
def test_maxima_and_gradients_are_those_of_the_slow_form(dtype, batch, size, channels, queries, k):
    values, indices = problem(batch, size, channels, queries, k)
    found, wanted = ops.gather_max(values.to(dtype), indices), slowly(values.to(dtype), indices)
    assert found.equal(wanted)
    assert ops.gather_max(values.detach().to(dtype), indices).equal(wanted)
    np.testing.assert_array_equal(ops.gather_max(values.detach().to(dtype).numpy(), indices.numpy()), wanted.detach())
    weights = torch.arange(found.numel()).view(found.shape).to(dtype)
    assert torch.autograd.grad(found, values, weights)[0].equal(torch.autograd.grad(wanted, values, weights)[0])


def test_one_cloud_other_layouts_and_no_queries():
    values, indices = problem()
    assert ops.gather_max(values[0], indices[0]).equal(slowly(values, indices)[0])
    assert ops.gather_max(values[..., ::2], indices.int().flip(2)).equal(slowly(values[..., ::2], indices))
    assert ops.gather_max(values, indices[:, :0]).shape == (2, 0, 5)
    assert ops.gather_max(values.to("meta"), indices.to("meta")).shape == (2, 4, 5)


@pytest.mark.parametrize("place", range(3))
def test_nan_is_never_hidden(place):
    values = np.ones((3, 37), np.float32)
    values[place] = np.nan
    assert np.isnan(ops.gather_max(values, np.arange(3)[None])).all()


def test_second_derivatives():
    values, indices = problem()

    def twice(pool):
        (first,) = torch.autograd.grad(pool(values, indices).pow(3).sum(), values, create_graph=True)
        return torch.autograd.grad(first.sum(), values)[0]

    assert twice(ops.gather_max).equal(twice(slowly))


def test_the_thread_count_changes_nothing():
    values, indices = problem(2, 500, 70, 900, 8)
    weights, found = torch.randn(2, 900, 70), []
    for threads in (1, 4):
        ops.set_num_threads(threads)
        found += torch.autograd.grad(ops.gather_max(values, indices), values, weights)
    ops.set_num_threads(None)
    assert found[0].equal(found[1])


def test_wrong_indices_are_refused():
    values, indices = problem()
    for wrong in (indices + 9, indices - 9, indices[:1], indices[0], indices[..., :0]):
        with pytest.raises(UsageError):
            ops.gather_max(values, wrong)
