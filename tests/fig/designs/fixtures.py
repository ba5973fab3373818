"""Responses with several cluster columns, and a call of each function that reports intervals."""

from functools import partial

import polars as pl

import fig_frames as ff

METRICS = ["auc", "accuracy", "log_loss", "brier", "rmse", "bias"]

TRAIN, EVAL = ff.datasets.simulate_responses(80, mean_length=15, library="polars")
EVAL = EVAL.with_columns(
    # Students are nested in schools, but each student spans several days.
    school=pl.format("school {}", pl.col("student_id") % 7),
    day=pl.date(2024, 9, 1) + pl.duration(days=pl.col("position") % 6),
    # One cluster per student, in a different sort order than the student IDs.
    permuted_id=pl.col("student_id") * 37 % 101,
    # Together, these two columns identify a student.
    pair_id=pl.col("student_id") // 2,
    is_odd=pl.col("student_id") % 2 == 1,
)
INTERVAL_FUNCTIONS = {
    "summary": partial(ff.summary, train=TRAIN, metrics=METRICS, by="is_odd"),
    "compare": partial(ff.compare, train=TRAIN, metrics=METRICS),
    "curve": partial(ff.curve, train=TRAIN, x="position", bins=3),
    "calibration": partial(ff.calibration, n_bins=4),
    "quantile_calibration": partial(ff.calibration, n_bins=4, strategy="quantile"),
    "compare_groups": partial(ff.compare_groups, group="skill"),
}
