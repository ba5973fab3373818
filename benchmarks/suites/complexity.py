"""Growth of time and memory as one dimension of the input increases tenfold at each step.

The other dimensions stay small, so a function with linear complexity takes at most ten times as
long at each step. A second table runs the cases of the public API on two very large inputs.
"""

import math
import time
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from benchmarks.cases import get_cases
from benchmarks.dimensions import build_dimensions
from benchmarks.memory import measure_memory, run_isolated
from benchmarks.reporting import (
    format_count,
    format_milliseconds,
    format_ratio,
    print_header,
    print_row,
)
from benchmarks.sessions import create_duckdb_connection, create_spark_session
from benchmarks.timing import time_interleaved

# A function that takes this long is not run on larger sizes.
_CUTOFF_SECONDS = 15
# A measurement is repeated only while its total time is below this.
_REPETITION_BUDGET_SECONDS = 0.5
# A step that multiplies the time by more than this is printed in bold.
_SUPERLINEAR_RATIO = 14


class Measurement(NamedTuple):
    min_seconds: float
    extra_mb: float
    """The extra memory of the first call."""
    is_rejected: bool
    """Whether the function raised a ``ValueError``."""


@contextmanager
def open_converter(backend):
    """Yield a function that converts an eager polars frame to ``backend``."""
    if backend == "duckdb":
        with create_duckdb_connection() as connection:
            yield lambda frame: connection.from_arrow(frame.to_arrow())
    elif backend == "dask":
        import dask.dataframe as dd

        yield lambda frame: dd.from_pandas(frame.to_pandas(), npartitions=2)
    elif backend == "spark":
        with create_spark_session() as session:
            yield lambda frame: session.createDataFrame(frame.to_arrow())
    else:
        in_memory_converters = {
            "pandas": pl.DataFrame.to_pandas,
            "polars": pl.DataFrame.clone,
            "lazy": pl.DataFrame.lazy,
        }
        yield in_memory_converters[backend]


def _measure_function(function, frames, settings):
    durations = []
    is_rejected = False

    def time_call():
        nonlocal is_rejected
        start = time.perf_counter()
        try:
            function(*frames)
        except ValueError:
            if not settings.allow_rejected_input:
                raise
            is_rejected = True
        durations.append(time.perf_counter() - start)

    usage = measure_memory(time_call)
    while (
        len(durations) < settings.complexity_repetitions
        and sum(durations) < _REPETITION_BUDGET_SECONDS
    ):
        time_call()
    return Measurement(min(durations), usage.extra_mb, is_rejected)


def _measure_dimension(dimension, sizes, convert_frame, settings):
    """Return one ``Measurement`` for each size up to the cutoff, by function name."""
    measurements_by_name = {name: [] for name in dimension.functions}
    for size in sizes:
        polars_frames = dimension.generate_inputs(**{dimension.parameter: size})
        frames = [convert_frame(frame) for frame in polars_frames]
        for name, measurements in measurements_by_name.items():
            if not measurements or measurements[-1].min_seconds < _CUTOFF_SECONDS:
                measurements.append(_measure_function(dimension.functions[name], frames, settings))
    return measurements_by_name


def _format_measurements(measurements):
    """Return three cells: the times, the extra memory, and the largest ratio of two steps."""
    times = []
    for measurement in measurements:
        suffix = " (rejected)" if measurement.is_rejected else ""
        times.append(format_milliseconds(measurement.min_seconds) + suffix)
    memory_cell = ", ".join(f"{measurement.extra_mb:.0f}" for measurement in measurements)
    ratios = [large.min_seconds / small.min_seconds for small, large in pairwise(measurements)]
    max_ratio = max(ratios, default=math.inf)
    ratio_cell = format_ratio(max_ratio)
    if max_ratio > _SUPERLINEAR_RATIO:
        ratio_cell = f"**{ratio_cell}**"
    return ", ".join(times), memory_cell, ratio_cell


def _print_dimension_table(settings):
    columns = ["Dimension", "Backend", "Function", "Milliseconds", "Extra MB", "Largest step"]
    print_header("Increasing one dimension at a time", *columns)
    dimensions = build_dimensions(settings)
    for backend in settings.complexity_backends:
        with open_converter(backend) as convert_frame:
            for dimension_name, sizes in settings.dimension_sizes.items():
                dimension = dimensions[dimension_name]
                dimension_cell = f"{dimension_name}: {', '.join(map(format_count, sizes))}"
                measurements_by_name = _measure_dimension(dimension, sizes, convert_frame, settings)
                for name, measurements in measurements_by_name.items():
                    print_row(dimension_cell, backend, name, *_format_measurements(measurements))


def _measure_case(case_name, row_count, settings):
    """Return the seconds and the extra MB of a case. It takes a name, which can be pickled."""
    (case,) = [case for case in get_cases() if case.name == case_name]
    run_case = partial(case.run_fig_frames, *case.build_inputs(row_count))
    usage = measure_memory(run_case, settings.memory_release_seconds)
    seconds = time_interleaved({"fig_frames": run_case}, settings, round_count=1)
    # The lower limit keeps the ratio of two measurements finite.
    return seconds["fig_frames"], max(usage.extra_mb, 1)


def _print_large_input_table(settings):
    small_row_count, large_row_count = settings.large_row_counts
    small_label = format_count(small_row_count)
    large_label = format_count(large_row_count)
    print_header(
        f"From {small_label} to {large_label} rows, on polars frames",
        "Case",
        f"ms at {small_label}",
        f"ms at {large_label}",
        f"Extra MB at {small_label}",
        f"Extra MB at {large_label}",
    )
    for case in get_cases(settings.case_prefixes):
        if case.scale_row_count:
            continue
        measure_size = partial(run_isolated, settings, _measure_case, case.name)
        small_seconds, small_mb = measure_size(small_row_count, settings)
        large_seconds, large_mb = measure_size(large_row_count, settings)
        print_row(
            case.name,
            format_milliseconds(small_seconds),
            f"{format_milliseconds(large_seconds)} ({format_ratio(large_seconds / small_seconds)})",
            f"{small_mb:.0f}",
            f"{large_mb:.0f} ({format_ratio(large_mb / small_mb)})",
        )


def run_suite(settings):
    _print_dimension_table(settings)
    _print_large_input_table(settings)
