import csv
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import pyptk
from pyptk import registry
from pyptk.engine.run_folder import RunFolder
from pyptk.errors import DataError, Interrupted, PluginError, TrainingError, UsageError


class TinyPointNet(torch.nn.Module):
    def __init__(self, in_channels=0, num_classes=3, width: int = 16):
        super().__init__()
        self.each = torch.nn.Sequential(torch.nn.Linear(3, width), torch.nn.ReLU())
        self.head = torch.nn.Linear(width, num_classes)

    def forward(self, points, features):
        return self.head(self.each(points).amax(1))


@pytest.fixture
def train(objects, tiny):
    def run(dataset=objects, overrides=None, **options):
        length = {} if "minutes" in options else {"epochs": 2}
        return pyptk.train("convpoint-cls", dataset, overrides=tiny | (overrides or {}), **(length | options))

    return run


def same_weights(first, second):
    first, second = load_file(first.model_path), load_file(second.model_path)
    return all(tensor.equal(second[name]) for name, tensor in first.items())


def losses(run):
    return [row["loss"] for row in csv.DictReader((run.path / "metrics.csv").read_text().splitlines())]


def test_it_learns(trained, make_object):
    assert trained.scores["val"].overall_accuracy == 1
    assert len(losses(trained)) == 40
    predictor = pyptk.load(trained.model_path)
    assert [predictor.predict(make_object(kind, 999)).label for kind in predictor.classes] == ["ball", "disc", "rod"]


def test_weights_depend_on_the_seed_alone(train):
    state = torch.get_rng_state()
    first = train()
    assert torch.get_rng_state().equal(state)
    torch.rand(5)
    assert same_weights(first, train(overrides={"train.workers": 2}))
    assert not same_weights(first, train(seed=1))


def test_workers_can_be_spawned(train, objects, tiny, python):
    python(
        "import multiprocessing, pyptk; multiprocessing.set_start_method('spawn');"
        f"pyptk.train('convpoint-cls', {str(objects)!r}, epochs=2, output='spawned', "
        f"overrides={tiny | {'train.workers': 1, 'train.validation': 0}})"
    )
    assert same_weights(train(overrides={"train.validation": 0}), pyptk.Run(Path("spawned"), None, {}, None))


def test_a_timed_run_records_its_steps_and_its_config_replays_it(train):
    timed = train(minutes=0.02, recipe="paper", classes="ball,rod")
    assert (timed.config.train.epochs, timed.config.train.learning_rate) == (None, 0.01)
    assert pyptk.load(timed.path).card.steps == timed.config.train.steps
    assert same_weights(timed, pyptk.train(config=timed.path / "config.toml"))


def test_ctrl_c_saves_and_resuming_changes_nothing(train, stop_at):
    unbroken = train(epochs=3)
    stop_at(5)
    with pytest.raises(Interrupted):
        train(epochs=3, output="run")
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    assert pyptk.load("run").card.steps_done == 6
    resumed = pyptk.resume("run")
    assert same_weights(unbroken, resumed)
    assert losses(unbroken) == losses(resumed)
    assert pyptk.resume("run").scores == unbroken.scores


def test_resuming_follows_moved_data_and_refuses_changed_data(train, objects, stop_at):
    shutil.copytree(objects, "data")
    stop_at(1)
    with pytest.raises(Interrupted):
        train("data", output="run")
    Path("data").rename("moved")
    np.save("moved/ball/new.npy", np.eye(3))
    with pytest.raises(DataError, match="has changed"):
        pyptk.resume("run", data="moved")
    Path("moved/ball/new.npy").unlink()
    assert pyptk.resume("run", data="moved").scores["val"] == pyptk.evaluate("run")


