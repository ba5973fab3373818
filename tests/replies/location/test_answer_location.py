"""Tests of how ``from_logprobs`` locates the answer after reasoning, after a marker and in JSON."""

import re

import pytest

from tests.replies.fixtures import (
    ANSWER_PROBABILITIES,
    ANSWER_STEP,
    build_chat_reply,
    build_logprob_entries,
    get_logprob_entries,
    ignore_reply_warnings,
    parse_probabilities,
    parse_reply,
)
from tests.utils.assertions import assert_contract_error, to_approx

pytestmark = ignore_reply_warnings

# This step favors the opposite label to ``ANSWER_STEP``, so reading it changes the result.
REASONING_STEP = {"Yes": 0.9, "No": 0.1}

REASONING_TAG_CASES = {
    "think_tags": (["<think>"], ["</think>", "\n\n"]),
    "closing_tag_only": ([], ["</", "think", ">", "ĊĊ"]),
    "bracket_tags": (["[THINK]"], ["[/THINK]"]),
    "multibyte_tags": (["◁", "think", "▷"], ["◁".encode()[:2], "◁".encode()[2:], "/think", "▷"]),
    "channels": (["<|channel|>", "analysis"], ["<|end|>", "<|channel|>", "final", "<|message|>"]),
}


@pytest.mark.parametrize(
    ("opening_tokens", "closing_tokens"), REASONING_TAG_CASES.values(), ids=REASONING_TAG_CASES
)
@pytest.mark.parametrize(
    "message_fields",
    [{}, {"content": "No"}, {"content": "No", "reasoning_content": "Yes"}],
    ids=["tokens_only", "content", "content_and_reasoning"],
)
def test_from_logprobs_skips_tagged_reasoning(opening_tokens, closing_tokens, message_fields):
    reasoning_steps = [*opening_tokens, REASONING_STEP, *[" so"] * 40, *closing_tokens]
    reply = build_chat_reply(*reasoning_steps, ANSWER_STEP, "<|im_end|>", **message_fields)
    assert parse_probabilities(reply) == to_approx(ANSWER_PROBABILITIES)


@pytest.mark.parametrize(
    "reasoning_steps", [[], [REASONING_STEP, *[" No"] * 40]], ids=["not_in_tokens", "in_tokens"]
)
def test_from_logprobs_separate_reasoning_field(reasoning_steps):
    answer_steps = [{" No": 0.7, "No": 0.1, " Yes": 0.2}, ",", " not", " Yes", ""]
    reply = build_chat_reply(
        *reasoning_steps, *answer_steps, content="No, not Yes", reasoning="Yes No"
    )
    assert parse_probabilities(reply) == to_approx([0.2, 0.8])


MARKER_OPTIONS = {"after": "Answer:"}
NO_ANSWER_CASES = {
    "reasoning_field_only": (
        build_chat_reply(REASONING_STEP, content=None, reasoning="Yes"),
        {},
        "inside its reasoning",
    ),
    "unclosed_reasoning": (
        build_chat_reply("<think>", "Answer:", ANSWER_STEP),
        MARKER_OPTIONS,
        "inside its reasoning",
    ),
    "ends_after_reasoning": (
        build_chat_reply("<think>", REASONING_STEP, "</think>", ""),
        {},
        "before its answer",
    ),
    "content_not_in_tokens": (
        build_chat_reply(REASONING_STEP, " so", content="No", reasoning="Yes so"),
        {},
        "do not cover",
    ),
    "marker_only_in_reasoning": (
        build_chat_reply("Answer:", REASONING_STEP, "</think>", ANSWER_STEP),
        MARKER_OPTIONS,
        "no 'Answer:'",
    ),
    "missing_marker": (build_chat_reply(ANSWER_STEP), MARKER_OPTIONS, "no 'Answer:'"),
    "missing_pattern": (build_chat_reply(ANSWER_STEP), {"pattern": "is (.+)"}, "'is (.+)'"),
    "unmatched_group": (build_chat_reply(ANSWER_STEP), {"pattern": "No(!)?"}, "'No(!)?'"),
    "json_error": (build_chat_reply('{"error": "', ANSWER_STEP, '"}'), {}, '"No"'),
    "ends_after_marker": (build_chat_reply("Answer:"), MARKER_OPTIONS, "before its answer"),
    "truncated_json": (build_chat_reply('{"why": "', ANSWER_STEP, " doubt"), {}, "cut off"),
    "invalid_json_before_field": (build_chat_reply('{"why": 1 2'), {"field": "label"}, "cut off"),
    "integer_json_key": (build_chat_reply("{", "1: 2}"), {}, "malformed"),
    "empty_json_object": (build_chat_reply("{", " }"), {}, "empty"),
}


