"""Parsers for each provider's response format.

Each parser returns a ``Reply``, a ``Decision`` or, if the request failed, the reason as a string.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fig_frames._labels.tokens import format_label
from fig_frames._replies.adapters.decisions import Decision, parse_decision
from fig_frames._replies.adapters.field_access import as_mapping
from fig_frames._replies.adapters.logprob_entries import (
    get_entry_logprobs,
    get_entry_token,
    get_post_sampling_probabilities,
)
from fig_frames._replies.adapters.reply_model import (
    FROM_LABELS_HINT,
    NO_LOGPROBS_REASON,
    TEXT_ONLY_REASON,
    TRUNCATED_REASONING_REASON,
    InvalidRecordError,
    Reply,
    TokenLogprobs,
    build_top_logprobs,
    validate_probability,
)
from fig_frames._replies.adapters.token_decoding import WHITESPACE_MARKERS, decode_token
from fig_frames._utils.formatting import format_values

_Fields = Mapping[str, Any]
_SEQUENCE_TYPES = (list, tuple, np.ndarray)
_NULL_ERROR_STRINGS = ("", "NA", "nan", "<NA>")
_GEMINI_NORMAL_FINISH_REASONS = (None, "STOP", "MAX_TOKENS", "FINISH_REASON_UNSPECIFIED")
_IS_FINISHED_BY_FINISH_REASON = {
    **dict.fromkeys(("stop", "eos", "completed", "STOP"), True),
    **dict.fromkeys(("length", "model_length", "limit", "incomplete", "MAX_TOKENS"), False),
}
_OPENAI_LOGPROBS_KEYS = {
    "content",
    "refusal",
    "tokens",
    "token_logprobs",
    "top_logprobs",
    "text_offset",
}


def describe_error(error: object) -> str | None:
    """Return the message of an exception, error object or string, or None if ``error`` is null."""
    if isinstance(error, BaseException):
        return f"{type(error).__name__}: {error}"
    if isinstance(error, Mapping):
        error = error.get("message") or error.get("error") or error or None
    error = getattr(error, "message", None) or error
    if error is None or error is False or str(error).strip() in _NULL_ERROR_STRINGS:
        return None
    return str(error)


def parse_reply(response: Any) -> Reply | Decision | str:
    """Detect the format of ``response``, and parse it."""
    if type(response) is not dict:
        if isinstance(response, _SEQUENCE_TYPES):
            return _parse_logprobs(response)
        response = as_mapping(response)
    error = response.get("error")
    failure_reason = None if error is None else describe_error(error)
    if failure_reason:
        return failure_reason
    if "choices" in response:
        return _parse_choice(_get_first_mapping(response["choices"]))
    if "token" in response:
        return _parse_logprobs([response])
    return _parse_other_formats(response)


def parse_probs(probs: Any) -> Reply | str:
    """Convert a record's ``probs`` to a one-step reply that emits the most probable key."""
    if not hasattr(probs, "items"):
        raise InvalidRecordError(
            "has `probs` that is not a mapping from tokens or labels to probabilities: "
            + format_values([probs])
        )
    # A struct column, as in Parquet, has a null for each token that only other records have.
    entries = [(key, value) for key, value in probs.items() if value is not None]
    tokens = [format_label(key) for key, _ in entries]
    probabilities = [validate_probability(value, is_log_scale=False) for _, value in entries]
    if not probabilities:
        return "The record's `probs` are empty."
    emitted_token = tokens[probabilities.index(max(probabilities))]
    top_probabilities = build_top_logprobs(zip(tokens, probabilities, strict=True))
    return Reply(
        [emitted_token],
        decode_token,
        lambda _: (None, top_probabilities),
        is_log_scale=False,
        has_class_names=True,
    )


