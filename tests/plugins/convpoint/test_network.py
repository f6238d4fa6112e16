import pytest
import torch

from pyptk import registry


@pytest.mark.parametrize("name", ["convpoint-cls", "convpoint-seg"])
def test_both_forms_give_the_same_gradients(name):
    torch.manual_seed(0)
    model = registry.models.create(name, in_channels=3, num_classes=4, dropout=0).eval()
    points, features = torch.rand(2, 600, 3), torch.rand(2, 600, 3)
    gradients = []
    for native in (True, False):
        for block in model.blocks.values():
            block.layer.native = native
        loss = model(points, features, seeds=torch.arange(2)).square().sum()
        gradients.append(torch.autograd.grad(loss, list(model.parameters())))
    for fused, plain in zip(*gradients, strict=True):
        assert (fused - plain).norm() <= 1e-3 * plain.norm()
