"""``validation`` against the reference package, and against pandas, Polars and DuckDB peers."""

from functools import partial
from typing import NamedTuple

import fig_frames as ff
from benchmarks.checksums import sum_fig_v_scores
from benchmarks.data import generate_response_log, with_string_ids
from benchmarks.memory import measure_memory, run_isolated
from benchmarks.peers.fig import reference, scores_backends, scores_pandas, scores_polars
from benchmarks.reporting import (
    format_count,
    format_milliseconds,
    format_ratio,
    print_header,
    print_row,
)
from benchmarks.sessions import create_duckdb_connection
from benchmarks.timing import time_interleaved

_PEERS = ["reference", "reference, fixed-width", "pandas peer", "Polars peer", "DuckDB peer"]
# The function and the input backend of each column of the memory table.
_MEMORY_CONTENDERS = {
    "Ours, pandas": (ff.validation, "pandas"),
    "Ours, polars": (ff.validation, "polars"),
    "pandas peer": (scores_pandas.compute_fig_v, "pandas"),
    "Polars peer": (scores_polars.compute_fig_v, "polars"),
}


class InputSpec(NamedTuple):
    row_count: int
    is_grouped: bool
    """Whether the rows are sorted by student."""
    has_string_ids: bool

    def generate_frames(self):
        responses, train = generate_response_log(self.row_count)
        if self.is_grouped:
            responses = responses.sort("student_id")
        frames = [responses.drop("skill", "rival"), train]
        if self.has_string_ids:
            return [with_string_ids(frame) for frame in frames]
        return frames

    def format_cells(self):
        order_suffix = ", grouped" if self.is_grouped else ""
        id_type = "string" if self.has_string_ids else "integer"
        return format_count(self.row_count) + order_suffix, id_type


def iter_input_specs(row_counts):
    """Yield shuffled input of each size, and grouped input of the largest, with both ID types."""
    layouts = [(row_count, False) for row_count in row_counts]
    layouts.append((max(row_counts), True))
    for row_count, is_grouped in layouts:
        for has_string_ids in (False, True):
            yield InputSpec(row_count, is_grouped, has_string_ids)


def run_validation(responses, train):
    return sum_fig_v_scores(responses.fig.validation(train=train))


def _build_reference_contender(responses, train, checksum_offset, fixed_width):
    eval_arrays = reference.extract_eval_arrays(responses, fixed_width)
    train_arrays = reference.extract_train_arrays(train, fixed_width)
    return lambda: reference.compute_fig_v(eval_arrays, train_arrays) + checksum_offset


def _build_contenders(responses, train):
    pandas_frames = responses.to_pandas(), train.to_pandas()
    connection = create_duckdb_connection()
    connection.from_arrow(responses.to_arrow()).create("responses")
    connection.from_arrow(train.to_arrow()).create("train")
    # The reference does not score the base rates, so only its `fig_v` is compared. The other
    # terms of its checksum are ours.
    result = ff.validation(responses, train)
    checksum_offset = sum_fig_v_scores(result) - result.fig_v
    build_reference = partial(_build_reference_contender, responses, train, checksum_offset)
    return {
        "pandas": partial(run_validation, *pandas_frames),
        "polars": partial(run_validation, responses, train),
        "reference": build_reference(fixed_width=False),
        "reference, fixed-width": build_reference(fixed_width=True),
        "pandas peer": partial(scores_pandas.compute_fig_v, *pandas_frames),
        "Polars peer": partial(scores_polars.compute_fig_v, responses, train),
        "DuckDB peer": partial(scores_backends.compute_fig_v_duckdb, connection),
    }


def _print_timing_table(settings):
    title = "FIG-V: milliseconds, and our speedup"
    print_header(title, "Rows", "IDs", "Ours, pandas", "Ours, polars", *_PEERS)
    for spec in iter_input_specs(settings.row_counts):
        seconds = time_interleaved(_build_contenders(*spec.generate_frames()), settings)
        cells = [format_milliseconds(seconds["pandas"]), format_milliseconds(seconds["polars"])]
        # A peer is compared with our time on its own input, or else with the slower of our two.
        same_input_seconds = {"pandas peer": seconds["pandas"], "Polars peer": seconds["polars"]}
        slower_seconds = max(seconds["pandas"], seconds["polars"])
        for peer in _PEERS:
            speedup = seconds[peer] / same_input_seconds.get(peer, slower_seconds)
            cells.append(f"{format_milliseconds(seconds[peer])} ({format_ratio(speedup)})")
        print_row(*spec.format_cells(), *cells)


def _measure_contender_memory(spec, contender, settings):
    """Return the size of the input and the extra memory of one call, in MB."""
    function, backend = _MEMORY_CONTENDERS[contender]
    frames = spec.generate_frames()
    input_mb = sum(frame.estimated_size("mb") for frame in frames)
    if backend == "pandas":
        frames = [frame.to_pandas() for frame in frames]
    usage = measure_memory(partial(function, *frames), settings.memory_release_seconds)
    return input_mb, usage.extra_mb


def _print_memory_table(settings):
    print_header("FIG-V: peak extra memory in MB", "Rows", "IDs", "Input", *_MEMORY_CONTENDERS)
    for spec in iter_input_specs([max(settings.row_counts)]):
        cells = []
        for contender in _MEMORY_CONTENDERS:
            input_mb, extra_mb = run_isolated(
                settings, _measure_contender_memory, spec, contender, settings
            )
            cells.append(f"{extra_mb:.0f}")
        print_row(*spec.format_cells(), f"{input_mb:.0f}", *cells)


def run_suite(settings):
    _print_timing_table(settings)
    _print_memory_table(settings)
