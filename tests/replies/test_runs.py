"""Tests of the separate checks and corrections for the models or prompts that ``keep`` names."""

import datetime
import decimal
import warnings

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from tests.replies.fixtures import YES_NO, build_answers, build_chat_reply, build_records
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_frames_equal,
    assert_mentions,
    assert_warns,
)

TONE = ff.Instrument(labels=["Positive", "Negative", "Neutral"])
SEVERITY = ff.Instrument(labels=["None", "Mild"])
SMALL_RUN = "model='small'"
LARGE_COUNT = 3_000


def convert_answers(values_by_model, instrument, has_shared_documents):
    """Convert each model's texts or replies in one call, and return the small model's results."""
    records = []
    for model, values in values_by_model.items():
        first_id = 0 if has_shared_documents or model == "small" else LARGE_COUNT
        key = "response" if isinstance(values[0], dict) else "label"
        records += [
            {"id": first_id + index, "item": "q", "model": model, key: value}
            for index, value in enumerate(values)
        ]
    if key == "response":
        results = ff.from_logprobs(records, instrument, keep="model", library="polars")
    else:
        results = ff.from_labels(pl.DataFrame(records), instrument, keep="model")
    return results.filter(model="small")


def record_outcome(*arguments):
    """Return the results of ``convert_answers``, or None after an error, and all messages."""
    with warnings.catch_warnings(record=True) as records:
        warnings.simplefilter("always")
        try:
            return convert_answers(*arguments), [str(record.message) for record in records]
        except ff.ContractError as error:
            return None, [str(error)]


CLEAN_REPLY = build_chat_reply({"Positive": 0.8, "Negative": 0.1, "Neutral": 0.1})
PREFIX_REPLY = build_chat_reply({"Positive": 0.6, "Ne": 0.4})
NEGATIVE_REPLY = build_chat_reply({"Negative": 0.9, "Positive": 0.1})
# Each case has the instrument, the small model's answers, the large model's answer, and whether
# the small model has a message alone.
DILUTION_CASES = {
    "ambiguous": (YES_NO, ["Yes", "No mention"], "No", True),
    "off_label": (YES_NO, ["Yes", "Non"], "No", True),
    "late_label": (YES_NO, ["Answer: No"], "No", True),
    "failed": (YES_NO, ["Yes", *[None] * 9], "No", True),
    "nulled_label": (SEVERITY, ["Mild", None], "None", True),
    "json_key": (YES_NO, ['{"verdict": "Yes"}'], '{"answer": "No"}', False),
    "reasoning": (YES_NO, ["Hm.</think>No", "Hm.</think>No", "Yes, soup, but"], "No", False),
    "no_reasoning": (YES_NO, ["Yes, soup.", "No"], "Hm.</think>No", False),
    "unresolved": (TONE, [PREFIX_REPLY], CLEAN_REPLY, True),
    "vocabulary": (TONE, [PREFIX_REPLY], NEGATIVE_REPLY, True),
    "no_alternatives": (TONE, [build_chat_reply("Positive")], CLEAN_REPLY, True),
    "off_label_token": (TONE, [build_chat_reply({"Hm": 0.9, "Pos": 0.1})], CLEAN_REPLY, True),
    "no_logprobs": (TONE, [{"choices": [{"message": {"content": "Neutral"}}]}], CLEAN_REPLY, True),
}
parametrize_dilution = pytest.mark.parametrize(
    ("instrument", "small_values", "large_value", "has_message"),
    DILUTION_CASES.values(),
    ids=DILUTION_CASES,
)


@parametrize_dilution
def test_keep_run_has_same_outcome_as_alone(instrument, small_values, large_value, has_message):
    small = {"small": (small_values * 30)[:30]}
    expected, expected_messages = record_outcome(small, instrument, True)
    actual, messages = record_outcome(
        {"large": [large_value] * LARGE_COUNT} | small, instrument, True
    )

    assert len(messages) == has_message
    assert [message.replace(f" with {SMALL_RUN}", "") for message in messages] == expected_messages
    assert all(SMALL_RUN in message for message in messages)
    if expected is None:
        assert actual is None
    else:
        assert_frames_equal(actual, expected)


