"""Restoration of the leading whitespace that some servers strip from emitted tokens."""

import re
from dataclasses import replace

from fig_frames._replies.adapters.reply_model import Reply, TokenLogprobs, build_top_logprobs
from fig_frames._replies.adapters.token_decoding import decode_token, encode_utf8, is_end_token

_WORD_PATTERN = re.compile(rb"(\s*)(\S+)")


def restore_whitespace(reply: Reply) -> Reply:
    """Return ``reply`` with whitespace between its tokens wherever its content has whitespace."""
    if reply.content is None or " " not in reply.content:
        return reply
    tokens = []
    for entry in reply.entries:
        token = reply.get_token(entry)
        if token.startswith(" ") and not token.isspace():
            return reply  # This server does not strip spaces.
        tokens.append(token)
    whitespace_by_step = _find_missing_whitespace(tokens, encode_utf8(reply.content.strip()))
    if not whitespace_by_step:
        return reply

    def get_token(step_index: int) -> str:
        return whitespace_by_step.get(step_index, "") + tokens[step_index]

    def get_logprobs(step_index: int) -> TokenLogprobs:
        emitted_logprob, top_logprobs = reply.get_logprobs(reply.entries[step_index])
        pairs = []
        for candidate in top_logprobs:
            candidate_token = decode_token(candidate["token"], candidate.get("bytes"))
            if candidate_token == tokens[step_index]:
                candidate_token = get_token(step_index)
            pairs.append((candidate_token, candidate["logprob"]))
        return emitted_logprob, build_top_logprobs(pairs)

    return replace(
        reply, entries=range(len(tokens)), get_token=get_token, get_logprobs=get_logprobs
    )


def _count_common_prefix_bytes(left: bytes, right: bytes) -> int:
    for offset, (left_byte, right_byte) in enumerate(zip(left, right, strict=False)):
        if left_byte != right_byte:
            return offset
    return min(len(left), len(right))


def _find_missing_whitespace(tokens: list[str], content: bytes) -> dict[int, str]:
    """Return the whitespace that ``content`` has before a token and ``tokens`` omit, by step index.

    Offsets count non-whitespace bytes only, on which the tokens and the content agree.
    """
    text_tokens = tokens[:-1] if is_end_token(tokens[-1]) else tokens
    encoded_tokens = [encode_utf8(token) for token in text_tokens]
    compact_tokens = b"".join(b"".join(encoded_tokens).split())
    compact_content = b"".join(content.split())

    # The tokens may start with reasoning that the content omits.
    content_offset = 0
    if compact_tokens.endswith(compact_content):
        content_offset = len(compact_tokens) - len(compact_content)
    aligned_end_offset = content_offset + _count_common_prefix_bytes(
        compact_tokens[content_offset:], compact_content
    )

    whitespace_by_offset = {}
    offset = content_offset
    for whitespace, word in _WORD_PATTERN.findall(content):
        whitespace_by_offset[offset] = whitespace
        offset += len(word)

    whitespace_by_step = {}
    offset = 0
    present_whitespace_size = 0
    for step_index, token in enumerate(encoded_tokens):
        present_whitespace_size += len(token) - len(token.lstrip())
        if not token.strip():
            continue
        if offset < aligned_end_offset:
            missing_whitespace = whitespace_by_offset.get(offset, b"")[present_whitespace_size:]
            if missing_whitespace:
                whitespace_by_step[step_index] = missing_whitespace.decode()
        offset += len(b"".join(token.split()))
        present_whitespace_size = len(token) - len(token.rstrip())
    return whitespace_by_step
