"""``validation`` and its Polars peer on one thread and on two."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from itertools import product
from unittest import mock

import polars as pl

from benchmarks.peers.fig import scores_polars
from benchmarks.reporting import format_milliseconds, format_ratio, print_header, print_row
from benchmarks.suites.fig_v import InputSpec, run_validation
from benchmarks.timing import time_interleaved

_THREAD_COUNTS = (1, 2)
_FUNCTIONS = {"Ours": run_validation, "Polars": scores_polars.compute_fig_v}
_generate_frames = cache(InputSpec.generate_frames)


def _start_worker(thread_count):
    """Start a process with ``thread_count`` threads, which Polars fixes when it is imported."""
    worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with mock.patch.dict(os.environ, POLARS_MAX_THREADS=str(thread_count)):
        assert worker.submit(pl.thread_pool_size).result() == thread_count
    return worker


def _compute_checksum(function_name, spec):
    return _FUNCTIONS[function_name](*_generate_frames(spec))


def _call_in_worker(worker, function_name, spec):
    return worker.submit(_compute_checksum, function_name, spec).result()


def _print_timings(workers, spec, settings):
    contenders = {
        (name, thread_count): partial(_call_in_worker, workers[thread_count], name, spec)
        for name, thread_count in product(_FUNCTIONS, _THREAD_COUNTS)
    }
    for contender in contenders.values():
        contender()  # The first call generates the frames.
    seconds = time_interleaved(contenders, settings, round_count=15, budget_seconds=15)
    print_row(
        *spec.format_cells(),
        *map(format_milliseconds, seconds.values()),
        *(format_ratio(seconds[name, 1] / seconds[name, 2]) for name in _FUNCTIONS),
        *(format_ratio(seconds["Polars", count] / seconds["Ours", count]) for count in workers),
    )


def run_suite(settings):
    print_header(
        "FIG-V on one and two threads: milliseconds",
        "Rows",
        "IDs",
        *(f"{name}, {count}" for name, count in product(_FUNCTIONS, _THREAD_COUNTS)),
        *(f"{name}, 2 over 1" for name in _FUNCTIONS),
        *(f"Speedup on {count}" for count in _THREAD_COUNTS),
    )
    with ExitStack() as stack:
        workers = {count: stack.enter_context(_start_worker(count)) for count in _THREAD_COUNTS}
        for is_grouped, has_string_ids in product((False, True), repeat=2):
            spec = InputSpec(settings.threads_row_count, is_grouped, has_string_ids)
            _print_timings(workers, spec, settings)
