"""Tests of the validation of the results frame."""

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import RESULTS, build_results
from tests.utils.assertions import assert_columns, assert_contract_error, assert_raises
from tests.utils.frames import to_dict, to_polars

VALID_RESULTS = to_polars(RESULTS)
KEY_COLUMNS = VALID_RESULTS.select("id", "item", "label")

parametrize_validating_functions = pytest.mark.parametrize(
    "function", [ff.item_report, ff.check_item_results]
)


@pytest.mark.parametrize(
    ("replaced_columns", "check", "fragments"),
    [
        pytest.param(
            {"id": ["d1"] * 4 + ["d3"] * 2},
            "unique_call",
            ["1 request", "('d1', 'q')"],
            id="duplicate_request",
        ),
        pytest.param(
            {"label": ["no", "NO ", "no", "yes", "no", "yes"]},
            "unique_call",
            ["('d1', 'q')"],
            id="duplicate_normalized_label",
        ),
        pytest.param(
            {"prob": [-2.3, -0.2, -1.2, -0.8, -0.1, -2.3]},
            "probability",
            ["6 rows", "logprob"],
            id="logprobs",
        ),
        pytest.param(
            {"prob": [10, 80, 30, 45, 90, 10]}, "probability", ["percent"], id="percentages"
        ),
        pytest.param(
            {"prob": [0.1, 0.8, 0.6, 0.45, 0.9, 0.11]},
            "total_at_most_one",
            ["1.01", "1 request", "'d2'"],
            id="sum_above_one",
        ),
        pytest.param(
            {"prob": [0.1, 0.8, None, 0.45, 0.9, 0.1]},
            "all_or_none_null",
            ["'prob'", "'d2'"],
            id="partially_null_request",
        ),
        pytest.param(
            {"error": [None, "timeout", None, None, None, None]},
            "failed_call_is_null",
            ["'d1'"],
            id="error_with_probabilities",
        ),
        pytest.param(
            {"call_ok": [True] * 4 + [False] * 2},
            "failed_call_is_null",
            ["'d3'"],
            id="call_ok_false_with_probabilities",
        ),
        pytest.param({"call_ok": ["ok"] * 6}, "flag", ["'call_ok'", "'ok'"], id="call_ok_string"),
        pytest.param(
            {"top1_prob": [-0.2] * 6}, "probability", ["'top1_prob'", "logprob"], id="top1_logprobs"
        ),
        pytest.param(
            {"label": ["no", "yes", "no", "maybe", "no", "yes"]},
            "known_label",
            ["'maybe'"],
            id="unknown_label",
        ),
        pytest.param(
            {"label": ["no", "yes", None, "yes", "no", "yes"]},
            "not_nullable",
            ["'label'"],
            id="null_label",
        ),
        pytest.param({"item": ["q"] * 5 + [" "]}, "not_nullable", ["'item'"], id="whitespace_item"),
        pytest.param(
            {"id": ["d1", "d1", "d2", "d2", None, None]},
            "not_nullable",
            ["'id'", "2 rows"],
            id="null_id",
        ),
    ],
)
def test_item_report_invalid_values(make_frame, replaced_columns, check, fragments):
    frame = make_frame(RESULTS | replaced_columns)
    instrument = ff.Instrument(labels=["yes", "no"])
    with assert_contract_error(check, *fragments):
        ff.item_report(frame, instrument)


@parametrize_validating_functions
@pytest.mark.parametrize(
    ("results", "check", "fragments"),
    [
        pytest.param(
            VALID_RESULTS.filter(label="yes"), "label_count", ["'yes'"], id="single_label"
        ),
        pytest.param(
            build_results([f"label {index}" for index in range(300)], [0] * 300),
            "label_count",
            ["256", "300"],
            id="too_many_labels",
        ),
        pytest.param(
            {"student_id": [1], "item_id": [1], "y": [1]},
            "column_in_dataframe",
            ["fig.by_item"],
            id="responses_frame",
        ),
        pytest.param(KEY_COLUMNS, "column_in_dataframe", ["'prob'"], id="missing_prob"),
        pytest.param(
            VALID_RESULTS.rename({"prob": "prob_renorm"}),
            "column_in_dataframe",
            ["'prob_other'"],
            id="missing_prob_other",
        ),
        pytest.param(
            KEY_COLUMNS.with_columns(prob_renorm=0.3, prob_other=0.1),
            "renormalised_total",
            ["'prob_renorm'"],
            id="prob_renorm_sum_below_one",
        ),
        pytest.param(
            KEY_COLUMNS.with_columns(prob_renorm=None, prob_other=0.1),
            "all_or_none_null",
            ["'prob_renorm'"],
            id="null_prob_renorm",
        ),
    ],
)
def test_validation_invalid_frame(make_local_frame, function, results, check, fragments):
    frame = make_local_frame(results)
    with assert_contract_error(check, *fragments):
        function(frame)


