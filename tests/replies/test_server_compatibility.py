"""Tests of ``from_logprobs`` on tokens and top logprobs that a server has altered or truncated."""

import copy
import math

import pytest

import fig_frames as ff
from tests.replies.fixtures import (
    ANSWER_PROBABILITIES,
    ANSWER_STEP,
    YES_NO,
    build_chat_reply,
    build_records,
    get_logprob_entries,
    ignore_fig_warnings,
    parse_probabilities,
    parse_reply,
)
from tests.utils.assertions import assert_warns, to_approx

SIGNED_LABELS = [-1, 0, 1]
LIKERT_LABELS = ["Strongly agree", "Strongly disagree", "Unsure"]

# Each case has the steps before the digit, the steps after it, and the options.
MERGED_SIGN_CASES = {
    "space": ([{" ": 0.55, " -": 0.45}], [], {}),
    "json_space": (['{"q":', {" ": 0.55, " -": 0.45}], ["}"], {}),
    "json_quote": (['{"q":', {' "': 0.55, ' "-': 0.45}], ['"}'], {}),
    "json_colon_and_quote": (['{"q', {'":"': 0.55, '":"-': 0.45}], ['"}'], {}),
    "json_colon": (['{"q', {'":': 0.55, '":-': 0.45}], ["}"], {}),
    "json_colon_variants": (['{"q', {'":': 0.7, '" :': 0.3}, {" ": 0.55, " -": 0.45}], ["}"], {}),
    "marker_colon": (["Score", {":": 0.55, ":-": 0.45}], [], {"after": "Score:"}),
    "marker_space": (["Score:", {" ": 0.55, " -": 0.45}], [], {"after": "Score: "}),
}


@pytest.mark.parametrize(
    ("prefix_steps", "suffix_steps", "options"), MERGED_SIGN_CASES.values(), ids=MERGED_SIGN_CASES
)
def test_from_logprobs_sign_merged_with_delimiter(prefix_steps, suffix_steps, options):
    reply = build_chat_reply(*prefix_steps, {"0": 0.6, "1": 0.4}, *suffix_steps)
    actual = parse_probabilities(reply, SIGNED_LABELS, **options)
    assert actual == to_approx([0.45, 0.33, 0.22])


def test_from_logprobs_json_whitespace_alternatives():
    reply = build_chat_reply('{"q":', {' "': 0.6, '"': 0.4}, ANSWER_STEP, '"}')
    assert parse_probabilities(reply) == to_approx(ANSWER_PROBABILITIES)


@pytest.mark.parametrize(
    ("sign_step", "expected"),
    [
        pytest.param({"+": 0.9, "-": 0.1}, [0.1, 0, 0.9], id="emitted"),
        pytest.param({"-": 0.6, "+": 0.4}, [0.6, 0, 0.4], id="alternative"),
    ],
)
def test_from_logprobs_plus_sign(sign_step, expected):
    reply = build_chat_reply(sign_step, "1")
    assert parse_probabilities(reply, SIGNED_LABELS) == to_approx(expected)


def test_from_logprobs_token_collision():
    reply = build_chat_reply({"Yes": 0.001, "No": 0.1})
    get_logprob_entries(reply)[0]["logprob"] = math.log(0.89)

    with assert_warns(ff.ReplyWarning, "1 step", "SGLang"):
        results = parse_reply(reply)

    assert results["prob"].to_list() == to_approx([0.891, 0.1])
    assert results["top1_prob"][0] == to_approx(0.89)


@pytest.mark.parametrize(
    "emitted_logprob",
    [0.0, -9999, math.log(0.3) + 1e-5],
    ids=["post_sampling", "sentinel", "rounded"],
)
def test_from_logprobs_logprob_mismatch_without_collision(emitted_logprob):
    reply = build_chat_reply({"Yes": 0.3, "No": 0.1})
    get_logprob_entries(reply)[0]["logprob"] = emitted_logprob
    assert parse_probabilities(reply) == to_approx([0.3, 0.1], tolerance=1e-5)


def deduplicate_by_text(entry):
    """Strip the tokens of ``entry`` in place, and keep only the last logprob of each text."""
    entry["token"] = entry["token"].lstrip("▁ ")
    logprob_by_text = {
        candidate["token"].lstrip("▁ "): candidate["logprob"] for candidate in entry["top_logprobs"]
    }
    entry["top_logprobs"] = [
        {"token": text, "logprob": logprob} for text, logprob in logprob_by_text.items()
    ]