def test_a_run_is_replaced_only_when_asked_and_only_once_the_data_is_good(train):
    first = train(output="run")
    Path("run/notes.txt").write_text("mine")
    before = first.model_path.read_bytes()
    with pytest.raises(UsageError, match="--overwrite"):
        train(output="run")
    with pytest.raises(UsageError, match="Unknown class"):
        train(output="run", overwrite=True, classes="ball,cube")
    with RunFolder(first.path).locked(), pytest.raises(UsageError, match="Another process"):
        train(output="run", overwrite=True)
    assert first.model_path.read_bytes() == before
    train(output="run", overwrite=True, init_from="run")
    assert first.model_path.read_bytes() != before
    assert Path("run/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("classes", "kept_head"), [("ball,disc,rod", True), ("ball,rod", False), ("rod,disc,ball", False)]
)
def test_new_classes_get_a_new_head(trained, objects, classes, kept_head):
    frozen = {"train.learning_rate": 1e-12, "train.steps": 1}
    run = pyptk.train("convpoint-cls", objects, init_from=trained.path, classes=classes, overrides=frozen)
    old, new = load_file(trained.model_path), load_file(run.model_path)
    torch.testing.assert_close(new["blocks.cv2.layer.weight"], old["blocks.cv2.layer.weight"])
    assert torch.allclose(new["head.weight"][0], old["head.weight"][0]) == kept_head


def test_weights_of_another_network_are_refused(train, trained):
    with pytest.raises(UsageError, match="does not fit"):
        train(init_from=trained.path, overrides={"model.widths": [8, 8]})


def test_divergence_is_an_error_and_is_not_saved(train):
    with pytest.raises(TrainingError, match="learning_rate"):
        train(output="run", overrides={"train.learning_rate": 1e30, "train.checkpoint_seconds": 0})
    assert all(tensor.isfinite().all() for tensor in load_file("run/checkpoint.safetensors").values())


def test_a_dry_run_writes_nothing(train):
    assert train(dry_run=True).scores == {}
    assert not Path("runs").exists()


def test_module_and_dataset_objects(make_object):
    items = [pyptk.Item(make_object(kind, seed), kind) for kind in ("ball", "disc", "rod") for seed in range(5)]
    module = TinyPointNet()
    run = pyptk.train(module, pyptk.Dataset(splits={"train": items}), epochs=60, overrides=["train.learning_rate=0.03"])
    assert run.scores["val"].overall_accuracy == 1
    with pytest.raises(PluginError, match="model=module"):
        pyptk.load(run.path)
    assert pyptk.load(run.path, model=TinyPointNet()).model.head.weight.equal(module.head.weight)


def test_a_registered_module_is_rebuilt_with_its_settings(objects):
    registry.models.register("mine", TinyPointNet)
    run = pyptk.train("mine", objects, epochs=1, overrides=["model.width=5"])
    assert pyptk.load(run.path).model.head.in_features == 5


def test_2d_points_with_features(train):
    rng = np.random.default_rng(0)
    clouds = [pyptk.PointCloud(rng.random((30, 2)), {"intensity": rng.random(30) + seed % 2}) for seed in range(16)]
    items = [pyptk.Item(cloud, ("dark", "bright")[seed % 2]) for seed, cloud in enumerate(clouds)]
    predictor = pyptk.load(train(pyptk.Dataset(splits={"train": items}), epochs=40).path)
    assert [predictor.predict(cloud).label for cloud in clouds[:2]] == ["dark", "bright"]
    with pytest.raises(DataError, match="lacks intensity"):
        predictor.predict(clouds[0].positions)


