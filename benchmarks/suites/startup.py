"""The time to import the package, and of the first calls in a new process."""

import json
import os
import subprocess
import sys
import tempfile

from benchmarks.reporting import format_milliseconds, print_header, print_row

_SCRIPT = """
from time import perf_counter

seconds = {}
start = perf_counter()
import pandas, polars
seconds["import pandas, polars"] = perf_counter() - start
start = perf_counter()
import fig_frames as ff
seconds["then import fig_frames"] = perf_counter() - start

train, responses = ff.datasets.simulate_responses()
results = ff.datasets.load_coded_documents().results
accessor = responses.fig
functions = {
    "first validation": lambda: accessor.validation(train),
    "first report": results.items.report,
    "first summary": lambda: accessor.summary(train),
}
for step, function in functions.items():
    start = perf_counter()
    function()
    seconds[step] = perf_counter() - start

import json
print(json.dumps(seconds))
"""


def time_startup(bytecode_directory):
    """Return the seconds of each step in one new process.

    The first process fills ``bytecode_directory``. Later ones find the bytecode of every module
    there, as they would after an installation.
    """
    environment = os.environ | {
        "PYTHONPYCACHEPREFIX": bytecode_directory,
        "PYTHONDONTWRITEBYTECODE": "",
    }
    return json.loads(subprocess.check_output([sys.executable, "-c", _SCRIPT], env=environment))


def run_suite(settings):
    with tempfile.TemporaryDirectory() as bytecode_directory:
        timings = [time_startup(bytecode_directory) for _ in range(settings.startup_repetitions)]
    print_header("New process: milliseconds", "Step", "Time", "Relative to the first step")
    dependency_seconds = min(timing["import pandas, polars"] for timing in timings)
    for step in timings[0]:
        seconds = min(timing[step] for timing in timings)
        print_row(step, format_milliseconds(seconds), f"{seconds / dependency_seconds:.0%}")