@parametrize_dilution
def test_keep_disjoint_documents_warn(instrument, small_values, large_value, has_message):
    values = {"large": [large_value] * LARGE_COUNT, "small": (small_values * 60)[:60]}
    results, messages = record_outcome(values, instrument, False)
    assert results is not None
    assert len(messages) == 1
    assert_mentions(messages[0], SMALL_RUN, "keep")


def test_from_logprobs_vocabulary_per_run():
    neutral_reply = build_chat_reply({"Neutral": 0.9, "Positive": 0.1})
    values = {"large": [PREFIX_REPLY, neutral_reply], "small": [PREFIX_REPLY, NEGATIVE_REPLY]}
    results = convert_answers(values, TONE, True)
    assert_columns(results, {"prob": [0.6, 0.0, 0.4, 0.1, 0.9, 0.0]})


@pytest.mark.parametrize("layout", ["long", "wide"])
def test_from_labels_run_with_document_columns(make_frame, layout):
    data = {
        "id": [*range(200), 0, 1],
        "model": ["large"] * 200 + ["small"] * 2,
        "seconds": np.linspace(1, 2, 202).tolist(),
        "source": ["news", "blog"] * 101,
    }
    labels = ["No"] * 201 + ["No doubt"]
    data |= {"item": ["q"] * 202, "label": labels} if layout == "long" else {"q": labels}
    data |= {"p": ["Yes"] * 202} if layout == "wide" else {}
    instrument = ff.Instrument(["Yes", "No"], items=["p", "q"])
    with assert_contract_error("contract", f"'q' with {SMALL_RUN}, 1 of 2"):
        ff.from_labels(make_frame(data), instrument, keep=["seconds", "source", "model"])


@pytest.mark.parametrize("sample_count", [1, 3])
@pytest.mark.parametrize("name", ["source", "author", "seconds", "rounded_seconds"])
def test_from_labels_other_keep_columns_change_nothing(name, sample_count):
    rng = np.random.default_rng(0)
    row_count = 600 * sample_count
    ids = np.arange(row_count) // sample_count
    texts = rng.permutation(["No doubt", "Unsure", *["Yes", "No"] * 29] * (row_count // 60))
    answers = build_answers(*texts, id=ids).with_columns(
        source=ids % 12,
        author=ids % 200,
        seconds=rng.random(row_count),
        rounded_seconds=rng.integers(3, size=row_count),
    )
    results = ff.from_labels(answers.select("id", "item", "label", name), YES_NO, keep=name)
    failed_ids = results.filter(pl.col("error").is_not_null())["id"]
    assert set(failed_ids) <= set(ids[texts == "No doubt"])
    assert results["id"].n_unique() == 600


@pytest.mark.parametrize(
    "values",
    [
        ["a", None],
        [True, False],
        [0.5, float("nan")],
        [b"a", b"b"],
        [datetime.date(2020, 1, 1), None],
        [decimal.Decimal("0.5"), decimal.Decimal("1.5")],
        [[1], [2]],
        [{"a": 1}, {"a": 2}],
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_from_logprobs_keep_value_types(values):
    records = [build_records(CLEAN_REPLY)[0] | {"setting": value} for value in values]
    results = ff.from_logprobs(records, TONE, keep="setting", library="polars")
    assert_columns(results, {"prob": [0.8, 0.1, 0.1] * 2})


@pytest.mark.parametrize(
    ("column", "fragment"), [("item", "item 'small'"), ("model", SMALL_RUN)], ids=["item", "run"]
)
def test_from_labels_confidence_checked_separately(column, fragment):
    large = build_answers(*["Yes"] * 200, model="large", confidence=0.9)
    small = build_answers("Yes", "No", model="large", confidence=[0.95, 0.05])
    answers = pl.concat([large, small.with_columns(pl.lit("small").alias(column))])
    with assert_contract_error("contract", "'confidence'", fragment, "1 of 2"):
        ff.from_labels(answers, YES_NO, keep="model", confidence="confidence")


def test_from_labels_warning_names_other_runs():
    answers = build_answers("Hm", "Hm", id=[0, 0], model=["a", "b"], prompt="p")
    with assert_warns(ff.ReplyWarning, "'q' with model='a'", "'q' with model='b'"):
        ff.from_labels(answers, YES_NO, keep=["model", "prompt"])
