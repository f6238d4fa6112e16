import json
import random

import pytest
import torch
from torch import nn

import pyptk
from pyptk import registry
from pyptk.errors import CheckError, UsageError

NARROW = {
    "pointnet2-msg-cls": {"model.points": [32, 8], "model.global_widths": [64]},
    "pointnet2-cls": {"model.points": [32, 8], "model.global_widths": [64]},
    "pointnet2-part": {"model.points": [32, 8], "model.global_widths": [64]},
    "pointnet2-3dnet": {"model.points": [32, 8]},
    "pointnet2-seg": {"model.points": [32, 16, 8, 4]},
    "convpoint-cls": {"model.widths": [16, 16, 32, 32, 32]},
}


@pytest.mark.parametrize("name", [one.name for one in registry.models.plugins() if one.package == "pyptk"])
def test_our_models_pass(name):
    assert [finding.fault for finding in pyptk.check(name, overrides=NARROW.get(name, ()))] == [None] * 7


class Sound(nn.Module):
    def __init__(self, num_classes: int):
        super().__init__()
        self.each, self.head = nn.Linear(3, 64), nn.Linear(64, num_classes)

    def pooled(self, points):
        return self.each(points).relu().amax(1)

    def forward(self, points, features):
        return self.head(self.pooled(points))


class Squeezed(Sound):
    def forward(self, points, features):
        return super().forward(points, features).squeeze()


class NeedsFeatures(Sound):
    def forward(self, points, features):
        return super().forward(points + 0 * features, None)


class Unused(Sound):
    def __init__(self, num_classes: int):
        super().__init__(num_classes)
        self.forgotten = nn.Linear(1, 1)


class WrongGradient(Sound):
    def pooled(self, points):
        pooled = super().pooled(points)
        return 9 * pooled - 8 * pooled.detach()


class WrongFastGradient(WrongGradient):
    def pooled(self, points):
        return (WrongGradient if points.dtype == torch.float32 else Sound).pooled(self, points)


class FixedK(Sound):
    def pooled(self, points):
        return self.each(points).relu().topk(8, 1).values.mean(1)


class DividesByExtent(Sound):
    def pooled(self, points):
        return super().pooled(points / points.abs().amax((1, 2), keepdim=True))


class Leaky(Sound):
    def pooled(self, points):
        pooled = super().pooled(points)
        return pooled - 0.5 * pooled.mean(0)


class Unseeded(Sound):
    def __init__(self, num_classes: int):
        super().__init__(num_classes)
        nn.init.constant_(self.head.bias, random.random())


class Forgetful(Sound):
    def __init__(self, num_classes: int):
        super().__init__(num_classes)
        self.shift = torch.randn(3) / 10

    def pooled(self, points):
        return super().pooled(points + self.shift)


class Blind(Sound):
    def pooled(self, points):
        return super().pooled(points * 0)


class Probabilities(Sound):
    def forward(self, points, features):
        return super().forward(points, features).softmax(1)


class BadInEvaluation(Sound):
    def forward(self, points, features):
        return super().forward(points, features) * (1 if self.training else -1)


class OnlyFloat32(Sound):
    def pooled(self, points):
        self.last = super().pooled(points.float())
        return self.last


class ManyPoints(Sound):
    def pooled(self, points):
        return self.each(points).relu().topk(128, 1).values.mean(1)


FAULTS = {
    OnlyFloat32: [],
    ManyPoints: ["tiny-clouds"],
    BadInEvaluation: ["overfitting"],
    Sound: [],
    Squeezed: ["shapes"],
    Probabilities: ["shapes"],
    NeedsFeatures: ["shapes"],
    Unused: ["gradients"],
    WrongGradient: ["gradients"],
    WrongFastGradient: ["gradients"],
    FixedK: ["tiny-clouds"],
    DividesByExtent: ["tiny-clouds"],
    Leaky: ["batch-independence"],
    Unseeded: ["seeding"],
    Forgetful: ["reloading"],
    Blind: ["overfitting"],
}


@pytest.mark.parametrize("kind", FAULTS)
def test_each_fault_is_found_by_its_own_check(kind, ptk):
    registry.models.register("mine", kind)
    code, output, _ = ptk("check", "mine", "--json")
    assert [finding["name"] for finding in json.loads(output) if finding["fault"]] == FAULTS[kind]
    assert code == bool(FAULTS[kind])


def test_the_error_names_the_fault_and_a_check_can_be_skipped():
    registry.models.register("mine", Unused)
    with pytest.raises(CheckError, match=r"gradients: none reaches forgotten\.bias"):
        pyptk.check("mine")
    assert len(pyptk.check("mine", skip="gradients")) == 6
    with pytest.raises(UsageError, match="Did you mean gradients"):
        pyptk.check("mine", skip="gradient")
