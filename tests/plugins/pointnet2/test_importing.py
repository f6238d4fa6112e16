"""Made-up checkpoints in the layout of the widely used PyTorch code, against a transcription of its networks."""

import numpy as np
import pytest
import torch

import pyptk
from pyptk import ops
from pyptk.engine.runner import Runner

SSG = [[(0.2, 32, [64, 64, 128])], [(0.4, 64, [128, 128, 256])]]
WIDE = [[32, 32, 64], [64, 64, 128], [64, 96, 128]]
MSG = [
    [*zip((0.1, 0.2, 0.4), (16, 32, 128), WIDE, strict=True)],
    [(0.2, 32, [64, 64, 128]), (0.4, 64, [128, 128, 256]), (0.8, 128, [128, 128, 256])],
]
PART_MSG = [
    [*zip((0.1, 0.2, 0.4), (32, 64, 128), WIDE, strict=True)],
    [(0.4, 64, [128, 128, 256]), (0.8, 128, [128, 196, 256])],
]
SCENE = [[(0.1 * 2**level, 32, [32 << level, 32 << level, 64 << level])] for level in range(4)]
SCENE_MSG = [[(radius / 2, 16, [16, 16, 32]), (radius, k, widths)] for ((radius, k, widths),) in SCENE]


class Published:
    """Runs a network on one cloud, making up each weight as it is first needed."""

    def __init__(self):
        self.state = {}

    def tensor(self, name, mean, deviation, *shape):
        return self.state.setdefault(name, mean + deviation * torch.randn(shape)).double()

    def layer(self, x, linear, norm, width, kernel=()):
        weight = self.tensor(f"{linear}.weight", 0, (2 / x.shape[-1]) ** 0.5, width, x.shape[-1], *kernel)
        x = x @ weight.flatten(1).T + self.tensor(f"{linear}.bias", 0, 0.1, width)
        if not norm:
            return x
        means = {"running_mean": 0, "running_var": 1, "weight": 1, "bias": 0}
        mean, variance, scale, shift = (self.tensor(f"{norm}.{key}", at, 0.1, width) for key, at in means.items())
        self.state[f"{norm}.num_batches_tracked"] = torch.tensor(1)
        return ((x - mean) / (variance + 1e-5).sqrt() * scale + shift).relu()

    def mlp(self, x, name, widths, kinds=("mlp_convs", "mlp_bns"), kernel=(1, 1)):
        for depth, width in enumerate(widths):
            x = self.layer(x, f"{name}.{kinds[0]}.{depth}", f"{name}.{kinds[1]}.{depth}", width, kernel)
        return x

    def encode(self, levels, points, features, centres):
        found = [(points, features)]
        for level, (scales, queries) in enumerate(zip(levels, centres, strict=True), start=1):
            pooled = []
            for scale, (radius, k, widths) in enumerate(scales):
                inside = [(row <= radius).nonzero()[:k, 0].tolist() for row in torch.cdist(queries, points)]
                index = torch.tensor([row + row[:1] * (k - len(row)) for row in inside])
                pair = [points[index] - queries[:, None], features[index]]
                if len(scales) > 1:
                    kinds = (f"conv_blocks.{scale}", f"bn_blocks.{scale}")
                    pooled.append(self.mlp(torch.cat(pair[::-1], 2), f"sa{level}", widths, kinds).amax(1))
                else:
                    pooled.append(self.mlp(torch.cat(pair, 2), f"sa{level}", widths).amax(1))
            points, features = queries, torch.cat(pooled, 1)
            found.append((points, features))
        if len(levels) == 2:
            found.append((points[:1] * 0, self.mlp(torch.cat(found[-1], 1), "sa3", [256, 512, 1024]).amax(0)[None]))
        return found

    def classify(self, found):
        x = self.layer(self.layer(found[-1][1], "fc1", "bn1", 512), "fc2", "bn2", 256)
        return self.layer(x, "fc3", None, 40)

    def decode(self, found, decoder, outputs):
        coarse, x = found.pop()
        for widths in decoder:
            fine, skip = found.pop()
            squared, nearest = torch.cdist(fine, coarse).square().topk(min(3, len(coarse)), largest=False)
            weights = 1 / (squared + 1e-8)
            x = (x[nearest] * (weights / weights.sum(1, keepdim=True))[..., None]).sum(1)
            coarse, x = fine, self.mlp(torch.cat([skip, x], 1), f"fp{len(found) + 1}", widths, kernel=(1,))
        return self.layer(self.layer(x, "conv1", "bn1", 128, (1,)), "conv2", None, outputs, (1,))


