import pytest
import torch
from torch.nn.functional import gelu

import pyptk
from pyptk import ops, registry


@pytest.mark.parametrize(
    ("name", "channels", "classes", "total", "auxiliary"),
    [("dela-cls", 0, 40, 5_337_424, 21_984), ("dela-seg", 3, 13, 7_046_325, 31_360)],
)
def test_the_published_networks_have_the_published_sizes(name, channels, classes, total, auxiliary):
    model = registry.models.create(name, in_channels=channels, num_classes=classes)
    assert sum(parameter.numel() for parameter in model.parameters()) == total
    assert sum(parameter.numel() for parameter in model.encoder.guesses.parameters()) == auxiliary


@pytest.mark.parametrize("name", ["dela-cls", "dela-seg"])
def test_it_keeps_the_contract(name):
    assert len(pyptk.check(name)) == 7


def test_the_edge_pool_serves_in_another_network():
    assert pyptk.check("convpoint-seg", overrides={"model.layer": "edge-pool"})


def transcribed(model, points, colors, k):
    """One cloud through a segmenter of two stages, as the paper words it. Its second level is given by `kept`."""
    encoder = model.encoder

    def table(level):
        return torch.cdist(level, level).argsort(1)[:, :k]

    def edge_pool(mix, features, rows):
        mapped = features @ mix.weight.T
        return (mapped[rows] - mapped[:, None]).amax(1)

    def body(blocks, features, rows):
        for block in blocks:
            if hasattr(block, "mix"):
                features = features + block.norm(edge_pool(block.mix, features, rows))
            else:
                features = features + block.norm(block.mlp[2](gelu(block.mlp[0](features))))
        return features

    rows, given = table(points), torch.cat([colors, points[:, 2:] - points[:, 2].min()], 1)
    edges = torch.cat([40 * (points[rows] - points[:, None]), given[rows]], 2)
    fine = body(encoder.bodies[0], encoder.codes[0].out(encoder.codes[0].mlp(edges).amax(1)), rows)

    kept = ops.neighborhoods(model.plan, points[None], 0)["down1"].indices[0, :, 0]
    down, few = encoder.downs[0], points[kept]
    coarse = down.own(fine[kept]) + down.norm(edge_pool(down.pool.mix, fine, rows)[kept])
    coarse = coarse + encoder.codes[1].out(encoder.codes[1].mlp(40 * (few[table(few)] - few[:, None])).amax(1))
    coarse = body(encoder.bodies[1], coarse, table(few))
    total = model.terms[0](fine) + model.terms[1](coarse)[torch.cdist(points, few).argmin(1)]
    return model.head(gelu(model.activation[0](total)))


def test_the_segmenter_is_the_papers_in_logits_and_gradients():
    torch.manual_seed(0)
    small = {"widths": (8, 12), "depths": (2, 3), "points": (20,), "neighbors": 5, "head_width": 8}
    model = registry.models.create("dela-seg", in_channels=3, num_classes=4, guess_weight=0, **small).eval()
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.4)
    points, colors = torch.rand(60, 3) / 4, torch.rand(60, 3)
    found = model(points[None], colors[None], seeds=torch.tensor([0]))[0]
    wanted = transcribed(model, points, colors, 5)
    torch.testing.assert_close(found, wanted, rtol=1e-4, atol=1e-4)
    gradients = (torch.autograd.grad(logits.square().mean(), model.parameters()) for logits in (found, wanted))
    torch.testing.assert_close(*gradients, rtol=1e-3, atol=1e-4)


def test_the_auxiliary_loss_fades_and_is_of_training_alone():
    model = registry.models.create("dela-cls", in_channels=0, num_classes=2, widths=(8,), depths=(1,), points=())
    points, losses = torch.rand(2, 30, 3), []
    for progress in (0, 1):
        torch.manual_seed(0)
        model(points)
        losses.append(model.extra_loss(progress).item())
    assert losses[1] == pytest.approx(0.003 * losses[0])
    model.eval()(points)
    assert model.extra_loss(0) == 0
