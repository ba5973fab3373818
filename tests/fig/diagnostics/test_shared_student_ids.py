"""The check ``shared_student_ids``: one ID in several ``within`` groups or clusters."""

import polars as pl
import pytest

import fig_frames as ff
from tests.fig.diagnostics.fixtures import STUDENT_ID, concat_groups, simulate_test_responses
from tests.utils.assertions import assert_columns, assert_contract_error

CHECK = "shared_student_ids"
SCHOOLS = concat_groups([simulate_test_responses(seed, 10) for seed in range(4)], "school")


@pytest.mark.parametrize("function", [ff.validation, ff.confidence, ff.summary, ff.by_student])
def test_within_rejects_ids_that_restart(make_frame, function):
    advice = "by='school'" if function is ff.by_student else "dataset='school'"
    with assert_contract_error(CHECK, "10", advice, "['school', 'student_id']", CHECK):
        function(make_frame(SCHOOLS), folds="student_id", within="school")


def test_validation_within_rejects_single_shared_id():
    responses = SCHOOLS.with_columns(STUDENT_ID + 9 * pl.col("school")).filter(pl.col("school") < 2)
    with assert_contract_error(CHECK, "9") as error_info:
        ff.validation(responses, folds="student_id", within="school")
    assert error_info.value.failure_cases["failure_case"].to_list() == ["9"]


@pytest.mark.parametrize(
    ("options", "expected_counts"),
    [
        pytest.param({"by": "school"}, [10] * 4, id="by"),
        pytest.param({"student_id": ["school", "student_id"]}, [40], id="composite_id"),
        pytest.param({"ignore_checks": CHECK}, [10], id="ignore_checks"),
    ],
)
def test_summary_within_accepts_declared_ids(make_local_frame, options, expected_counts):
    actual = ff.summary(make_local_frame(SCHOOLS), folds="student_id", within="school", **options)
    assert_columns(actual, {"n_students": expected_counts})


def test_by_item_within_accepts_shared_ids():
    actual = ff.by_item(SCHOOLS, folds="student_id", within="school")
    assert actual["n"].sum() == len(SCHOOLS)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        pytest.param(ff.summary, {"folds": "student_id"}, id="summary"),
        pytest.param(ff.compare, {"folds": "student_id"}, id="compare"),
        pytest.param(ff.curve, {"folds": "student_id", "x": "item_id"}, id="curve"),
        pytest.param(ff.calibration, {}, id="calibration"),
        pytest.param(ff.compare_groups, {"group": "parity"}, id="compare_groups"),
    ],
)
def test_cluster_rejects_ids_that_restart(make_local_frame, function, options):
    frame = make_local_frame(SCHOOLS.with_columns(parity=STUDENT_ID % 2))
    with assert_contract_error(CHECK, "cluster", "['school', 'student_id']", CHECK):
        function(frame, cluster="school", **options)


@pytest.mark.parametrize(
    ("columns", "options", "expected_count"),
    [
        pytest.param({}, {"student_id": ["school", "student_id"]}, 40, id="composite_id"),
        pytest.param({}, {"ignore_checks": CHECK}, 10, id="ignore_checks"),
        pytest.param({}, {"past": "school"}, 10, id="past"),
        pytest.param({"student_id": 0}, {}, 1, id="single_student"),
        pytest.param({"school": pl.col("school").cast(pl.Date)}, {}, 10, id="dates"),
        pytest.param({"school": pl.format("2024-01-1{}", "school")}, {}, 10, id="iso_dates"),
        pytest.param({"school": pl.col("school") * (STUDENT_ID < 5)}, {}, 10, id="half_of_ids"),
    ],
)
def test_summary_cluster_accepts_shared_ids(make_frame, columns, options, expected_count):
    frame = make_frame(SCHOOLS.with_columns(**columns))
    actual = ff.summary(frame, SCHOOLS[1:].drop("student_id"), cluster="school", **options)
    assert_columns(actual, {"n_students": [expected_count]})
