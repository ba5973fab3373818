"""Tests of matching ``truth`` to the requests: each label is either used or reported."""

import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import simulate_study
from tests.items.truth.fixtures import (
    BINARY_RESULTS,
    BINARY_TRUTH,
    NUMERIC_RESULTS,
    NUMERIC_TRUTH,
    TWO_CODER_TRUTH,
    ignore_unobserved_label_warning,
    parametrize_truth_functions,
)
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_warns,
)

# Has more than the 15 significant digits that a spreadsheet stores.
LONG_ID = 1_234_567_890_123_456_789

DUPLICATE_KEY_TRUTH = pl.concat([NUMERIC_TRUTH, NUMERIC_TRUTH[3]])
UNMATCHED_ID_TRUTH = NUMERIC_TRUTH.with_columns(pl.col("id") + 100)
ONLY_YES_TRUTH = BINARY_TRUTH.with_columns(label=pl.when(label="yes").then("label"))


def append_second_item(frame, template):
    """Append a copy of ``template``, with the item "q1", to ``frame``."""
    return pl.concat([frame, template.with_columns(item=pl.lit("q1"))])


def build_truth_with_renamed_row(item):
    """Return ``NUMERIC_TRUTH`` with ``item`` as the item of document 0."""
    renamed_row = NUMERIC_TRUTH[0].with_columns(item=pl.lit(item))
    return pl.concat([NUMERIC_TRUTH[1:], renamed_row])


def remove_labels(truth, document_ids):
    return truth.with_columns(label=pl.when(~pl.col("id").is_in(document_ids)).then("label"))


@parametrize_truth_functions
@pytest.mark.parametrize(
    ("truth", "check", "fragments"),
    [
        pytest.param(
            UNMATCHED_ID_TRUTH,
            "matches_a_request",
            ["'id'", "100, 101", "0, 1, 2"],
            id="unmatched_ids",
        ),
        pytest.param(
            NUMERIC_TRUTH.with_columns(item=pl.lit("Negative")),
            "matches_a_request",
            ["'item'", "'Negative'", "'negative'"],
            id="unmatched_item",
        ),
        pytest.param(
            DUPLICATE_KEY_TRUTH,
            "unique_key",
            ["(3, 'negative')", "truth_coder="],
            id="duplicate_without_coder",
        ),
        pytest.param(
            DUPLICATE_KEY_TRUTH.with_columns(coder=7),
            "unique_key",
            ["(3, 'negative')"],
            id="duplicate_with_coder",
        ),
    ],
)
def test_truth_invalid_keys(compute_table, truth, check, fragments):
    with assert_contract_error(check, *fragments):
        compute_table(NUMERIC_RESULTS, truth=truth)


def test_truth_unmatched_ids(make_frame):
    with assert_contract_error("matches_a_request", "'id'", "100, 101"):
        ff.prevalence(make_frame(NUMERIC_RESULTS), truth=make_frame(UNMATCHED_ID_TRUTH))


def test_truth_partially_unmatched_ids(make_frame):
    results = BINARY_RESULTS.filter(pl.col("id") >= 30).with_columns(pl.col("id") + LONG_ID)
    truth = BINARY_TRUTH.with_columns(pl.col("id") + LONG_ID)
    with assert_warns(ff.TruthWarning, "30 of", "40 coded documents"):
        actual = ff.prevalence(make_frame(results), truth=truth)
    assert_columns(actual, {"n_coded": [10] * 4})


def test_truth_ids_without_leading_zeros(make_frame):
    results, truth = simulate_study("ab", 40)
    frame = make_frame(results.with_columns(pl.col("id").cast(pl.String).str.zfill(2)))
    with assert_contract_error("matches_a_request", "10 IDs", "'0'", "'00'"):
        ff.prevalence(frame, truth=truth.cast({"id": pl.String}))


