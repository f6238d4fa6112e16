import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ptk_convpoint import fused
from pyptk import ops, registry
from pyptk.ops import Neighborhood

both_forms = pytest.mark.parametrize("native", [True, False], ids=["fused", "plain"])


def published(layer, features, neighborhood):
    """The paper's formulas, one query at a time, with no shortcut."""
    points, queries, indices, counts = neighborhood
    outputs = []
    for cloud in range(len(points)):
        for query in range(queries.shape[1]):
            near = indices[cloud, query, : None if counts is None else counts[cloud, query]]
            y = features.new_zeros(layer.weight.shape[2])
            if len(near):
                u = points[cloud, near] - queries[cloud, query]
                r = u.detach().norm(dim=1).max()
                v = u / (layer.radius or (r if r > 0 else 1))
                differences = (v[:, :, None] - layer.centers).flatten(1)
                phi = layer.l3(layer.l2(layer.l1(differences).relu()).relu()).relu()
                g = torch.einsum("jm,ji->mi", features[cloud, near], phi)
                y = torch.einsum("mi,mio->o", g, layer.weight) / len(near)
            outputs.append(y if layer.bias is None else y + layer.bias)
    return torch.stack(outputs).view(*queries.shape[:2], -1)


def problem(channels=5, k=7, dim=3, radius=None, seed=0, batch=2, queries=11, size=80, width=9, **settings):
    torch.manual_seed(seed)
    layer = registry.layers.create("convpoint", in_channels=channels, out_channels=width, dim=dim, **settings)
    if layer.bias is not None:
        torch.nn.init.normal_(layer.bias)
    points = torch.randn(batch, size, dim)
    centres = torch.cat([points[:, :3], torch.randn(batch, queries - 3, dim)], 1)
    found = ops.ball_query(points, centres, radius, k) if radius else ops.knn(points, centres, k)[:1]
    return layer, torch.randn(batch, size, channels), Neighborhood(points, centres, *found)


def away_from_kinks(layer, features, neighborhood):
    """(B, Q, 1): whether all of a query's ReLUs are clear of zero, where rounding alone would switch a gradient."""
    margins = []
    for linear in (layer.l1, layer.l2, layer.l3):
        linear.register_forward_hook(lambda module, inputs, output: margins.append(output.abs().min().item()))
    published(layer, features, neighborhood)
    clear = torch.ones(neighborhood.indices.shape[:2], dtype=torch.bool)
    filled = clear.clone() if neighborhood.counts is None else neighborhood.counts > 0
    clear[filled] = torch.tensor(margins).view(-1, 3).amin(1) > 2e-5
    assert clear.float().mean() > 0.5
    return clear[..., None]


def results(function, layer, features, neighborhood, queries=1):
    """The output, and the gradients of the features and of every parameter."""
    features = features.clone().requires_grad_()
    output = function(layer, features, neighborhood)
    upstream = torch.randn(output.shape, generator=torch.Generator().manual_seed(0)).to(output) * queries
    return [output, *torch.autograd.grad(output, [features, *layer.parameters()], upstream)]


def assert_matches_published(layer, features, neighborhood):
    precise = neighborhood._replace(points=neighborhood.points.double(), queries=neighborhood.queries.double())
    queries = away_from_kinks(copy.deepcopy(layer).double(), features.double(), precise)
    expected = results(published, copy.deepcopy(layer).double(), features.double(), precise, queries)
    actual = results(type(layer).__call__, layer, features, neighborhood, queries)
    for found, wanted in zip(actual, expected, strict=True):
        torch.testing.assert_close(found.double(), wanted, rtol=0, atol=1e-5 * wanted.abs().max().item() + 1e-9)


@both_forms
@given(
    channels=st.sampled_from([1, 2, 3, 7, 16, 17, 33, 64]),
    k=st.sampled_from([1, 2, 3, 5, 16, 31, 32, 67]),
    dim=st.sampled_from([2, 3]),
    radius=st.sampled_from([None, 0.6]),
    bias=st.booleans(),
    seed=st.integers(0, 99),
)
def test_outputs_and_gradients_match_the_published_formulas(native, channels, k, dim, radius, bias, seed):
    assert_matches_published(*problem(channels, k, dim, radius, seed, bias=bias, native=native))


@given(
    channels=st.sampled_from([1, 7, 32]),
    width=st.sampled_from([16, 48]),
    k=st.sampled_from([1, 3, 8]),
    dim=st.sampled_from([2, 3]),
    radius=st.sampled_from([None, 0.8]),
    bias=st.booleans(),
    seed=st.integers(0, 99),
)
def test_mixing_first_matches_the_published_formulas(channels, width, k, dim, radius, bias, seed):
    assert_matches_published(*problem(channels, k, dim, radius, seed, queries=24, size=10, width=width, bias=bias))


both_orders = pytest.mark.parametrize("width", [9, 16], ids=["mix last", "mix first"])