def test_from_logprobs_token_collisions_preserve_winners():
    study = ff.datasets.load_coded_documents(library="polars")
    records = copy.deepcopy(study.replies)
    for record in records:
        deduplicate_by_text(record["response"])

    with assert_warns(ff.ReplyWarning, "SGLang"):
        results = ff.from_logprobs(records, study.instrument, library="polars")

    actual = ff.by_call(results)["winner"]
    expected = ff.by_call(study.results)["winner"]
    assert actual.equals(expected)


# Each case has the steps, the message content, the labels and the expected probabilities.
STRIPPED_SPACE_CASES = {
    "words_after_label": ([ANSWER_STEP, "it", "is"], "No it is", YES_NO, [0.2, 0.8]),
    "reasoning_and_end_token": (
        ["hmm", "so", ANSWER_STEP, "it", "is", "</s>"],
        "No it is",
        YES_NO,
        [0.2, 0.8],
    ),
    "undecodable_token": ([ANSWER_STEP, "it", "is", "\ufffd"], "No it is 好", YES_NO, [0.2, 0.8]),
    "two_word_label": (
        ["Strong", "ly", {"agree": 0.7, "dis": 0.3}],
        "Strongly agree",
        LIKERT_LABELS,
        [0.7, 0.3, 0],
    ),
    "digit_then_word": (
        [{"1": 0.5, "2": 0.5}, {"because": 0.6, "0": 0.4}],
        "1 because",
        [1, 10],
        [0.3, 0.2],
    ),
    "alternative_second_word": (
        ["No", {".": 0.6, "opinion": 0.4}],
        "No.",
        ["No", "No opinion"],
        [0.6, 0.4],
    ),
}


@ignore_fig_warnings
@pytest.mark.parametrize(
    ("steps", "content", "labels", "expected"),
    STRIPPED_SPACE_CASES.values(),
    ids=STRIPPED_SPACE_CASES,
)
def test_from_logprobs_stripped_spaces(steps, content, labels, expected):
    reply = build_chat_reply(*steps, content=content)
    assert parse_probabilities(reply, labels) == to_approx(expected)


@ignore_fig_warnings
def test_from_logprobs_stripped_spaces_in_marker():
    reply = build_chat_reply("My", "answer", ":", ANSWER_STEP, content="My answer: No")
    assert parse_probabilities(reply, after="My answer:") == to_approx(ANSWER_PROBABILITIES)


@pytest.mark.parametrize(
    "reasoning_tokens",
    [["hmm"], ["No", ",", " wait"], ["No"], [" so"] * 50],
    ids=["short", "starts_with_label", "equals_label", "long"],
)
def test_from_logprobs_reasoning_only_in_tokens(reasoning_tokens):
    reply = build_chat_reply(*reasoning_tokens, ANSWER_STEP, content="No")
    assert parse_probabilities(reply) == to_approx(ANSWER_PROBABILITIES)


@pytest.mark.parametrize(
    "closing_tokens", [["\n", "```", ""], ["\n``"], []], ids=["closed", "truncated", "open"]
)
@pytest.mark.parametrize("reasoning_tokens", [[], ["Yes", " so"]], ids=["direct", "reasoning"])
def test_from_logprobs_code_fence_only_in_tokens(reasoning_tokens, closing_tokens):
    json_steps = ["```", "json", "\n", '{"q": "', ANSWER_STEP, '"}']
    reply = build_chat_reply(*reasoning_tokens, *json_steps, *closing_tokens, content='{"q": "No"}')
    assert parse_probabilities(reply) == to_approx(ANSWER_PROBABILITIES)


def test_from_logprobs_stop_sequence_only_in_tokens():
    reply = build_chat_reply(ANSWER_STEP, ".", content="No")
    assert parse_probabilities(reply) == to_approx(ANSWER_PROBABILITIES)


@ignore_fig_warnings
@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (
            build_chat_reply("hmm", ANSWER_STEP, content="", finish_reason="length"),
            "inside its reasoning",
        ),
        (build_chat_reply("hmm", content="No"), "do not cover"),
    ],
    ids=["empty_content", "content_not_in_tokens"],
)
def test_from_logprobs_content_mismatch(reply, reason):
    assert reason in parse_reply(reply)["error"][0]


# The chat template opens the reasoning block, so these replies have no opening tag.
REASONING_REPLY = build_chat_reply("Okay", "</think>", ANSWER_STEP, finish_reason="stop")
DIRECT_REPLY = build_chat_reply(ANSWER_STEP, finish_reason="stop")
OFF_LABEL_STEP = {"Okay": 0.9, "No": 1e-5}


