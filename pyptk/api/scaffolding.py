"""Starting a plugin package."""

import re
import string
from pathlib import Path

import pyptk
from pyptk.errors import UsageError
from pyptk.io import atomic

_PREFIX = "ptk-plugin-"
_TEMPLATE = Path(__file__).with_name("template")
_LONGEST_NAME = 30


def new_plugin(name: str, *, output: str | Path = ".") -> Path:
    """Write the package ptk-plugin-NAME into the folder `output`, and give its path."""
    name = re.sub(r"[-_. ]+", "-", name.strip().lower()).removeprefix(_PREFIX)
    if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name) or len(name) > _LONGEST_NAME:
        raise UsageError(f"A plugin's name is up to {_LONGEST_NAME} ASCII letters, digits and hyphens, not '{name}'.")
    folder = Path(output) / f"{_PREFIX}{name}"
    words = {"name": name, "package": folder.name.replace("-", "_"), "version": pyptk.__version__}
    if folder.exists():
        raise UsageError(f"{folder} exists. Choose another name, or another folder with -o.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with atomic.claimed(folder) as partial:
        for source in _TEMPLATE.rglob("*.in"):
            target = partial / str(source.relative_to(_TEMPLATE).with_suffix("")).replace("package", words["package"])
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(string.Template(source.read_text("utf-8")).substitute(words), "utf-8")
        partial.rename(folder)
    return folder