def logits(network, kind, levels, points, features, centres):
    points, features = points.double(), features.double()
    if kind == "cls":
        return network.classify(network.encode(levels, points, features, centres))
    if kind == "part":
        found = network.encode(levels, points, torch.cat([points, features], 1), centres)
        found[0] = points, torch.cat([torch.eye(16)[[4] * len(points)], points, found[0][1]], 1)
        return network.decode(found, [[256, 256], [256, 128], [128, 128, 128] if levels is SSG else [128, 128]], 50)
    found = network.encode(levels, points, torch.cat([points[:, :2], features], 1), centres)
    found[0] = points, points[:, :0]
    return network.decode(found, [[256, 256], [256, 256], [256, 128], [128, 128, 128]], 13)


def imported(kind, levels, channels):
    torch.manual_seed(0)
    network, few = Published(), torch.rand(4, 3)
    logits(network, kind, levels, few, torch.rand(4, channels), [few.double()] * len(levels))
    optimizer = torch.optim.Adam([torch.zeros(1, requires_grad=True)]).state_dict()
    extras = {"epoch": 7, "instance_acc": np.float64(0.9), "optimizer_state_dict": optimizer}
    torch.save({"model_state_dict": network.state, **extras}, "best_model.pth")
    return network, pyptk.load(pyptk.import_weights("best_model.pth"))


@pytest.mark.parametrize(
    ("kind", "levels", "channels", "name"),
    [
        ("cls", SSG, 0, "pointnet2-cls"),
        ("cls", MSG, 3, "pointnet2-msg-cls"),
        ("part", SSG, 3, "pointnet2-part"),
        ("part", PART_MSG, 0, "pointnet2-part"),
        ("seg", SCENE, 7, "pointnet2-seg"),
        ("seg", SCENE_MSG, 7, "pointnet2-seg"),
    ],
)
def test_logits_are_the_published_networks(kind, levels, channels, name):
    network, predictor = imported(kind, levels, channels)
    points, features = torch.rand(540, 3) * 0.6, torch.rand(540, channels)
    near = ops.neighborhoods(predictor.model.plan, points[None], 0)
    centres = [near[f"sa{level + 1}"].queries[0].double() for level in range(len(levels))]
    with torch.no_grad():
        found = predictor.model(points[None], features[None], category=torch.tensor([4]), neighborhoods=near)
    expected = logits(network, kind, levels, points, features, centres)
    torch.testing.assert_close(found.double().view(expected.shape), expected, rtol=0, atol=1e-3 * expected.std().item())
    assert predictor.card.model.name == name


def test_a_room_is_fed_as_published(monkeypatch):
    fed, original = [], Runner.logits
    monkeypatch.setattr(Runner, "logits", lambda self, batch: fed.append(batch) or original(self, batch))
    _, predictor = imported("seg", SCENE, 7)
    assert predictor.classes[5:7] == ["window", "door"]
    corners = np.array([[0, 0, 0], [0.1, 0.3, 1], [0.4, 0.6, 4]])
    colors = dict.fromkeys(("red", "green", "blue"), np.array([0, 51, 255], np.uint8))
    predictor.predict(pyptk.PointCloud(corners + 100, colors), units="m")
    expected = [[0] * 7, [1, 0.2, 0.2, 0.2, 0.25, 0.5, 0.25], [4, 1, 1, 1, 1, 1, 1]]
    np.testing.assert_allclose(
        torch.cat([batch.features.flatten(0, 1) for batch in fed]).unique(dim=0), expected, atol=1e-5
    )