def test_later_settings_win(objects):
    Path("settings").mkdir()
    Path("settings/link").symlink_to(objects)
    Path("settings/run.toml").write_text(
        "\ufeffrecipe = 'paper'\r\nseed = 5\r\n[model]\r\nname = 'convpoint-cls'\r\nwidths = [4, 4, 4, 4, 4]\r\n"
        "[dataset]\r\npath = 'link'\r\n[train]\r\nminutes = 9\r\nbatch_size = 4\r\nvotes = 3\r\n"
    )
    config = pyptk.train(config="settings/run.toml", epochs=1, overrides=["train.votes = 5"], dry_run=True).config
    train = config.train
    assert (config.seed, train.schedule, train.batch_size, train.votes) == (5, "steps", 4, 5)
    assert (train.epochs, train.minutes, config.dataset["path"]) == (1, None, str(objects))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"overrides": ["train.learning_rte=1"]}, "Did you mean train.learning_rate"),
        ({"overrides": ["batch_size=4"]}, "Did you mean train.batch_size"),
        ({"overrides": ["samples.pionts=4"]}, "Did you mean samples.points"),
        ({"overrides": ["dataset.tset=4"]}, "Did you mean dataset.test"),
        ({"overrides": ["train.batch_size=1"]}, "train.batch_size = 1"),
        ({"overrides": ["train=1"]}, "train = 1"),
        ({"overrides": ["model=1"]}, "model = 1"),
        ({"overrides": ["epochs"]}, "key=value"),
        ({"epochs": 1, "minutes": 1}, "length once"),
        ({"epochs": 0}, "train.epochs = 0"),
        ({"recipe": "papr"}, "Did you mean paper"),
        ({"output": "/dev/null/run"}, "Cannot write"),
    ],
)
def test_mistakes_are_named_before_the_work(options, message, monkeypatch):
    monkeypatch.setattr("pyptk.api.runs.open_dataset", None)
    with pytest.raises(UsageError, match=message):
        pyptk.train("convpoint-cls", "shapes", **options)


def test_a_folder_named_like_a_dataset_is_not_passed_over(train, objects):
    Path("shapes").symlink_to(objects)
    with pytest.raises(UsageError, match="both a dataset and a folder"):
        train("shapes")
    assert list(train("./shapes").scores["val"].per_class) == ["ball", "disc", "rod"]


def test_a_test_split_that_was_trained_on_is_flagged(train, objects, caplog):
    shutil.copytree(objects, "data/train")
    shutil.copytree(objects / "rod", "data/test/rod")
    train("data", dry_run=True)
    assert "of the test split are also training data" in caplog.text


def test_what_the_first_model_was_trained_on_stays_out_of_validation(trained, objects):
    settings = {"train.validation": 0.5, "samples.points": 64}
    run = pyptk.train("convpoint-cls", objects, epochs=1, init_from=trained.path, overrides=settings)
    assert run.scores["val"].count <= trained.scores["val"].count
    assert pyptk.load(run.path).card.data.digests() >= pyptk.load(trained.path).card.data.digests()


def test_a_config_file_that_is_not_a_runs_is_never_replaced(train):
    Path("config.toml").write_text("mine = 1")
    with pytest.raises(UsageError, match="not from a run"):
        train(output=".", overwrite=True)
    assert Path("config.toml").read_text() == "mine = 1"


def test_a_run_and_its_predictions_inside_the_data_are_not_data(train, objects):
    shutil.copytree(objects, "data")
    pyptk.predict(train("data", output="data/run").path, "data/rod", output="data/rod")
    assert Path("data/rod/predictions.csv").exists()
    assert pyptk.load(train("data").path).classes == ["ball", "disc", "rod"]


def test_a_default_that_json_cannot_hold_is_left_to_the_factory(objects):
    def factory(num_classes, kind: type = TinyPointNet):
        return kind(num_classes=num_classes)

    registry.models.register("by-kind", factory)
    assert isinstance(pyptk.load(pyptk.train("by-kind", objects, epochs=1).path).model, TinyPointNet)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("minutes = 1,5", "Write decimals with a point"),
        ('path = "C:\\Users\\me"', "single quotes"),
        ("name = shapes", "plain quotes"),
        ("name = “shapes”", "plain quotes"),
        ("seed =\xa03", r"seed =\\xa03"),
    ],
)
def test_a_mistyped_config_line_is_shown_with_its_remedy(line, cause):
    Path("a.toml").write_text(f"[train]\r\n{line}\r\n", encoding="utf-8")
    with pytest.raises(pyptk.PtkError, match=cause):
        pyptk.train(config="a.toml")
