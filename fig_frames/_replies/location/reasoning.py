"""Detection of the reasoning in a reply, by its tags or by its absence from the content."""

import re

from fig_frames._replies.adapters.reply_model import FailedRequestError, Reply
from fig_frames._replies.adapters.token_decoding import encode_utf8
from fig_frames._replies.location.suffix_buffer import SuffixBuffer

HEAD_TOKEN_COUNT = 16
"""The number of tokens that suffices for an opening tag."""
_CLOSING_TAG_MARGIN_BYTES = 24

_TAG_NAME = r"(?:seed:)?(?:think|thinking|thought|reasoning)"
_OPENING_TAG = rf"<{_TAG_NAME}>|\[THINK\]|◁think▷|<\|channel\|?>|<\|START_THINKING\|>"
_CLOSING_TAG = (
    rf"</{_TAG_NAME}>|\[/THINK\]|◁/think▷|<\|channel\|>final.{{0,40}}?<\|message\|>|<channel\|>"
    r"|<\|END_THINKING\|>"
)
OPENING_TAG_PATTERN = re.compile(rf"\s*(?:{_OPENING_TAG})".encode())
_CLOSING_TAG_PATTERN = re.compile(_CLOSING_TAG.encode())
_TAG_PATTERN = re.compile(f"(?P<closing>{_CLOSING_TAG})|{_OPENING_TAG}".encode())
# llama.cpp removes the Markdown code fence around JSON from the content, but not from the tokens.
_OPENING_FENCE_PATTERN = re.compile(rb"^\s*```[a-z]*")


def is_content_prefix(head: bytes, content: str) -> bool:
    """Return whether ``content`` starts with ``head``, the text of the reply's first tokens."""
    content_head = encode_utf8(content.lstrip()[: len(head)])
    if content_head.startswith(head.strip()):
        return True
    return content_head.startswith(_OPENING_FENCE_PATTERN.sub(b"", head).strip())


def has_reasoning_tag(text: str) -> bool:
    """Return whether ``text`` contains a tag that opens or closes reasoning."""
    return _has_tag_character(text) and _TAG_PATTERN.search(encode_utf8(text)) is not None


def _has_tag_character(text: str) -> bool:
    return "<" in text or "[" in text or "◁" in text


def can_have_closing_tag(reply: Reply, head: bytes) -> bool:
    """Return False if ``head`` and the content alone rule out a tag that closes reasoning."""
    content = reply.content
    if content is None:
        is_head_incomplete = len(reply.entries) > HEAD_TOKEN_COUNT
        return is_head_incomplete or _CLOSING_TAG_PATTERN.search(head) is not None
    if head.startswith(b"<") or len(reply.entries) > len(content) + 1:
        return True
    return _has_tag_character(content) and bool(_CLOSING_TAG_PATTERN.search(encode_utf8(content)))


def find_suffix_after_reasoning(
    reply: Reply, buffer: SuffixBuffer, is_reasoning_separate: bool
) -> int | None:
    """Return the suffix size after the reasoning, or None if no end of reasoning is found.

    The reasoning ends at a closing tag or, if ``is_reasoning_separate``, where the content starts.
    """
    content = encode_utf8((reply.content or "").strip())
    while True:
        end_offsets = [match.end() for match in _CLOSING_TAG_PATTERN.finditer(buffer.text)]
        if end_offsets:
            return len(buffer.text) - end_offsets[-1]
        # A tag takes precedence, so the buffer must also cover a tag just before the content.
        required_size = len(content) + buffer.get_end_token_size() + _CLOSING_TAG_MARGIN_BYTES
        if is_reasoning_separate and len(buffer.text) >= required_size:
            suffix_size = _find_content_suffix(buffer, content)
            if suffix_size:
                return suffix_size
        if not buffer.extend_backward():
            break

    if not is_reasoning_separate:
        return None
    suffix_size = _find_content_suffix(buffer, content)
    # Tokens and content with the same first byte may differ later without any reasoning, as when
    # the server removes a stop sequence from the content.
    has_different_start = buffer.text.lstrip()[:1] != content[:1]
    if not suffix_size and (reply.has_separate_reasoning or has_different_start):
        raise FailedRequestError("The reply's logprobs do not cover its answer.")
    return suffix_size


def _find_content_suffix(buffer: SuffixBuffer, content: bytes) -> int | None:
    """Return the size of the suffix that is ``content``, or None if the reply ends differently."""
    text = buffer.text[: len(buffer.text) - buffer.get_end_token_size()].rstrip()
    if not text.endswith(content):
        text = text.rstrip(b"`").rstrip()  # A closing code fence
    if not text.endswith(content):
        return None
    suffix_size = len(buffer.text) - len(text) + len(content)
    # Servers strip the content, but the leading whitespace of its first token belongs to it.
    _, token_prefix = buffer.locate_suffix(suffix_size)
    return suffix_size + len(token_prefix) if token_prefix.isspace() else suffix_size


def mask_reasoning(text: bytes) -> tuple[bytes, bool] | None:
    """Remove the tagged reasoning from ``text``, an entire reply, without changing suffix sizes.

    Reasoning at the start is cut, and later reasoning is overwritten with line breaks. Return the
    result and whether there was reasoning at the start, or None if no tag closes any reasoning.
    """
    spans: list[tuple[int, int]] = []
    opening_offset = None
    for match in _TAG_PATTERN.finditer(text):
        if match["closing"] is None:
            opening_offset = match.start() if opening_offset is None else opening_offset
        elif opening_offset is None:
            spans = [(0, match.end())]  # The chat template has the opening tag.
        else:
            spans.append((opening_offset, match.end()))
            opening_offset = None
    if not spans:
        return None

    masked_text = bytearray(text)
    answer_offset = 0
    previous_end_offset = 0
    for start_offset, end_offset in spans:
        masked_text[start_offset:end_offset] = b"\n" * (end_offset - start_offset)
        if answer_offset == previous_end_offset and not text[answer_offset:start_offset].strip():
            answer_offset = end_offset
        previous_end_offset = end_offset
    return bytes(masked_text[answer_offset:]), answer_offset > 0
