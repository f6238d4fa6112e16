import pytest
import torch
from lightning_fabric import Fabric
from lightning_fabric.accelerators import CPUAccelerator
from lightning_fabric.strategies import SingleDeviceStrategy

from pyptk import registry
from pyptk.contracts.config import Config, Training
from pyptk.data.folder import object_folder
from pyptk.engine.budget import Pace, measure_pace
from pyptk.engine.fabric import make_fabric
from pyptk.engine.learner import Learner
from pyptk.engine.runner import Runner
from pyptk.engine.schedule import Schedule
from pyptk.errors import UsageError
from pyptk.tasks import Classification


@pytest.fixture(scope="module")
def prepared(objects):
    return Classification.prepare(object_folder(objects), Config(samples={"points": 64}))


def learner_on(fabric, prepared, steps=30, **more):
    task, splits = prepared
    torch.manual_seed(0)
    sizes = {"widths": [8, 16], "points": [16, 1], "neighbors": [8, 16], "dropout": 0.1}
    model = registry.models.create("convpoint-cls", **task.model_context(), **sizes)
    settings = Training(steps=steps, batch_size=16, learning_rate=0.02, label_smoothing=0, **more)
    return Learner(Runner(model, fabric, workers=0), task, Schedule.of(settings, len(splits["train"]), 0))


def losses(learner, samples):
    batches = learner.runner.training_batches(samples, learner.schedule.batches(samples, 0), learner.schedule.steps)
    return torch.stack([learner.step(batch, number) for number, batch in enumerate(batches)])


def test_a_step_never_reads_from_the_device(prepared):
    """The meta device has no values to read, and refuses tensors left on the host."""

    class Meta(CPUAccelerator):
        def setup_device(self, device):
            pass

    learner = learner_on(Fabric(strategy=SingleDeviceStrategy("meta"), accelerator=Meta()), prepared, steps=2)
    assert losses(learner, prepared[1]["train"]).is_meta
    assert all(parameter.grad.is_meta for parameter in learner.runner.model.parameters())


@pytest.mark.parametrize(
    ("device", "precision"),
    [
        ("cpu", "bf16-mixed"),
        *(pytest.param("cuda", precision, marks=pytest.mark.cuda) for precision in ("auto", "16-mixed")),
    ],
)
def test_mixed_precision_learns_from_full_precision_positions(prepared, device, precision):
    learner = learner_on(make_fabric(device, precision), prepared)
    seen = set()
    learner.runner.model.blocks["cv1"].layer.register_forward_hook(
        lambda layer, inputs, output: seen.add((inputs[1].points.itemsize, output.itemsize))
    )
    found = losses(learner, prepared[1]["train"])
    assert seen == {(4, 2)}
    assert found[-5:].mean() < found[0] / 2


def test_a_missing_device_is_a_clear_error():
    for device in ("cuda:99", "tpu"):
        with pytest.raises(UsageError, match=device):
            make_fabric(device)


def test_batches_are_whole_and_resume_anywhere(prepared):
    samples = prepared[1]["train"]
    schedule = Schedule.of(Training(epochs=3, batch_size=16), len(samples), seed=0)
    batches = list(schedule.batches(samples, 0))
    assert (len(samples), [len(batch) for batch in batches]) == (33, [16] * 6)
    assert len({index for index, _ in batches[0] + batches[1]}) == 32
    assert list(schedule.batches(samples, 3)) == batches[3:]


def test_the_published_staircase():
    settings = Training(**registry.models.get("convpoint-cls").spec.recipes["paper"]["train"])
    schedule = Schedule.of(settings, items=16, seed=0)
    assert [schedule.learning_rate(epoch) for epoch in (0, 29, 30, 60, 99)] == pytest.approx(
        [1e-3, 1e-3, 1e-4, 1e-5, 1e-6]
    )


def test_minutes_cover_validation_and_the_final_scores():
    schedule = Schedule.of(Training(batch_size=10, votes=8), items=1000, seed=0)
    splits = {"train": range(1000), "val": range(100), "test": range(400)}
    # Of 588 s, 40 go to the final votes, and 11 validations take 1 s each.
    assert Pace(step=0.5, vote=0.01).steps_within(600, schedule, splits) == 1074
    assert Pace(step=0.5, vote=0.01).steps_within(-3, schedule, splits) == 1


def test_frozen_norms_keep_their_statistics_and_the_weights_learn_on(prepared):
    learner = learner_on(make_fabric("cpu"), prepared, steps=4, frozen_norm=0.5)
    norm, samples, states = learner.runner.model.blocks["cv1"].norm, prepared[1]["train"], []
    for number, batch in enumerate(learner.runner.training_batches(samples, learner.schedule.batches(samples, 0), 4)):
        learner.step(batch, number)
        states.append((norm.running_mean.sum().item(), norm.weight.sum().item()))
    means, gains = zip(*states, strict=True)
    assert means[0] != means[1] == means[2] == means[3]
    assert len(set(gains)) == 4


def test_timing_leaves_the_model_alone(prepared):
    learner = learner_on(make_fabric("cpu"), prepared)
    before = {name: tensor.clone() for name, tensor in learner.runner.model.state_dict().items()}
    schedule = Schedule.of(Training(minutes=0.01), 30, 0)
    measure_pace(learner.runner, learner.task, schedule, prepared[1]["train"])
    torch.testing.assert_close(learner.runner.model.state_dict(), before, rtol=0, atol=0)


def test_each_phase_has_its_share_of_the_steps_and_its_own_learning_rate():
    schedule = Schedule.of(Training(epochs=10, batch_size=2, warmup=0), 20, 0, {"a": 1, "b": 1, "c": 0.4})
    assert [(phase.name, phase.steps) for phase in schedule.phases] == [("a", 100), ("b", 100), ("c", 40)]
    rates = [schedule.learning_rate(step) for step in range(schedule.steps)]
    assert [step for step, rate in enumerate(rates) if rate == max(rates)] == [0, 100, 200]
    assert [phase.steps for phase in Schedule.of(Training(steps=1), 20, 0, schedule.shares).phases] == [1, 1, 1]
