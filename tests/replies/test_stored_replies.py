"""Tests of ``from_logprobs`` on the replies and expected probabilities in ``tests/data``."""

import gzip
import json

import polars as pl
import pytest

import fig_frames as ff
from tests.items.fixtures import CASES_DIRECTORY, load_case
from tests.replies.fixtures import ignore_fig_warnings
from tests.utils.assertions import assert_contract_error, assert_frames_equal, to_approx
from tests.utils.frames import to_dict, to_polars, to_rows
from tests.utils.paths import TEST_DATA_DIRECTORY

pytestmark = ignore_fig_warnings


def read_json_lines(path):
    open_file = gzip.open if path.suffix == ".gz" else open
    with open_file(path, "rb") as file:
        return [json.loads(line) for line in file]


def load_answer_cases():
    cases = []
    for file_name in ("made.jsonl", "real.jsonl.gz"):
        cases.extend(read_json_lines(TEST_DATA_DIRECTORY / "answers" / file_name))
    return cases


ANSWER_CASES = load_answer_cases()
VALID_CASES = [case for case in ANSWER_CASES if "error" not in case]
INVALID_CASES = [case for case in ANSWER_CASES if "error" in case]
ERROR_FRAGMENTS = {
    "ten_cut_off": ["'q'", "90.0%", "'1', '10'", "output tokens"],
    "likert_not_followed": ["40.0%", "'Strong'", "'Strongly disagree', 'Strongly agree'"],
    "token_ids": ["Record 0", "return_tokens_as_token_ids"],
    "after_marker_needed": ["'q'", "1 of 1", "'Calm.Answer: No'", "after="],
    "json_field_needed": ["Record 0", "'angry', 'food'", "field="],
}

ITEM_CASE_PATHS = sorted(CASES_DIRECTORY.glob("*/logprobs.jsonl*"))
# These items emit "No" with a space marker or punctuation, at a probability of 0.7. The stored
# results count that token for no label, whereas ``from_logprobs`` normalizes it to "No".
NORMALIZED_ITEMS = ["sentencepiece", "bpe_marker", "quote", "period"]


def build_expected_results(stored_results, instrument):
    """Apply the token normalization of ``from_logprobs`` to the stored results of an item case."""
    is_normalized = pl.col("item").is_in(NORMALIZED_ITEMS)
    added_probability = 0.7 * (is_normalized & (pl.col("label") == "No"))
    token = pl.col("top1_token")
    return stored_results.with_columns(
        prob=pl.col("prob") + added_probability,
        top1_token=pl.when(is_normalized)
        .then(token.str.replace("[▁Ġ]", " ").str.strip_chars('".'))
        # Without the ellipsis, a report with no instrument would match the token as a label prefix.
        .when(instrument.exact & (token == "ECO"))
        .then(token + "...")
        .otherwise(token),
    )


@pytest.mark.parametrize("case", VALID_CASES, ids=lambda case: case["name"])
def test_from_logprobs_stored_answers(case):
    instrument = ff.Instrument(**case["instrument"])
    null_probabilities = [None] * len(instrument.labels)
    expected = []
    for request_probabilities in case["expected"]:
        expected.extend(request_probabilities or null_probabilities)

    results = ff.from_logprobs(case["records"], instrument, library="polars", **case["options"])

    assert results["prob"].to_list() == pytest.approx(expected, abs=case.get("tolerance", 1e-9))
    if "n_off_label" in case:
        target = instrument.labels[0]
        for report_instrument in (instrument, None):
            report = ff.item_report(results, report_instrument, target=target, diagnostics=True)
            off_label_count = report["pct_off_label"][0] * report["n"][0]
            assert off_label_count == to_approx(case["n_off_label"])


@pytest.mark.parametrize("case", INVALID_CASES, ids=lambda case: case["name"])
def test_from_logprobs_stored_invalid_answers(case):
    instrument = ff.Instrument(**case["instrument"])
    with assert_contract_error("contract", *ERROR_FRAGMENTS[case["name"]]):
        ff.from_logprobs(case["records"], instrument, **case["options"])


@pytest.mark.parametrize("library", ["pandas", "polars"])
@pytest.mark.parametrize("path", ITEM_CASE_PATHS, ids=lambda path: path.parent.name)
def test_from_logprobs_stored_item_cases(path, library):
    stored_results, instrument, case = load_case(path.parent.name)
    expected = build_expected_results(stored_results, instrument)

    results = ff.from_logprobs(read_json_lines(path), instrument, library=library)

    actual = to_polars(to_dict(results))
    sort_keys = ["id", "item", "label"]
    assert_frames_equal(actual.sort(sort_keys), expected.sort(sort_keys))

    # ``NORMALIZED_ITEMS`` shift the median to which ``other_vs_median`` is relative.
    ignored_columns = {"other_vs_median": None} if "quote" in instrument.items else {}
    report_rows = to_rows(results.items.report(instrument))
    for actual_row, expected_row in zip(report_rows, case["expected"], strict=True):
        if actual_row["item"] in NORMALIZED_ITEMS:
            assert actual_row["n_off_label"] == 0
        else:
            assert actual_row | ignored_columns == to_approx(expected_row | ignored_columns)
