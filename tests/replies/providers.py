"""Replies in each provider's format, built offline from the types of the provider's SDK.

Every function in ``REPLY_BUILDERS`` builds a reply that answers "Yes". The reply has the
alternatives ``TOP_LOGPROBS`` if ``has_logprobs`` is true, and no top logprobs otherwise.
"""

import math
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

TOP_LOGPROBS = {
    " no": math.log(0.2),
    "Yes": math.log(0.6),
    "y": math.log(0.1),
    "The": math.log(0.05),
}


def build_entry(top_logprobs=TOP_LOGPROBS, token="Yes"):
    """Build the logprob entry of one emitted ``token``, in OpenAI's format."""
    candidates = [
        {"token": candidate, "logprob": logprob, "bytes": list(candidate.encode())}
        for candidate, logprob in top_logprobs.items()
    ]
    return {
        "token": token,
        "logprob": -0.5,
        "bytes": list(token.encode()),
        "top_logprobs": candidates,
    }


def _build_certain_entry(token):
    return build_entry({token: 0.0}, token)


def _import_sdk(module_name):
    return pytest.importorskip(module_name, reason="requires the providers' SDKs")


def to_json(reply):
    """Convert an SDK object to the JSON that the server sent. Other replies are unchanged."""
    if not hasattr(reply, "model_dump"):
        return reply
    return reply.model_dump(mode="json", by_alias=True, exclude_none=True)


def list_representations(reply):
    """Return ``reply`` and, if it is an SDK object, also its JSON representation."""
    return [reply, to_json(reply)] if hasattr(reply, "model_dump") else [reply]


def build_single_entry(has_logprobs):
    return build_entry(TOP_LOGPROBS if has_logprobs else {})


def build_entry_list(has_logprobs):
    return [build_entry()] if has_logprobs else []


def build_openai_chat(has_logprobs):
    logprobs = {"content": [build_entry(), _build_certain_entry(".")]}
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": "Yes."},
        "logprobs": logprobs if has_logprobs else None,
    }
    return _import_sdk("openai.types.chat").ChatCompletion(
        id="c", created=0, model="m", object="chat.completion", choices=[choice]
    )


def build_openai_choice(has_logprobs):
    return build_openai_chat(has_logprobs).choices[0]


def build_openai_legacy(has_logprobs):
    logprobs = {
        "tokens": ["Yes"],
        "token_logprobs": [-0.5],
        "top_logprobs": [TOP_LOGPROBS] if has_logprobs else None,
    }
    choice = {"index": 0, "finish_reason": "stop", "text": "Yes", "logprobs": logprobs}
    return _import_sdk("openai.types").Completion(
        id="c", created=0, model="m", object="text_completion", choices=[choice]
    )


def build_openai_responses(has_logprobs):
    answer_part = {
        "type": "output_text",
        "text": "Yes",
        "annotations": [],
        "logprobs": [build_entry()] if has_logprobs else [],
    }
    answer_message = {
        "id": "m",
        "type": "message",
        "role": "assistant",
        "status": "completed",
        "content": [answer_part],
    }
    commentary_part = answer_part | {"text": "no", "logprobs": [_build_certain_entry("no")]}
    commentary_message = answer_message | {"phase": "commentary", "content": [commentary_part]}
    reasoning = {"id": "t", "type": "reasoning", "summary": []}
    return _import_sdk("openai.types.responses").Response(
        id="r",
        created_at=0,
        model="m",
        object="response",
        parallel_tool_calls=False,
        tool_choice="auto",
        tools=[],
        output=[reasoning, commentary_message, answer_message],
    )


def build_openai_batch(has_logprobs):
    body = build_openai_chat(has_logprobs).model_dump()
    return {
        "id": "b",
        "custom_id": "d1",
        "response": {"status_code": 200, "body": body},
        "error": None,
    }


def build_ollama_chat(has_logprobs):
    logprobs = [build_entry()] if has_logprobs else None
    return _import_sdk("ollama").ChatResponse(
        message={"role": "assistant"}, done=True, logprobs=logprobs
    )


def build_ollama_generate(has_logprobs):
    logprobs = [build_entry()] if has_logprobs else None
    return _import_sdk("ollama").GenerateResponse(response="Yes", done=True, logprobs=logprobs)


def build_ollama_thinking(has_logprobs):
    return _import_sdk("ollama").ChatResponse(
        message={"role": "assistant", "thinking": "no", "content": "Yes"},
        done=True,
        logprobs=[_build_certain_entry("no"), build_entry()] if has_logprobs else None,
    )


def build_llama_cpp(has_logprobs):
    reply = {"content": "Yes", "tokens_predicted": 1}
    if has_logprobs:
        float32_min = -3.4028235e38
        reply["completion_probabilities"] = [build_entry(TOP_LOGPROBS | {"No": float32_min})]
    return reply


def build_llama_cpp_post_sampling(has_logprobs):
    candidates = [
        {"id": 1, "token": token, "prob": math.exp(logprob)}
        for token, logprob in TOP_LOGPROBS.items()
    ]
    entry = candidates[1] | {"top_probs": candidates if has_logprobs else []}
    return {"completion_probabilities": [entry]}


