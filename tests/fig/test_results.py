"""The result objects of ``validation`` and ``confidence``."""

import pickle

import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.utils.assertions import (
    assert_columns,
    assert_frames_equal,
    assert_mentions,
    assert_raises,
)
from tests.utils.frames import to_polars


@pytest.fixture
def validation_result(make_local_frame):
    return make_local_frame(EVAL).fig.validation(make_local_frame(TRAIN))


@pytest.fixture
def confidence_result(make_local_frame):
    return make_local_frame(EVAL).fig.confidence(make_local_frame(TRAIN))


def test_validation_result_mapping(validation_result):
    expected_keys = {"fig_v", "fig_v_pooled", "fig_v_by_student", "student_ids", "calibration"}
    assert set(validation_result) == expected_keys
    assert len(validation_result) == 5
    assert "n" not in validation_result
    assert validation_result.calibration is None
    assert validation_result.student_ids.tolist() == ["a", "b"]
    for key in validation_result:
        assert validation_result[key] is getattr(validation_result, key)


def test_confidence_result_mapping(confidence_result):
    assert set(confidence_result) == {"fig_c", "fig_c_pooled", "fig_c_by_student", "student_ids"}
    for key in confidence_result:
        assert confidence_result[key] is getattr(confidence_result, key)


def test_confidence_result_summary(confidence_result):
    expected = {"fig_c": [confidence_result.fig_c], "n": [4], "n_students": [2], "n_undefined": [0]}
    assert_columns(confidence_result.summary, expected)


def test_validation_result_attribute_assignment(validation_result):
    with assert_raises(AttributeError, "FigVResult", "read-only"):
        validation_result.fig_v = 1


def test_validation_result_array_assignment(validation_result):
    with pytest.raises(ValueError, match="read-only"):
        validation_result.fig_v_by_student[0] = 1


def test_validation_result_pickle_round_trip(validation_result):
    restored = pickle.loads(pickle.dumps(validation_result))
    assert_frames_equal(restored.by_student, validation_result.by_student)


def test_validation_result_equality(make_local_frame):
    result = make_local_frame(EVAL).fig.validation(make_local_frame(TRAIN), calibration=False)
    eval_frame = to_polars(EVAL)
    train = to_polars(TRAIN)

    assert result == ff.validation(eval_frame, train).to_dict()
    assert result != ff.validation(eval_frame, train, alpha=1)
    assert result != ff.confidence(eval_frame, train)


@pytest.fixture
def markup_result():
    """Return a result whose student IDs and prediction column name are HTML tags."""
    eval_frame = to_polars(EVAL | {"student_id": ["<b>"] * 4}).rename({"y_pred": "<b>"})
    return eval_frame.fig.validation(
        to_polars(TRAIN), y_pred="<b>", calibration=True, calib_warn_threshold=1
    )


@pytest.mark.parametrize("method_name", ["__repr__", "_repr_html_"])
def test_validation_result_repr_scores(markup_result, method_name):
    actual = getattr(markup_result, method_name)()
    assert_mentions(actual, "0.3397", "0.3313", "rows: 4", "ECE: 0.3250")


def test_validation_result_html_excludes_user_markup(markup_result):
    assert "<b>" not in markup_result._repr_html_()
