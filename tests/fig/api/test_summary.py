"""Tests of ``summary``, and of the result-table conventions that other functions share."""

import datetime as dt
from itertools import product

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

import fig_frames as ff
from tests.fig.api.fixtures import BASELINE, MODELS, RESPONSES, SIMULATED_TRAIN, filter_group
from tests.fig.fixtures import EVAL, TRAIN
from tests.utils.assertions import assert_frames_equal, assert_raises, to_approx
from tests.utils.frames import to_dict, to_polars, to_rows

EVAL_WITH_RESULT_COLUMN_NAMES = EVAL | {"n": [0.5] * 4, "model": ["x", "y", "x", "y"]}
PANDAS_GROUP_COLUMNS = [
    pd.Series([8, 8, 7, 7], dtype="int8"),
    pd.Series([2**60 + 1, None, 7, 7], dtype="Int64"),
    pd.Series([8, 8, 7, 7], dtype="int32[pyarrow]"),
    pd.Series(["b", "b", "a", "a"], dtype=object),
    pd.Series(["b", None, "a", "a"], dtype="string"),
    pd.Series(["b", "b", "a", "a"], dtype="category"),
    pd.Series(pd.Categorical(["low", "high", None, "low"], ["low", "high"], ordered=True)),
    pd.Series(pd.cut([1, 5, 9, 1], [0, 3, 10])),
    pd.Series(pd.PeriodIndex(["2026-03", "2026-01", None, "2026-01"], freq="M")),
    pd.Series(pd.DatetimeIndex(["2026-03-29 03:00", "2026-03-29 01:00"] * 2, tz="Europe/Paris")),
    pd.Series(pd.to_timedelta([2, 1, 2, 1], "D")),
    pd.Series([dt.date(2026, 1, 2), dt.date(2026, 1, 1)] * 2),
]


def compute_expected_summary(responses, model):
    """Compute one row of ``summary`` with ``validation``, ``confidence`` and other libraries."""
    validation = responses.fig.validation(
        BASELINE, y_pred=model, calibration=True, calib_warn_threshold=1
    )
    confidence = responses.fig.confidence(BASELINE, y_pred=model)
    interval = stats.ttest_1samp(validation.fig_v_by_student, 0).confidence_interval()
    outcomes = responses["y"].to_numpy()
    predictions = responses[model].to_numpy()
    return {
        **to_rows(validation.summary)[0],
        **to_rows(confidence.summary)[0],
        "fig_v_low": interval.low,
        "fig_v_high": interval.high,
        "auc": metrics.roc_auc_score(outcomes, predictions),
        "accuracy": metrics.accuracy_score(outcomes, predictions >= 0.5),
        "log_loss": metrics.log_loss(outcomes, predictions),
        "brier": metrics.brier_score_loss(outcomes, predictions),
        "ece": validation.calibration["ece"],
    }


def test_summary_groups_match_validation_and_sklearn(make_frame):
    by = ["topic", "is_late"]

    table = ff.summary(
        make_frame(RESPONSES),
        make_frame(SIMULATED_TRAIN),
        y_pred=MODELS,
        by=by,
        metrics=["auc", "accuracy", "log_loss", "brier", "ece"],
    )

    rows = to_rows(table)
    actual_keys = [(row["topic"], row["is_late"], row["model"]) for row in rows]
    assert actual_keys == list(product(["a", "b", None], [False, True], MODELS))
    for row in rows:
        expected = compute_expected_summary(filter_group(row, by), row["model"])
        actual = {name: row[name] for name in expected}
        assert actual == to_approx(expected)


def test_summary_drops_incomplete_rows_for_all_models(make_frame):
    # One model has no prediction in every seventh row, and none at all for skill 1.
    has_prediction = (pl.int_range(pl.len()) % 7 != 0) & (pl.col("skill") != 1)
    responses = RESPONSES.with_columns(
        rounded=pl.when(has_prediction).then("rounded"),
        student_id=pl.when(pl.col("position") != 3).then("student_id"),
    )
    options = {"y_pred": MODELS, "by": "skill", "metrics": ["auc", "ece"]}
    complete_responses = responses.drop_nulls(["rounded", "student_id"])
    expected_rows = to_rows(complete_responses.fig.summary(BASELINE, **options))

    rows = to_rows(ff.summary(make_frame(responses), BASELINE, missing="drop", **options))

    for actual, expected in zip(rows[:2] + rows[4:], expected_rows, strict=True):
        assert actual["n_dropped"] > 0
        assert actual["n_dropped"] == len(filter_group(actual, ["skill"])) - actual["n"]
        assert actual | {"n_dropped": 0} == to_approx(expected)
    empty_group = rows[2]
    assert empty_group["n"] == 0
    assert empty_group["n_students"] == 0
    assert empty_group["fig_v"] is None
    assert empty_group["auc"] is None
    assert empty_group["n_dropped"] == len(filter_group(empty_group, ["skill"]))


