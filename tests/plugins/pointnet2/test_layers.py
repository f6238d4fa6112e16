import copy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ptk_pointnet2 import fused, passes
from pyptk import ops, registry
from pyptk.errors import UsageError
from pyptk.ops import Neighborhood

both_forms = pytest.mark.parametrize("native", [True, False], ids=["fast", "plain"])


def published_abstraction(layer, features, points, centres, balls):
    """The paper's steps, one centre at a time, with a ball query of its own."""
    pooled = []
    for mlp, gain, (radius, k) in zip(layer.mlps, layer.gains, balls, strict=True):
        groups = []
        for cloud in range(len(points)):
            for centre in centres[cloud]:
                inside = ((points[cloud] - centre).norm(dim=1) <= radius).nonzero()[:k, 0].tolist()
                inside += inside[:1] * (k - len(inside))
                offsets = gain * (points[cloud, inside] - centre)
                groups.append(offsets if features is None else torch.cat([offsets, features[cloud, inside]], 1))
        pooled.append(mlp(torch.cat(groups)).view(*centres.shape[:2], k, -1).max(2).values)
    return torch.cat(pooled, 2)


def scrambled(layer):
    """Batch norms as training leaves them, with scales of both signs."""
    for module in layer.modules():
        if isinstance(module, torch.nn.BatchNorm1d):
            with torch.no_grad():
                module.weight.copy_((0.5 + torch.rand_like(module.weight)) * torch.randn_like(module.weight).sign())
                module.bias.normal_(0, 0.5)
                module.running_mean.normal_(0, 0.3)
                module.running_var.uniform_(0.2, 1)
    return layer


def results(layer, function, features):
    """The output, every gradient, and the batch norms' statistics."""
    features = None if features is None else features.clone().requires_grad_()
    output = function(features)
    weights = torch.randn(output.shape, generator=torch.Generator().manual_seed(1)).to(output.dtype)
    (output * weights).sum().backward()
    found = {"output": output.detach(), **{name: value.grad for name, value in layer.named_parameters()}}
    return found | dict(layer.named_buffers()) | ({} if features is None else {"features": features.grad})


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        # A bias before batch norm has no gradient but for rounding, which is on the scale of its weight's.
        scale = max(value.abs().max().item(), expected[name.replace("bias", "weight")].abs().max().item(), 1)
        torch.testing.assert_close(found[name].double(), value.double(), rtol=0, atol=3e-4 * scale, msg=name)


def problem(mlps, balls, channels, dim=3, size=60, queries=9, batch=2, seed=0, **settings):
    torch.manual_seed(seed)
    outputs = sum(widths[-1] for widths in mlps)
    layer = registry.layers.create(
        "set-abstraction", in_channels=channels, out_channels=outputs, dim=dim, mlps=mlps, **settings
    )
    points = torch.rand(batch, size, dim)
    centres = points[:, :queries].contiguous()
    near = [Neighborhood(points, centres, *ops.ball_query(points, centres, *ball, keep="first")) for ball in balls]
    return scrambled(layer), torch.randn(batch, size, channels) + 1 if channels else None, near


def compare(layer, features, near, balls):
    twin = copy.deepcopy(layer).double()
    points, centres = near[0].points.double(), near[0].queries.double()
    expected = results(
        twin,
        lambda inputs: published_abstraction(twin, inputs, points, centres, balls),
        None if features is None else features.double(),
    )
    assert_same(results(layer, lambda inputs: layer(inputs, near), features), expected)
    if not layer.training:
        with torch.no_grad():
            assert_same({"output": layer(features, near)}, {"output": expected["output"]})


@both_forms
@pytest.mark.parametrize("training", [True, False], ids=["training", "frozen"])
@pytest.mark.parametrize(
    ("mlps", "balls", "channels", "more"),
    [
        ([(32, 32, 64)], [(0.4, 16)], 0, {}),
        ([(16, 48, 32)], [(0.5, 24)], 7, {"queries": 30, "batch": 3, "gains": [4]}),
        ([(8, 16, 16), (5, 21, 3)], [(0.2, 4), (0.6, 32)], 3, {}),
        ([(16, 16)], [(0.3, 8)], 2, {"dim": 2}),
        ([(16, 16, 16, 16)], [(0.5, 8)], 1, {}),
        ([(16, 16, 16)], [(2.0, 500)], 4, {"size": 450, "queries": 2}),
        ([(6,)], [(0.5, 8)], 1, {}),
    ],
    ids=["positions", "features", "two-scales", "2d", "deep", "groups-over-tiles", "one-layer"],
)
def test_abstraction_matches_the_paper(native, training, mlps, balls, channels, more):
    layer, features, near = problem(mlps, balls, channels, native=native, **more)
    assert fused.supports(layer.mlps[0], features, near[0]) == (len(mlps[0]) > 1)
    compare(layer.train(training), features, near, balls)


