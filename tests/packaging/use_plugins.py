"""With an installed pyptk: install a new plugin and DeLA by pip, use them, and uninstall them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np


def run(program, command, *, fails=False):
    done = subprocess.run([sys.executable, "-m", program, *command.split()], capture_output=True, text=True)
    assert bool(done.returncode) == fails, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stderr if fails else done.stdout


def packages():
    return {plugin["package"] for kind in json.loads(run("ptk_cli", "list --json")).values() for plugin in kind}


assert packages() == {"pyptk"}
shutil.copytree(Path(sys.argv[1], "plugins/dela"), "dela")
run("ptk_cli", "new-plugin mine")
run("pip", "install ./ptk-plugin-mine ./dela")
assert packages() == {"pyptk", "ptk-plugin-mine", "ptk-plugin-dela"}
assert json.loads(run("ptk_cli", "doctor --json"))["problems"] == []

brief = "--set train.steps=3 --votes 1"
town = "town --set dataset.train=1 --set dataset.lots=1 --set dataset.density=2 --set samples.varied=0"
runs = {
    "mine-cls mine-data": "ptk-plugin-mine",
    f"convpoint-seg {town} --set model.layer=mine-layer": "ptk-plugin-mine",
    "dela-cls shapes --set dataset.train=2 --set dataset.test=1": "ptk-plugin-dela",
    f"dela-seg {town}": "ptk-plugin-dela",
}
for number, arguments in enumerate(runs):
    run("ptk_cli", f"train {arguments} {brief} -o run-{number}")
assert "pip install 'pyptk[export]'" in run("ptk_cli", "export run-0", fails=True)

run("pip", "uninstall --yes ptk-plugin-mine ptk-plugin-dela")
np.savetxt("cloud.xyz", np.eye(3))
for number, package in enumerate(runs.values()):
    message = run("ptk_cli", f"predict run-{number}/model.safetensors cloud.xyz", fails=True)
    assert f"Install the package {package}." in message, message