@both_forms
@both_orders
def test_a_fixed_radius_replaces_the_longest_offset(native, width):
    layer, *inputs = problem(radius=0.8, queries=40, size=20, width=width, native=native)
    layer.radius = 0.8
    assert_matches_published(layer, *inputs)


@both_orders
def test_blocks_that_cut_through_clouds(monkeypatch, width):
    monkeypatch.setattr(fused, "_block", lambda rows, width: torch.empty(7, width))
    assert_matches_published(*problem(channels=40, batch=3, queries=40, size=20, width=width))


@both_orders
def test_many_rows_give_the_same_gradients_on_any_threads(width):
    layer, features, neighborhood = problem(channels=40, k=16, batch=1, queries=600, width=width)
    assert_matches_published(layer, features, neighborhood)
    found = []
    for count in (1, 5, None):
        ops.set_num_threads(count)
        found.append(results(type(layer).__call__, layer, features, neighborhood))
    assert all(map(torch.equal, found[0], found[1]))


@pytest.mark.parametrize(("queries", "form"), [(11, "_MixLast"), (160, "_MixFirst")])
def test_a_fused_form_is_the_default_on_a_cpu(queries, form):
    layer, features, neighborhood = problem(queries=queries, width=16, bias=False)
    assert form in type(layer(features, neighborhood).grad_fn).__name__


def test_other_kernel_sizes_use_the_plain_form():
    assert_matches_published(*problem(kernel_size=5))


def test_position_gradients_use_the_plain_form():
    layer, features, neighborhood = problem()
    neighborhood.points.requires_grad_()
    found, wanted = (
        torch.autograd.grad(output.sum(), neighborhood.points)
        for output in (layer(features, neighborhood), published(layer, features, neighborhood))
    )
    torch.testing.assert_close(found, wanted)


@both_forms
def test_point_order_changes_nothing(native):
    layer, features, (points, queries, indices, _) = problem(native=native)
    order = torch.randperm(points.shape[1])
    shuffled = Neighborhood(points[:, order], queries, ops.knn(points[:, order], queries, 7).indices.flip(2))
    torch.testing.assert_close(
        layer(features[:, order], shuffled), layer(features, Neighborhood(points, queries, indices))
    )


@both_forms
@pytest.mark.parametrize(("scale", "shift"), [(1, 10), (1e-4, 0), (3000, 0), (0.3, -2)])
def test_translation_and_scale_change_nothing(native, scale, shift):
    layer, features, neighborhood = problem(native=native)
    moved = Neighborhood(*(positions * scale + shift for positions in neighborhood[:2]), neighborhood.indices)
    torch.testing.assert_close(layer(features, moved), layer(features, neighborhood))


@both_forms
def test_duplicating_every_neighbour_changes_nothing(native):
    layer, features, neighborhood = problem(native=native)
    doubled = neighborhood._replace(indices=neighborhood.indices.repeat(1, 1, 2))
    torch.testing.assert_close(layer(features, doubled), layer(features, neighborhood))


def test_bf16_autocast_takes_differences_first():
    layer, features, neighborhood = problem()
    far = Neighborhood(neighborhood.points * 0.05 + 100, neighborhood.queries * 0.05 + 100, neighborhood.indices)
    with torch.autocast("cpu", torch.bfloat16):
        output, *gradients = results(type(layer).__call__, layer, features, far)
    assert output.dtype == torch.bfloat16
    torch.testing.assert_close(output.float(), layer(features, neighborhood), rtol=0.02, atol=0.02)
    assert all(gradient.isfinite().all() and gradient.any() for gradient in gradients)


def test_meta_device():
    layer, features, neighborhood = problem(radius=0.6)
    on_meta = Neighborhood(*(tensor.to("meta") for tensor in neighborhood))
    output, *gradients = results(type(layer).__call__, layer.to("meta"), features.to("meta"), on_meta)
    assert output.shape == (2, 11, 9)
    assert all(gradient.is_meta for gradient in gradients)


@pytest.mark.parametrize("index", [-1, 80])
def test_an_index_outside_the_cloud_is_refused(index):
    layer, features, neighborhood = problem()
    neighborhood.indices[1, 5, 2] = index
    with pytest.raises(IndexError, match="outside"):
        layer(features, neighborhood)


def test_kernel_points_start_uniform_in_the_ball():
    layer = registry.layers.create("convpoint", in_channels=1, out_channels=1, kernel_size=500)
    volumes = layer.centers.norm(dim=0) ** 3
    assert volumes.max() <= 1
    assert volumes.mean().item() == pytest.approx(0.5, abs=0.06)


def test_every_weighting_function_starts_alive_and_local():
    torch.manual_seed(0)
    layer = registry.layers.create("convpoint", in_channels=1, out_channels=1)
    phi = torch.rand(2000, 3) * 1.2 - 0.6
    for weight, bias in layer.weighting_layers():
        phi = (phi @ weight.T + bias).relu()
    active = (phi > 0).float().mean(0)
    assert 0.1 < active.min() < active.max() < 0.9