def build_gemini(has_logprobs):
    candidates = [
        {"token": token, "log_probability": logprob} for token, logprob in TOP_LOGPROBS.items()
    ]
    logprobs_result = {
        "top_candidates": [{"candidates": candidates}],
        "chosen_candidates": [candidates[1]],
    }
    return _import_sdk("google.genai.types").GenerateContentResponse(
        candidates=[{"logprobs_result": logprobs_result if has_logprobs else None}]
    )


def build_gemini_thinking(has_logprobs):
    reply = build_gemini(has_logprobs).model_dump()
    parts = [{"text": "no", "thought": True}, {"text": "Yes"}]
    candidate = reply["candidates"][0] | {"content": {"parts": parts}, "finish_reason": "STOP"}
    return _import_sdk("google.genai.types").GenerateContentResponse(candidates=[candidate])


def build_gemini_batch(has_logprobs):
    response = build_gemini_thinking(has_logprobs)
    return _import_sdk("google.genai.types").InlinedResponse(response=response)


def build_vertex_batch(has_logprobs):
    return {"status": "", "request": {}, "response": to_json(build_gemini(has_logprobs))}


def build_vllm_server(has_logprobs):
    reply = build_openai_chat(has_logprobs).model_dump()
    choice = reply["choices"][0]
    choice["message"]["reasoning"] = "no"
    if has_logprobs:
        choice["logprobs"]["content"].insert(0, _build_certain_entry("no"))
    return _import_sdk("openai.types.chat").ChatCompletion(**reply)


@dataclass(slots=True)
class VllmLogprob:
    """A stub of vLLM's ``Logprob``."""

    logprob: float
    decoded_token: str | None


def build_vllm_offline(has_logprobs, top_logprobs=TOP_LOGPROBS):
    logprob_by_token_id = {
        token_id: VllmLogprob(logprob, token)
        for token_id, (token, logprob) in enumerate(top_logprobs.items())
    }
    logprobs = [logprob_by_token_id] if has_logprobs else None
    output = SimpleNamespace(text="Yes", token_ids=[1], logprobs=logprobs)
    return SimpleNamespace(request_id="0", outputs=[output])


def build_langchain(has_logprobs):
    choice = build_openai_choice(has_logprobs).model_dump()
    metadata = {"logprobs": choice["logprobs"], "finish_reason": "stop"}
    return _import_sdk("langchain_core.messages").AIMessage(
        content="Yes.", response_metadata=metadata
    )


def build_langchain_blocks(has_logprobs):
    """Build a message with ``output_version="v1"``, whose reasoning starts with the other label."""
    entries = [_build_certain_entry("No"), _build_certain_entry(" hurry"), build_entry()]
    return _import_sdk("langchain_core.messages").AIMessage(
        content_blocks=[
            {"type": "reasoning", "reasoning": "No hurry"},
            {"type": "text", "text": "Yes"},
        ],
        response_metadata={"logprobs": {"content": entries} if has_logprobs else None},
    )


def build_mistral(has_logprobs):
    """Build a stub of the response of Mistral's SDK, which renames ``bytes`` to ``bytes_``."""
    thinking = SimpleNamespace(type="thinking", thinking=[{"type": "text", "text": "No hurry"}])
    message = SimpleNamespace(content=[thinking, SimpleNamespace(type="text", text="Yes")])
    entries = [_build_certain_entry("No"), _build_certain_entry(" hurry"), build_entry()]
    logprobs = {"content": list(map(to_mistral_entry, entries))} if has_logprobs else None
    return {"choices": [SimpleNamespace(message=message, logprobs=logprobs, finish_reason="stop")]}


def to_mistral_entry(entry):
    fields = dict(entry)
    fields["bytes_"] = fields.pop("bytes")
    if "top_logprobs" in fields:
        fields["top_logprobs"] = list(map(to_mistral_entry, fields["top_logprobs"]))
    return SimpleNamespace(**fields)


def build_together(has_logprobs, is_choice_level=False):
    """Build a reply with ``top_logprobs`` in ``logprobs``, or directly in the choice."""
    logprobs = {"tokens": ["Yes", "."], "token_logprobs": [TOP_LOGPROBS["Yes"], -0.1]}
    choice = {"logprobs": logprobs}
    parent = choice if is_choice_level else logprobs
    parent["top_logprobs"] = TOP_LOGPROBS if has_logprobs else None
    return _import_sdk("together.types.chat").ChatCompletion(
        id="c", created=0, model="m", object="chat.completion", prompt=[], choices=[choice]
    )


def build_together_choice_level(has_logprobs):
    return build_together(has_logprobs, is_choice_level=True)


# These replies contain the generated text as well as the tokens.
REPLY_BUILDERS_WITH_TEXT = [
    build_openai_chat,
    build_openai_choice,
    build_openai_legacy,
    build_openai_responses,
    build_openai_batch,
    build_ollama_generate,
    build_ollama_thinking,
    build_llama_cpp,
    build_gemini_thinking,
    build_gemini_batch,
    build_vllm_server,
    build_vllm_offline,
    build_langchain,
    build_langchain_blocks,
    build_mistral,
]
REPLY_BUILDERS_WITHOUT_TEXT = [
    build_single_entry,
    build_entry_list,
    build_ollama_chat,
    build_llama_cpp_post_sampling,
    build_gemini,
    build_vertex_batch,
    build_together,
    build_together_choice_level,
]
REPLY_BUILDERS = REPLY_BUILDERS_WITH_TEXT + REPLY_BUILDERS_WITHOUT_TEXT
