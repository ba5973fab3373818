"""Tests of the functions that take arrays instead of frames."""

import numpy as np
import pandas as pd
import pytest

import fig_frames as ff
from tests.utils.assertions import assert_contract_error, assert_warns, to_approx


@pytest.fixture
def matrices():
    """Return the array arguments by name: eval has shape (3, 4), and train has shape (2, 4)."""
    rng = np.random.default_rng(0)
    predictions = rng.uniform(0.4, 0.6, (3, 4))
    outcomes = rng.integers(0, 2, (3, 4))
    item_ids = np.tile(np.arange(4), (3, 1))
    return {
        "y_pred_eval": predictions,
        "y_eval": outcomes,
        "item_id_eval": item_ids,
        "student_id_eval": np.array(["a", "b", "c"]).repeat(4).reshape(3, 4),
        "y_train": outcomes[::-1][:2],
        "item_id_train": item_ids[:2],
    }


def compute_scores(arrays):
    """Call each array function with positional arguments, and return the scores by name."""
    predictions, outcomes, *other_arrays = arrays.values()
    validation = ff.fractional_information_gain_validation(predictions, outcomes, *other_arrays)
    confidence = ff.fractional_information_gain_confidence(predictions, *other_arrays)
    calibration = ff.check_calibration(predictions, outcomes, warn_threshold=1)
    return {
        "fig_v": list(validation["fig_v_by_student"]),
        "fig_c": list(confidence["fig_c_by_student"]),
        "ece": calibration["ece"],
    }


@pytest.mark.parametrize(
    "convert_matrix",
    [
        pytest.param(np.asfortranarray, id="fortran_order"),
        pytest.param(np.ndarray.tolist, id="nested_list"),
        pytest.param(pd.DataFrame, id="dataframe"),
        pytest.param(lambda matrix: matrix[..., np.newaxis], id="trailing_axis"),
    ],
)
def test_array_functions_flatten_matrices(matrices, convert_matrix):
    vectors = {name: matrix.ravel() for name, matrix in matrices.items()}
    expected = compute_scores(vectors)
    for name in ("y_eval", "student_id_eval", "item_id_train"):
        matrices[name] = convert_matrix(matrices[name])

    actual = compute_scores(matrices)

    assert actual == expected


@pytest.mark.parametrize("parameter", ["y_pred_eval", "student_id_eval", "y_train"])
@pytest.mark.parametrize("reshape_matrix", [np.transpose, np.ravel])
def test_array_functions_shape_mismatch(matrices, parameter, reshape_matrix):
    matrices[parameter] = reshape_matrix(matrices[parameter])

    with assert_contract_error("contract", "shape", parameter, str(matrices[parameter].shape)):
        compute_scores(matrices)


def test_check_calibration_above_threshold():
    with assert_warns(ff.CalibrationWarning, "0.238", "0.1"):
        actual = ff.check_calibration([0.1, 0.25, 0.9, 1], [0, 1, 1, 1], 10, 0.1)

    assert actual == {
        "ece": to_approx(0.2375),
        "bin_accuracies": [0, 1, 1],
        "bin_confidences": to_approx([0.1, 0.25, 0.95]),
        "bin_counts": [1, 1, 2],
    }
