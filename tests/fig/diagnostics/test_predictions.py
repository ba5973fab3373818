"""Warnings for predictions that are reversed, extreme or leaked from the outcomes."""

import warnings
from unittest import mock

import polars as pl
import pytest

import fig_frames as ff
from fig_frames._engine import numpy_executor
from tests.fig import fixtures
from tests.fig.diagnostics.fixtures import BASELINE, EVAL
from tests.fig.real_data import DATASET_NAMES, read_responses
from tests.utils.assertions import assert_warns, to_approx
from tests.utils.paths import requires_real_data


def test_summary_reversed_predictions(make_frame):
    frame = make_frame(EVAL.with_columns(error=1 - pl.col("y_pred")))

    with assert_warns(ff.ReversedPredictionWarning, "'error'") as records:
        table = ff.summary(frame, BASELINE, y_pred=["y_pred", "error"])

    fig_warnings = [record for record in records if issubclass(record.category, ff.FigWarning)]
    assert len(fig_warnings) == 1
    assert round(table["fig_v"][1], 2) == -0.74


@pytest.mark.parametrize(
    "y_pred",
    [pl.col("y_pred").shuffle(0), pl.lit(0.05), pl.col("y_pred") / 9],
    ids=["shuffled", "constant", "scaled"],
)
def test_validation_inaccurate_predictions_no_warning(y_pred):
    result = EVAL.with_columns(y_pred=y_pred).fig.validation(BASELINE)
    assert result.fig_v < 0


@pytest.mark.parametrize(("outcome", "probability"), [(1, 1e-20), (1, 1e-12), (0, 1 - 1e-14)])
def test_validation_incorrect_predictions_within_eps(make_frame, outcome, probability):
    has_outcome = pl.col("y") == outcome
    is_replaced = has_outcome & (has_outcome.cum_sum() <= 30)
    y_pred = pl.when(is_replaced).then(probability).otherwise("y_pred")
    frame = make_frame(EVAL.with_columns(y_pred=y_pred))
    with assert_warns(ff.ExtremePredictionWarning, "30 rows"):
        ff.validation(frame, BASELINE)


def test_validation_float32_predictions_clipped_in_float64(make_frame):
    y_pred = pl.Series([1, 0.3, 0.6, 1], dtype=pl.Float32)
    eval_frame = make_frame(fixtures.EVAL | {"y_pred": y_pred})
    with assert_warns(ff.ExtremePredictionWarning, "1 row"):
        result = ff.validation(eval_frame, make_frame(fixtures.TRAIN))
    assert result.fig_v == to_approx(-10.750869, 1e-6)


def test_confidence_hard_labels(make_frame):
    frame = make_frame(EVAL.with_columns(pl.col("y_pred").round()))
    with assert_warns(ff.ExtremePredictionWarning, "'y_pred'", "predict_proba"):
        result = ff.confidence(frame, BASELINE)
    assert result.fig_c == to_approx(1.0)


def test_validation_outcomes_as_predictions(make_frame):
    eval_frame = make_frame(fixtures.EVAL | {"y_pred": fixtures.EVAL["y"]})
    with assert_warns(ff.LeakageWarning, "'y_pred'", "1.000"):
        result = ff.validation(eval_frame, make_frame(fixtures.TRAIN))
    assert result.fig_v == to_approx(1.0, 1e-6)


@requires_real_data
@pytest.mark.parametrize("dataset_name", DATASET_NAMES)
def test_summary_real_data_single_scan_no_warning(dataset_name):
    responses = read_responses(dataset_name, "eval")
    baseline = read_responses(dataset_name, "train").fig.baseline(y="correct")
    models = ["pred_base", "pred_elo", "pred_pfa"]

    with (
        warnings.catch_warnings(),
        mock.patch.object(
            numpy_executor, "execute_plan", wraps=numpy_executor.execute_plan
        ) as execute_spy,
    ):
        warnings.simplefilter("error")
        responses.fig.summary(
            baseline, y="correct", y_pred=models, ignore_checks="repeated_responses"
        )
        responses.fig.summary(baseline, y=None, y_pred=models)

    assert execute_spy.call_count == 2
