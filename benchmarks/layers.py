"""Each layer's fused form against its plain one, given the neighbours."""

import itertools
from collections.abc import Iterator
from functools import partial

import torch

from benchmarks import inputs, steps
from benchmarks.timing import OURS, Row, keep_freed_pages
from pyptk import ops, registry
from pyptk.contracts.plan import INPUT, Step

_CHANNELS = 64
_PLANS = {
    "convpoint": {"used": Step(count=256, k=16)},
    "set-abstraction": {"used": Step(count=256, sampler="farthest", k=32, radius=0.3)},
    "feature-propagation": {"coarse": Step(count=256, k=1), "used": Step(source="coarse", queries=INPUT, k=3)},
}


def rows(choice: inputs.Choice) -> Iterator[Row]:
    keep_freed_pages()
    for (layer, plan), (mode, training), clouds in itertools.product(_PLANS.items(), steps.MODES.items(), (1, 32)):
        if choice.wants(name := f"{layer}, {mode}"):
            near = ops.neighborhoods(plan, torch.from_numpy(inputs.shapes(clouds, 1024)).to(choice.device))["used"]
            features = torch.rand(*near.points.shape[:2], _CHANNELS, device=choice.device, requires_grad=True)
            jobs = {}
            for form, native in {OURS: True, "plain form": False}.items():
                module = registry.layers.create(layer, in_channels=_CHANNELS, out_channels=_CHANNELS, native=native)
                jobs[form] = steps.step(module.to(choice.device), partial(module, features, near), training=training)
            yield Row.raced(name, 1024 * clouds, jobs)
