import csv
import dataclasses
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import pyptk
from pyptk.contracts.config import Training
from pyptk.engine.learner import Learner
from pyptk.engine.runner import Runner
from pyptk.engine.schedule import Schedule
from pyptk.errors import Interrupted, UsageError
from pyptk.tasks import Classification

PHASES = {"clean": {}, "noisy": {"learning_rate": 0.002, "samples": {"jitter": 0.5, "val_jitter": 0.25}}}


@pytest.fixture
def train(objects, tiny):
    def run(output="run", **changes):
        table = {"steps": 40, "phases": PHASES, "validate_every": 2, "patience": 2} | changes
        return pyptk.train("convpoint-cls", objects, output=output, overrides=tiny | {"train": table}, overwrite=True)

    return run


@pytest.fixture
def peaked(monkeypatch):
    """Validation scores by the step: they peak at steps 4 and 14. Also gives the weights after each step."""
    accuracies, weights = {2: 0.5, 4: 0.9, 6: 0.9, 8: 0.7, 10: 0.3, 12: 0.2, 14: 0.4}, {}
    step, score = Learner.step, Classification.score

    def noting_step(self, batch, number):
        loss = step(self, batch, number)
        weights[number + 1] = weights["last"] = {k: v.clone() for k, v in self.runner.model.state_dict().items()}
        weights["step"] = number + 1
        return loss

    def scripted(*arguments, **keywords):
        return dataclasses.replace(score(*arguments, **keywords), overall_accuracy=accuracies.get(weights["step"], 0))

    monkeypatch.setattr(Learner, "step", noting_step)
    monkeypatch.setattr(Classification, "score", scripted)
    return weights


def test_each_phase_stops_on_its_own_validation_and_keeps_its_best(train, peaked):
    run = train()
    rows = list(csv.DictReader((run.path / "metrics.csv").read_text().splitlines()))
    assert [(int(row["step"]), row["phase"]) for row in rows] == [
        (step, "clean" if step <= 8 else "noisy") for step in range(2, 19, 2)
    ]
    for name, step in (("phase-clean", 4), ("phase-noisy", 14), ("model", 14)):
        torch.testing.assert_close(load_file(run.path / f"{name}.safetensors"), peaked[step], rtol=0, atol=0)
        card = pyptk.load(run.path / f"{name}.safetensors").card
        assert card.steps == card.steps_done
    assert (peaked[9]["head.weight"] - peaked[4]["head.weight"]).abs().max() < 0.004


@pytest.mark.parametrize("step", [5, 7, 15])
def test_resuming_in_any_phase_changes_nothing(train, peaked, stop_at, step):
    unbroken = load_file(train("unbroken").model_path)
    stop_at(step)
    with pytest.raises(Interrupted):
        train()
    torch.testing.assert_close(load_file(pyptk.resume("run").model_path), unbroken, rtol=0, atol=0)
    assert pyptk.load("run").card.steps == 18


def test_a_phase_changes_training_and_validation_but_not_the_final_scores(train, monkeypatch):
    seen, logits = [], Runner.logits

    def noting(self, batch):
        seen.append((self.model.training, batch.points.norm(dim=2).max().item() > 1.001))
        return logits(self, batch)

    monkeypatch.setattr(Runner, "logits", noting)
    run = train(steps=2, patience=None)
    assert seen == [(True, False), (False, False), (True, True), (False, True), (False, False)]
    assert pyptk.train(config=run.path / "config.toml", dry_run=True).config.train == run.config.train


def test_a_new_run_takes_the_old_phases_files_away(train):
    train(steps=2)
    Path("run/checkpoint.safetensors").unlink()
    train(steps=2, phases={})
    assert not list(Path("run").glob("phase-*"))
    Path("mine").mkdir()
    Path("mine/phase-clean.safetensors").write_text("mine")
    with pytest.raises(UsageError, match="not from a run"):
        train("mine")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"validation": 0}, "patience follows validation"),
        ({"phases": {"a": {"samples": {"jiter": 1}}}}, "Did you mean jitter"),
        ({"phases": {"a": {"samples": {"points": 9}}}}, "a phase can change"),
        ({"phases": {"a": {"samples": {"jitter": -1}}}}, r"train\.phases\.a\.samples\.jitter"),
        ({"phases": {"../a": {}}}, "pattern"),
    ],
)
def test_impossible_phases_are_refused(train, changes, cause):
    with pytest.raises(UsageError, match=cause):
        train(**changes)


@pytest.mark.parametrize("batch_size", [16, 32])
def test_the_staircase_counts_samples(batch_size):
    published = {"schedule": "staircase", "warmup": 0, "least_learning_rate": 1e-5, "norm_staircase": True}
    schedule = Schedule(Training(batch_size=batch_size, learning_rate=1e-3, **published), 1000, 0, 10**6)
    steps = [samples // batch_size for samples in (0, 199_999, 200_000, 400_000, 4_000_000)]
    np.testing.assert_allclose([schedule.learning_rate(step) for step in steps], [1e-3, 1e-3, 7e-4, 4.9e-4, 1e-5])
    assert [schedule.norm_momentum(step, 0.1) for step in steps] == [0.5, 0.5, 0.25, 0.125, 0.01]


def test_a_models_own_loss_is_added(objects, tiny):
    class Pulled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.head, self.spare, self.shares = torch.nn.Linear(3, 3), torch.nn.Parameter(torch.zeros(())), []

        def forward(self, points, features):
            return self.head(points.amax(1))

        def extra_loss(self, progress):
            self.shares.append(progress)
            return (self.spare - 1) ** 2

    model = Pulled()
    pyptk.train(model, objects, overrides={"train.steps": 4})
    assert model.shares == [0, 0.25, 0.5, 0.75]
    assert model.spare > 0
