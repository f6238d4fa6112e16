import pytest
import torch

from pyptk import ops, registry


def size(model):
    return sum(parameter.numel() for parameter in model.parameters())


@pytest.mark.parametrize(("channels", "classes", "parameters"), [(3, 13, 2_332_221), (0, 8, 2_329_528)])
def test_it_has_the_published_size(channels, classes, parameters):
    assert size(registry.models.create("convpoint-seg", in_channels=channels, num_classes=classes)) == parameters


def test_it_has_the_published_points_and_neighbors():
    model = registry.models.create("convpoint-seg", in_channels=3, num_classes=13)
    found = ops.neighborhoods(model.plan, torch.rand(1, 4096, 3)).values()
    assert [one.indices.shape[1] for one in found] == [4096, 2048, 1024, 256, 64, 16, 8, 16, 64, 256, 1024, 2048, 4096]
    assert [one.indices.shape[2] for one in found] == [16, 16, 16, 16, 8, 8, 4, 4, 4, 4, 8, 8, 8]


@pytest.mark.parametrize("count", [1, 3, 17])
def test_every_point_of_a_tiny_cloud_is_labelled(count):
    model = registry.models.create("convpoint-seg", in_channels=0, num_classes=4, point_width=8).eval()
    logits = model(torch.rand(2, count, 3), None)
    assert logits.shape == (2, count, 4)
    assert logits.isfinite().all()