@pytest.mark.parametrize(
    ("reply", "options", "reason"), NO_ANSWER_CASES.values(), ids=NO_ANSWER_CASES
)
def test_from_logprobs_no_answer(reply, options, reason):
    results = parse_reply(reply, **options)
    assert results["prob"].to_list() == [None, None]
    assert reason in results["error"][0]


def test_from_logprobs_after_uses_last_marker():
    # Only the alternatives that complete the marker with ":" count for a label.
    answer_step = {": No": 0.6, ": Yes": 0.3, " is Yes": 0.05, "Yes": 0.05}
    reply = build_chat_reply("Answer:", REASONING_STEP, *[" é"] * 30, " Answer", answer_step, ".")
    assert parse_probabilities(reply, after="Answer:") == to_approx([0.3, 0.6])


# Each case has the steps before the answer, the steps after it, and the pattern.
PATTERN_CASES = {
    "at_start": ([], [" is", " right"], "(Yes|No) is right"),
    "last_match": ([REASONING_STEP, " or", " "], ["."], re.compile("(yes|no)", re.IGNORECASE)),
    "anchored_after_reasoning": (["</think>", "\n"], [" way", "<|im_end|>"], r"^(\w+) way$"),
    "after_multibyte_text": (["é是", ":", " "], [" Yes"], r": (\w+)"),
}


@pytest.mark.parametrize(("prefix", "suffix", "pattern"), PATTERN_CASES.values(), ids=PATTERN_CASES)
def test_from_logprobs_pattern(prefix, suffix, pattern):
    reply = build_chat_reply(*prefix, ANSWER_STEP, *suffix)
    assert parse_probabilities(reply, pattern=pattern) == to_approx(ANSWER_PROBABILITIES)


@pytest.mark.parametrize(
    "options", [{"after": "Verdict:"}, {"pattern": r"Verdict:(\W*\w+)"}], ids=["after", "pattern"]
)
@pytest.mark.parametrize("delimiter", [":", ": ", ":\n", ":**"])
def test_from_logprobs_delimiter_probability_ignored(delimiter, options):
    reply = build_chat_reply("Verdict", {delimiter: 0.5, " is": 0.3, ":  ": 0.2}, ANSWER_STEP)
    assert parse_probabilities(reply, **options) == to_approx(ANSWER_PROBABILITIES)


def test_from_logprobs_delimiter_alternative_starts_label():
    reply = build_chat_reply("Verdict", {": ": 0.6, ":No": 0.4}, {"Yes": 0.75, "No": 0.25})
    assert parse_probabilities(reply, pattern=r"Verdict: ?(\w+)") == to_approx([0.45, 0.55])


def test_from_logprobs_pattern_counts_alternatives_with_any_spacing():
    reply = build_chat_reply("I", " say", {" 1": 0.5, "0": 0.2, " -": 0.3})
    actual = parse_probabilities(reply, [-1, 0, 1], pattern=r"say (-?\d)")
    assert actual == to_approx([0.3, 0.2, 0.5])


@pytest.mark.parametrize("options", [{}, MARKER_OPTIONS], ids=["at_start", "after_marker"])
@pytest.mark.parametrize(
    "leading_steps", [[], ["<think>", "Yes", "</think>"]], ids=["once", "twice"]
)
def test_from_logprobs_reasoning_after_answer(leading_steps, options):
    reasoning_steps = ["<reasoning>", "Answer:", REASONING_STEP, *[" é"] * 40, "</reasoning>"]
    reply = build_chat_reply(*leading_steps, *options.values(), ANSWER_STEP, *reasoning_steps)
    assert parse_probabilities(reply, **options) == to_approx(ANSWER_PROBABILITIES)


@pytest.mark.parametrize(
    "wrapper_steps",
    [["\\", "boxed", "{"], ["<|begin_of_box|>"], ["<", "b", ">"], ["$", "\\text", "{"]],
    ids=["latex", "special_token", "tag_named_as_label", "math"],
)
def test_from_logprobs_wrapper_in_several_tokens(wrapper_steps):
    first_step = {wrapper_steps[0]: 0.5, "B": 0.5}
    reply = build_chat_reply(first_step, *wrapper_steps[1:], {"A": 0.8, "B": 0.2}, "</b>")
    assert parse_probabilities(reply, ["A", "B"]) == to_approx([0.4, 0.6])


