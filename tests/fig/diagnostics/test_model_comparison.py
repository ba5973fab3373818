"""The ``ComparisonWarning`` for conflicting weightings and for models with different rows."""

from functools import partial

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.real_data import DATASET_NAMES, read_responses
from tests.utils.assertions import assert_warns
from tests.utils.frames import to_polars, to_rows
from tests.utils.paths import requires_real_data

TRAIN, EVAL = ff.datasets.simulate_responses(40, library="polars")
BASELINE = ff.baseline(TRAIN)
LONG_FORMAT = pl.concat(
    EVAL.with_columns(model=pl.lit(model), y_pred=pl.col(model), row_index=pl.int_range(pl.len()))
    for model in ("y_pred", "p_true")
)
IS_OMITTED = (pl.col("model") == "p_true") & (pl.col("row_index") % 3 == 0)
GROUPED_FUNCTIONS = {
    "summary": partial(ff.summary, train=BASELINE),
    "compare": partial(ff.compare, train=BASELINE),
    "by_student": partial(ff.by_student, train=BASELINE),
    "by_item": partial(ff.by_item, train=BASELINE),
    "calibration": ff.calibration,
}
MODEL_GROUPINGS = {"model": "model", "skill_and_model": ["skill", "model"]}


@pytest.fixture(scope="module")
def mastery_responses():
    """Return responses of students who stop after three consecutive correct answers."""
    y = np.random.default_rng(0).random((2_000, 80)) < 0.7
    is_streak_start = y[:, :-2] & y[:, 1:-1] & y[:, 2:]
    sequence_lengths = is_streak_start.argmax(axis=1) + 3
    student_ids, steps = np.nonzero(np.arange(80) < sequence_lengths[:, None])
    responses = to_polars({"student_id": student_ids, "y": y[student_ids, steps]})
    return responses.with_columns(item_id=1, true=0.7, biased=0.8, school=pl.lit("north"))


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        pytest.param(
            {"y_pred": "biased", "against": "true"},
            ["'true'", "+0.0349", "-0.0444"],
            id="positive_diff",
        ),
        pytest.param(
            {"y_pred": "true", "against": "biased", "n_boot": 99},
            ["'biased'", "-0.0349", "+0.0444"],
            id="negative_diff_bootstrap",
        ),
        pytest.param(
            {"y_pred": ["true", "biased"], "by": "school"},
            ["'biased'", "'baseline'", "'north'"],
            id="grouped",
        ),
    ],
)
def test_compare_conflicting_weightings(make_local_frame, mastery_responses, options, fragments):
    baseline = ff.Baseline.from_arrays([1] * 7 + [0] * 3, [1] * 10, use_shrinkage=False)
    frame = make_local_frame(mastery_responses)

    with assert_warns(ff.ComparisonWarning, "diff_pooled", "outcome", *fragments):
        table = frame.fig.compare(baseline, **options)

    row = to_rows(table)[-1]
    assert row["diff"] * row["diff_pooled"] < 0


@pytest.mark.parametrize("by", MODEL_GROUPINGS.values(), ids=MODEL_GROUPINGS)
@pytest.mark.parametrize("function", GROUPED_FUNCTIONS.values(), ids=GROUPED_FUNCTIONS)
def test_long_format_equal_row_counts(function, by):
    # The test configuration turns any FigWarning into an error.
    function(LONG_FORMAT, by=by)


@pytest.mark.parametrize("by", MODEL_GROUPINGS.values(), ids=MODEL_GROUPINGS)
@pytest.mark.parametrize("function", GROUPED_FUNCTIONS.values(), ids=GROUPED_FUNCTIONS)
def test_long_format_unequal_row_counts(function, by):
    responses = LONG_FORMAT.filter(~IS_OMITTED)
    reduced_count = len(responses.filter(model="p_true"))
    fragments = ["'p_true'", f"{reduced_count:,}", "'y_pred'", f"{len(EVAL):,}"]
    with assert_warns(ff.ComparisonWarning, *fragments):
        function(responses, by=by)


def test_summary_unequal_row_counts_after_drop(make_frame):
    responses = LONG_FORMAT.with_columns(y_pred=pl.when(~IS_OMITTED).then("y_pred"))
    reduced_count = len(responses.filter(~IS_OMITTED, model="p_true"))
    with assert_warns(ff.ComparisonWarning, "'p_true'", f"{reduced_count:,}"):
        ff.summary(make_frame(responses), BASELINE, by="model", missing="drop")


def test_summary_unequal_row_counts_with_equal_totals():
    # Each model loses one row, in a different group.
    omitted_index = pl.when(model="p_true").then(0).otherwise(200)
    responses = LONG_FORMAT.with_columns(is_early=pl.col("row_index") < 100)
    responses = responses.filter(pl.col("row_index") != omitted_index)
    with assert_warns(ff.ComparisonWarning, "rows", "group", "False"):
        responses.fig.summary(BASELINE, by=["model", "is_early"])


@requires_real_data
@pytest.mark.parametrize("against", [None, "pred_elo"])
@pytest.mark.parametrize("dataset_name", DATASET_NAMES)
def test_compare_real_models_no_warning(dataset_name, against):
    responses = read_responses(dataset_name, "eval")
    train = read_responses(dataset_name, "train")
    models = ["pred_pfa", "pred_elo"]
    table = responses.fig.compare(train, y="correct", y_pred=models, against=against)
    assert len(table) == 2
