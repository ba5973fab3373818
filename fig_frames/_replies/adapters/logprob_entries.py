"""Accessors for one step in OpenAI's logprobs format, which most servers use."""

from operator import attrgetter
from typing import Any

from fig_frames._replies.adapters.field_access import as_mapping
from fig_frames._replies.adapters.reply_model import TokenLogprobs, validate_probability
from fig_frames._replies.adapters.token_decoding import decode_token
from fig_frames._utils.formatting import format_values

_ENTRY_KEYS = {
    "token",
    "logprob",
    "prob",
    "bytes",
    "bytes_",
    "id",
    "token_id",
    "top_logprobs",
    "top_probs",
}
_get_instance_dict = attrgetter("__dict__")


def get_entry_token(entry: Any) -> str:
    """Return the decoded text of the emitted token of ``entry``."""
    if type(entry) is not dict:
        entry = as_mapping(entry)
    token = entry["token"]
    token_bytes = entry["bytes"] if "bytes" in entry else entry.get("bytes_")  # Mistral's SDK
    # Most tokens need no decoding. Byte escapes contain "x", and "token_id:7" contains "_".
    is_literal = type(token) is str and token.isascii() and "x" not in token and "_" not in token
    if is_literal and (token_bytes is None or len(token_bytes) == len(token)):
        literal_text: str = token
        return literal_text
    return decode_token(token, token_bytes)


def get_entry_logprobs(entry: Any) -> TokenLogprobs:
    """Return the emitted token's logprob and the top logprobs of ``entry``."""
    if type(entry) is not dict:
        entry = as_mapping(entry)
    top_logprobs = entry.get("top_logprobs")
    if top_logprobs is None:
        unknown_keys = [key for key in entry if key not in _ENTRY_KEYS]
        if unknown_keys:
            raise TypeError(
                "a token entry has no `top_logprobs`, and has the unknown keys "
                + format_values(unknown_keys)
            )
        top_logprobs = ()
    elif not (hasattr(top_logprobs, "__len__") and len(top_logprobs)):
        top_logprobs = ()  # Mistral's `UNSET` has no length.
    elif type(top_logprobs[0]) is not dict:
        has_instance_dict = "logprob" in getattr(top_logprobs[0], "__dict__", ())
        get_fields = _get_instance_dict if has_instance_dict else as_mapping
        top_logprobs = list(map(get_fields, top_logprobs))
    if len(top_logprobs) and "bytes_" in top_logprobs[0]:
        top_logprobs = [
            {**candidate, "bytes": candidate.get("bytes_")} for candidate in top_logprobs
        ]
    return entry.get("logprob"), top_logprobs


def get_post_sampling_probabilities(entry: Any) -> TokenLogprobs:
    """Read a llama.cpp entry with ``post_sampling_probs``, whose values are probabilities."""
    entry = as_mapping(entry)
    candidates = map(as_mapping, entry["top_probs"])
    emitted_probability = entry["prob"]
    top_probabilities = [
        {**candidate, "logprob": validate_probability(candidate["prob"], is_log_scale=False)}
        for candidate in candidates
    ]
    return emitted_probability, top_probabilities
