import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits on memory")


@pytest.mark.parametrize("parser", ["ply", "pcd", "off", "text", "las", "numpy"])
def test_damaged_files_are_read_or_clearly_refused(parser, pytestconfig):
    seconds = str(pytestconfig.getoption("--fuzz-seconds"))
    script = pytestconfig.rootpath / "tests/support/fuzzer.py"
    done = subprocess.run([sys.executable, script, parser, seconds], capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0
    assert not done.stderr or (parser == "las" and "panicked" in done.stderr)  # Rust prints those itself.