def _parse_other_formats(response: _Fields) -> Reply | Decision | str:
    """Parse a response that has no ``choices`` and is not a single logprobs entry."""
    if response.get("answers") is not None:
        return parse_decision(response["answers"])
    if "output" in response:
        return _parse_openai_response(response)
    if "outputs" in response:
        return _parse_vllm_offline_output(_get_first_mapping(response["outputs"]))
    if "status_code" in response:
        return _parse_batch_response(response["status_code"], response.get("body"))
    if response.get("object") == "error":
        return describe_error(response.get("message")) or "The server gave an error."
    if "response_metadata" in response:  # LangChain
        additional_fields = as_mapping(response.get("additional_kwargs"))
        message = {**additional_fields, "content": response.get("content")}
        return _parse_choice({**response["response_metadata"], "message": message})
    if "completion_probabilities" in response or "tokens_predicted" in response:  # llama.cpp
        reply = _parse_logprobs(response.get("completion_probabilities"))
        return _attach_metadata(reply, response.get("stop_type"), response.get("content"))
    if any(key in response for key in ("logprobs", "done", "finish_reason")):
        return _parse_choice(response)
    if any(key in response for key in ("candidates", "promptFeedback", "prompt_feedback")):
        return _parse_gemini_response(response)

    # The remaining formats are lines of a batch result from OpenAI, Gemini or Vertex.
    nested_response = response.get("response")
    if not nested_response:
        failure_reason = describe_error(response.get("status"))
        if failure_reason:
            return failure_reason
    if "custom_id" in response or not isinstance(nested_response, str | None):
        return parse_reply(nested_response)
    raise InvalidRecordError(
        f"has a `response` in an unknown format, with the keys {list(response)[:10]}. "
        + FROM_LABELS_HINT
    )


def _as_mappings(values: Any) -> list[_Fields]:
    return [] if values is None else [as_mapping(value) for value in values]


def _get_first_mapping(values: Any) -> _Fields:
    return as_mapping(values[0]) if values is not None and len(values) else {}


def _parse_logprobs(logprobs: Any) -> Reply | str:
    """Parse a ``logprobs`` field, which is a sequence of entries or an object that contains one."""
    entries = logprobs
    if type(logprobs) is dict or not isinstance(logprobs, _SEQUENCE_TYPES):
        fields = as_mapping(logprobs)
        entries = fields.get("content")
        if entries is None or not len(entries):
            if fields.get("top_logprobs") is not None:
                return _parse_legacy_logprobs(fields)
            if fields and not _OPENAI_LOGPROBS_KEYS & fields.keys():
                raise TypeError(f"`logprobs` has the unknown keys {format_values(list(fields))}")
            return NO_LOGPROBS_REASON
    if not len(entries):
        return NO_LOGPROBS_REASON
    if as_mapping(entries[0]).get("top_probs") is not None:
        return Reply(entries, get_entry_token, get_post_sampling_probabilities, is_log_scale=False)
    return Reply(entries, get_entry_token, get_entry_logprobs)


def _join_content_blocks(blocks: Any) -> tuple[str, bool]:
    """Return the text of LangChain's or Mistral's content blocks, and whether one is reasoning."""
    text = ""
    has_reasoning = False
    for block in blocks:
        fields = {"type": "text", "text": block} if isinstance(block, str) else as_mapping(block)
        block_type = fields.get("type") or "text"
        if block_type in ("reasoning", "thinking"):
            has_reasoning = True
        elif block_type in ("text", "output_text"):
            text += fields["text"]
    return text, has_reasoning


def _attach_metadata(
    reply: Reply | str, finish_reason: Any, content: Any, reasoning: Any = None
) -> Reply | str:
    """Store the finish reason and the content in ``reply``, or return the failure they imply."""
    has_reasoning = isinstance(reasoning, str) and reasoning != "" and not reasoning.isspace()
    if isinstance(content, _SEQUENCE_TYPES):
        content, has_reasoning_block = _join_content_blocks(content)
        has_reasoning |= has_reasoning_block
    has_content = isinstance(content, str) and content != "" and not content.isspace()
    if has_reasoning and not has_content:
        return TRUNCATED_REASONING_REASON
    if isinstance(reply, str):
        return TEXT_ONLY_REASON if has_content else reply
    reply.is_finished = _IS_FINISHED_BY_FINISH_REASON.get(finish_reason)
    if has_content:
        reply.content = content if content.isascii() else content.translate(WHITESPACE_MARKERS)
        reply.has_separate_reasoning = has_reasoning
    elif content == "" and reply.is_finished is False and len(reply.entries) > 1:
        # Tokens that produced no content were reasoning, even if the client has no field for it.
        return TRUNCATED_REASONING_REASON
    return reply


