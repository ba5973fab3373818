"""Simulated responses with several models and grouping columns."""

import polars as pl

import fig_frames as ff

MODELS = ["y_pred", "rounded"]
SIMULATED_TRAIN, _SIMULATED_EVAL = ff.datasets.simulate_responses(60, 12, library="polars")
RESPONSES = _SIMULATED_EVAL.with_columns(
    rounded=pl.col("pred_overconfident").round(1).clip(0.1, 0.9),
    topic=pl.col("skill").replace_strict({0: "b", 1: "a", 2: None, 3: "a"}),
    is_late=pl.col("week") > 4,
)
BASELINE = ff.baseline(SIMULATED_TRAIN)


def filter_group(result_row, by):
    """Return the rows of ``RESPONSES`` that equal ``result_row`` in the columns ``by``."""
    return RESPONSES.filter(pl.col(name).eq_missing(result_row[name]) for name in by)
