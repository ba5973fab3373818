"""Timing of a ``Case`` on pandas, polars and lazy input, and the table of its speedups."""

from collections import Counter
from functools import partial

import polars as pl

from benchmarks.reporting import (
    format_count,
    format_milliseconds,
    format_ratio,
    print_header,
    print_row,
)
from benchmarks.timing import time_interleaved

BACKENDS = ("pandas", "polars", "lazy")
_MIN_SUMMARY_ROW_COUNT = 50_000
_ROUND_COUNT = 4


def build_contenders(case, row_count):
    """Return the contenders of ``case``. Those of fig_frames are named after ``BACKENDS``."""
    polars_frames = case.build_inputs(row_count)
    pandas_frames = [case.to_pandas(frame) for frame in polars_frames]
    contenders = {
        "pandas": partial(case.run_fig_frames, *pandas_frames),
        "polars": partial(case.run_fig_frames, *polars_frames),
    }
    if case.supports_lazy:
        contenders["lazy"] = partial(case.run_fig_frames, *map(pl.DataFrame.lazy, polars_frames))
    if case.run_pandas_peer:
        contenders["pandas peer"] = partial(case.run_pandas_peer, *pandas_frames)
    contenders["polars peer with conversion"] = lambda: case.run_polars_peer(
        *map(pl.from_pandas, pandas_frames)
    )
    contenders["polars peer"] = partial(case.run_polars_peer, *polars_frames)
    return contenders


def run_cases(title, name_column, sized_cases, settings):
    """Print one row for each ``(case, row_count)`` in ``sized_cases``, and count the speedups."""
    print_header(
        f"{title}: milliseconds, and speedup over the fastest peer",
        name_column,
        "Rows",
        *BACKENDS,
        "Peer on pandas",
        "Peer on polars",
    )
    speedup_counts = Counter()
    for case, suite_row_count in sized_cases:
        row_count = case.get_row_count(suite_row_count)
        seconds = time_interleaved(
            build_contenders(case, row_count), settings, _ROUND_COUNT, settings.case_budget_seconds
        )
        peer_seconds = _get_peer_seconds(seconds)
        cells = []
        for backend in BACKENDS:
            if backend not in seconds:
                cells.append("n/a")
                continue
            speedup = peer_seconds[backend] / seconds[backend]
            cells.append(f"{format_milliseconds(seconds[backend])} ({format_ratio(speedup)})")
            if suite_row_count >= _MIN_SUMMARY_ROW_COUNT:
                speedup_counts[_classify_speedup(speedup)] += 1
        print_row(
            case.name,
            format_count(row_count),
            *cells,
            format_milliseconds(peer_seconds["pandas"]),
            format_milliseconds(peer_seconds["polars"]),
        )
    sorted_counts = dict(sorted(speedup_counts.items()))
    print(f"\nSpeedups on {format_count(_MIN_SUMMARY_ROW_COUNT)} rows or more: {sorted_counts}")


def _get_peer_seconds(seconds):
    """Return the time of the fastest peer that starts from the same frames, by backend."""
    pandas_input_peers = seconds.keys() & {"pandas peer", "polars peer with conversion"}
    return {
        "pandas": min(seconds[name] for name in pandas_input_peers),
        "polars": seconds["polars peer"],
        "lazy": seconds["polars peer"],
    }


def _classify_speedup(speedup):
    if speedup >= 2:
        return "2x or more"
    if speedup >= 1:
        return "1x to 2x"
    return "below 1x"
