"""Decoding of tokenizer symbols and partial UTF-8 sequences to text.

A multibyte character may be split across tokens. Each byte of an incomplete character is
represented by a lone surrogate (the ``surrogateescape`` handler), so that a later token can
complete the character.
"""

import re
from typing import Any

from fig_frames._replies.adapters.reply_model import InvalidRecordError
from fig_frames._utils.formatting import format_values

ESCAPED_BYTES = "".join(map(chr, range(0xDC80, 0xDD00)))
"""The lone surrogates that represent the bytes of an incomplete character."""

WHITESPACE_MARKERS = str.maketrans("▁ĠĊ", "  \n")
"""The translation table for the whitespace symbols of SentencePiece and byte-level BPE."""

SPECIAL_TOKEN = r"<[|｜][^<>]{0,60}[|｜]>|</s>|<eos>|<end_of_turn>|<turn\|>"  # noqa: RUF001
"""A regular expression for a tokenizer's control tokens."""

_BYTE_TOKEN_PATTERN = re.compile(r"<0x[0-9A-F]{2}>|(?:bytes:)? ?(?:\\x[0-9a-f]{2})+")
_END_TOKEN_PATTERN = re.compile(SPECIAL_TOKEN)


def encode_utf8(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def decode_utf8(raw_bytes: bytes) -> str:
    return raw_bytes.decode("utf-8", "surrogateescape")


def replace_incomplete_characters(text: str) -> str:
    """Replace each incomplete character in ``text`` with U+FFFD, so that it can be printed."""
    return encode_utf8(text).decode(errors="replace")


def append_token(text: str, token: str) -> str:
    """Concatenate ``text`` and ``token``, merging a character that is split between them."""
    return text + token if token.isascii() else decode_utf8(encode_utf8(text + token))


def is_end_token(token: str) -> bool:
    """Return whether ``token`` marks the end of a reply, as "</s>" and the empty string do."""
    return not token or (token[0] == "<" and _END_TOKEN_PATTERN.fullmatch(token) is not None)


def decode_token(token: Any, token_bytes: Any = None) -> str:
    """Return the text of ``token``, using ``token_bytes`` if its name cannot represent the text."""
    if not isinstance(token, str):
        raise InvalidRecordError(f"has a token that is not a string: {format_values([token])}")
    has_bytes = token_bytes is not None and len(token_bytes)
    if has_bytes and (max(token_bytes) >= 0x80 or token.startswith("token_id:")):
        token = decode_utf8(bytes(list(token_bytes)))
    elif "x" in token and _BYTE_TOKEN_PATTERN.fullmatch(token):
        hex_digits = "".join(re.findall("x(..)", token))
        leading_space = " " if " " in token else ""
        return leading_space + decode_utf8(bytes.fromhex(hex_digits))
    if token.startswith("token_id:"):
        raise InvalidRecordError(
            f"has token IDs instead of text, such as {format_values([token])}. Disable the "
            "server's `return_tokens_as_token_ids`, or remove offline vLLM's `detokenize=False`"
        )
    text: str = token
    return text if text.isascii() else text.translate(WHITESPACE_MARKERS)