def _parse_choice(choice: _Fields) -> Reply | str:
    """Parse one choice of an OpenAI-compatible server, or a complete Ollama response."""
    message = as_mapping(choice.get("message"))
    finish_reason = choice.get("finish_reason") or choice.get("done_reason")
    error = choice.get("error")
    failure_reason = None if error is None else describe_error(error)
    if failure_reason:
        return failure_reason
    refusal = message.get("refusal")
    if refusal:
        return f"The model refused: {refusal}"
    if finish_reason in ("content_filter", "error", "abort"):
        return f"The reply was stopped: {finish_reason}"

    logprobs = choice.get("logprobs")
    # Together may put `top_logprobs` on the choice instead of inside `logprobs`.
    top_logprobs = choice.get("top_logprobs")
    if top_logprobs is not None and len(top_logprobs):
        logprobs = {**as_mapping(logprobs), "top_logprobs": top_logprobs}
    reply = _parse_logprobs(logprobs)
    content = message.get("content")
    if not isinstance(content, _SEQUENCE_TYPES):
        content = content or choice.get("text") or choice.get("response", content)
    reasoning = (
        message.get("reasoning")
        or message.get("reasoning_content")
        or message.get("thinking")
        or choice.get("thinking")
    )
    return _attach_metadata(reply, finish_reason, content, reasoning)


def _parse_legacy_logprobs(logprobs: _Fields) -> Reply | str:
    """Parse the parallel lists of OpenAI's legacy completions API."""
    top_logprobs_by_step = logprobs["top_logprobs"]
    emitted_logprobs = logprobs.get("token_logprobs")
    if not len(top_logprobs_by_step):
        return NO_LOGPROBS_REASON
    if isinstance(top_logprobs_by_step, Mapping):  # A single mapping belongs to the first step.
        top_logprobs_by_step = [top_logprobs_by_step]
    if top_logprobs_by_step[0] is None and any(top_logprobs_by_step):
        raise InvalidRecordError(
            "starts with the prompt's tokens: the first entry of `top_logprobs` is null. Repeat "
            "the request without `echo=True`"
        )
    tokens = logprobs["tokens"]
    if not len(tokens):
        return NO_LOGPROBS_REASON

    def get_token(step_index: int) -> str:
        return decode_token(tokens[step_index])

    def get_logprobs(step_index: int) -> TokenLogprobs:
        has_top_logprobs = step_index < len(top_logprobs_by_step)
        logprob_by_token = as_mapping(top_logprobs_by_step[step_index]) if has_top_logprobs else {}
        emitted_logprob = None if emitted_logprobs is None else emitted_logprobs[step_index]
        return emitted_logprob, build_top_logprobs(logprob_by_token.items())

    return Reply(range(len(tokens)), get_token, get_logprobs)


def _parse_openai_response(response: _Fields) -> Reply | str:
    """Parse a response of OpenAI's Responses API."""
    incomplete_reason = as_mapping(response.get("incomplete_details")).get("reason")
    if incomplete_reason == "content_filter":
        return f"The reply was stopped: {incomplete_reason}"
    output_items = _as_mappings(response["output"])
    for output_item in output_items:
        if output_item["type"] != "message" or output_item.get("phase") == "commentary":
            continue
        for content_part in _as_mappings(output_item["content"]):
            if content_part["type"] == "refusal":
                return f"The model refused: {content_part['refusal']}"
            if content_part["type"] == "output_text":
                reply = _parse_logprobs(content_part.get("logprobs"))
                return _attach_metadata(reply, response.get("status"), content_part.get("text"))
    has_reasoning = any(output_item["type"] == "reasoning" for output_item in output_items)
    return TRUNCATED_REASONING_REASON if incomplete_reason and has_reasoning else NO_LOGPROBS_REASON


def _parse_batch_response(status_code: int, body: Any) -> Reply | Decision | str:
    if status_code == 200:
        return parse_reply(body)
    error = (body.get("error") or body.get("message")) if isinstance(body, Mapping) else body
    return f"HTTP {status_code}: {describe_error(error) or 'no reason given'}"