@pytest.mark.parametrize("function", [ff.summary, ff.by_student, ff.by_item])
def test_result_table_without_outcomes(make_frame, function):
    expected = function(RESPONSES, BASELINE, by="week")
    unlabeled_frame = make_frame(RESPONSES.drop("y"))

    actual = function(unlabeled_frame, make_frame(SIMULATED_TRAIN), y=None, by="week")

    column_names = list(actual.columns)
    assert "observed" not in column_names
    assert not any("fig_v" in name or "fit" in name for name in column_names)
    assert_frames_equal(actual, expected.select(column_names))


@pytest.mark.parametrize(
    ("function", "leading_columns"),
    [
        pytest.param(ff.summary, ["model", "fig_v"], id="summary"),
        pytest.param(ff.compare, ["model", "against", "diff"], id="compare"),
    ],
)
def test_result_table_column_order(function, leading_columns):
    column_names = function(RESPONSES, BASELINE, metrics="brier").columns

    count_columns = [name for name in column_names if name == "n" or name.startswith("n_")]
    assert column_names[: len(leading_columns)] == leading_columns
    assert column_names[-len(count_columns) :] == count_columns


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        pytest.param([2.5, np.nan, None, 2.5], [2.5, None], id="nan"),
        pytest.param([0.0, -0.0, -1.0, -1.0], [-1.0, 0.0], id="negative_zero"),
        pytest.param(["", " ", None, ""], ["", " ", None], id="empty_string"),
        pytest.param([True, None, False, True], [False, True, None], id="boolean"),
        pytest.param(
            [dt.datetime(2026, 3, day, tzinfo=dt.UTC) for day in (9, 2, 9, 2)],
            [dt.datetime(2026, 3, day, tzinfo=dt.UTC) for day in (2, 9)],
            id="datetime",
        ),
    ],
)
@pytest.mark.engine
def test_summary_groups_sorted_with_nulls_last(make_frame, values, expected):
    frame = make_frame(EVAL | {"group": values})

    actual = to_dict(ff.summary(frame, to_polars(TRAIN), by="group"))

    assert actual["group"] == expected
    assert sum(actual["n"]) == 4


@pytest.mark.parametrize("group_column", PANDAS_GROUP_COLUMNS, ids=lambda column: str(column.dtype))
def test_summary_preserves_pandas_group_dtype(group_column):
    frame = pd.DataFrame(EVAL | {"group": group_column})
    expected = group_column.drop_duplicates().sort_values().reset_index(drop=True)

    actual = frame.fig.summary(to_polars(TRAIN), by="group")

    pd.testing.assert_series_equal(actual["group"], expected, check_names=False)


def test_summary_by_column_named_model(make_local_frame):
    frame = make_local_frame(EVAL_WITH_RESULT_COLUMN_NAMES)

    actual = frame.fig.summary(to_polars(TRAIN), by="model")

    assert to_dict(actual)["model"] == ["x", "y"]


def test_summary_by_student_id_has_no_interval(make_local_frame):
    frame = make_local_frame(EVAL_WITH_RESULT_COLUMN_NAMES)

    actual = frame.fig.summary(to_polars(TRAIN), by="student_id")

    assert to_dict(actual)["fig_v_low"] == [None, None]


@pytest.mark.parametrize(
    ("by", "options"),
    [
        pytest.param("n", {}, id="count_column"),
        pytest.param("model", {"y_pred": ["y_pred", "n"], "y": None}, id="model_column"),
    ],
)
def test_summary_by_collides_with_result_column(make_local_frame, by, options):
    frame = make_local_frame(EVAL_WITH_RESULT_COLUMN_NAMES)

    with assert_raises(ValueError, "result", repr(by)):
        frame.fig.summary(to_polars(TRAIN), by=by, **options)


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        pytest.param({"ci": 95}, ["ci", "95"], id="ci_as_percentage"),
        pytest.param({"n_boot": 0}, ["n_boot"], id="n_boot_zero"),
        pytest.param({"n_boot": 1_000_001}, ["n_boot"], id="n_boot_too_large"),
        pytest.param({"seed": -1}, ["seed", "-1"], id="negative_seed"),
        pytest.param({"metrics": ["f1"]}, ["metrics", "'f1'"], id="unknown_metric"),
        pytest.param({"metrics": "auc", "y": None}, ["metrics", "y=None"], id="metrics_without_y"),
        pytest.param(
            {"y_pred": ["y_pred", "y_pred"]}, ["['y_pred', 'y_pred']"], id="duplicate_model"
        ),
    ],
)
def test_summary_invalid_option(options, fragments):
    with assert_raises(ValueError, *fragments):
        RESPONSES.fig.summary(BASELINE, **options)