@parametrize_validating_functions
def test_validation_empty_frame(make_local_frame, function):
    frame = make_local_frame(VALID_RESULTS.clear())
    # This error has no failure cases, and so no check code.
    with assert_raises(ff.ContractError, "results", "empty"):
        function(frame)


def test_check_item_results_returns_input(make_frame):
    frame = make_frame(RESULTS | {"label": ["con", "pro"] * 3})
    assert ff.check_item_results(frame) is frame


@pytest.mark.parametrize(
    "errors",
    [[None] * 6, ["NA", "", " ", None, "NA", ""], [0] * 6, [False] * 6],
    ids=["null", "null_strings", "zero", "false"],
)
def test_item_report_ignores_empty_errors_and_null_rows(make_frame, errors):
    columns = RESULTS | {"error": errors}
    columns_with_null_row = {name: [*values, None] for name, values in columns.items()}
    actual = ff.item_report(make_frame(columns_with_null_row))
    assert_columns(actual, {"n": [3], "n_failed": [0]})


def test_report_optional_column_disabled_by_none():
    results = pd.DataFrame(RESULTS | {"error": 0.25})
    actual = results.items.report(error=None)
    assert to_dict(actual)["n"] == [3]


def test_report_optional_column_required_if_named():
    results = pd.DataFrame(RESULTS | {"error": 0.25})
    with assert_contract_error("column_in_dataframe", "'token'"):
        results.items.report(top1_token="token")


def test_report_without_probabilities_suggests_from_labels():
    with assert_contract_error("column_in_dataframe", "'prob'", "from_labels"):
        KEY_COLUMNS.items.report()


def test_report_categorical_columns_with_shared_categories():
    # Polars shares categories between columns, so those of "id" include "Yes" and " Yes". They are
    # not values of that column, and must not be reported as ambiguous IDs.
    document_count = 40_000
    document_index = pl.col("row") // 2
    label_index = pl.col("row") % 2
    results = pl.DataFrame({"row": range(2 * document_count)}).select(
        id=("d" + document_index.cast(pl.String)).cast(pl.Categorical),
        item=pl.lit("q"),
        label=label_index.replace_strict({0: "Yes", 1: "No"}),
        prob=0.7 - 0.5 * label_index,
        top1_token=(document_index % 2).replace_strict({0: "Yes", 1: " Yes"}).cast(pl.Categorical),
    )
    actual = results.items.report()
    assert_columns(actual, {"n": [document_count], "endorse": [1.0], "n_off_label": [0]})


@pytest.mark.parametrize("variant", ["food", "Food.", "\uff26ood"])
def test_report_item_variants_require_declaration(make_frame, variant):
    items = ["Food", variant]
    results = {"id": [1, 1, 2, 2], "label": ["Yes", "No"] * 2, "prob": [0.7, 0.3] * 2}
    frame = make_frame(results | {"item": [item for item in items for _ in range(2)]})

    with assert_contract_error("distinct_ids", "'Food'", repr(variant)):
        ff.item_report(frame)

    assert_columns(
        ff.item_report(frame, ff.Instrument(["Yes", "No"], items=items)), {"item": items}
    )


@pytest.mark.parametrize("function", [ff.item_report, ff.as_wide, ff.threshold_sensitivity])
@pytest.mark.parametrize("low_probability", [0.0, 0.3], ids=["hard_labels", "probabilities"])
def test_results_filtered_to_one_label(make_local_frame, function, low_probability):
    columns = {"id": [1, 2], "item": "q", "label": "yes", "prob": [1.0, low_probability]}

    with assert_contract_error("label_count", "'q'", "1 row"):
        function(make_local_frame(pl.DataFrame(columns)), ff.Instrument(["yes", "no"]))


def test_results_with_only_winning_rows(make_frame):
    columns = {"id": [1, 2, 1, 1], "item": list("qqrr"), "label": ["yes"] * 3 + ["no"]}
    results = pl.DataFrame(columns | {"prob": [1.0, 0.9, 0.2, 0.8]})

    assert_columns(ff.item_report(make_frame(results)), {"endorse_renorm": [1.0, 0.0]})
