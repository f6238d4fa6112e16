"""Layers and datasets from elsewhere, inside our networks."""

import pytest
import torch
from torch import nn

import pyptk
from pyptk import ops, registry
from pyptk.errors import PluginError


class Mean(nn.Module):
    def __init__(self, in_channels: int, out_channels: int, gain: float = 1.0):
        super().__init__()
        self.mix, self.gain = nn.Linear(in_channels + 3, out_channels), gain

    def forward(self, features, near):
        offsets = ops.gather(near.points, near.indices) - near.queries[:, :, None]
        return self.mix(torch.cat([self.gain * offsets, ops.gather(features, near.indices)], 3)).relu().mean(2)


def test_a_notebooks_layer_learns_inside_a_scene_network(tiles, tiny_scenes):
    registry.layers.register("mean", Mean)
    own = {"model.layer": "mean", "model.layer_settings.mean.gain": 2, "train.steps": 60}
    run = pyptk.train("convpoint-seg", tiles, overrides=tiny_scenes | own)
    assert run.scores["test"].overall_accuracy > 0.85
    assert {block.layer.gain for block in pyptk.load(run.path).model.blocks.values()} == {2}

    registry.layers._registered.clear()
    with pytest.raises(PluginError, match=r"layer 'mean'.*Register it again"):
        pyptk.load(run.path)


def test_a_model_keeps_the_layer_that_it_was_trained_with(trained):
    registry.layers.register("convpoint", Mean)
    assert pyptk.evaluate(trained.path).overall_accuracy == trained.scores["val"].overall_accuracy


def test_a_run_names_the_dataset_that_is_gone(tiny, make_object):
    items = [pyptk.Item(make_object(kind, seed), kind) for kind in ("ball", "rod") for seed in range(5)]
    registry.datasets.register("few", lambda: pyptk.Dataset(splits={"train": items}))
    run = pyptk.train("convpoint-cls", "few", epochs=1, overrides=tiny)
    registry.datasets._registered.clear()
    for verb in (pyptk.evaluate, pyptk.resume):
        with pytest.raises(PluginError, match=r"dataset 'few'.*Register it again"):
            verb(run.path)
