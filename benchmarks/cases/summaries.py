"""Cases of the ``.fig`` functions that return tables."""

from functools import partial

import polars as pl

import fig_frames as ff
from benchmarks.cases.case import Case
from benchmarks.checksums import sum_float_columns
from benchmarks.data import (
    generate_eval_log,
    generate_log_with_datasets,
    generate_log_with_folds,
    generate_log_with_seeds,
    generate_response_log,
)
from benchmarks.peers.fig import base_rates, scores_polars, tables
from benchmarks.peers.fig.aggregators import PandasAggregator, PolarsAggregator

_MODELS = ["y_pred", "rival"]
_METRICS_WITH_INTERVALS = ["auc", "accuracy", "log_loss", "brier", "rmse"]


def _generate_log_with_schools(row_count):
    """Return a log with clusters (``school``), two groups (``track``) and a ``third`` model."""
    responses, train = generate_response_log(row_count)
    students_per_school = max(responses["student_id"].max() // 200, 2)
    responses = responses.with_columns(
        school=pl.col("student_id") // students_per_school,
        track=pl.col("student_id") % 7 // 4,
        third=(pl.col("y_pred") + pl.col("rival")) / 2,
    )
    return responses, train


def _generate_eval_log_with_schools(row_count):
    return _generate_log_with_schools(row_count)[:1]


def _compare_all_pairs(responses, train, y_pred):
    return ff.compare(responses, train, y_pred=y_pred, against=y_pred, adjust="holm")


def _create_case(name, function, peer_function, build_inputs=generate_response_log, **options):
    def compute_checksum(build_table, *frames):
        return sum_float_columns(build_table(*frames, **options))

    return Case(
        name,
        build_inputs,
        partial(compute_checksum, function),
        partial(compute_checksum, partial(peer_function, PandasAggregator())),
        partial(compute_checksum, partial(peer_function, PolarsAggregator())),
    )


def _create_design_case(name, function, build_inputs, join_base_rates, **options):
    """Create a case of ``summary`` whose base rates only the Polars peer can fit."""
    options["y_pred"] = ["y_pred"]
    summarize_models = partial(tables.summarize_models, PolarsAggregator(join_base_rates))
    return Case(
        name,
        build_inputs,
        lambda *frames: sum_float_columns(function(*frames, **options)),
        None,
        lambda *frames: sum_float_columns(summarize_models(*frames, **options)),
    )


CASES = [
    _create_case(
        "summary, two models by skill",
        ff.summary,
        tables.summarize_models,
        y_pred=_MODELS,
        by=["skill"],
    ),
    _create_case(
        "summary with AUC", ff.summary, tables.summarize_models, y_pred=["y_pred"], metrics=["auc"]
    ),
    _create_case(
        "summary with all metrics",
        ff.summary,
        tables.summarize_models,
        y_pred=["y_pred"],
        metrics=[*_METRICS_WITH_INTERVALS, "ece", "miscalibration"],
    ),
    _create_case("compare", ff.compare, tables.compare_models, against="rival"),
    _create_case(
        "compare with metrics",
        ff.compare,
        tables.compare_models,
        against="rival",
        metrics=_METRICS_WITH_INTERVALS,
    ),
    _create_case(
        "summary with clusters",
        ff.summary,
        tables.summarize_models,
        _generate_log_with_schools,
        y_pred=["y_pred"],
        cluster="school",
    ),
    _create_case(
        "summary with base_correlation",
        ff.summary,
        tables.summarize_models,
        y_pred=["y_pred"],
        metrics=["base_correlation"],
    ),
    _create_case(
        "summary, five seeds",
        ff.summary,
        tables.summarize_models,
        generate_log_with_seeds,
        y_pred=_MODELS,
        replicate="seed",
    ),
    _create_case(
        "compare, five seeds",
        ff.compare,
        tables.compare_models,
        generate_log_with_seeds,
        against="rival",
        replicate="seed",
    ),
    _create_design_case(
        "summary, four data sets",
        ff.summary,
        generate_log_with_datasets,
        base_rates.join_dataset_rates,
        dataset="dataset",
    ),
    _create_design_case(
        "summary, five folds",
        partial(ff.summary, folds="fold"),
        generate_log_with_folds,
        scores_polars.join_fold_rates,
    ),
    _create_case(
        "compare, all pairs with Holm",
        _compare_all_pairs,
        tables.compare_all_pairs,
        _generate_log_with_schools,
        y_pred=[*_MODELS, "third"],
    ),
    _create_case(
        "compare_groups",
        ff.compare_groups,
        tables.compare_groups,
        _generate_eval_log_with_schools,
        group="track",
    ),
    _create_case(
        "calibration",
        ff.calibration,
        tables.compute_calibration,
        generate_eval_log,
        strategy="uniform",
    ),
    _create_case(
        "calibration, quantile bins",
        ff.calibration,
        tables.compute_calibration,
        generate_eval_log,
        strategy="quantile",
    ),
    _create_case("by_student, two models", ff.by_student, tables.score_students, y_pred=_MODELS),
    _create_case(
        "by_student with metrics",
        ff.by_student,
        tables.score_students,
        y_pred=["y_pred"],
        metrics=["accuracy", "brier"],
    ),
    _create_case("by_item, two models", ff.by_item, tables.score_items, y_pred=_MODELS),
]
