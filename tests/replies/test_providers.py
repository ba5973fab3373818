"""Tests of ``from_logprobs`` on each provider's format, on API errors and on malformed replies."""

import copy
import math
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fig_frames as ff
from tests.replies.fixtures import (
    build_chat_reply,
    build_logprob_entries,
    build_records,
    ignore_reply_warnings,
    parse_probabilities,
)
from tests.replies.providers import (
    REPLY_BUILDERS,
    REPLY_BUILDERS_WITH_TEXT,
    REPLY_BUILDERS_WITHOUT_TEXT,
    TOP_LOGPROBS,
    build_entry,
    build_openai_chat,
    build_vllm_offline,
    list_representations,
    to_json,
    to_mistral_entry,
)
from tests.utils.assertions import assert_contract_error, to_approx
from tests.utils.frames import to_dict

pytestmark = ignore_reply_warnings

INSTRUMENT = ff.Instrument(labels=["yes", "no"])
RECORD_KEYS = {"id": "d1", "item": "q"}


def parse_response(response):
    return ff.from_logprobs([RECORD_KEYS | {"response": response}], INSTRUMENT, library="polars")


def get_provider_name(build_reply):
    return build_reply.__name__.removeprefix("build_")


@pytest.mark.parametrize("build_reply", REPLY_BUILDERS, ids=get_provider_name)
def test_from_logprobs_provider_format(build_reply):
    expected = [
        ("d1", "q", "yes", 0.7, "Yes", 0.6, None),
        ("d1", "q", "no", 0.2, "Yes", 0.6, None),
    ]
    for reply in list_representations(build_reply(has_logprobs=True)):
        assert parse_response(reply).rows() == to_approx(expected)


@pytest.mark.parametrize("build_reply", REPLY_BUILDERS, ids=get_provider_name)
def test_from_logprobs_one_reply_without_logprobs(build_reply):
    for reply in list_representations(build_reply(has_logprobs=False)):
        records = build_records(reply, build_entry())
        results = ff.from_logprobs(records, INSTRUMENT, library="polars")
        assert results.select("prob", "top1_token", "top1_prob").row(0) == (None, None, None)
        if build_reply in REPLY_BUILDERS_WITH_TEXT:
            assert "ff.from_labels" in results["error"][0]


@pytest.mark.parametrize("build_reply", REPLY_BUILDERS_WITHOUT_TEXT, ids=get_provider_name)
def test_from_logprobs_no_logprobs_and_no_text(build_reply):
    for reply in list_representations(build_reply(has_logprobs=False)):
        assert parse_response(reply)["error"][0] == "The reply has no top logprobs."


@pytest.mark.parametrize("build_reply", REPLY_BUILDERS_WITH_TEXT, ids=get_provider_name)
def test_from_logprobs_text_only_replies(build_reply):
    for reply in list_representations(build_reply(has_logprobs=False)):
        with assert_contract_error("contract", "top_logprobs", "ff.from_labels"):
            parse_response(reply)


TEXT_BLOCKS = [{"type": "text", "text": "Yes"}]
TEXT_RECORD_CASES = {
    "string_response": {"response": "Yes"},
    "text_key": {"text": "Yes"},
    "message_blocks": {"response": {"type": "message", "content": TEXT_BLOCKS}},
    "langchain_blocks": {"response": {"response_metadata": {}, "content": TEXT_BLOCKS}},
}


@pytest.mark.parametrize("fields", TEXT_RECORD_CASES.values(), ids=TEXT_RECORD_CASES)
def test_from_logprobs_text_record_suggests_from_labels(fields):
    with assert_contract_error("contract", "ff.from_labels"):
        ff.from_logprobs([RECORD_KEYS | fields], INSTRUMENT)


def assert_request_failed(fields, reason):
    """Assert that a record with ``fields`` is a failed request, with ``reason`` in ``error``."""
    results = ff.from_logprobs([RECORD_KEYS | fields], INSTRUMENT)
    assert reason in results["error"][0]
    report = to_dict(results.items.report())
    assert report["n_failed"] == [1]


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        pytest.param({"error": TimeoutError("slow")}, "TimeoutError: slow", id="exception"),
        pytest.param({"probs": {}}, "`probs` are empty", id="empty_probs"),
    ],
)
def test_from_logprobs_failed_record(fields, reason):
    assert_request_failed(fields, reason)


API_ERROR_CASES = {
    "error_message": ({"error": {"message": "quota", "code": 429}}, "quota"),
    "error_object": ({"object": "error", "message": "too long", "code": 400}, "too long"),
    "error_attribute": (SimpleNamespace(response=None, error=SimpleNamespace(message="4")), "4"),
    "batch_expired": (
        {"custom_id": "d1", "response": None, "error": {"code": "batch_expired"}},
        "batch_expired",
    ),
    "batch_http_error": (
        {"status_code": 400, "body": {"error": {"message": "too long"}}},
        "HTTP 400: too long",
    ),
    "vertex_status": ({"status": "Bad Request: role", "response": {}}, "Bad Request: role"),
    "gemini_blocked_prompt": ({"promptFeedback": {"blockReason": "SAFETY"}}, "blocked: SAFETY"),
    "gemini_stopped_reply": ({"candidates": [{"finishReason": "SAFETY"}]}, "stopped: SAFETY"),
    "gemini_truncated_reasoning": (
        {"candidates": [], "usageMetadata": {"thoughtsTokenCount": 9}},
        "reasoning",
    ),
    "chat_refusal": ({"choices": [{"message": {"refusal": "I cannot"}}]}, "refused: I cannot"),
    "chat_content_filter": ({"choices": [{"finish_reason": "content_filter"}]}, "content_filter"),
    "chat_choice_error": ({"choices": [{"error": {"message": "upstream"}}]}, "upstream"),
    "chat_abort": ({"choices": [{"finish_reason": "abort"}]}, "stopped: abort"),
    "responses_content_filter": (
        {"output": [], "incomplete_details": {"reason": "content_filter"}},
        "filter",
    ),
    "responses_truncated_reasoning": (
        {"output": [{"type": "reasoning"}], "incomplete_details": {"reason": "max_output_tokens"}},
        "inside its reasoning",
    ),
    "responses_refusal": (
        {"output": [{"type": "message", "content": [{"type": "refusal", "refusal": "I cannot"}]}]},
        "refused: I cannot",
    ),
}


