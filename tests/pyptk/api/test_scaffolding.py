import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import pyptk
from pyptk.errors import UsageError

TUTORIAL = Path(__file__).parents[3] / "docs/first-plugin.md"


def shell(command):
    """With pip offline, and installing into a folder of this test's."""
    site = Path("site").absolute()
    variables = {"PYTHONPATH": str(site), "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    offline = f"pip install --quiet --no-index --no-deps --no-build-isolation --upgrade --target {site}"
    command = re.sub(r"pip install( -e)?", offline, command)
    done = subprocess.run(command, shell=True, capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_tutorial_goes_from_nothing_to_a_trained_plugin():
    outputs = []
    for kind, text in re.findall(r"```(\w+)\n(.*?)```", TUTORIAL.read_text(), re.DOTALL):
        if kind == "sh":
            outputs += map(shell, text.splitlines())
        else:
            action, name = re.match(r"# (Save as|Add to) (\S+)", text).groups()
            with Path(name).open("w" if action == "Save as" else "a") as file:
                file.write("\n" + text)
    assert "3 passed" in "".join(outputs)
    accuracies = re.findall(r"Test \(.*?\): accuracy ([\d.]+)%", "".join(outputs))
    assert [float(accuracy) > 90 for accuracy in accuracies] == [True, True]


@pytest.mark.parametrize("typed", ["my-net", "My_Net", "ptk-plugin-my-net", " my net "])
def test_a_name_as_it_is_typed(typed):
    folder = pyptk.new_plugin(typed, output="work")
    assert folder == Path("work/ptk-plugin-my-net")
    assert (folder / "ptk_plugin_my_net/model.py").is_file()
    shell(f"ruff check --isolated {folder} && ruff format --check --isolated {folder}")


def test_refusals_change_nothing():
    (pyptk.new_plugin("mine") / "README.md").write_text("Edited")
    for name in ("mine", "", "../up", "ptk-plugin-", 'a"b', "café", "x" * 31):
        with pytest.raises(UsageError):
            pyptk.new_plugin(name)
    assert Path("ptk-plugin-mine/README.md").read_text() == "Edited"
    assert [path.name for path in Path().iterdir()] == ["ptk-plugin-mine"]
