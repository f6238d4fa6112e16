import json
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load_file

import pyptk
from ptk_datasets.solids import box


@pytest.fixture
def small(tiny):
    return [word for key, value in tiny.items() for word in ("--set", f"{key}={value}")]


def test_training_ends_with_scores_and_commands_that_work(ptk, objects, small):
    code, out, err = ptk("train", "convpoint-cls", objects, "--epochs", 2, "-o", "my run; $x", *small)
    assert code == 0
    assert "Epoch 2 of 2" in err
    summary, _, evaluate, predict = out.splitlines()
    assert summary.startswith("Validation (3 objects, 2 votes): accuracy")
    assert ptk(*shlex.split(evaluate)[1:])[1].endswith(summary + "\n")
    assert ptk(*shlex.split(predict)[1:-1], objects / "rod/0.xyz")[0] == 0


def test_json_is_all_of_standard_output(ptk, trained, objects):
    def document(*arguments):
        code, out, _ = ptk(*arguments, "--json")
        assert code == 0
        return json.loads(out)

    scores = document("evaluate", trained.path, "--votes", 3)
    assert scores.keys() >= {"overall_accuracy", "mean_accuracy", "mean_iou", "per_class", "confusion", "count"}
    assert scores["votes"] == 3
    (row,) = document("predict", trained.path, objects / "rod/1.npy")
    assert (row["path"], row["label"]) == (str(objects / "rod/1.npy"), "rod")
    assert list(document("list")) == ["models", "layers", "datasets"]
    assert list(document("list", "layers")) == ["layers"]
    Path("a.csv").write_text("x,y,z,class\n1,2,3,6\n4,0,9,6\nnan,0,0,65\n")
    expected = {"points": 3, "min": [1, 0, 3], "max": [4, 2, 9], "classes": {"6": 2, "65": 1}, "non_finite": 1}
    assert document("info", "a.csv")[0].items() >= expected.items()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train convpoint shapes", "convpoint-cls"),
        ("train convpoint-cls modelnet4", "modelnet40"),
        ("train convpoint-cls", "Name a dataset"),
        ("train", "Name a model"),
        ("train convpoint-cls no/folder", "no/folder"),
        ("train convpoint-cls modelnet40 --data nowhere", "nowhere"),
        ("train convpoint-cls shapes --config absent.toml", "absent.toml"),
        ("train --resume nowhere", "nowhere"),
        ("train --resume run --epochs 3", "--init-from"),
        ("evaluate nowhere", "nowhere"),
        ("predict {run} absent.xyz", "absent.xyz"),
        ("predict {run} absent.xyz --votes 0", "votes"),
        ("predict {run} absent.xyz --confidence", "not an option"),
        ("submission {run}", "no clouds for a benchmark"),
        ("train convpoint-seg shapes", "is a dataset for classification"),
        ("train convpoint-fusion town --part run", "NAME=MODEL"),
        ("info .", "no files"),
    ],
)
def test_a_mistake_is_one_line(ptk, trained, line, message):
    code, out, err = ptk(*line.format(run=trained.path).split())
    assert (code, out, len(err.splitlines())) == (1, "", 1)
    assert message in err


def test_names_cannot_steer_the_terminal(ptk):
    Path("\x1b[31m[bold]red.xyz").write_text("1 2 3")
    assert ptk("info", ".")[1].startswith(r"\x1b[31m[bold]red.xyz")


def test_labelling_a_folder_with_a_bad_file(ptk, trained_on_tiles, tiles):
    Path("bad.laz").write_text("not a tile")
    code, out, err = ptk("predict", trained_on_tiles.path, "bad.laz", tiles / "test", "--max-memory", "1GiB")
    assert code == 1
    assert out.startswith("labelled/c.laz: ")
    assert "bad.laz" in err.splitlines()[-1]
    code, out, _ = ptk("evaluate", trained_on_tiles.path, "labelled", "--json")
    assert json.loads(out)["overall_accuracy"] == 1


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_process_resumes_to_the_same_weights(ptk, trained, objects, small, stop, code):
    options = ["--epochs", "40", "-o", "run", *small, "--set", "train.checkpoint_seconds=0"]
    command = [sys.executable, "-m", "ptk_cli", "train", "convpoint-cls", objects, *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("Epoch 3 ") for line in process.stderr)
        time.sleep(0.02)
        process.send_signal(stop)
        farewell = process.stderr.read()
    assert process.returncode == code
    assert "Traceback" not in farewell
    assert stop == signal.SIGKILL or "ptk train --resume run" in farewell
    assert 0 < pyptk.load("run").card.steps_done < 160

    assert ptk("train", "--resume", "run")[0] == 0
    resumed = load_file("run/model.safetensors")
    assert all(tensor.equal(resumed[name]) for name, tensor in load_file(trained.model_path).items())
    assert not list(Path("run").glob(".*"))


def test_from_meshes_to_objects_on_a_table(ptk, save_mesh, make_frame, tiny_views):
    save_mesh("cad/brick.stl", [box((160, 80, 50), (0, 0, 0))])
    save_mesh("cad/post.stl", [box((50, 50, 150), (0, 0, 0))])
    np.save("frame.npy", make_frame([box((0.16, 0.08, 0.05), (0, 0.8, 0))])[0])
    code, out, _ = ptk("render", "cad", "--views", 20, "--points", 200, "--units", "MM", "-o", "my views", "--json")
    assert (code, json.loads(out)["views"]) == (0, 40)
    settings = [word for key, value in tiny_views.items() for word in ("--set", f"{key}={value}")]
    code, out, _ = ptk("train", "pointnet2-3dnet", "my views", "-o", "run", *settings)
    assert code == 0
    assert "Validation (4 fresh views of the training meshes" in out
    code, out, _ = ptk("predict", "run", "frame.npy", "--tabletop", "--json")
    (row,) = json.loads(out)
    assert row.keys() >= {"path", "label", "confidence", "top", "position", "indices"}
    plane = ",".join(map(str, row["plane"]))
    code, out, _ = ptk("predict", "run", "frame.npy", "--tabletop", "--plane", plane, "--reject-below", 1, "--largest")
    assert (code, out.split()[:2]) == (0, ["frame.npy", "unknown"])
