"""The states of the label decoder: the label that each token counts for after a given text."""

from array import array
from typing import Any, NamedTuple, TypeAlias

from fig_frames._replies.adapters.token_decoding import append_token, decode_token, is_end_token
from fig_frames._replies.clause_rule import ClauseRule
from fig_frames._replies.prefix_matcher import LabelPrefixMatcher
from fig_frames._replies.runs.token_statistics import TokenStatistics

_MAX_BLANK_CONTEXT_LENGTH = 8


class AmbiguousPrefix(NamedTuple):
    """A token that starts several labels, and whose continuation is unknown."""

    context: str
    """The text of the answer before the token."""
    token: str


Target: TypeAlias = int | AmbiguousPrefix | None
"""What receives a token's probability: a label index, an ambiguous prefix, or nothing."""


class _Transition(NamedTuple):
    """The effect of an emitted token on the decoder."""

    text: str
    """The text of the answer, including the token."""
    target: Target
    next_context: str | None
    """The context of the next step, or None if decoding can stop."""
    candidate_labels: tuple[int, ...]


class DecoderState:
    """The target of each token after one context, computed on first use and cached.

    ``token_prefix`` is the part of the emitted token that precedes the answer. A candidate token
    has a target only if it starts with the same prefix.
    """

    def __init__(
        self,
        rule: ClauseRule,
        matcher: LabelPrefixMatcher,
        statistics: TokenStatistics,
        token_prefix: str,
        context: str,
    ) -> None:
        self._rule = rule
        self._matcher = matcher
        self._statistics = statistics
        self._token_prefix = token_prefix
        self._context = context
        self._target_cache: dict[str, Target] = {}
        self.ignored_tokens: set[str] = set()
        """The candidate tokens that have no target, regardless of their bytes."""
        self.ascii_targets: dict[str, Target] = {}
        """The targets of the other candidate tokens that are ASCII and need no decoding."""
        self.reply_indices: dict[str, array[int]] = {}
        """For each token that may resolve an ambiguous prefix, the replies that have it."""
        self.transitions: dict[str, _Transition] = {}

    def register_candidate(self, token: Any, token_bytes: Any) -> tuple[str, Target]:
        """Return the decoded text and the target of a candidate, and cache it for the fast path."""
        text = decode_token(token, token_bytes)
        target = self.get_target(text)
        if text == token:
            if target is None and self._matcher.is_ascii and text not in self.reply_indices:
                self.ignored_tokens.add(text)
            elif text and text.isascii():
                self.ascii_targets[text] = target
        return text, target

    def add_transition(self, emitted_token: str) -> _Transition:
        """Compute the transition for ``emitted_token``, and store it in ``transitions``."""
        context = self._context
        token = emitted_token[len(self._token_prefix) :]
        text = context if context and is_end_token(token) else append_token(context, token)
        match = self._matcher.match_prefix(text)
        if len(match.candidate_labels) == 1 or not match.is_provisional:
            next_context = None
        elif not match.candidate_labels:
            next_context = _truncate_blank_context(text)
        else:
            next_context = text
        target = self.get_target(emitted_token)
        transition = _Transition(text, target, next_context, match.candidate_labels)
        self.transitions[emitted_token] = transition
        return transition

    def get_target(self, token: str) -> Target:
        if token not in self._target_cache:
            target = None
            if token.startswith(self._token_prefix):
                answer_token = token[len(self._token_prefix) :]
                target = self._compute_target(answer_token)
                reply_indices = self._statistics.register_token(answer_token)
                if reply_indices is not None:
                    self.reply_indices[token] = reply_indices
            self._target_cache[token] = target
        return self._target_cache[token]

    def _compute_target(self, token: str) -> Target:
        matcher = self._matcher
        context = self._context
        if is_end_token(token):
            return matcher.get_final_label(matcher.match_prefix(context))
        text = append_token(context, token)
        match = matcher.match_prefix(text)

        # Some servers strip the space from " agree", and it is restored only in emitted tokens.
        if context[-1:].isalnum() and not match.candidate_labels:
            spaced_text = f"{context} {token}"
            spaced_match = matcher.match_prefix(spaced_text)
            if spaced_match.candidate_labels:
                ends_in_context = 0 < spaced_match.variant_length <= len(matcher.trim_text(context))
                if not ends_in_context:
                    text = spaced_text
                    match = spaced_match

        if len(match.candidate_labels) > 1:
            label_index = matcher.match_declared_variant(text)
            if label_index is not None:
                return label_index
            if matcher.instrument.exact and match.complete_label is None:
                return None
            return AmbiguousPrefix(context, token)

        # After a label, " out" and "/" only start a continuation that the reply does not show.
        is_unfinished = context[-1:].isalnum() and token.startswith((" ", "/"))
        if match.complete_label is not None and not is_unfinished:
            return self._rule.read_answer(text).label_index
        return matcher.get_final_label(match)


def _truncate_blank_context(text: str) -> str:
    """Return the suffix of a blank ``text`` that can combine with a token, as "-" does with "1"."""
    if not text or text[-1].isspace() or text[-1] in '*_`"':
        return ""
    return text[-_MAX_BLANK_CONTEXT_LENGTH:]
