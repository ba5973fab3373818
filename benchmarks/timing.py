"""Interleaved timing of contenders: functions that compute the same result in different ways."""

import math
import time

_MIN_SECONDS_PER_ROUND = 0.05
_TOLERANCE = 1e-9


def time_interleaved(contenders, settings, round_count=7, budget_seconds=3.0):
    """Return the minimum seconds per call of each contender, by name.

    ``contenders`` maps names to functions without parameters. Each returns a checksum of its
    result, and the process exits with an error unless all checksums match. After a first call of
    each, up to ``round_count`` rounds time the contenders in turn, so that drift in the machine's
    speed affects all equally.

    Every contender, ours or a peer, has the same time budget: it takes part in a round only if its
    calls so far total less than ``budget_seconds``. A slower contender is thus timed once.
    """
    min_seconds = {}
    checksums = {}
    for name, function in contenders.items():
        min_seconds[name], checksum = _time_calls(function, 1)
        checksums[name] = float(checksum)
    _validate_checksums(checksums)

    total_seconds = min_seconds.copy()
    for _ in range(min(round_count, settings.max_timing_rounds)):
        for name, function in contenders.items():
            if total_seconds[name] < budget_seconds:
                call_count = math.ceil(_MIN_SECONDS_PER_ROUND / min_seconds[name])
                seconds, _ = _time_calls(function, call_count)
                min_seconds[name] = min(min_seconds[name], seconds)
                total_seconds[name] += seconds * call_count
    return min_seconds


def _time_calls(function, call_count):
    """Return the mean seconds per call, and the result of the last call."""
    start = time.perf_counter()
    for _ in range(call_count):
        result = function()
    return (time.perf_counter() - start) / call_count, result


def _validate_checksums(checksums):
    expected = next(iter(checksums.values()))
    for actual in checksums.values():
        if not math.isclose(actual, expected, rel_tol=_TOLERANCE, abs_tol=_TOLERANCE):
            raise SystemExit(f"The checksums must match to {_TOLERANCE}; got {checksums}.")
