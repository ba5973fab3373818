"""A ``student_id`` that consists of several columns."""

import pytest

import fig_frames as ff
from tests.fig.designs.fixtures import EVAL, INTERVAL_FUNCTIONS, TRAIN
from tests.utils.assertions import assert_contract_error, assert_frames_equal, to_approx

STUDENT_KEY = ["pair_id", "is_odd"]


def test_summary_composite_student_id(make_frame):
    actual = ff.summary(make_frame(EVAL), TRAIN, student_id=STUDENT_KEY, metrics="auc")
    expected = EVAL.fig.summary(TRAIN, metrics="auc")
    assert_frames_equal(actual, expected)


@pytest.mark.parametrize("function", INTERVAL_FUNCTIONS.values(), ids=INTERVAL_FUNCTIONS)
def test_composite_student_id_matches_single_column(function):
    actual = function(EVAL, student_id=STUDENT_KEY)
    expected = function(EVAL)
    assert_frames_equal(actual, expected)


def test_validation_composite_student_ids_are_tuples(make_local_frame):
    expected = EVAL.fig.validation(TRAIN)
    expected_ids = [(student_id // 2, student_id % 2 == 1) for student_id in expected.student_ids]

    actual = make_local_frame(EVAL).fig.validation(TRAIN, student_id=STUDENT_KEY)

    assert actual.student_ids.tolist() == expected_ids
    assert actual.fig_v_by_student == to_approx(expected.fig_v_by_student)


def test_validation_composite_student_id_equality(make_local_frame):
    left = make_local_frame(EVAL).fig.validation(TRAIN, student_id=STUDENT_KEY)
    right = make_local_frame(EVAL).fig.validation(TRAIN, student_id=STUDENT_KEY)
    assert left == right


def test_validation_by_student_has_key_columns(make_local_frame):
    frame = make_local_frame(EVAL)
    actual = frame.fig.validation(TRAIN, student_id=STUDENT_KEY).by_student
    expected = frame.fig.by_student(TRAIN, student_id=STUDENT_KEY)
    assert_frames_equal(actual, expected[[*STUDENT_KEY, "n", "fig_v"]])


def test_check_composite_student_id(make_local_frame):
    frame = make_local_frame(EVAL)
    assert ff.check(frame, student_id=STUDENT_KEY) is frame


def test_validation_single_boolean_student_id(make_local_frame):
    with assert_contract_error("dtype", "'is_odd'", "Boolean"):
        make_local_frame(EVAL).fig.validation(TRAIN, student_id="is_odd")
