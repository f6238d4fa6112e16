"""Trying a model against the contract, on synthetic clouds."""

import logging
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pyptk import ops, registry
from pyptk.api.configuration import Overrides, nested
from pyptk.cloud import COLOR_FIELDS
from pyptk.contracts import progress
from pyptk.contracts.card import ModelReference
from pyptk.contracts.config import Config, overlay
from pyptk.contracts.settings import parse, split_names
from pyptk.engine import model_file, models
from pyptk.engine.devices import OneDevice
from pyptk.engine.probes import SHAPES, synthetic_batch
from pyptk.engine.runner import Runner, plan_of, seeded
from pyptk.errors import CheckError, UsageError, first_line, listed, unknown_name
from pyptk.tasks import Batch, task_named

log = logging.getLogger(__name__)

_CPU = torch.device("cpu")
_POINTS = 96
_MOST_STEPS = 200
_FITTED = 0.9
_SHORT_STEP = 1e-8


@dataclass(frozen=True)
class Finding:
    """fault: what is wrong, or None if the check passed."""

    name: str
    fault: str | None = None


def check(
    model: str, *, recipe: str = "default", overrides: Overrides = (), skip: str | Collection[str] = ()
) -> list[Finding]:
    """Run every check on a registered model, with its recipe's settings. Raises `CheckError` if any fails."""
    plugin, skipped = registry.models.get(model), split_names(skip if isinstance(skip, str) else list(skip))
    if recipe not in ("default", *plugin.spec.recipes):
        raise UsageError(unknown_name("recipe", recipe, {"default", *plugin.spec.recipes}))
    for name in set(skipped) - _CHECKS.keys():
        raise UsageError(unknown_name("check", name, _CHECKS))
    config = parse(Config, overlay(plugin.spec.recipes.get(recipe, {}), nested(overrides)))
    reference = ModelReference(name=plugin.name, package=plugin.package, settings=plugin.stored_settings(config.model))
    subject = _Subject(reference, plugin.spec.task, config.train.learning_rate)
    model_for_size = subject.built()  # A wrong setting is the user's mistake, and no finding.
    try:
        _answers(subject, model_for_size, subject.batch())
    except Exception:  # Perhaps it needs as many points as its recipe gives it.
        subject.points = task_named(plugin.spec.task).settings_type(**config.samples).model_dump()["points"]
    findings = []
    with progress.track("Checking", len(_CHECKS) - len(set(skipped))) as advance, seeded(0, _CPU):
        for name in (name for name in _CHECKS if name not in skipped):
            try:
                _CHECKS[name](subject)
                findings.append(Finding(name))
            except Exception as error:  # Whatever a plugin raises is a finding.
                log.debug("The check '%s' failed.", name, exc_info=True)
                findings.append(Finding(name, _described(error)))
            advance(1)
    if any(finding.fault for finding in findings):
        raise CheckError(model, findings)
    return findings


class _FaultError(Exception):
    pass


def _require(holds: object, fault: str) -> None:
    if not holds:
        raise _FaultError(fault)


def _described(error: Exception) -> str:
    return str(error) if isinstance(error, _FaultError) else f"{type(error).__name__}: {first_line(error)}"


