"""Tests of how ``from_labels`` parses the text or number of an answer to a label."""

import json
import random

import pytest

import fig_frames as ff
from tests.replies.fixtures import (
    YES_NO,
    build_answers,
    build_chat_reply,
    build_records,
    encode_one_hot,
    ignore_fig_warnings,
    tokenize_randomly,
)
from tests.utils.assertions import assert_contract_error

# Each case has the labels, the answer, the options and the expected label, or None if off-label.
ANSWER_CASES = {
    "lowercase_then_clause": (["Yes", "No"], "no, because", {}, "No"),
    "label_prefix_of_word": (["Yes", "No"], "Nothing", {}, None),
    "not_applicable": (["Yes", "No"], "N/A", {}, None),
    "other_label_in_clause": (["Yes", "No"], "Yes, no doubt", {}, "Yes"),
    "compound_label": (["Food", "Drink", "Food and drink"], "Food and drink", {}, "Food and drink"),
    "think_tags": (["Yes", "No"], "<think>Yes?</think>\nNo", {}, "No"),
    "channels": (
        ["Yes", "No"],
        "<|channel|>analysis Yes<|channel|>final<|message|>No<|end|>",
        {},
        "No",
    ),
    "marker": (["Yes", "No"], "Yes? No.\n**Answer:** No", {"after": "Answer:"}, "No"),
    "json_field": (["Yes", "No"], '```json\n{"why": "Yes", "a": "No"}\n```', {"field": "a"}, "No"),
    "json_item_key": (["Yes", "No"], '{"r": "Yes", "q": ["No"]}', {}, "No"),
    "json_unicode_escape": (["是", "否"], json.dumps({"q": "否"}), {}, "否"),
    "letter_then_parenthesis": (["A", "B"], "A) Food", {}, "A"),
    "letter_then_newline": (["A", "B"], "A\nA cat", {}, "A"),
    "ambiguous_prefix": (["Strongly agree", "Strongly disagree"], "Strongly", {}, None),
    "na_as_label": (["NA", "EU"], "NA", {}, "NA"),
    "integer_prefix_of_label": ([10, 20], 1, {}, None),
    "sign_only": ([-1, 0, 1], "-", {}, None),
    "float_for_integer_label": ([1, 10], 10.0, {}, "10"),
    "float_string_for_integer_label": ([1, 10], "1.0", {}, "1"),
    "integer_for_zero_padded_label": (["01", "02"], 2, {}, "02"),
    "float_for_decimal_label": (["1.0", "1.5"], 1.0, {}, "1.0"),
    "boolean_for_integer_label": ([1, 0], True, {}, "1"),
    "boolean_label": ([True, False], False, {}, "False"),
}


@ignore_fig_warnings
@pytest.mark.parametrize(
    ("labels", "answer", "options", "expected_label"), ANSWER_CASES.values(), ids=ANSWER_CASES
)
def test_from_labels_parses_answer(labels, answer, options, expected_label):
    instrument = ff.Instrument(labels=labels)

    results = ff.from_labels(build_answers(answer), instrument, **options)

    assert results["prob"].to_list() == encode_one_hot(expected_label, instrument.labels)
    target = instrument.labels[0]
    for report_instrument in (instrument, None):
        report = ff.item_report(results, report_instrument, target=target, diagnostics=True)
        assert report["pct_off_label"][0] == int(expected_label is None)


@pytest.mark.parametrize(
    "answer",
    [None, "", "\u00a0", "NA", "<think>Yes", '{"why": "Yes, it'],
    ids=["null", "empty", "no_break_space", "na", "unclosed_reasoning", "truncated_json"],
)
def test_from_labels_no_answer(answer):
    results = ff.from_labels(build_answers("Yes", answer), YES_NO)
    assert results["prob"].to_list() == [1, 0, None, None]
    assert ff.item_report(results)["n_failed"][0] == 1


def test_from_labels_json_key_of_other_item():
    frame = build_answers('{"a": "Yes"}', '{"a": "Yes"}', '{"answer": "No"}', item=["a", "b", "b"])
    instrument = ff.Instrument(labels=["Yes", "No"], items=["a", "b"])
    results = ff.from_labels(frame, instrument)
    assert results["prob"].to_list() == [1, 0, None, None, 0, 1]


@pytest.mark.parametrize(
    ("answer", "fragments"),
    [
        pytest.param("It is no.", ["'It is no.'", "after="], id="late_label"),
        pytest.param('{"a": 1, "b": 2}', ["'label'", "'a', 'b'", "field="], id="ambiguous_key"),
        pytest.param('["Yes", "No"]', ["list", "item per label"], id="list_of_labels"),
    ],
)
def test_from_labels_invalid_answer(answer, fragments):
    with assert_contract_error("contract", *fragments):
        ff.from_labels(build_answers(answer), YES_NO)


def test_from_labels_number_matches_several_labels():
    instrument = ff.Instrument(labels=["1.1", "1.10"])
    with assert_contract_error("contract", "'label'", "'1.1', '1.10'"):
        ff.from_labels(build_answers(1.1), instrument)


LABEL_SETS = [
    ["Yes", "No"],
    list("ABCDEFGHI"),
    [str(score) for score in range(11)],
    ["-2", "-1", "0", "1", "2"],
    ["No", "No opinion", "Strongly agree", "Strongly disagree"],
    ["是", "否", "Sí"],
]
TEMPLATES = ["{}", " {}", "**{}**", '\n"{}"', "<think>No</think>{}", '{{"q": "{}"}}', "({})"]
# The empty suffix is repeated to make it the most frequent.
SUFFIXES = [""] * 9 + [".", ", since", " cat", "\nIt", "s", ".5", ".0", "/A", ") Food", " "]


def generate_answer_text(rng, labels):
    answer = rng.choice([*labels, "Hmm"]) + rng.choice(SUFFIXES)
    template = rng.choice(TEMPLATES)
    return template.format(rng.choice([answer, answer.lower()]))


def generate_reply(rng, labels, text):
    """Generate a reply that emits ``text``, with an improbable label as each step's alternative."""
    steps = [{token: 0.999, rng.choice(labels): 0.001} for token in tokenize_randomly(rng, text)]
    return build_chat_reply(*steps, content=text, finish_reason="stop")


@ignore_fig_warnings
@pytest.mark.parametrize("seed", range(6))
def test_from_labels_agrees_with_from_logprobs(seed):
    rng = random.Random(seed)
    labels = LABEL_SETS[seed % len(LABEL_SETS)]
    instrument = ff.Instrument(labels=labels)
    texts = []
    replies = []
    for _ in range(150):
        text = generate_answer_text(rng, labels)
        texts.append(text)
        replies.append(generate_reply(rng, labels, text))

    # The clean answers keep the ambiguous ones under their limit.
    texts += [labels[0]] * 2_000
    replies += [build_chat_reply(labels[0], finish_reason="stop")] * 2_000

    logprob_results = ff.from_logprobs(build_records(*replies), instrument, library="polars")
    label_results = ff.from_labels(build_answers(*texts), instrument)

    on_label_count = label_results["prob"].sum() - 2_000
    assert 50 < on_label_count < 150
    assert logprob_results["error"].equals(label_results["error"])
    is_logprob_winner = logprob_results["prob"] > 0.5
    is_label_winner = label_results["prob"] == 1
    mismatched_ids = label_results.filter(is_logprob_winner != is_label_winner)["id"]
    mismatched_texts = [texts[index] for index in mismatched_ids]
    assert mismatched_texts == []
