"""Tests of ``to_responses``."""

import polars as pl
import pytest

import fig_frames as ff
from tests.items.api.fixtures import BINARY_RESULTS
from tests.items.fixtures import build_results, simulate_study
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_raises,
    assert_warns,
)

TRUTH = {"id": [4, 3, 2, 0, 9], "item": ["q"] * 5, "label": ["1", "1", "0", " 1", "0"]}


def test_to_responses_preserves_nulls(make_frame):
    with assert_warns(ff.TruthWarning, "1 of", "5 coded documents"):
        responses = ff.to_responses(make_frame(BINARY_RESULTS), truth=make_frame(TRUTH))

    expected = {
        "student_id": range(5),
        "item_id": "q" * 5,
        "y_pred": [8 / 9, 0.6, 0.1, None, None],
        "y": [1, None, 0, 1, 1],
    }
    assert list(responses.columns) == list(expected)
    assert_columns(responses, expected)

    # The parameter `missing` of the `.fig` methods determines how the nulls are handled.
    with assert_contract_error("not_nullable", "'y'"):
        responses.fig.validation(responses)
    validation = responses.fig.validation(folds="student_id", missing="drop")
    assert validation.n == 2


def test_to_responses_one_row_per_coder(make_local_frame):
    frame = make_local_frame(build_results(["yes", "no"], [0.9, 0.1], [0.2, 0.8], [0.3, 0.7]))
    truth = pl.DataFrame(
        {"id": [2, 0, 0], "item": "q", "coder": ["b", "b", "a"], "label": ["no", "no", "yes"]}
    )
    actual = frame.items.to_responses(truth=truth)
    expected = {
        "student_id": [0, 0, 1, 2],
        "coder": ["a", "b", None, "b"],
        "y": [1, 0, None, 0],
        "y_pred": [0.9, 0.9, 0.2, 0.3],
    }
    assert_columns(actual, expected)


@pytest.mark.parametrize(
    ("replaced_columns", "check", "offending_value"),
    [
        pytest.param({"id": [4, 4, 2, 0, 9]}, "unique_key", "(4, 'q')", id="duplicate_key"),
        pytest.param({"label": ["yes"] * 5}, "known_label", "'yes'", id="unknown_label"),
    ],
)
def test_to_responses_invalid_truth(make_local_frame, replaced_columns, check, offending_value):
    frame = make_local_frame(BINARY_RESULTS)
    truth = make_local_frame(TRUTH | replaced_columns)
    with assert_contract_error(check, "truth", offending_value):
        frame.items.to_responses(truth=truth)


@pytest.mark.parametrize(
    "instrument", [None, ff.Instrument(labels=[1, 2, 4])], ids=["inferred", "declared"]
)
def test_to_responses_three_labels_require_target(make_local_frame, instrument):
    results, truth = simulate_study([1, 2, 4], 12)
    frame = make_local_frame(results)
    with assert_raises(ValueError, "3 labels", "target"):
        frame.items.to_responses(instrument, truth=truth.drop("coder"))
