"""One step of a network or a layer, as a job."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from benchmarks.timing import Job

MODES = {"training": True, "inference": False}


def step(module: nn.Module, forward: Callable[[], Tensor], *, training: bool) -> Job:
    """forward: gives logits, which training fits to random labels. On CUDA, it runs in bf16, as the trainer does."""
    device = next(module.parameters()).device
    optimizer = torch.optim.AdamW(module.parameters(), fused=True)

    def job() -> None:
        with torch.set_grad_enabled(training), torch.autocast("cuda", torch.bfloat16, device.type == "cuda"):
            logits = forward().flatten(0, -2)
            if training:
                optimizer.zero_grad()
                labels = torch.randint(logits.shape[1], logits.shape[:1], device=device)
                loss = nn.functional.cross_entropy(logits, labels)
                loss = loss + module.extra_loss(0.5) if hasattr(module, "extra_loss") else loss
        if training:
            loss.backward()
            optimizer.step()
        torch.get_device_module(device).synchronize()

    module.train(training)
    return job


def network_step(
    model: nn.Module, points: Tensor, features: Tensor | None, *, training: bool, **keywords: Tensor
) -> Job:
    """With the neighbour search, on points that no earlier call has seen."""
    return step(model, lambda: model(points + 1e-4 * torch.randn_like(points), features, **keywords), training=training)
