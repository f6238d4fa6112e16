"""One optimisation step, and the state that it changes."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from lightning_fabric import Fabric
from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from pyptk.engine.runner import Runner, seeded
from pyptk.engine.schedule import Schedule
from pyptk.tasks.base import Batch, Task


class Learner:
    def __init__(self, runner: Runner[Fabric], task: Task[Any], schedule: Schedule) -> None:
        self.runner, self.task, self.schedule = runner, task, schedule
        self._trained = trained = [parameter for parameter in runner.model.parameters() if parameter.requires_grad]
        groups: list[dict[str, Any]] = [
            {"params": [parameter for parameter in trained if parameter.ndim > 1]},
            {"params": [parameter for parameter in trained if parameter.ndim <= 1], "weight_decay": 0.0},
        ]
        fused = runner.host.device.type in ("cpu", "cuda")
        self._optimizer = torch.optim.AdamW(groups, weight_decay=schedule.settings.weight_decay, fused=fused)

    def step(self, batch: Batch, number: int) -> Tensor:
        """Learn from this rank's share of a batch. The loss stays on the device, or the host would wait."""
        runner, schedule = self.runner, self.schedule
        for group in self._optimizer.param_groups:
            group["lr"] = schedule.learning_rate(number)
        phase = schedule.phase_at(number)
        if phase.name:
            runner.model.phase = phase.name  # type: ignore[assignment]
        runner.model.train()
        norms = [module for module in runner.model.modules() if isinstance(module, _BatchNorm)]
        if number == (frozen := schedule.first_frozen_step(number)):
            runner.ranks.copy_first(runner.model.buffers())
        for norm in norms if number >= frozen else ():
            norm.eval()
        statistics = _norm_momenta(norms, schedule, number)
        with seeded(schedule.step_seed(number) ^ runner.ranks.own, runner.host.device), statistics:
            loss = self.task.loss(runner.logits(batch), batch, schedule.settings.label_smoothing)
            if runner.ranks.size > 1:
                loss = loss * runner.ranks.fraction(self.task.loss_weight(batch))
            if extra_loss := getattr(runner.model, "extra_loss", None):
                loss = loss + extra_loss(number / schedule.steps) * (len(batch.points) / schedule.batch_size)
            self._optimizer.zero_grad()
            runner.host.backward(loss)
            loss = runner.ranks.combine(self._trained, loss.detach())
            runner.host.strategy.optimizer_step(self._optimizer)
        return loss

    def state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        """The optimiser's tensors, and the loss scaler's numbers."""
        moments = self._optimizer.state_dict()["state"]
        tensors = {f"{index}.{name}": value for index, values in moments.items() for name, value in values.items()}
        return tensors, self.runner.host.strategy.precision.state_dict()

    def restore(self, tensors: dict[str, Tensor], scaler: dict[str, Any]) -> None:
        moments: dict[int, dict[str, Tensor]] = defaultdict(dict)
        for key, value in tensors.items():
            index, _, name = key.partition(".")
            moments[int(index)][name] = value
        self._optimizer.load_state_dict(self._optimizer.state_dict() | {"state": dict(moments)})
        if scaler:
            self.runner.host.strategy.precision.load_state_dict(scaler)


@contextmanager
def _norm_momenta(norms: list[_BatchNorm], schedule: Schedule, step: int) -> Iterator[None]:
    momenta = {norm: norm.momentum for norm in norms if norm.momentum}
    scheduled = {usual: schedule.norm_momentum(step, usual) for usual in set(momenta.values())}
    for module, momentum in momenta.items():
        module.momentum = scheduled[momentum]
    try:
        yield
    finally:
        for module, momentum in momenta.items():
            module.momentum = momentum
