"""The ``within`` option, against a separate evaluation of each group."""

import datetime as dt

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.baseline.fixtures import GROUP, IGNORED_WARNINGS, generate_responses
from tests.utils.assertions import assert_columns, to_approx
from tests.utils.frames import to_dict

pytestmark = pytest.mark.filterwarnings(*IGNORED_WARNINGS)

EVAL = generate_responses(0)
TRAIN = generate_responses(1)


@pytest.mark.parametrize(
    ("function", "function_options"),
    [(ff.summary, {"metrics": ["auc"]}), (ff.by_item, {})],
    ids=["summary", "by_item"],
)
@pytest.mark.parametrize(
    ("seed", "train", "split"),
    [
        pytest.param(0, generate_responses(9), {}, id="train"),
        pytest.param(1, None, {"folds": "fold"}, id="folds"),
        pytest.param(2, None, {"past": "day", "shrink_to": "mean"}, id="past"),
    ],
)
def test_within_matches_separate_groups(make_frame, seed, train, split, function, function_options):
    responses = generate_responses(seed)
    options = split | function_options
    group_tables = []
    for group in range(3):
        group_train = None if train is None else train.filter(group=group)
        group_tables.append(function(responses.filter(group=group), group_train, **options))
    train_frame = None if train is None else make_frame(train)

    actual = function(make_frame(responses), train_frame, within="group", by="group", **options)

    assert_columns(actual, to_dict(pl.concat(group_tables)))


@pytest.mark.parametrize(
    "labels",
    [
        pl.Series(["a", None, ""]),
        pl.Series([True, False, None]),
        pl.Series([0.1, float("nan"), 2.5]),
        pl.Series([dt.date(2024, 1, 1), dt.date(2024, 1, 2), None]),
        pl.Series([dt.datetime(2024, 1, 1, hour, tzinfo=dt.UTC) for hour in range(3)]),
        pl.Series(["z", "a", None], dtype=pl.Enum(["z", "m", "a"])),
    ],
    ids=lambda labels: type(labels.dtype).__name__,
)
@pytest.mark.engine
def test_validation_within_dtypes(make_frame, labels):
    eval_frame = make_frame(EVAL.with_columns(group=labels.gather(EVAL["group"])))
    train = TRAIN.with_columns(group=labels.gather(TRAIN["group"])).to_pandas()

    actual = ff.validation(eval_frame, train, within="group")
    expected = ff.validation(EVAL, TRAIN, within="group")

    assert actual.fig_v == to_approx(expected.fig_v)


@pytest.mark.parametrize(
    ("eval_dtype", "train_dtype"),
    [
        pytest.param(
            pd.CategoricalDtype([2, 1, 0], ordered=True),
            pd.CategoricalDtype([5, 0, 1, 2], ordered=True),
            id="different_categories",
        ),
        pytest.param("int8", pd.CategoricalDtype([2, 1, 0], ordered=True), id="int8-categorical"),
        pytest.param(float, "Int64", id="float-nullable_integer"),
        pytest.param("datetime64[s]", "datetime64[s]", id="datetime_seconds"),
    ],
)
def test_validation_within_matches_groups_by_value(eval_dtype, train_dtype):
    eval_frame = EVAL.to_pandas()
    train = TRAIN.to_pandas()
    expected = ff.validation(eval_frame, train, within="group")

    eval_frame = eval_frame.astype({"group": eval_dtype})
    train = train.astype({"group": train_dtype})
    actual = ff.validation(eval_frame, train, within=["group"])

    assert actual.fig_v == to_approx(expected.fig_v)


def test_validation_within_dropped_group_not_in_train(make_local_frame):
    train = TRAIN.filter(GROUP < 2)
    eval_frame = make_local_frame(EVAL.with_columns(y_pred=pl.when(GROUP < 2).then("y_pred")))

    actual = ff.validation(eval_frame, train, within="group", missing="drop")
    expected = ff.validation(EVAL.filter(GROUP < 2), train, within="group")

    assert actual.fig_v == to_approx(expected.fig_v)


@pytest.mark.parametrize("by", [None, "group"])
def test_summary_within_drops_null_group_not_in_train(make_frame, by):
    eval_frame = make_frame(EVAL.with_columns(group=pl.when(GROUP < 2).then(GROUP)))
    expected = ff.summary(EVAL.filter(GROUP < 2), TRAIN, within="group", by=by)

    actual = to_dict(ff.summary(eval_frame, TRAIN, within="group", by=by, missing="drop"))

    assert actual["fig_v"][: len(expected)] == to_approx(expected["fig_v"].to_list())
    assert sum(actual["n_dropped"]) == len(EVAL.filter(group=2))