def _parse_vllm_offline_output(output: _Fields) -> Reply | str:
    """Parse one output of vLLM's ``RequestOutput``, whose steps are keyed by token ID."""
    steps = output.get("logprobs")
    if steps is None or not len(steps):
        return _attach_metadata(NO_LOGPROBS_REASON, None, output.get("text"))
    token_ids = output["token_ids"]

    def get_token_name(token_id: Any, candidate: Any) -> Any:
        text = as_mapping(candidate)["decoded_token"]
        return f"token_id:{token_id}" if text is None else text

    def get_token(step_index: int) -> str:
        token_id = token_ids[step_index]
        candidates = steps[step_index]
        # JSON serialization converts the integer keys to strings.
        key = token_id if token_id in candidates else str(token_id)
        return decode_token(get_token_name(token_id, candidates[key]))

    def get_logprobs(step_index: int) -> TokenLogprobs:
        pairs = (
            (get_token_name(token_id, candidate), as_mapping(candidate)["logprob"])
            for token_id, candidate in steps[step_index].items()
        )
        return None, build_top_logprobs(pairs)

    reply = Reply(range(len(steps)), get_token, get_logprobs)
    return _attach_metadata(reply, output.get("finish_reason"), output.get("text"))


def _get_gemini_field(parent: _Fields, json_name: str, sdk_name: str) -> Any:
    """Return a field by its JSON or its SDK name. A string enum is replaced by its value."""
    value = parent.get(json_name, parent.get(sdk_name))
    return getattr(value, "value", value) if isinstance(value, str) else value


def _get_gemini_logprob(candidate: _Fields) -> Any:
    return _get_gemini_field(candidate, "logProbability", "log_probability")


def _parse_gemini_response(response: _Fields) -> Reply | str:
    feedback = as_mapping(_get_gemini_field(response, "promptFeedback", "prompt_feedback"))
    block_reason = _get_gemini_field(feedback, "blockReason", "block_reason")
    if block_reason:
        return f"The prompt was blocked: {block_reason}"
    choice = _get_first_mapping(response.get("candidates"))
    finish_reason = _get_gemini_field(choice, "finishReason", "finish_reason")
    if finish_reason not in _GEMINI_NORMAL_FINISH_REASONS:
        return f"The reply was stopped: {finish_reason}"

    content_parts = _as_mappings(as_mapping(choice.get("content")).get("parts"))
    content = "".join(part.get("text") or "" for part in content_parts if not part.get("thought"))
    reasoning = "".join(part.get("text") or "" for part in content_parts if part.get("thought"))
    logprobs = as_mapping(_get_gemini_field(choice, "logprobsResult", "logprobs_result"))
    emitted_by_step = _get_gemini_field(logprobs, "chosenCandidates", "chosen_candidates")
    candidates_by_step = _get_gemini_field(logprobs, "topCandidates", "top_candidates")
    if candidates_by_step is None or not len(candidates_by_step):
        usage = as_mapping(_get_gemini_field(response, "usageMetadata", "usage_metadata"))
        if content:
            return TEXT_ONLY_REASON
        if reasoning or _get_gemini_field(usage, "thoughtsTokenCount", "thoughts_token_count"):
            return TRUNCATED_REASONING_REASON
        return NO_LOGPROBS_REASON

    def get_token(step_index: int) -> str:
        return decode_token(as_mapping(emitted_by_step[step_index]).get("token") or "")

    def get_logprobs(step_index: int) -> TokenLogprobs:
        candidates = _as_mappings(as_mapping(candidates_by_step[step_index]).get("candidates"))
        emitted_logprob = _get_gemini_logprob(as_mapping(emitted_by_step[step_index]))
        pairs = (
            (candidate.get("token") or "", _get_gemini_logprob(candidate))
            for candidate in candidates
        )
        return emitted_logprob, build_top_logprobs(pairs)

    reply = Reply(range(len(emitted_by_step)), get_token, get_logprobs)
    return _attach_metadata(reply, finish_reason, content, reasoning)
