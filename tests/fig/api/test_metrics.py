"""Tests of ``metrics`` in ``summary`` and ``compare``, for models and for the baseline."""

import numpy as np
import polars as pl
import pytest
from sklearn import metrics
from sklearn.isotonic import IsotonicRegression

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.utils.assertions import assert_frames_equal, assert_raises, assert_warns, to_approx
from tests.utils.frames import to_dict, to_polars, to_rows

METRICS_WITH_INTERVALS = ["auc", "accuracy", "log_loss", "brier", "rmse"]
METRICS = [*METRICS_WITH_INTERVALS, "ece", "miscalibration"]
MODELS = ["y_pred", "rounded"]
SIMULATED_TRAIN, SIMULATED_EVAL = ff.datasets.simulate_responses(60, 12, library="polars")
BASELINE = ff.baseline(SIMULATED_TRAIN)
RESPONSES = SIMULATED_EVAL.fig.augment(BASELINE).with_columns(
    rounded=pl.col("y_pred").round(1).clip(0.1, 0.9)
)


def test_summary_rmse_and_miscalibration_match_sklearn(make_frame):
    table = ff.summary(make_frame(RESPONSES), BASELINE, y_pred=MODELS, by="skill", metrics=METRICS)

    for row in to_rows(table):
        group_responses = RESPONSES.filter(skill=row["skill"])
        outcomes = group_responses["y"].to_numpy()
        predictions = group_responses[row["model"]].to_numpy()
        recalibrated = IsotonicRegression().fit_transform(predictions, outcomes)
        log_loss = metrics.log_loss(outcomes, predictions)
        excess_log_loss = log_loss - metrics.log_loss(outcomes, recalibrated)
        base_entropy = group_responses["h_base"].mean()
        assert row["miscalibration"] == to_approx(excess_log_loss / base_entropy)
        assert row["rmse"] == to_approx(metrics.mean_squared_error(outcomes, predictions) ** 0.5)


@pytest.mark.parametrize("model", ["pred_overconfident", "rounded"])
def test_summary_miscalibration_matches_model_diagnostics(model):
    scoring = pytest.importorskip("model_diagnostics.scoring", reason="requires model-diagnostics")
    decomposition = scoring.decompose(
        RESPONSES["y"], RESPONSES[model], scoring_function=scoring.LogLoss()
    )
    expected = decomposition["miscalibration"].item() / RESPONSES["h_base"].mean()

    actual = RESPONSES.fig.summary(BASELINE, y_pred=model, metrics="miscalibration")

    assert actual["miscalibration"].item() == to_approx(expected)


def test_summary_miscalibration_zero_after_recalibration():
    predictions = RESPONSES["y_pred"].to_numpy()
    recalibrated = IsotonicRegression().fit_transform(predictions, RESPONSES["y"].to_numpy())
    responses = RESPONSES.with_columns(y_pred=recalibrated)

    actual = responses.fig.summary(BASELINE, metrics="miscalibration")

    assert 0 <= actual["miscalibration"].item() < 1e-12


def test_summary_miscalibration_null_for_undefined_group():
    with assert_warns(ff.UndefinedFigWarning, "2 students"):
        actual = to_polars(EVAL).fig.summary(
            to_polars(TRAIN), by="item_id", metrics="miscalibration", use_shrinkage=False
        )

    assert actual["miscalibration"].is_null().to_list() == [True, False]


def test_summary_auc_many_small_groups():
    responses = RESPONSES.with_columns(group=pl.int_range(pl.len()) % 25)

    table = responses.fig.summary(BASELINE, y_pred="rounded", by="group", metrics="auc")

    for row in to_rows(table):
        group_responses = responses.filter(group=row["group"])
        expected = metrics.roc_auc_score(group_responses["y"], group_responses["rounded"])
        assert row["auc"] == to_approx(expected)


def test_summary_auc_null_for_single_class(make_local_frame):
    table = make_local_frame(EVAL).fig.summary(to_polars(TRAIN), by="item_id", metrics="auc")

    actual = to_dict(table)
    assert actual["auc"] == [None, None]
    assert np.isfinite(actual["fig_v"]).all()


def test_summary_with_baseline_scores_base_rates(make_frame):
    options = {"by": "skill", "metrics": METRICS, "n_boot": 30}
    responses = RESPONSES.with_columns(baseline="p_base")
    expected = responses.fig.summary(BASELINE, y_pred=["y_pred", "baseline"], **options)
    frame = make_frame(RESPONSES.drop("p_base"))

    actual = ff.summary(frame, BASELINE, with_baseline=True, **options)

    assert_frames_equal(actual, expected)


def test_summary_with_baseline_and_folds(make_local_frame):
    options = {"folds": "student_id", "metrics": METRICS}
    responses = RESPONSES.fig.augment(folds="student_id", y_pred=None)
    responses = responses.with_columns(baseline="p_base")
    expected = responses.fig.summary(y_pred=["y_pred", "baseline"], **options)

    actual = make_local_frame(RESPONSES).fig.summary(with_baseline=True, **options)

    assert_frames_equal(actual, expected)


def test_summary_with_baseline_without_outcomes():
    actual = RESPONSES.drop("y").fig.summary(BASELINE, y=None, with_baseline=True)

    assert actual.select("model", "fig_c", "fig_c_pooled").row(1) == ("baseline", 0, 0)


def test_summary_with_baseline_collides_with_model_name(make_local_frame):
    frame = make_local_frame(RESPONSES.with_columns(baseline="rounded"))

    with assert_raises(ValueError, "with_baseline", "'baseline'"):
        frame.fig.summary(BASELINE, y_pred="baseline", with_baseline=True)


def test_compare_against_column_named_baseline(make_local_frame):
    frame = make_local_frame(RESPONSES.with_columns(baseline="rounded"))
    expected = RESPONSES.fig.compare(BASELINE, against="rounded")

    actual = frame.fig.compare(BASELINE, against="baseline")

    assert to_dict(actual)["diff"] == to_approx(expected["diff"].to_list())


@pytest.mark.parametrize("against", ["baseline", "rounded"])
def test_compare_metric_differences_match_summary(make_local_frame, against):
    options = {"y_pred": MODELS, "by": "skill", "metrics": METRICS}
    summary = RESPONSES.fig.summary(BASELINE, with_baseline=True, **options)

    table = make_local_frame(RESPONSES).fig.compare(BASELINE, against=against, **options)

    for row in to_rows(table):
        (model_row,) = to_rows(summary.filter(skill=row["skill"], model=row["model"]))
        (reference_row,) = to_rows(summary.filter(skill=row["skill"], model=row["against"]))
        expected = [model_row[metric] - reference_row[metric] for metric in METRICS]
        actual = [row[f"diff_{metric}"] for metric in METRICS]
        assert actual == to_approx(expected)
    # AUC has an interval and a p-value, and ECE has neither.
    column_names = [name for name in table.columns if "auc" in name or "ece" in name]
    assert column_names == ["diff_auc", "diff_auc_low", "diff_auc_high", "p_value_auc", "diff_ece"]


def test_compare_identical_models_have_no_p_values():
    table = RESPONSES.fig.compare(
        BASELINE, y_pred="p_base", metrics=METRICS_WITH_INTERVALS, n_boot=20
    )

    (row,) = to_rows(table)
    differences = {value for name, value in row.items() if name.startswith("diff")}
    p_values = {value for name, value in row.items() if name.startswith("p_value")}
    assert differences == {0}
    assert p_values == {None}
