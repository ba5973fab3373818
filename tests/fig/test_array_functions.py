"""The array functions, against the published examples and the reference package."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.utils.assertions import assert_contract_error, to_approx

PUBLISHED_ARRAYS = {
    "item_id_eval": [1, 1, 2, 2, 1],
    "student_id_eval": [1, 1, 2, 2, 3],
    "y_train": [1, 1, 0, 1, 0],
    "item_id_train": [1, 1, 2, 2, 2],
}
ARRAY_CONVERTERS = {
    "list": list,
    "tuple": tuple,
    "numpy": np.array,
    "pandas_series": pd.Series,
    "polars_series": pl.Series,
    "pandas_index": pd.Index,
    "column_vector": lambda values: np.array(values)[:, None],
    "nested_list": lambda values: [[value] for value in values],
    "arrow": lambda values: pl.Series(values).to_arrow(),
    "masked_array": np.ma.array,
}


@pytest.mark.parametrize("to_array", ARRAY_CONVERTERS.values(), ids=ARRAY_CONVERTERS)
def test_array_validation_published_example(to_array):
    arrays = {name: to_array(values) for name, values in PUBLISHED_ARRAYS.items()}
    y_pred = to_array([0.8, 0.6, 0.9, 0.5, 0.7])
    y = to_array([1, 0, 1, 0, 1])

    actual = ff.fractional_information_gain_validation(y_pred, y, **arrays)

    assert type(actual) is dict
    assert actual["fig_v"] == to_approx(0.319982517077)
    assert actual["fig_v_pooled"] == to_approx(0.299430345343)


@pytest.mark.parametrize("to_array", ARRAY_CONVERTERS.values(), ids=ARRAY_CONVERTERS)
def test_array_confidence_published_example(to_array):
    arrays = {name: to_array(values) for name, values in PUBLISHED_ARRAYS.items()}
    y_pred = to_array([0.95, 0.05, 0.9, 0.1, 0.8])

    actual = ff.fractional_information_gain_confidence(y_pred, **arrays)

    assert type(actual) is dict
    assert actual["fig_c"] == to_approx(0.475311048313)
    assert actual["fig_c_pooled"] == to_approx(0.527502483846)


@pytest.mark.parametrize(
    ("overrides", "check", "fragments"),
    [
        pytest.param(
            {"y_pred_eval": [0.5] * 4},
            "contract",
            ["length", "y_pred_eval", "4", "item_id_eval", "5"],
            id="length_mismatch",
        ),
        pytest.param(
            {"y_pred_eval": np.full((5, 2), 0.5)},
            "contract",
            ["y_pred_eval", "(5, 2)"],
            id="shape_mismatch",
        ),
        pytest.param(
            {"y_pred_eval": np.ma.array([0.5] * 5, mask=[0, 1, 0, 0, 0])},
            "not_nullable",
            ["y_pred_eval", "array"],
            id="masked_prediction",
        ),
        pytest.param(
            {"item_id_eval": [1, 1, "2", 2, 1]},
            "dtype",
            ["item_id_eval", "mix", "int", "str"],
            id="mixed_id_types",
        ),
        pytest.param(
            {"student_id_eval": ["a", "a", np.nan, "b", "b"]},
            "not_nullable",
            ["student_id_eval"],
            id="nan_student_id",
        ),
    ],
)
def test_array_confidence_invalid_arrays(overrides, check, fragments):
    arrays = {"y_pred_eval": [0.5] * 5} | PUBLISHED_ARRAYS | overrides
    with assert_contract_error(check, *fragments):
        ff.fractional_information_gain_confidence(**arrays)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "options",
    [{}, {"eps": 0.15, "alpha": 0.5, "beta": 3, "calib_n_bins": 7}],
    ids=["default_options", "custom_options"],
)
def test_array_validation_matches_reference_package(options):
    reference = pytest.importorskip("fig", reason="requires fractional-information-gain")
    rng = np.random.default_rng(0)
    ids = np.array([f"q{index}" for index in range(40)])
    # Excludes 0.3, 0.6 and 0.7, which np.linspace does not reproduce exactly as bin edges.
    y_pred = rng.choice([0, 0.05, 0.1, 0.25, 0.4, 0.5, 0.65, 0.8, 0.95, 1], 900)
    y = rng.integers(0, 2, 900)
    item_ids = rng.choice(ids, 900)
    student_ids = rng.choice(ids, 900)
    train_y = rng.integers(0, 2, 90)
    train_item_ids = rng.choice(ids, 90)
    arrays = (y_pred, y, item_ids, student_ids, train_y, train_item_ids)

    actual = ff.fractional_information_gain_validation(*arrays, calibration=True, **options)
    expected = reference.fractional_information_gain_validation(
        *arrays, calibration=True, **options
    )

    assert list(actual) == list(expected)
    assert actual["student_ids"].tolist() == expected["student_ids"].tolist()
    for key in expected.keys() - {"student_ids", "calibration"}:
        assert actual[key] == to_approx(expected[key]), key
    for key, expected_value in expected["calibration"].items():
        assert actual["calibration"][key] == to_approx(expected_value), key
