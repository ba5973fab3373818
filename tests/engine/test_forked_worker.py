"""No function may hang in a process that was forked after Polars started its threads."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.engine


@pytest.mark.skipif(sys.platform != "linux", reason="requires the fork start method")
def test_public_functions_in_forked_worker():
    script_path = Path(__file__).with_name("forked_worker.py")

    process = subprocess.run(
        [sys.executable, script_path], capture_output=True, text=True, timeout=100
    )

    assert process.returncode == 0, process.stderr
    assert process.stdout.split() == ["equal", "rejected"], process.stderr
