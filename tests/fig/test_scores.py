"""FIG-V and FIG-C on small examples with precomputed scores, including undefined ones."""

import math

import fig_frames as ff
from tests.fig.fixtures import EVAL, FIG_V, TRAIN
from tests.utils.assertions import assert_columns, assert_warns, to_approx


def test_validation_example(score_example):
    expected = {"student_id": ["a", "b"], "n": [2, 2], "fig_v": [0.521844, 0.157480]}

    result = score_example()

    assert result.fig_v == to_approx(FIG_V, 1e-6)
    assert result.fig_v_baseline == to_approx(0.331255, 1e-6)
    assert_columns(result.by_student, expected, 1e-6)


def test_confidence_example(make_frame):
    result = ff.confidence(make_frame(EVAL), make_frame(TRAIN))
    assert result.fig_c == to_approx(-0.013220, 1e-6)


def test_validation_pooled_differs_with_equal_row_counts(score_example):
    overrides = {"item_id": [7, 7, 8, 8], "y": [1, 1, 1, 0], "y_pred": [0.8, 0.8, 0.5, 0.5]}
    result = score_example(overrides)
    assert result.fig_v == to_approx(0.281874, 1e-6)
    assert result.fig_v_pooled == to_approx(0.244368, 1e-6)


def test_validation_zero_base_entropy_for_one_student(score_example):
    with assert_warns(ff.UndefinedFigWarning, "1 student"):
        result = score_example({"item_id": [7, 7, 8, 8]}, use_shrinkage=False)

    assert result.fig_v == to_approx(0.197464, 1e-6)
    assert result.n_undefined == 1
    assert result.n_students == 2
    assert_columns(result.by_student, {"fig_v": [None, 0.197464]}, 1e-6)


def test_validation_zero_base_entropy_for_all_students(score_example):
    with assert_warns(ff.UndefinedFigWarning, "2 students"):
        result = score_example({"item_id": [7] * 4}, alpha=0, beta=0)

    assert math.isnan(result.fig_v)
    assert math.isnan(result.fig_v_pooled)
    assert math.isnan(result.fig_v_baseline)
    assert "undefined" in repr(result)
