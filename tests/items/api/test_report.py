"""Tests of ``item_report`` and ``items.report``."""

import logging

import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import CASE_NAMES, RESULTS, build_results, load_case
from tests.utils.assertions import (
    assert_columns,
    assert_mentions,
    assert_raises,
    assert_warns,
    to_approx,
)
from tests.utils.frames import to_dict, to_polars, to_rows

pytestmark = pytest.mark.filterwarnings(
    "ignore::fig_frames.LeakedMassWarning", "ignore::fig_frames.ReplyWarning"
)


def infer_report_shape(column_names):
    if "endorse" in column_names:
        return "endorsement"
    if "score" in column_names:
        return "scored"
    return "choice"


@pytest.mark.parametrize("case_name", CASE_NAMES)
def test_item_report_stored_cases(make_frame, case_name):
    results, instrument, case = load_case(case_name)
    expected_rows = case["expected"]
    if not make_frame.has_row_order:
        item_order = [*instrument.items, *sorted(set(results["item"]))]
        expected_rows.sort(key=lambda row: item_order.index(row["item"]))
    expected_columns = list(expected_rows[0])

    actual = ff.item_report(make_frame(results), instrument, **case["options"])

    assert list(actual.columns) == expected_columns
    assert to_rows(actual) == to_approx(expected_rows)
    # The schema validates the dtypes.
    schema = ff.schemas.item_report(make_frame.library, infer_report_shape(expected_columns))
    schema.validate(actual)


@pytest.mark.parametrize("case_name", ["endorse_4items_messy", "scored_nolabel_and_single_doc"])
def test_item_report_renormalized_renamed_shuffled_input(make_frame, case_name):
    results, instrument, case = load_case(case_name)
    is_successful = pl.col("error").is_null()
    label_mass = pl.when(is_successful).then(pl.col("prob").sum().over("id", "item"))
    shuffled_results = results.sample(fraction=1, shuffle=True, seed=0)
    renormalized_results = shuffled_results.select(
        "item",
        "top1_token",
        "top1_prob",
        doc="id",
        Label=" " + pl.col("label").str.to_lowercase(),
        prob_renorm=pl.when(label_mass > 0).then(pl.col("prob") / label_mass),
        prob_other=1 - label_mass,
        call_ok=is_successful,
    )

    report = ff.item_report(make_frame(renormalized_results), instrument, id="doc")

    actual = [list(row.values()) for row in to_rows(report)]
    expected = [list(row.values()) for row in case["expected"]]
    assert actual == to_approx(expected)


def test_item_report_order_without_instrument(make_frame):
    """Items and labels are in row order, or sorted on a backend that has no row order."""
    results = pl.concat(
        to_polars(build_results([10, 2, 1], [0.4, 0.4, 0.1], [0.7, 0.1, 0.1], item=item))
        for item in "zy"
    )

    actual = to_dict(ff.item_report(make_frame(results)))

    expected_items = ["z", "y"] if make_frame.has_row_order else ["y", "z"]
    expected_labels = [10, 2, 1] if make_frame.has_row_order else [1, 2, 10]
    assert actual["item"][::3] == expected_items
    assert actual["label"][:3] == expected_labels
    win_counts = dict(zip(actual["label"], actual["n_won"], strict=True))
    assert win_counts == {10: 1, 2: 1, 1: 0}


def test_item_report_tie_resolved_by_declared_order(make_frame):
    probabilities = [[0.4, 0.4, 0.2], [0.8, 0.1, 0.1], [0.1, 0.1, 0.8], [0, 0, 0.1], [0, 0, 0]]
    frame = make_frame(build_results("abc", *probabilities))
    instrument = ff.Instrument(labels=list("dbac"))

    actual = ff.item_report(frame, instrument, order="size", diagnostics=True)

    expected = {
        "label": "cbad",
        "n_won": [2, 1, 1, 0],
        "share_won": [0.4, 0.2, 0.2, 0.0],
        "n": [5] * 4,
        "n_failed": [0] * 4,
        "mean_prob_other": [0.38] * 4,
        "pct_off_label": [None] * 4,
        "pct_label_absent": [1.0] * 4,
    }
    assert list(actual.columns) == ["item", *expected]
    assert_columns(actual, expected)


def test_report_diagnostics_append_only_new_columns(make_local_frame):
    results, instrument, case = load_case("endorse_4items_messy")

    actual = make_local_frame(results).items.report(instrument, diagnostics=True)

    diagnostic_columns = ["mean_prob_other", "pct_off_label", "pct_label_absent", "target"]
    assert list(actual.columns) == [*case["expected"][0], *diagnostic_columns]
    off_label_proportions = [row["n_off_label"] / row["n"] for row in case["expected"]]
    assert_columns(actual, {"pct_off_label": off_label_proportions})


