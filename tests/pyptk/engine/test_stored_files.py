"""Files made by earlier releases must open whole. A fixture is never regenerated: a new format adds one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch

import pyptk
from pyptk.engine import model_file
from pyptk.errors import DataError, PluginError

FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format-1"
MODEL = FORMAT_1 / "convpoint-cls.safetensors"


def test_a_format_1_classifier_predicts_as_it_did():
    assert MODEL.stat().st_size < 200_000
    answer = pyptk.load(MODEL, device="cpu").predict(FORMAT_1 / "object.xyz")
    assert answer.probabilities == pytest.approx(json.loads((FORMAT_1 / "object.json").read_text()), abs=1e-3)


@pytest.mark.parametrize("name", ["convpoint-seg", "convpoint-fusion"])
def test_a_format_1_scene_model_predicts_as_it_did(name):
    """The scene is synthetic. Its fields hold each model's answers from when it was stored."""
    assert (FORMAT_1 / f"{name}.safetensors").stat().st_size < 200_000
    scene, field = pyptk.read(FORMAT_1 / "scene.laz"), name.removeprefix("convpoint-")
    answer = pyptk.load(FORMAT_1 / f"{name}.safetensors", device="cpu").predict(FORMAT_1 / "scene.laz")
    assert (answer.labels == scene.fields[field]).mean() > 0.998
    assert abs(answer.confidence - scene.fields[f"{field}_percent"] / 100).mean() < 0.004


@pytest.mark.parametrize("name", ["pointnet2-3dnet", "pointnet2-part", "dela-cls"])
def test_other_format_1_models_predict_as_they_did(name):
    stored = json.loads((FORMAT_1 / "confidences.json").read_text())[name]
    predictor = pyptk.load(FORMAT_1 / f"{name}.safetensors", device="cpu")
    answer = predictor.predict(FORMAT_1 / "object.xyz", **stored["options"])
    assert np.ravel(answer.confidence)[:8] == pytest.approx(stored["confidence"], abs=1e-3)


def test_a_format_1_run_folder_resumes():
    shutil.copytree(FORMAT_1 / "stopped-run", "run")
    stopped = pyptk.load("run").card
    assert stopped.steps_done < stopped.steps
    run = pyptk.resume("run")
    assert pyptk.load("run").card.steps_done == stopped.steps
    assert pyptk.evaluate("run").confusion == run.scores["test"].confusion
    replayed = pyptk.train(config=FORMAT_1 / "stopped-run/config.toml", dry_run=True).config
    assert replayed.model.items() >= run.config.model.items()
    assert replayed.model_copy(update={"model": run.config.model}) == run.config


def altered(change):
    tensors, document = model_file.load_tensors(MODEL)
    change(document, tensors)
    model_file.save_tensors(Path("altered.safetensors"), tensors, document)
    return "altered.safetensors"


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda document, _: document.update(format_version=99), DataError, "Upgrade pyptk"),
        (lambda document, _: document.pop("card"), DataError, "damaged"),
        (lambda _, tensors: tensors.pop("head.bias"), DataError, "head.bias"),
        (
            lambda document, _: document["card"]["model"].update(package="ptk-x"),
            PluginError,
            "Install the package ptk-x",
        ),
        (lambda document, _: document["card"]["model"].update(name="os:abort"), PluginError, "not available"),
    ],
)
def test_unusable_model_files(change, error, message):
    with pytest.raises(error, match=message):
        pyptk.load(altered(change))


def test_other_files_are_not_taken_for_models():
    Path("cut.safetensors").write_bytes(MODEL.read_bytes()[:-10])
    safetensors.torch.save_file({"weight": torch.zeros(1)}, "foreign.safetensors")
    torch.save({}, "pickle.pt")
    for name in ("cut.safetensors", "foreign.safetensors", "pickle.pt", "absent", "."):
        with pytest.raises(DataError, match=name):
            pyptk.load(name)


def test_a_model_file_holds_no_path(trained, objects):
    assert objects.name.encode() not in trained.model_path.read_bytes()