@contextmanager
def _in_case(case: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _FaultError(f"{case}: {_described(error)}") from error


def _close(first: Tensor, second: Tensor) -> bool:
    return bool((first - second).abs().max() <= 1e-4 * second.abs().max())


class _Subject:
    """Builds the model, and batches for it, with colours as features."""

    def __init__(self, reference: ModelReference, task: str, learning_rate: float) -> None:
        self.reference, self.learning_rate, self.per_point = reference, learning_rate, task_named(task).labels_points
        self._context = {"num_classes": SHAPES + 1, "dim": 3, **task_named(task).sample_context}
        self._host, self.points = OneDevice("cpu"), _POINTS

    def context(self, channels: int = 3) -> dict[str, Any]:
        return self._context | {"in_channels": channels, "channel_names": COLOR_FIELDS[:channels]}

    def built(self, seed: int = 0, channels: int = 3) -> nn.Module:
        return models.build_model(self.reference, self.context(channels), seed)

    def batch(self, clouds: int = 4, points: int = 0, channels: int = 3) -> Batch:
        return synthetic_batch(self.context(channels), clouds, points or self.points, per_point=self.per_point)

    def logits(self, model: nn.Module, batch: Batch, seed: int = 0) -> Tensor:
        with seeded(seed, _CPU):
            return Runner(model, self._host).logits(batch)

    def loss(self, model: nn.Module, batch: Batch, seed: int = 0) -> tuple[Tensor, Tensor]:
        """With the logits."""
        logits = self.logits(model, batch, seed)
        loss = nn.functional.cross_entropy(logits.flatten(0, -2), batch.labels.flatten())
        extra: Any = model.training and getattr(model, "extra_loss", None)
        return loss + (extra(0.5) if extra else 0), logits

    def gradients(self, model: nn.Module, batch: Batch, *, training: bool = True) -> tuple[float, dict[str, Tensor]]:
        """The loss, and the gradient of each parameter that has one."""
        model.zero_grad()
        loss, _ = self.loss(model.train(training), batch)
        loss.backward()
        found = {name: parameter.grad for name, parameter in model.named_parameters() if parameter.grad is not None}
        bad = [name for name, gradient in found.items() if not gradient.isfinite().all()]
        _require(not bad, f"the gradient is not finite for {listed(bad, 3)}")
        return loss.item(), found

    def steps(self, model: nn.Module, batch: Batch, count: int) -> Iterator[float]:
        """Train on the batch, yielding each step's accuracy."""
        optimizer = torch.optim.Adam(model.parameters(), self.learning_rate)
        for step in range(count):
            loss, logits = self.loss(model.train(), batch, step)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            yield float((logits.argmax(-1) == batch.labels).float().mean())

    def stirred(self) -> nn.Module:
        """After a few steps, so that no branch is hidden by weights that start at zero."""
        model = self.built()
        for _ in _phases(model):
            list(self.steps(model, self.batch(), 2))
        return model


def _phases(model: nn.Module) -> Iterator[None]:
    for phase in getattr(model, "phases", None) or [None]:
        if phase:
            model.phase = phase
        yield


def _shapes(subject: _Subject) -> None:
    for channels in (3, 0):
        with _in_case(f"with {channels} feature channels"), torch.no_grad():
            try:
                model = subject.built(channels=channels).eval()
            except UsageError:  # A model may need features, if it says so.
                continue
            for batch in (subject.batch(1, channels=channels), subject.batch(5, channels=channels)):
                logits, wanted = subject.logits(model, batch), (*batch.labels.shape, subject.context()["num_classes"])
                _require(isinstance(logits, Tensor), f"it gives a {type(logits).__name__}, not a tensor of logits")
                _require(logits.shape == wanted, f"the logits are {tuple(logits.shape)}, not {wanted}")
                shares = (logits >= 0).all() and _close(logits.sum(-1), torch.ones(()))
                _require(not shares, "it gives probabilities, not logits. Leave the softmax out")


def _gradients(subject: _Subject) -> None:
    model, batch = subject.stirred(), subject.batch()
    assert batch.features is not None
    doubled = batch._replace(points=batch.points.double(), features=batch.features.double())
    unused = {name for name, parameter in model.named_parameters() if parameter.requires_grad}
    for _ in _phases(model):
        unused -= subject.gradients(model, batch)[1].keys()
        precise = subject.built().double()
        precise.load_state_dict(model.state_dict())
        if hasattr(model, "phases"):
            precise.phase = model.phase
        try:
            subject.gradients(precise, doubled)
        except RuntimeError as error:
            log.info("It does not run in float64 (%s), so its gradients' values are not checked.", first_line(error))
            continue
        # Fast forms are for float32. Random draws may differ by precision: then only evaluation can be compared.
        for training in (True, False):
            loss, found = subject.gradients(model, batch, training=training)
            exact_loss, exact = subject.gradients(precise, doubled, training=training)
            if abs(loss - exact_loss) <= 1e-4 * abs(exact_loss):
                apart = _length(found[name] - exact[name] for name in exact) / (_length(exact.values()) or 1)
                _require(apart < 0.1, f"those in float32 are {apart:.0%} away from those in float64")
                break
        _finite_differences(subject, precise, doubled)
    _require(not unused, f"none reaches {listed(sorted(unused), 3)}")


def _finite_differences(subject: _Subject, model: nn.Module, batch: Batch) -> None:
    """A short step along the gradient changes the loss by its length."""
    before, gradients = subject.gradients(model, batch)
    length = _length(gradients.values())
    _require(length > 0, "they are all zero")
    with torch.no_grad():
        for name, gradient in gradients.items():
            model.get_parameter(name).add_(gradient, alpha=_SHORT_STEP / length)
        slope = (float(subject.loss(model.train(), batch)[0]) - before) / _SHORT_STEP
    _require(abs(slope - length) < 0.02 * length, f"they give a slope of {length:.4g}, and the loss has {slope:.4g}")


def _length(tensors: Iterable[Tensor]) -> float:
    return float(torch.cat([tensor.flatten() for tensor in tensors]).norm())


def _tiny_clouds(subject: _Subject) -> None:
    model, usual = subject.built(), subject.batch(2)
    cases = {f"with clouds of {size}": subject.batch(2, size) for size in (1, 2, 7)}
    for case, batch in (cases | {"with all points in one place": usual._replace(points=usual.points * 0)}).items():
        with _in_case(case):
            subject.gradients(model, batch)
            logits = _answers(subject, model, batch)
            _require(logits.shape[:-1] == batch.labels.shape, f"the logits are {tuple(logits.shape)}")
            _require(logits.isfinite().all(), "a logit is not finite")


@torch.no_grad()
def _answers(subject: _Subject, model: nn.Module, batch: Batch, seed: int = 0) -> Tensor:
    return subject.logits(model.eval(), batch, seed)


def _batch_independence(subject: _Subject) -> None:
    model, batch = subject.stirred(), subject.batch()
    together = _answers(subject, model, batch)
    for rows in ([2], [3, 0]):
        apart = _answers(subject, model, Batch(*(None if part is None else part[rows] for part in batch)))  # type: ignore[arg-type, index]
        _require(_close(apart, together[rows]), "a cloud's logits depend on the others. If it samples, use `seeds`")


def _seeding(subject: _Subject) -> None:
    first, second = subject.stirred(), subject.stirred()
    differing = [name for name, value in first.state_dict().items() if not value.equal(second.state_dict()[name])]
    _require(not differing, f"two runs with one seed differ, at {listed(differing, 3)}. Draw from torch's generator")
    batch = subject.batch()
    answers = _answers(subject, first, batch)
    _require(answers.equal(_answers(subject, first, batch)), "two predictions with one seed differ")
    if plan := plan_of(first):
        ahead = batch._replace(neighborhoods=ops.neighborhoods(plan, batch.points, batch.seeds))
        _require(_close(_answers(subject, first, ahead), answers), "its plan, executed ahead, gives other logits")


def _reloading(subject: _Subject) -> None:
    model, other, batch = subject.stirred(), subject.built(seed=1), subject.batch()
    with tempfile.TemporaryDirectory() as folder:
        model_file.save_tensors(Path(folder, "model"), model.state_dict(), {})
        models.load_weights(other, model_file.load_tensors(Path(folder, "model"))[0], "saved")
    same = _close(_answers(subject, other, batch), _answers(subject, model, batch))
    _require(same, "a reloaded model gives other logits. Make what it remembers a parameter or a buffer")


def _overfitting(subject: _Subject) -> None:
    model, batch = subject.built(), subject.batch(2 * SHAPES)
    for _ in _phases(model):
        fault = f"{_MOST_STEPS} steps on one batch did not get {_FITTED:.0%} of it right"
        for accuracy in subject.steps(model, batch, _MOST_STEPS):
            if accuracy >= _FITTED:
                if _settled_accuracy(subject, model, batch) >= _FITTED:
                    break
                fault = "it learns one batch in training mode, but gets it wrong in evaluation mode"
        else:
            raise _FaultError(fault)


@torch.no_grad()
def _settled_accuracy(subject: _Subject, model: nn.Module, batch: Batch) -> float:
    """In evaluation mode, once batch norm's running statistics are this batch's."""
    for module in model.modules():
        if isinstance(module, nn.modules.batchnorm._BatchNorm) and module.momentum:
            module.momentum = 1
    subject.logits(model.train(), batch)
    return float((_answers(subject, model, batch).argmax(-1) == batch.labels).float().mean())


_CHECKS: dict[str, Callable[[_Subject], None]] = {
    "shapes": _shapes,
    "gradients": _gradients,
    "tiny-clouds": _tiny_clouds,
    "batch-independence": _batch_independence,
    "seeding": _seeding,
    "reloading": _reloading,
    "overfitting": _overfitting,
}