@pytest.mark.parametrize(
    "dtype",
    [pl.Int8, pl.Float32, pl.String, pl.Categorical, pl.Enum(["3", "1", "2"])],
    ids=["int8", "float32", "string", "categorical", "enum"],
)
def test_report_preserves_key_dtypes(make_local_frame, dtype):
    results = to_polars(build_results("123", [0.1, 0.2, 0.7], item="3"))
    results = results.cast({"label": dtype, "item": dtype})
    frame = make_local_frame(results)
    instrument = ff.Instrument(labels=[2, 1, 3], scores=[5, 6, 7])

    actual = frame.items.report(instrument)

    input_dtypes = results.dtypes if make_local_frame.backend == "lazy" else frame.dtypes
    assert list(actual.dtypes)[:2] == list(input_dtypes)[1:3]
    assert [int(label) for label in to_dict(actual)["label"]] == [2, 1, 3]
    assert_columns(actual, {"mean_expected": [6.5] * 3})


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        pytest.param([1, 2, 3], [1, 2, 3], id="same_dtype"),
        pytest.param([1, 2, "unsure"], ["1", "2", "unsure"], id="cast_to_string"),
    ],
)
def test_report_includes_declared_label_without_rows(make_local_frame, labels, expected):
    frame = make_local_frame(build_results([1, 2], [0.2, 0.7]))
    actual = frame.items.report(ff.Instrument(labels=labels))
    assert to_dict(actual)["label"] == expected


def test_report_identical_requests_have_zero_standard_deviation(make_local_frame):
    instrument = ff.Instrument(labels=list("abc"), scores=[1e9, 1e9 + 1, 1e9 + 7])
    frame = make_local_frame(build_results("abc", *[[0.13, 0.21, 0.59]] * 7))
    actual = frame.items.report(instrument)
    assert to_dict(actual)["sd_expected"] == [0, 0, 0]


def test_report_zero_median_leaked_mass(make_local_frame):
    results = pl.concat(
        to_polars(build_results(["yes", "no"], [probability, 0.3 - 1e-16], item=str(index)))
        for index, probability in enumerate([0.7, 0.7, 0.5])
    )
    actual = make_local_frame(results).items.report()
    assert to_dict(actual)["other_vs_median"] == [None] * 3


def test_report_logs_and_warns_of_leaked_mass(make_local_frame, caplog):
    frame = make_local_frame(build_results("abc", [0.1, 0.1, 0.1], [0.3, 0.1, 0.1]))
    with caplog.at_level(logging.INFO, "fig_frames"), assert_warns(ff.LeakedMassWarning, "'q'"):
        frame.items.report()
    assert_mentions(caplog.text, "'q'", "mean 0.600", "max 0.700")


@pytest.mark.parametrize(
    ("labels", "tokens", "expected_count"),
    [
        pytest.param(["yes", "no"], [" Ye", None, "yes."], 2, id="words"),
        pytest.param([1, 10], [1.0, 10.0, 100.0], 1, id="numbers"),
        pytest.param(["10", "11"], ["1", "10", ""], 2, id="numeric_strings"),
    ],
)
def test_item_report_off_label_count_without_instrument(make_frame, labels, tokens, expected_count):
    columns = build_results(labels, *[[0.5, 0.4]] * 3)
    columns["top1_token"] = [token for token in tokens for _ in labels]
    actual = ff.item_report(make_frame(columns), target=labels[0])
    assert to_dict(actual)["n_off_label"] == [expected_count]


@pytest.mark.default_spark_plans
def test_item_report_maximum_label_count(make_frame):
    labels = [f"{index:03}" for index in range(256)]
    frame = make_frame(build_results(labels, [0.001] * 255 + [0.7]))
    actual = ff.item_report(frame)
    assert to_dict(actual)["n_won"] == [0] * 255 + [1]


def test_item_report_invalid_order():
    with assert_raises(ValueError, "order", "'name'"):
        ff.item_report(to_polars(RESULTS), order="name")


@pytest.mark.parametrize("labels", [["01", "02"], ["+1", "-1"]], ids=["zero_padded", "signed"])
def test_item_report_tokens_parsed_as_numbers(make_frame, labels):
    instrument = ff.Instrument(labels)
    answers = pl.DataFrame({"id": range(40), "item": "q", "label": [*labels * 19, labels[0], "7"]})
    results = ff.from_labels(answers, instrument).cast({"label": int, "top1_token": int})

    assert_columns(ff.item_report(make_frame(results), instrument), {"n_off_label": [1]})