@pytest.fixture(params=["length", "model_length"])
def truncated_finish_reason(request):
    return request.param


@pytest.fixture(params=[OFF_LABEL_STEP, ANSWER_STEP], ids=["off_label", "starts_with_label"])
def truncated_reply(request, truncated_finish_reason):
    steps = [request.param, ",", " the", " user"]
    return build_chat_reply(*steps, finish_reason=truncated_finish_reason)


def test_from_logprobs_truncated_among_reasoning_replies(truncated_reply):
    records = build_records(*[REASONING_REPLY] * 3, truncated_reply, DIRECT_REPLY)

    results = ff.from_logprobs(records, YES_NO, library="polars")

    expected = [*ANSWER_PROBABILITIES * 3, None, None, *ANSWER_PROBABILITIES]
    assert results["prob"].to_list() == to_approx(expected)
    truncated_row = results.row(6, named=True)
    assert truncated_row["top1_token"] is None
    assert truncated_row["top1_prob"] is None
    assert "inside its reasoning" in truncated_row["error"]


@ignore_fig_warnings
def test_from_logprobs_truncated_among_direct_replies(truncated_reply):
    records = build_records(DIRECT_REPLY, DIRECT_REPLY, truncated_reply)
    results = ff.from_logprobs(records, YES_NO)
    assert results["error"].isna().all()


def test_from_logprobs_majority_truncated_fails_only_off_label():
    on_label_reply = build_chat_reply(ANSWER_STEP, finish_reason="length")
    off_label_reply = build_chat_reply(OFF_LABEL_STEP, ",", " no", finish_reason="length")
    records = build_records(REASONING_REPLY, on_label_reply, *[off_label_reply] * 3)

    with assert_warns(ff.ReplyWarning, "3 of 5", "failed", "inside its reasoning"):
        results = ff.from_logprobs(records, YES_NO, library="polars")

    assert results["prob"].to_list() == to_approx(ANSWER_PROBABILITIES * 2 + [None] * 6)


@ignore_fig_warnings
@pytest.mark.parametrize(
    "partial_step",
    [{b"\xa6": 0.999, b"\xaf": 0.001}, {"\ufffd": 0.999}, {"<0xA6>": 0.999}],
    ids=["raw_bytes", "replacement_character", "byte_fallback"],
)
def test_from_logprobs_dropped_leading_bytes(partial_step):
    # The entry reports the complete character, but the top logprobs of its last byte only.
    reply = build_chat_reply(partial_step)
    get_logprob_entries(reply)[0].update(token="否", bytes=list("否".encode()))
    results = parse_reply(reply, ["是", "否"])
    assert "dropped the first steps" in results["error"][0]


@pytest.fixture
def speculative_reply():
    """Return the reply "10", whose second step has no top logprobs."""
    reply = build_chat_reply({"1": 0.8, "9": 0.2}, "0", content="10")
    get_logprob_entries(reply)[1]["top_logprobs"] = []
    return reply


@ignore_fig_warnings
def test_from_logprobs_empty_top_logprobs_at_required_step(speculative_reply):
    results = parse_reply(speculative_reply, range(11))
    assert "speculative decoding" in results["error"][0]


@ignore_fig_warnings
def test_from_logprobs_empty_top_logprobs_after_unique_prefix(speculative_reply):
    assert parse_probabilities(speculative_reply, [10, 9]) == to_approx([0.8, 0.2])


@pytest.fixture(params=["sentinel_logprob", "no_alternatives"])
def hard_label_replies(request):
    """Return replies in which no alternative to the emitted token has a positive probability."""
    if request.param == "no_alternatives":
        return [build_chat_reply("Yes")] * 10
    reply = build_chat_reply({"Yes": 1.0, "No": 1.0})
    get_logprob_entries(reply)[0]["top_logprobs"][1]["logprob"] = -9999.0
    return [reply]


def test_from_logprobs_only_hard_labels_warns(hard_label_replies):
    with assert_warns(ff.ReplyWarning, "hard labels"):
        ff.from_logprobs(build_records(*hard_label_replies), YES_NO)


def test_from_logprobs_some_hard_labels_no_warning(hard_label_replies):
    records = build_records(*hard_label_replies, build_chat_reply(ANSWER_STEP))
    results = ff.from_logprobs(records, YES_NO)
    assert results["prob"].max() == 1
