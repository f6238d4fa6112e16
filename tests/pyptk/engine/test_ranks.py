"""Several CPU processes in one run."""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

import pyptk
from pyptk import registry
from pyptk.errors import Interrupted, TrainingError, UsageError

SCRIPT = """
import json, sys, pyptk, safetensors.torch
from pyptk.engine.trainer import Trainer

def fit(self, *arguments, original=Trainer.fit):
    state = original(self, *arguments)
    safetensors.torch.save_file(self._model.state_dict(), f"rank-{self._learner.runner.ranks.own}")
    return state

Trainer.fit = fit
run = pyptk.train(**json.loads(sys.argv[1]))
print(json.dumps([run.rank, run.scores["test"].confusion]))
"""


def assert_equal_weights(first, second):
    torch.testing.assert_close(load_file(first), load_file(second), rtol=0, atol=0)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def two_nodes(launcher, *arguments):
    """Each node's exit code, standard output and standard error. arguments: of `train`, for each."""
    Path("script.py").write_text(SCRIPT)
    port, nodes = free_port(), []
    for node, own in enumerate(arguments):
        command, variables = [sys.executable], {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
        if launcher == "torchrun":
            command += ["-m", "torch.distributed.run", "--nnodes=2", f"--node-rank={node}"]
            command += ["--master-addr=127.0.0.1", f"--master-port={port}"]
        else:
            slurm = {
                "NTASKS": 2,
                "STEP_NUM_TASKS": 2,
                "STEP_NUM_NODES": 2,
                "PROCID": node,
                "NODEID": node,
                "LOCALID": 0,
            }
            variables |= {f"SLURM_{name}": str(value) for name, value in slurm.items()}
            variables |= {"SLURM_NODELIST": "127.0.0.1", "MASTER_PORT": port}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        nodes.append(subprocess.Popen([*command, "script.py", json.dumps(own)], env=os.environ | variables, **pipes))
    outputs = [node.communicate(timeout=120) for node in nodes]
    return [(node.returncode, *output) for node, output in zip(nodes, outputs, strict=True)]


@pytest.fixture(scope="module")
def asked(tiles, tiny_scenes):
    settings = tiny_scenes | {"train.steps": 12, "train.batch_size": 5, "train.frozen_norm": 0.3}
    return {"model": "convpoint-seg", "dataset": str(tiles), "overrides": settings}


@pytest.fixture(scope="module")
def local(asked, tmp_path_factory):
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    variables = dict(os.environ)
    run = pyptk.train(**asked, devices=2, output=tmp_path_factory.mktemp("run"))
    assert (torch.get_num_threads(), dict(os.environ)) == (2, variables)
    torch.set_num_threads(threads)
    return run


@pytest.fixture
def two_threads():
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(threads)


def test_scores_are_those_of_one_process(local):
    assert pyptk.evaluate(local.path) == local.scores["test"]
    # Resuming a finished run only scores it.
    assert pyptk.resume(local.path).scores == local.scores


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback")
@pytest.mark.parametrize("launcher", ["torchrun", "srun"])
def test_two_nodes_hold_the_weights_of_two_devices(launcher, asked, local):
    ended = two_nodes(launcher, asked, asked)
    assert [code for code, _, _ in ended] == [0, 0], ended
    assert [json.loads(output) for _, output, _ in ended] == [[rank, local.scores["test"].confusion] for rank in (0, 1)]
    (run,) = Path("runs").iterdir()
    for weights in ("rank-0", "rank-1", run / "model.safetensors"):
        assert_equal_weights(weights, local.model_path)


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback")
def test_ranks_with_other_settings_are_refused(objects, tiny):
    asked = {"model": "convpoint-cls", "dataset": str(objects), "overrides": tiny}
    for code, _, errors in two_nodes("srun", asked, asked | {"seed": 1}):
        assert code == 1
        assert "Rank 1 has other settings" in errors
    assert not Path("runs").exists()


def test_a_stopped_run_resumes_to_the_same_weights(asked, local, stop_at, two_threads):
    stop_at(9)
    with pytest.raises(Interrupted):
        pyptk.train(**asked, devices=2, output="run")
    assert pyptk.load("run").card.steps_done == 10
    assert pyptk.resume("run", devices=2).scores == local.scores
    assert_equal_weights("run/model.safetensors", local.model_path)
    assert not [child for child in psutil.Process().children() if "help_with" in " ".join(child.cmdline())]


def register_plain():
    """As in a notebook: a class that no other process can import."""

    class Plain(nn.Module):
        def __init__(self, num_classes: int, fault: str = ""):
            super().__init__()
            self.each, self.head, self.idle = nn.Linear(3, 16), nn.Linear(16, num_classes), nn.Linear(2, 2)
            self.fault = fault

        def forward(self, points, features):
            logits = self.head(self.each(points).tanh().mean(1))
            if self.fault and torch.distributed.get_rank() == 1:
                if self.fault == "raise":
                    raise MemoryError("out of luck")
                if self.fault == "kill":
                    os.kill(os.getpid(), signal.SIGKILL)
                return logits * torch.nan
            return logits

    registry.models.register("plain", Plain)


def test_uneven_shares_take_the_steps_of_one_process(objects):
    register_plain()
    settings = {"train": {"steps": 6, "batch_size": 7}, "samples.points": 32}
    one, two = (pyptk.train("plain", objects, overrides=settings, devices=devices) for devices in (1, 2))
    torch.testing.assert_close(load_file(two.model_path), load_file(one.model_path))
    assert two.scores == one.scores


def test_ranks_weigh_by_their_labelled_points(tiles):
    class PerPoint(nn.Linear):
        def __init__(self, in_channels: int, num_classes: int):
            super().__init__(in_channels, num_classes)

        def forward(self, points, features):
            return super().forward(features)

    registry.models.register("per-point", PerPoint, task="scenes")
    # So much is held out that some ranks' shares have no label at all.
    settings = {"train": {"steps": 12, "batch_size": 4, "validation": 0.8}, "samples": {"points": 64, "varied": 0}}
    one, two = (pyptk.train("per-point", tiles, overrides=settings, devices=devices) for devices in (1, 2))
    torch.testing.assert_close(load_file(two.model_path), load_file(one.model_path))


def test_minutes_give_all_ranks_one_length(objects, tiny, ptk):
    settings = [word for key, value in tiny.items() for word in ("--set", f"{key}={value}")]
    code, output, errors = ptk("train", "convpoint-cls", objects, "--minutes", 0.12, "--devices", 2, *settings)
    assert (code, output.count("The model is"), errors.count("on 2 cpu processes")) == (0, 1, 1)


@pytest.mark.parametrize(
    ("fault", "message"),
    [("raise", "Rank 1 .*MemoryError: out of luck"), ("kill", "Rank 1 .*signal 9"), ("nan", "diverged")],
)
def test_one_ranks_fault_stops_all_and_spoils_no_checkpoint(fault, message, objects):
    register_plain()
    with pytest.raises(TrainingError, match=message):
        pyptk.train("plain", objects, epochs=2, overrides={"model.fault": fault}, devices=2, output="run")
    assert all(tensor.isfinite().all() for tensor in load_file("run/checkpoint.safetensors").values())


def test_a_batch_too_small_to_share(objects, tiny):
    with pytest.raises(UsageError, match=r"train\.batch_size=4"):
        pyptk.train("convpoint-cls", objects, overrides=tiny | {"train.batch_size": 3}, devices=2)


def test_a_slurm_batch_script_is_one_process(objects, tiny, monkeypatch):
    monkeypatch.setenv("SLURM_NTASKS", "4")
    monkeypatch.setenv("SLURM_NTASKS_PER_NODE", "4")
    assert pyptk.train("convpoint-cls", objects, epochs=1, overrides=tiny).model_path.exists()
