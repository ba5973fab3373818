"""Tests of the errors, warnings and failures that depend on all the answers to an item."""

import ast
import re

import pytest

import fig_frames as ff
from tests.replies.fixtures import (
    AMBIGUOUS,
    FAILED,
    YES_NO,
    build_answers,
    build_chat_reply,
    build_records,
    list_outcomes,
    parametrize_parse_texts,
)
from tests.utils.assertions import assert_contract_error, assert_warns, to_approx

JUDGE = ff.Instrument(labels=["A", "B"])
_ARGUMENT_PATTERN = re.compile(r"""pass (after|pattern)=(r"[^"]+"|'[^']+')""")

# Each case has the labels, and the format of every answer.
SUGGESTION_CASES = {
    "continued_clause": (["A", "B"], "{} is better."),
    "bold_label": (["A", "B"], "**{}** is better than the other."),
    "signed_number": (["-1", "1"], "{} points"),
    "many_labels": ([str(number) for number in range(20, 0, -1)], "{} points"),
    "numbered_list": (["3", "2", "1"], "1. It is warm.\n**Final rating:** {}"),
    "late_label": (["Yes", "No"], "I think the answer is {}."),
}


@parametrize_parse_texts
@pytest.mark.parametrize(("labels", "template"), SUGGESTION_CASES.values(), ids=SUGGESTION_CASES)
def test_unread_answers_suggested_argument(parse_texts, labels, template):
    expected = [labels[0]] * 45 + [labels[1]] * 55
    texts = list(map(template.format, expected))
    instrument = ff.Instrument(labels=labels)

    with assert_contract_error(
        "contract", "'q'", "100 of 100", f"{texts[-1]!r} (55)"
    ) as error_info:
        parse_texts(texts, instrument)

    name, literal = _ARGUMENT_PATTERN.search(str(error_info.value)).groups()
    results = parse_texts(texts, instrument, **{name: ast.literal_eval(literal)})
    assert list_outcomes(results) == expected


@parametrize_parse_texts
@pytest.mark.parametrize("text", ["No doubt", '["Yes", "No"]'], ids=["phrase", "list"])
def test_unread_answers_ambiguous_limit(parse_texts, text):
    results = parse_texts([text, *["No"] * 49], YES_NO)
    assert list_outcomes(results) == [AMBIGUOUS, *["No"] * 49]
    with assert_contract_error("contract", "1 of 49", repr(text)):
        parse_texts([text, *["No"] * 48], YES_NO)


@parametrize_parse_texts
def test_unread_answers_off_label_above_limit(parse_texts):
    with assert_warns(ff.ReplyWarning, "1 of 19", "'Unsure'", "variants"):
        parse_texts(["Unsure", *["No"] * 18], YES_NO)


@pytest.mark.parametrize(
    ("options", "expected"),
    [({}, [None, None]), ({"pattern": "^([AB])"}, [0.9, 0.1])],
    ids=["ambiguous", "pattern"],
)
def test_from_logprobs_runner_up_cannot_win(options, expected):
    answer_step = {"A": 0.9, "B": 0.1}
    replies = [build_chat_reply(answer_step, " is", " better")] + [build_chat_reply("A")] * 99
    results = ff.from_logprobs(build_records(*replies), JUDGE, library="polars", **options)
    assert results["prob"].head(2).to_list() == to_approx(expected)


@parametrize_parse_texts
@pytest.mark.parametrize("options", [{}, {"field": "answer"}], ids=["inferred", "field"])
@pytest.mark.parametrize(
    "text",
    ['{"error": {"code": 429}}', '{"error": "No", "code": 1}', '{"note": "No doubt"}'],
    ids=["error", "two_keys", "other_key"],
)
def test_unread_answers_rare_json_key(parse_texts, text, options):
    results = parse_texts([text, '{"answer": "No"}', '{"Answer": true}'], YES_NO, **options)
    assert list_outcomes(results) == [FAILED, "No", "Yes"]


@parametrize_parse_texts
def test_unread_answers_no_majority_json_key(parse_texts):
    with assert_contract_error("contract", "'a' (1)", "'b' (1)", "field="):
        parse_texts(['{"a": "No"}', '{"b": "No"}'], YES_NO)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        pytest.param("Yes, the text says", FAILED, id="starts_with_label"),
        pytest.param("No doubt the user", FAILED, id="ambiguous"),
        pytest.param("Okay, so", FAILED, id="off_label"),
        pytest.param("**Yes**.", "Yes", id="bare_label"),
        pytest.param('{"q": "Yes"}', "Yes", id="json"),
    ],
)
def test_from_labels_no_closing_tag_among_reasoning(text, expected):
    results = ff.from_labels(build_answers(text, *["Hm.</think>No"] * 2), YES_NO)
    assert list_outcomes(results) == [expected, "No", "No"]


@parametrize_parse_texts
@pytest.mark.parametrize("other_item", ["Food", "food.", "\uff46ood"])
def test_items_differ_only_in_typing(parse_texts, other_item):
    items = ["food", other_item]
    with assert_contract_error("distinct_ids", "'food'", repr(other_item), "items="):
        parse_texts(["Yes", "No"], ff.Instrument(["Yes", "No"], items=["food"]), items)

    results = parse_texts(["Yes", "No"], ff.Instrument(["Yes", "No"], items=items), items)
    assert results["item"].unique(maintain_order=True).to_list() == items
