"""One optimisation step, and the state that it changes."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from pyptk.engine.runner import Runner, seeded
from pyptk.engine.schedule import Schedule
from pyptk.tasks.base import Batch, Task


class Learner:
    def __init__(self, runner: Runner, task: Task[Any], schedule: Schedule) -> None:
        self.runner, self.task, self.schedule = runner, task, schedule
        trained = [parameter for parameter in runner.model.parameters() if parameter.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [parameter for parameter in trained if parameter.ndim > 1]},
            {"params": [parameter for parameter in trained if parameter.ndim <= 1], "weight_decay": 0.0},
        ]
        fused = runner.fabric.device.type in ("cpu", "cuda")
        self._optimizer = torch.optim.AdamW(groups, weight_decay=schedule.settings.weight_decay, fused=fused)

    def step(self, batch: Batch, number: int) -> Tensor:
        """Learn from a batch. Returns the loss on the device: reading it would make the host wait."""
        runner, schedule = self.runner, self.schedule
        for group in self._optimizer.param_groups:
            group["lr"] = schedule.learning_rate(number)
        phase = schedule.phase_at(number)
        if phase.name:
            runner.model.phase = phase.name  # type: ignore[assignment]
        runner.model.train()
        statistics = _norm_momenta(runner.model, schedule, number)
        with seeded(schedule.step_seed(number), runner.fabric.device), statistics:
            loss = self.task.loss(runner.logits(batch), batch, schedule.settings.label_smoothing)
            if extra_loss := getattr(runner.model, "extra_loss", None):
                loss = loss + extra_loss(number / schedule.steps)
            self._optimizer.zero_grad()
            runner.fabric.backward(loss)
            runner.fabric.strategy.optimizer_step(self._optimizer)
        return loss.detach()

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The optimiser's tensors, and the loss scaler's numbers."""
        moments = self._optimizer.state_dict()["state"]
        tensors = {f"{index}.{name}": value for index, values in moments.items() for name, value in values.items()}
        return tensors, self.runner.fabric.strategy.precision.state_dict()

    def restore(self, tensors: dict[str, Tensor], scaler: dict[str, Any]) -> None:
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, value in tensors.items():
            index, _, name = key.partition(".")
            moments[int(index)][name] = value
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": dict(moments)})
        if scaler:
            self.runner.fabric.strategy.precision.load_state_dict(scaler)


@contextmanager
def _norm_momenta(model: nn.Module, schedule: Schedule, step: int) -> Iterator[None]:
    momenta = {
        module: module.momentum
        for module in model.modules()
        if isinstance(module, nn.modules.batchnorm._BatchNorm) and module.momentum
    }
    scheduled = {usual: schedule.norm_momentum(step, usual) for usual in set(momenta.values())}
    for module, momentum in momenta.items():
        module.momentum = scheduled[momentum]
    try:
        yield
    finally:
        for module, momentum in momenta.items():
            module.momentum = momentum
