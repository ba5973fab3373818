"""The ``LeakageWarning`` for base rates that were fitted on the eval responses."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from fig_frames._fig.diagnostics import train_overlap
from tests.fig.diagnostics.fixtures import (
    EVAL,
    STUDENT_ID,
    TRAIN,
    concat_groups,
    simulate_test_responses,
)
from tests.utils.assertions import assert_warns, to_approx

pytestmark = pytest.mark.filterwarnings("error::fig_frames.LeakageWarning")

LEAKAGE_FRAGMENTS = ("train", "model", 'folds="student_id"')
RESPONSES = simulate_test_responses(student_count=80)
ATTEMPTS = pl.concat([TRAIN.with_columns(y_pred=0.6), EVAL], how="diagonal").select(
    *RESPONSES.columns, "skill", "week"
)
STRING_ID = pl.format("student number {}", STUDENT_ID)
IS_EVAL_STUDENT = STUDENT_ID % 3 == 0
SPLITS = {
    "students": IS_EVAL_STUDENT,
    "time": pl.col("week") > pl.col("week").median(),
    "rows": pl.int_range(pl.len()) % 3 == 0,
}


@pytest.fixture(params=["unscreened", "screened"])
def _screening(request, monkeypatch):
    if request.param == "screened":
        monkeypatch.setattr(train_overlap, "_MAX_UNSCREENED_ROW_COUNT", 0)
    monkeypatch.setattr(train_overlap, "SAMPLE_ROW_COUNT", 2_000)


def test_confidence_eval_frame_as_train(make_frame):
    frame = make_frame(EVAL)
    with assert_warns(ff.LeakageWarning, *LEAKAGE_FRAGMENTS):
        ff.confidence(frame, frame)


def test_compare_baseline_fitted_on_reordered_eval(make_frame):
    baseline = EVAL.reverse().fig.baseline()
    with assert_warns(ff.LeakageWarning, *LEAKAGE_FRAGMENTS):
        ff.compare(make_frame(EVAL), baseline)


def test_validation_equal_item_counts_no_warning():
    """Two complete response matrices have equal row counts per item, but different outcomes."""
    students = pl.DataFrame({"student_id": range(40)})
    items = pl.DataFrame({"item_id": [1, 2]})
    rows = students.join(items, how="cross").with_columns(y_pred=0.7)
    train = rows.with_columns(y=pl.col("student_id") > pl.col("item_id") * 5)
    eval_frame = rows.with_columns(y=pl.col("student_id") > pl.col("item_id") * 6)

    assert eval_frame.fig.validation(train).n == 80


@pytest.mark.engine
def test_validation_warns_for_unsplit_train(make_frame):
    responses = RESPONSES.with_columns(is_eval=IS_EVAL_STUDENT, student_id=STRING_ID)
    with assert_warns(ff.LeakageWarning, *LEAKAGE_FRAGMENTS):
        ff.validation(make_frame(responses.filter("is_eval")), make_frame(responses))


@pytest.mark.usefixtures("_screening")
@pytest.mark.parametrize("student_id", [STUDENT_ID, STRING_ID], ids=["integer", "string"])
@pytest.mark.parametrize("split", SPLITS)
def test_validation_warns_only_if_train_contains_eval(make_local_frame, split, student_id):
    responses = ATTEMPTS.with_columns(is_eval=SPLITS[split], student_id=student_id)
    frame = make_local_frame(responses.filter("is_eval"))

    ff.validation(frame, make_local_frame(responses.filter(is_eval=False)))
    with assert_warns(ff.LeakageWarning, *LEAKAGE_FRAGMENTS):
        actual = ff.validation(frame, make_local_frame(responses))

    assert actual.fig_v == to_approx(ff.validation(frame, ff.baseline(responses)).fig_v)


@pytest.mark.usefixtures("_screening")
@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda frame: frame.to_pandas().astype({"student_id": object}), id="object"),
        pytest.param(lambda frame: frame.cast({"student_id": pl.Categorical}), id="categorical"),
        pytest.param(lambda frame: pl.concat(frame.iter_slices(500), rechunk=False), id="chunks"),
        pytest.param(
            lambda frame: frame.with_columns(pl.when(pl.col("item_id") > 1).then(STUDENT_ID)),
            id="nulls",
        ),
    ],
)
def test_validation_warns_for_any_student_storage(convert):
    responses = RESPONSES.with_columns(is_eval=IS_EVAL_STUDENT, student_id=STRING_ID)
    with assert_warns(ff.LeakageWarning, *LEAKAGE_FRAGMENTS):
        ff.validation(responses.filter("is_eval"), convert(responses))


@pytest.mark.parametrize("function", [ff.confidence, ff.summary, ff.by_item, ff.compare])
def test_functions_warn_if_train_has_some_eval_students(make_local_frame, function):
    frame = make_local_frame(RESPONSES.filter(STUDENT_ID < 40))
    with assert_warns(ff.LeakageWarning, *LEAKAGE_FRAGMENTS):
        function(frame, make_local_frame(RESPONSES.filter(STUDENT_ID >= 20)))


def test_summary_warns_for_stacked_models_with_composite_student_id(make_frame):
    responses = RESPONSES.with_columns(STUDENT_ID // 2, school=STUDENT_ID % 2)
    stack = concat_groups([responses.filter(IS_EVAL_STUDENT)] * 2, "model")
    with assert_warns(ff.LeakageWarning, *LEAKAGE_FRAGMENTS):
        ff.summary(
            make_frame(stack),
            make_frame(responses),
            by="model",
            student_id=["school", "student_id"],
        )


@pytest.mark.usefixtures("_screening")
def test_validation_replicates_are_compared_with_own_train(make_frame):
    stack = concat_groups([RESPONSES] * 3)
    is_eval = pl.col("seed") == STUDENT_ID % 3
    frame = make_frame(stack.filter(is_eval))

    ff.validation(frame, make_frame(stack.filter(~is_eval)), replicate="seed")
    with assert_warns(ff.LeakageWarning, *LEAKAGE_FRAGMENTS):
        ff.validation(frame, make_frame(stack), replicate="seed")


@pytest.mark.usefixtures("_screening")
def test_validation_reused_student_ids_no_warning(make_frame):
    train = RESPONSES.filter(STUDENT_ID >= 30).with_columns(STUDENT_ID - 30)
    actual = ff.validation(make_frame(RESPONSES.filter(STUDENT_ID < 30)), make_frame(train))
    assert actual.n_students == 30


def test_validation_many_more_train_attempts_no_warning():
    """No count of eval exceeds that of train, although the attempts are separate."""
    rows = pl.concat([RESPONSES] * 40)
    train = rows.with_columns(y=np.random.default_rng(0).integers(2, size=len(rows)))
    assert ff.validation(RESPONSES, train).n == len(RESPONSES)


@pytest.mark.usefixtures("_screening")
@pytest.mark.parametrize(
    "student_id",
    [
        pytest.param(STUDENT_ID + 0.5, id="fractions"),
        pytest.param(STRING_ID, id="strings"),
        pytest.param(STRING_ID.cast(pl.Binary), id="bytes"),
        pytest.param(STUDENT_ID > 5, id="booleans"),
        pytest.param(STUDENT_ID.cast(pl.Date), id="dates"),
        pytest.param(pl.lit(None, pl.Int64), id="null"),
        pytest.param(
            pl.when(pl.col("y") == 1).then(pl.lit("a ")).otherwise(pl.lit("a")), id="ambiguous"
        ),
    ],
)
def test_validation_ignores_unusable_train_students(make_frame, student_id):
    frame = RESPONSES.filter(IS_EVAL_STUDENT)
    train = make_frame(RESPONSES.with_columns(student_id=student_id))
    expected = ff.validation(frame, RESPONSES.drop("student_id"))
    assert ff.validation(make_frame(frame), train).fig_v == to_approx(expected.fig_v)


@pytest.mark.usefixtures("_screening")
@pytest.mark.parametrize("values", [[1, "1"], [[1], [2]], [{}, None], [object(), 1]])
def test_validation_ignores_train_students_of_objects(values):
    frame = RESPONSES.filter(IS_EVAL_STUDENT)
    train = RESPONSES.drop("student_id").to_pandas()
    expected = ff.validation(frame, train)
    train["student_id"] = pd.Series(values * (len(train) // 2))
    assert ff.validation(frame, train).fig_v == expected.fig_v
