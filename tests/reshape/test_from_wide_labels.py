"""Tests of when ``from_wide`` reads row and column labels as IDs."""

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.utils.assertions import assert_columns, assert_contract_error

OUTCOMES = pd.DataFrame([[1, 0], [0, 0], [1, 1]])
PREDICTIONS = pd.DataFrame([[0.1, 0.2], [0.3, 0.4], [0.5, 0.6]])
ROW_ORDER = [2, 0, 1]


@pytest.mark.parametrize("wrap_frame", [pd.DataFrame, nw.from_native], ids=["pandas", "narwhals"])
def test_from_wide_duplicate_row_numbers(wrap_frame):
    with assert_contract_error("contract", "outcomes", "0, 1, 2", "reset_index", "rename_axis"):
        ff.from_wide(wrap_frame(pd.concat([OUTCOMES, OUTCOMES])))


@pytest.mark.parametrize(
    "index", [pd.Index([0, 1, 0], name="student"), pd.Index(["a", "b", "a"])], ids=["named", "text"]
)
def test_from_wide_student_with_several_rows(index):
    responses = ff.from_wide(OUTCOMES.set_axis(index), PREDICTIONS.set_axis(index))
    assert list(responses["student_id"]) == list(index.repeat(2))


def test_from_wide_id_column_ignores_duplicate_index():
    outcomes = pd.concat([OUTCOMES, OUTCOMES]).assign(student=range(6))
    assert ff.from_wide(outcomes, student_id="student")["student_id"].nunique() == 6


# Each case has the outcomes, the predictions and the axis that the error names.
AMBIGUOUS_CASES = {
    "shuffled_outcomes": (OUTCOMES.loc[ROW_ORDER], PREDICTIONS, "index"),
    "shuffled_predictions": (OUTCOMES, PREDICTIONS.loc[ROW_ORDER], "index"),
    "named_outcomes": (OUTCOMES.loc[ROW_ORDER].rename_axis("student"), PREDICTIONS, "index"),
    "sampled_outcomes": (OUTCOMES.loc[[2, 0]], PREDICTIONS, "index"),
    "renumbered_outcomes": (OUTCOMES.loc[[0, 2]].reset_index(drop=True), PREDICTIONS, "index"),
    "shuffled_columns": (OUTCOMES[[1, 0]], PREDICTIONS, "columns"),
    "shuffled_prediction_columns": (OUTCOMES, PREDICTIONS[[1, 0]], "columns"),
    "csv_header": (
        OUTCOMES[[1, 0]].rename(columns=str),
        PREDICTIONS.rename(columns=str),
        "columns",
    ),
    "polars_columns": (
        pl.DataFrame(OUTCOMES.to_numpy()).select("column_1", "column_0"),
        pl.DataFrame(PREDICTIONS.to_numpy()),
        "columns",
    ),
}


@pytest.mark.parametrize(
    ("outcomes", "predictions", "axis_name"), AMBIGUOUS_CASES.values(), ids=AMBIGUOUS_CASES
)
def test_from_wide_ambiguous_default_labels(outcomes, predictions, axis_name):
    with assert_contract_error("contract", "`irt`", f" {axis_name} ", "to_numpy", ".loc["):
        ff.from_wide(outcomes, {"irt": predictions})


def test_from_wide_explicit_alignment():
    outcomes = OUTCOMES.loc[[2, 0], [1, 0]]
    selected = PREDICTIONS.loc[outcomes.index, outcomes.columns]
    predictions = {
        "selected": selected,
        "array": selected.to_numpy(),
        "named": PREDICTIONS.rename_axis(index="student", columns="item"),
        "permuted": PREDICTIONS.loc[[1, 0, 2], [1, 0]],
    }
    responses = ff.from_wide(outcomes, predictions)
    assert_columns(responses, dict.fromkeys(predictions, (0.6, 0.5, 0.2, 0.1)))


def test_from_wide_filtered_outcomes():
    responses = ff.from_wide(OUTCOMES.loc[[0, 2], [1]], PREDICTIONS)
    assert_columns(responses, {"y_pred": PREDICTIONS.loc[[0, 2], 1]})


def test_from_wide_trailing_empty_rows_and_columns():
    outcomes = OUTCOMES.reindex(index=range(5), columns=range(3))
    assert_columns(ff.from_wide(outcomes, PREDICTIONS), {"y_pred": np.ravel(PREDICTIONS)})


def convert_to_dask(frame):
    dask_dataframe = pytest.importorskip("dask.dataframe", reason="requires the extra 'dask'")
    return dask_dataframe.from_pandas(frame, npartitions=2, sort=False)


@pytest.mark.parametrize("wrap_frame", [nw.from_native, convert_to_dask], ids=["narwhals", "dask"])
def test_from_wide_index_of_wrapped_frame(wrap_frame):
    index = pd.Index(["a", "b", "c"], name="student")
    outcomes = wrap_frame(OUTCOMES.set_axis(index))
    predictions = wrap_frame(PREDICTIONS.set_axis(index).iloc[ROW_ORDER])
    expected = {"student_id": index.repeat(2), "y_pred": np.ravel(PREDICTIONS)}
    assert_columns(ff.from_wide(outcomes, predictions), expected)


def test_from_wide_tensor_with_gradient():
    torch = pytest.importorskip("torch", reason="requires the extra 'torch'")
    predictions = torch.tensor(PREDICTIONS.to_numpy(), requires_grad=True)
    assert_columns(ff.from_wide(OUTCOMES, predictions), {"y_pred": np.ravel(PREDICTIONS)})
