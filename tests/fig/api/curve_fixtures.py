"""Simulated responses in weeks 1 to 8, for the tests of ``curve``."""

import polars as pl

import fig_frames as ff

TRAIN, RESPONSES = ff.datasets.simulate_responses(60, library="polars")
BASELINE = ff.baseline(TRAIN)


def build_responses_with_x(value_by_week, dtype=None):
    """Return ``RESPONSES`` with a column ``x`` equal to ``value_by_week[week]``.

    ``value_by_week`` has nine elements. No row is in week 0, so the first is unused.
    """
    x_values = pl.Series(value_by_week, dtype=dtype).gather(RESPONSES["week"])
    return RESPONSES.with_columns(x=x_values)


def compute_weekly_curve(**options):
    return ff.curve(RESPONSES, BASELINE, x="week", **options)