@given(
    widths=st.lists(st.integers(1, 40), min_size=2, max_size=3),
    k=st.integers(4, 20),
    radius=st.sampled_from([0.3, 0.6, 2.0]),
    channels=st.integers(0, 5),
    batch=st.integers(1, 3),
    training=st.booleans(),
)
def test_fast_abstraction_of_any_size(widths, k, radius, channels, batch, training):
    layer, features, near = problem([widths], [(radius, k)], channels, batch=batch)
    compare(layer.train(training), features, near, [(radius, k)])


@both_forms
def test_what_unused_slots_hold_does_not_matter(native):
    layer, features, (near,) = problem([(16, 16)], [(0.2, 12)], 3, native=native)
    unused = torch.arange(12) >= near.counts[..., None]
    assert unused.any()
    assert torch.equal(
        layer(features, near), layer(features, near._replace(indices=near.indices.masked_fill(unused, 5)))
    )


@both_forms
def test_far_from_the_origin(native):
    layer, features, (near,) = problem([(16, 16)], [(0.4, 12)], 3, native=native)
    points, centres = ((part * 256).round() / 256 for part in near[:2])
    here, there = (near._replace(points=points + shift, queries=centres + shift) for shift in (0, 4096))
    torch.testing.assert_close(layer(features, here), layer(features, there))


def test_tables_of_a_live_graph_are_not_used_again():
    layer, features, near = problem([(16, 16, 16)], [(0.5, 8)], 3)
    weight = layer.mlps[0][0].weight
    loss = layer(features, near).square().sum()
    (first,) = torch.autograd.grad(loss, weight, retain_graph=True)
    layer(-features, near).sum().backward()
    assert torch.equal(torch.autograd.grad(loss, weight)[0], first)


def test_spare_tables_do_not_pile_up():
    passes.spare_blocks.clear()
    for queries in range(5, 50, 5):
        layer, features, near = problem([(16, 16, 16)], [(0.5, 8)], 3, queries=queries)
        layer(features, near).sum().backward()
    assert len(passes.spare_blocks) == 2
    with torch.no_grad():
        layer.eval()(features, near)
    assert not passes.spare_blocks


def test_positions_get_gradients_from_the_plain_form():
    layer, features, (near,) = problem([(16, 16)], [(0.5, 8)], 3)
    points = near.points.clone().requires_grad_()
    layer(features, near._replace(points=points)).square().sum().backward()
    assert points.grad.abs().sum() > 0


def test_wrong_inputs_are_refused():
    layer, features, (near,) = problem([(16, 16)], [(0.5, 8)], 3)
    with pytest.raises(UsageError, match="3D points with 3 channels"):
        layer(features[..., :2], near)
    with pytest.raises(IndexError):
        layer(features, near._replace(indices=near.indices + 60))
    with pytest.raises(UsageError, match="add up to 9"):
        registry.layers.create("set-abstraction", in_channels=1, out_channels=9, mlps=[[4, 4]])


def published_propagation(layer, features, points, queries, skip):
    squared, nearest = torch.cdist(queries, points).square().topk(min(3, points.shape[1]), largest=False)
    weights = 1 / squared.clamp(min=1e-10)
    spread = torch.stack([features[cloud][nearest[cloud]] for cloud in range(len(points))])
    inputs = (spread * weights[..., None]).sum(2) / weights.sum(2, keepdim=True)
    return layer.mlp(torch.cat([inputs, skip], 2).flatten(0, 1)).unflatten(0, queries.shape[:2])


@both_forms
@pytest.mark.parametrize(("size", "skipped"), [(10, 4), (10, 0), (1, 4)])
def test_propagation_matches_the_paper(native, size, skipped):
    torch.manual_seed(0)
    settings = {"in_channels": 6, "out_channels": 7, "skip_channels": skipped, "hidden": [9], "native": native}
    layer = scrambled(registry.layers.create("feature-propagation", **settings))
    queries, features, skip = torch.rand(2, 24, 3), torch.randn(2, size, 6), torch.randn(2, 24, skipped)
    points = queries[:, :size]
    near = Neighborhood(points, queries, ops.knn(points, queries, min(3, size)).indices)
    twin = copy.deepcopy(layer).double()
    expected = results(
        twin,
        lambda inputs: published_propagation(twin, inputs, points.double(), queries.double(), skip.double()),
        features.double(),
    )
    assert_same(results(layer, lambda inputs: layer(inputs, near, skip if skipped else None), features), expected)
