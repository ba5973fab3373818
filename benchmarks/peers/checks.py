"""``check`` and the schemas in pandas and Polars. Each function returns whether a frame is valid.

Here validation is the task, so these peers do validate. They report no failure cases.
"""

import math

import polars as pl

from benchmarks.peers.items.requests import PROBABILITY, REQUEST_KEYS

_SAMPLE_ROW_COUNT = 20_000
_MIN_DISAGREEMENT = 0.4
_MAX_TOTAL_PROBABILITY = 1.001
_Y = pl.col("y")


def are_columns_valid_pandas(responses, design=()):
    return (
        all(responses[name].notna().all() for name in ("student_id", "item_id", *design))
        and ((responses["y"] == 0) | (responses["y"] == 1)).all()
        and responses["y_pred"].between(0, 1).all()
    )


def are_columns_valid_polars(responses, design=()):
    constraints = (
        pl.col("student_id", "item_id", *design).is_not_null(),
        (_Y == 0) | (_Y == 1),
        pl.col("y_pred").is_between(0, 1),
    )
    checks = responses.lazy().select(mask.all(ignore_nulls=False) for mask in constraints)
    return all(checks.collect().row(0))


def _is_student_sampled(responses):
    """Return a mask of about 20,000 rows of whole students, whose IDs must be integers."""
    return responses["student_id"] % math.ceil(len(responses) / _SAMPLE_ROW_COUNT) == 0


def _are_repeats_distinct(row_counts, correct_counts):
    """Apply ``repeated_responses`` to the counts by student and item, with one overall mean."""
    repeat_count = row_counts.sum() - len(row_counts)
    mean = correct_counts.sum() / row_counts.sum()
    squared_error = (correct_counts * (1 - correct_counts / row_counts)).sum()
    has_repeats = repeat_count >= max(30, 0.1 * row_counts.sum())
    return not has_repeats or squared_error >= _MIN_DISAGREEMENT * repeat_count * mean * (1 - mean)


def are_responses_valid_pandas(responses, design=()):
    groups = responses[_is_student_sampled(responses)].groupby(
        ["student_id", "item_id", *design], sort=False
    )
    counts = groups["y"].agg(["size", "sum"]).to_numpy()
    return are_columns_valid_pandas(responses, design) and _are_repeats_distinct(*counts.T)


def are_responses_valid_polars(responses, design=()):
    groups = (
        responses.lazy()
        .filter(_is_student_sampled(responses))
        .group_by("student_id", "item_id", *design)
    )
    counts = groups.agg(pl.len(), _Y.sum()).select("len", "y").collect().to_numpy()
    return are_columns_valid_polars(responses, design) and _are_repeats_distinct(*counts.T)


def are_results_valid_polars(results):
    """Require keys, probabilities from 0 to 1, and one row per request and label."""
    keys = pl.col(*REQUEST_KEYS, "label")
    row_checks = results.lazy().select(keys.is_not_null().all(), PROBABILITY.is_between(0, 1).all())
    requests = (
        results.lazy()
        .group_by(REQUEST_KEYS)
        .agg(pl.len(), PROBABILITY.sum(), label_count=pl.col("label").n_unique())
    )
    request_checks = requests.select(
        (pl.col("len") == pl.col("label_count")).all(),
        (PROBABILITY <= _MAX_TOTAL_PROBABILITY).all(),
    )
    return all(all(checks.row(0)) for checks in pl.collect_all([row_checks, request_checks]))
