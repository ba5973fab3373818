"""Measurement of peak memory, on Linux only, and the process isolation that it requires."""

import gc
import multiprocessing
import pickle
import re
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

# Writing this value to /proc/self/clear_refs resets the peak resident set size. See proc(5).
_RESET_PEAK_RSS = "5"


class MemoryUsage(NamedTuple):
    peak_mb: float
    """The peak resident set size of the process during a call."""
    extra_mb: float
    """The peak minus the resident set size before the call."""


def run_isolated(settings, function, *arguments):
    """Return ``function(*arguments)``, called in a new process if ``settings`` enables that."""
    task = partial(function, *arguments)
    if not settings.isolate_measurements:
        # The round trip fails for any task that could not be sent to a new process.
        return pickle.loads(pickle.dumps(task))()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(task).result()


def measure_memory(function, release_seconds=0):
    """Return the ``MemoryUsage`` of one call of ``function``.

    A call can reuse memory that was freed but is still resident, which hides its allocations.
    ``release_seconds`` is the time that the allocators first get to return such memory to the OS.
    """
    if release_seconds:
        gc.collect()
        time.sleep(release_seconds)
    Path("/proc/self/clear_refs").write_text(_RESET_PEAK_RSS)
    initial_mb = _read_status_mb("VmRSS")
    function()
    peak_mb = _read_status_mb("VmHWM")
    return MemoryUsage(peak_mb, peak_mb - initial_mb)


def _read_status_mb(field):
    status = Path("/proc/self/status").read_text()
    kilobytes = re.search(rf"{field}:\s*(\d+)", status)[1]
    return int(kilobytes) / 1024