@pytest.mark.parametrize("id_step", [1, 7_777_777])
@pytest.mark.parametrize(
    ("id_type", "round_id"),
    [
        pytest.param(int, lambda value: value // 10**4 * 10**4, id="truncated_integer"),
        pytest.param(int, lambda value: int(float(f"{value:.14e}")), id="rounded_integer"),
        pytest.param(int, float, id="float"),
        pytest.param(str, lambda value: str(value // 10**4 * 10**4), id="truncated_string"),
        pytest.param(str, lambda value: f"{value:.5E}", id="scientific_notation"),
    ],
)
def test_truth_ids_rounded_by_spreadsheet(make_local_frame, id_type, round_id, id_step):
    # Only the documents with an even index have a long ID.
    result_ids = [id_type(index) for index in range(60)]
    truth_ids = result_ids.copy()
    for index in range(0, 60, 2):
        long_id = LONG_ID + index * id_step
        result_ids[index] = id_type(long_id)
        truth_ids[index] = round_id(long_id)
    results = BINARY_RESULTS.with_columns(id=pl.Series(result_ids).gather(BINARY_RESULTS["id"]))
    truth = BINARY_TRUTH.to_pandas().assign(id=[truth_ids[index] for index in BINARY_TRUTH["id"]])

    with assert_contract_error("rounded_ids", "'id'", "truth"):
        make_local_frame(results).items.prevalence(truth=truth)


@parametrize_truth_functions
@pytest.mark.parametrize(
    ("misspelled_count", "is_item_uncoded"), [(12, True), (2, False)], ids=["all_rows", "some_rows"]
)
def test_truth_misspelled_item(make_local_frame, compute_table, misspelled_count, is_item_uncoded):
    frame = make_local_frame(append_second_item(NUMERIC_RESULTS, NUMERIC_RESULTS))
    is_misspelled = pl.col("id") < misspelled_count
    item = pl.when(is_misspelled).then(pl.lit("Negative")).otherwise("item")
    truth = append_second_item(NUMERIC_TRUTH.with_columns(item=item), NUMERIC_TRUTH)

    with assert_warns(ff.TruthWarning, "'Negative'", "'negative'") as records:
        compute_table(frame, truth=truth)

    # The warning also counts the items that have no label, if there are any.
    messages = [str(record.message) for record in records]
    (message,) = [message for message in messages if "'Negative'" in message]
    assert ("1 item" in message) == is_item_uncoded


@pytest.mark.parametrize(
    "item",
    ["negative.", "negtive", "\uff4e\uff45\uff47\uff41\uff54ive"],
    ids=["punctuation", "typo", "full_width"],
)
def test_truth_similar_item_suggests_match(item):
    truth = build_truth_with_renamed_row(item)
    with assert_warns(ff.TruthWarning, repr(item), "'negative'"):
        ff.prevalence(NUMERIC_RESULTS, truth=truth)


def test_truth_unknown_item_of_unlabeled_document():
    truth = build_truth_with_renamed_row("neg")
    with assert_warns(ff.TruthWarning, "'neg'"):
        ff.prevalence(NUMERIC_RESULTS, truth=truth)


@pytest.mark.parametrize(
    ("sample_prob", "fragments"),
    [
        pytest.param(0.0, ["2 rows", "(3, 'q', 'x', 0.0)"], id="zero"),
        pytest.param(20, ["2 rows", "(3, 'q', 'x', 20.0)"], id="above_one"),
        pytest.param(None, ["2 rows", "(3, 'q', 'x', None)"], id="null"),
        pytest.param(
            0.25,
            ["coder", "(3, 'q', 'x', 0.25)", "(3, 'q', 'y', 0.5)"],
            id="differs_between_coders",
        ),
    ],
)
def test_truth_invalid_sample_prob(sample_prob, fragments):
    truth = TWO_CODER_TRUTH.with_columns(
        sample_prob=pl.when(id=3, coder="x").then(sample_prob).otherwise(0.5)
    )
    with assert_contract_error("sample_prob", *fragments):
        ff.prevalence(BINARY_RESULTS, truth=truth)

    # The error suggests truth_prob=None, which ignores the column.
    actual = ff.prevalence(BINARY_RESULTS, truth=truth, truth_prob=None)
    assert_frames_equal(actual, ff.prevalence(BINARY_RESULTS, truth=TWO_CODER_TRUTH))


@pytest.mark.parametrize(
    "truth",
    [
        pytest.param(ONLY_YES_TRUTH, id="long"),
        pytest.param(ONLY_YES_TRUTH.pivot("item", index="id", values="label"), id="wide"),
        pytest.param(
            TWO_CODER_TRUTH.with_columns(
                label=pl.when((pl.col("label") == "yes") | (pl.col("coder") == "x")).then("label")
            ),
            id="one_of_two_coders",
        ),
    ],
)
def test_truth_null_used_as_negative_label(truth):
    with assert_contract_error("not_nullable", "'q'", "'yes'"):
        ff.prevalence(BINARY_RESULTS, truth=truth)


@ignore_unobserved_label_warning
def test_truth_single_blank_with_uniform_labels():
    results, _ = simulate_study(["no", "yes"], 200)
    truth = pl.DataFrame({"id": range(200), "item": "q", "label": [None] + ["no"] * 199})
    actual = ff.prevalence(results, truth=truth)
    assert_columns(actual, {"rate": [1, 0], "n_coded": [199, 199]})


def test_truth_null_labels_above_threshold(make_frame):
    truth = remove_labels(BINARY_TRUTH, [5, 15, 25])
    with assert_warns(ff.TruthWarning, "6 of", "80 labels"):
        ff.prevalence(make_frame(BINARY_RESULTS), truth=truth)


def test_truth_null_labels_at_threshold():
    truth = remove_labels(BINARY_TRUTH, [5, 15])
    actual = ff.prevalence(BINARY_RESULTS, truth=truth)
    assert len(actual) == 4


def test_truth_null_labels_accepted_if_every_document_listed(make_frame):
    truth = remove_labels(TWO_CODER_TRUTH.filter(coder="x"), range(40, 60))
    actual = ff.prevalence(make_frame(BINARY_RESULTS), truth=truth)
    assert_frames_equal(actual, ff.prevalence(BINARY_RESULTS, truth=BINARY_TRUTH))
