import pytest
import torch

from pyptk import ops, registry
from pyptk.errors import UsageError


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    return registry.models.create("convpoint-cls", in_channels=0, num_classes=40).eval()


def test_it_is_the_published_network(model):
    assert sum(parameter.numel() for parameter in model.parameters()) == 3_838_360
    found = ops.neighborhoods(model.plan, torch.rand(1, 2048, 3))
    assert [one.indices.shape[1:] for one in found.values()] == [(1024, 32), (256, 32), (64, 16), (16, 16), (1, 16)]
    assert [block.norm.num_features for block in model.blocks.values()] == [64, 128, 256, 256, 512]
    assert {step.sampler for step in model.plan.values()} == {"score"}


def test_the_2d_network_has_the_published_size():
    flat = registry.models.create("convpoint-cls", in_channels=1, num_classes=10, dim=2)
    assert sum(parameter.numel() for parameter in flat.parameters()) == 3_820_330
    assert flat(torch.rand(2, 100, 2), torch.rand(2, 100, 1)).shape == (2, 10)


@pytest.mark.parametrize("size", [1, 2, 15, 31])
def test_tiny_and_degenerate_clouds(model, size):
    assert model(torch.stack([torch.rand(size, 3), torch.zeros(size, 3)]), None).isfinite().all()


def test_a_cloud_does_not_depend_on_its_batch(model):
    points, seeds = torch.rand(3, 400, 3), torch.tensor([7, 8, 9])
    torch.testing.assert_close(model.embed(points, seeds=seeds)[2:], model.embed(points[2:], seeds=seeds[2:]))
    ahead = ops.neighborhoods(model.plan, points, seeds)
    assert model(points, neighborhoods=ahead).equal(model(points, seeds=seeds))


def test_without_seeds_it_follows_torch(model):
    points = torch.rand(1, 400, 3)
    outputs = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        outputs.append(model.embed(points))
    assert outputs[0].equal(outputs[1])
    assert not outputs[0].equal(outputs[2])


def test_any_registered_layer_fits():
    class Mean(torch.nn.Linear):
        def __init__(self, in_channels, out_channels):
            super().__init__(in_channels, out_channels)

        def forward(self, features, neighborhood):
            return super().forward(ops.gather(features, neighborhood.indices).mean(2))

    registry.layers.register("mean", Mean)
    model = registry.models.create("convpoint-cls", in_channels=2, num_classes=3, layer="mean")
    assert isinstance(model.blocks["cv3"].layer, Mean)
    assert model(torch.rand(2, 50, 3), torch.rand(2, 50, 2)).shape == (2, 3)


def test_mistakes_are_named(model):
    with pytest.raises(UsageError, match="0 feature channels"):
        model(torch.rand(2, 50, 3), torch.rand(2, 50, 3))
    with pytest.raises(UsageError, match="Did you mean convpoint"):
        registry.models.create("convpoint-cls", in_channels=0, num_classes=2, layer="convpont")
    with pytest.raises(UsageError, match="one entry per layer"):
        registry.models.create("convpoint-cls", in_channels=0, num_classes=2, widths=[8])