@pytest.mark.parametrize(("response", "reason"), API_ERROR_CASES.values(), ids=API_ERROR_CASES)
def test_from_logprobs_api_error(response, reason):
    assert_request_failed({"response": response}, reason)


INVALID_RESPONSE_CASES = {
    "logit": (build_entry({"Yes": 17.2}), ["17.2", "logits"]),
    "nan_logprob": (build_entry({"Yes": math.nan}), ["logprob", "number", "nan"]),
    "string_logprob": (build_entry({"Yes": "-0.1"}), ["logprob", "number", "'-0.1'"]),
    "unknown_response_key": ({"text": "Yes"}, ["format", "'text'"]),
    "unparsed_json": ('{"token": "Ye', ["format", "str"]),
    "unknown_logprobs_key": ({"choices": [{"logprobs": {"steps": [1]}}]}, ["format", "'steps'"]),
    "unknown_entry_key": ({"token": "Yes", "alternatives": [1]}, ["format", "'alternatives'"]),
    "echoed_prompt": (
        {"logprobs": {"tokens": ["Is", "Yes"], "top_logprobs": [None, TOP_LOGPROBS]}},
        ["echo=True"],
    ),
    "undecoded_token": (
        build_vllm_offline(has_logprobs=True, top_logprobs={"a": -1.0, None: -1.0}),
        ["detokenize"],
    ),
    "missing_logprob": (
        {"token": "Yes", "top_logprobs": [{"token": "Yes"}]},
        ["malformed", "'logprob'"],
    ),
    "null_response": (None, ["response", "`probs`", "error"]),
}


@pytest.mark.parametrize(
    ("response", "fragments"), INVALID_RESPONSE_CASES.values(), ids=INVALID_RESPONSE_CASES
)
def test_from_logprobs_invalid_response(response, fragments):
    with assert_contract_error("contract", "Record 0", "'d1'", "'q'", *fragments):
        parse_response(response)


def test_from_logprobs_token_ids_with_bytes():
    entry = build_entry()
    for token_id, candidate in enumerate([entry, *entry["top_logprobs"]]):
        candidate["token"] = f"token_id:{token_id}"
    assert parse_response(entry)["prob"].to_list() == to_approx([0.7, 0.2])


def test_from_logprobs_mistral_split_character():
    entries = build_logprob_entries({"否".encode()[:2]: 0.7, "是".encode()[:2]: 0.3}, b"\xa6")
    reply = list(map(to_mistral_entry, entries))
    # The SDK's `model_dump()` renames the field in the top logprobs only.
    dumped_reply = [
        entry | {"top_logprobs": list(map(vars, sdk_entry.top_logprobs))}
        for entry, sdk_entry in zip(entries, reply, strict=True)
    ]
    for response in (reply, dumped_reply):
        assert parse_probabilities(response, ["是", "否"]) == to_approx([0.3, 0.7])


def test_from_logprobs_only_reasoning_block():
    reply = build_chat_reply(
        "No", " hurry", content=[{"type": "reasoning", "reasoning": "No hurry"}]
    )
    assert_request_failed({"response": reply}, "reasoning")


def test_from_logprobs_sdk_object_not_serialized(monkeypatch):
    # ``model_dump`` would convert every token of a long reply.
    reply = build_openai_chat(has_logprobs=True)
    monkeypatch.setattr(type(reply), "model_dump", None)
    assert parse_response(reply)["prob"].to_list() == to_approx([0.7, 0.2])


def test_from_logprobs_logprob_rounded_above_zero():
    entry = build_entry({"Yes": 1e-7, "no": -9999})
    assert parse_response(entry)["prob"].to_list() == [1, 0]


def iterate_locations(node):
    """Yield ``(container, key)`` for each value nested in the dicts and lists of ``node``."""
    if not isinstance(node, dict | list):
        return
    keys = node if isinstance(node, dict) else range(len(node))
    for key in keys:
        yield node, key
        yield from iterate_locations(node[key])


REPLACEMENT_VALUES = [None, [], {}, "", "x\ud800", 300, -1.5, True, [None], {"a": 1}, [[]], [300]]


@pytest.mark.parametrize("build_reply", REPLY_BUILDERS, ids=get_provider_name)
@settings(max_examples=30)
@given(data=st.data())
def test_from_logprobs_fuzzed_record(build_reply, data):
    """Check that a corrupted record gives either valid results or a ``ContractError``."""
    response = to_json(build_reply(has_logprobs=True))
    record = RECORD_KEYS | {"response": copy.deepcopy(response)}
    locations = list(iterate_locations(record))
    container, key = data.draw(st.sampled_from(locations))
    should_delete = data.draw(st.booleans())
    if should_delete:
        del container[key]
    else:
        container[key] = data.draw(st.sampled_from(REPLACEMENT_VALUES))

    try:
        results = ff.from_logprobs([record], INSTRUMENT, library="polars")
    except ff.ContractError:
        return

    assert results["prob"].is_between(0, 1).all()
    assert results["prob"].is_null().equals(results["error"].is_not_null())