def test_from_logprobs_json_boolean():
    reply = build_chat_reply('{"q":', {" false": 0.7, " true": 0.2, ' "Yes': 0.1}, "}")
    results = parse_reply(reply)
    assert results["prob"].to_list() == to_approx([0.3, 0.7])
    assert results["top1_token"][0] == "No"


def test_from_logprobs_json_escaped_label():
    # The first token is the same for both labels, so its probability is that of neither.
    reply = build_chat_reply('{"q": "', "\\u", {"5426": 0.6, "662f": 0.4}, '"}')
    assert parse_probabilities(reply, ["是", "否"]) == [None, None]


# Each case has the text before the answer, the text after it, and the options.
JSON_CASES = {
    "code_fence": ('```json\n{\n  "answer": "', '"\n}\n```', {}),
    "list_after_reasoning": ('<think>{"q": "Yes"}</think> {"a": ["', '"]}', {}),
    "item_key": ('{"why": "é, \\"q\\": \\"Yes\\"", "more": {"q": "Yes"}, "Q": "', '"}', {}),
    "field_overrides_item_key": ('{"q": "Yes", "label": "', "", {"field": "label"}),
    "nested_field": (
        '{"r": {"label": "Yes"}, "q": {"why": 1, "label": "',
        '"}}',
        {"field": "label"},
    ),
    "after_prose_line": ('Here is the JSON:\n\n```json\n{"q": "', '"}\n```', {}),
    "after_prose_colon": ('Sure, here: {"q": "', '"}', {}),
    "only_list_element": ('[\n  {"q": "', '"}\n]', {}),
    "in_pattern_group": ('Yes. <json>{"q": "', '"}</json>', {"pattern": "<json>(.*)</json>"}),
    "after_marker": ('Here it is: {"answer": "', '"}', {"after": "is:"}),
}


@pytest.mark.parametrize(("prefix", "suffix", "options"), JSON_CASES.values(), ids=JSON_CASES)
def test_from_logprobs_json(prefix, suffix, options):
    # Unpacking a string gives one token per character.
    reply = build_chat_reply(*prefix, ANSWER_STEP, *suffix)
    assert parse_probabilities(reply, **options) == to_approx(ANSWER_PROBABILITIES)


def test_from_logprobs_json_missing_field():
    reply = build_chat_reply('{"why": "', ANSWER_STEP, '"}')
    with assert_contract_error("contract", "Record 0", "'why'", "'label'", "field"):
        parse_reply(reply, field="label")


@pytest.mark.parametrize(
    "text",
    ['{"q": ["Food", "Sports"]}', '{"q": ["Food", "Sp', '["Food","Sports"]', '{"q": [1, 2]}'],
    ids=["in_object", "truncated", "top_level", "numbers"],
)
def test_from_logprobs_json_list_of_labels(text):
    with assert_contract_error("contract", "Record 0", "list", "item per label"):
        parse_reply(build_chat_reply(*text), ["Food", "Sports"])


@pytest.mark.parametrize(
    ("depth", "expected"),
    [
        pytest.param(20, None, id="at_limit"),
        pytest.param(21, "The reply's JSON is over 20 levels deep.", id="above_limit"),
    ],
)
def test_from_logprobs_json_depth_limit(depth, expected):
    reply = build_chat_reply('{"q":' * depth, '"No"', "}" * depth)
    assert parse_reply(reply)["error"][0] == expected


def test_from_logprobs_json_exceeds_recursion_limit():
    reply = build_chat_reply('{"why":', "[" * 100_000)
    assert "malformed" in parse_reply(reply)["error"][0]


LONG_REASONING_CASES = {
    "closing_tag": (["</think>"], {}, {}),
    "reasoning_field": ([], {"content": "No", "reasoning": "so"}, {}),
    "marker": ([" Answer:"], {"content": " so" * 5000 + " Answer:No"}, MARKER_OPTIONS),
}


@pytest.mark.parametrize(
    ("closing_tokens", "message_fields", "options"),
    LONG_REASONING_CASES.values(),
    ids=LONG_REASONING_CASES,
)
def test_from_logprobs_long_reasoning_not_scanned(closing_tokens, message_fields, options):
    padding_tokens = [" so"] * 100
    invalid_entries = [None] * 4000
    reply = build_chat_reply(*padding_tokens, **message_fields)
    entries = get_logprob_entries(reply)
    entries.extend(invalid_entries)
    entries.extend(build_logprob_entries(*padding_tokens, *closing_tokens, ANSWER_STEP))

    assert parse_probabilities(reply, **options) == to_approx(ANSWER_PROBABILITIES)
