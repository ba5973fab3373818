"""Access to the text at either end of a reply, without reading the steps in between."""

from fig_frames._replies.adapters.reply_model import Reply
from fig_frames._replies.adapters.token_decoding import decode_utf8, encode_utf8, is_end_token

_MIN_READ_TOKEN_COUNT = 4


class SuffixBuffer:
    """A suffix of a reply's UTF-8 text, which is extended backward on demand."""

    def __init__(self, reply: Reply) -> None:
        self._reply = reply
        self._first_step_index = len(reply.entries)
        self._tokens: list[bytes] = []
        self.text = b""
        self.extend_backward()

    def extend_backward(self) -> bool:
        """Extend the buffer to twice its tokens. Return False if no earlier token was left."""
        reply = self._reply
        stop_index = self._first_step_index
        token_count = max(_MIN_READ_TOKEN_COUNT, len(self._tokens))
        self._first_step_index = max(0, stop_index - token_count)
        entries = reply.entries[self._first_step_index : stop_index]
        self._tokens[:0] = [encode_utf8(reply.get_token(entry)) for entry in entries]
        self.text = b"".join(self._tokens)
        return stop_index > 0

    def read_suffix(self, suffix_size: int | None) -> bytes:
        """Return the last ``suffix_size`` buffered bytes, or the entire reply if it is None."""
        if suffix_size is not None:
            return self.text[len(self.text) - suffix_size :]
        while self.extend_backward():
            pass
        return self.text

    def get_end_token_size(self) -> int:
        """Return the size in bytes of the last token if it is an end token, and otherwise 0."""
        last_token = self._tokens[-1]
        return len(last_token) if is_end_token(decode_utf8(last_token)) else 0

    def locate_suffix(self, suffix_size: int) -> tuple[int, bytes]:
        """Return the index of the step where a suffix starts, and its token's preceding bytes."""
        token_index = len(self._tokens)
        covered_size = 0
        while covered_size < suffix_size:
            token_index -= 1
            covered_size += len(self._tokens[token_index])
        token_prefix = self._tokens[token_index][: covered_size - suffix_size]
        return self._first_step_index + token_index, token_prefix


def read_head(reply: Reply, token_count: int) -> bytes:
    """Return the text of the first ``token_count`` tokens, without a trailing end token."""
    tokens = list(map(reply.get_token, reply.entries[:token_count]))
    if is_end_token(tokens[-1]):
        tokens.pop()
    return encode_utf8("".join(tokens))
