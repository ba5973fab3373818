"""Decoding of a reply's steps into one probability per label.

The decoder follows the emitted tokens until they determine a label. At each step, it adds the
probability of every other candidate in the top logprobs to that candidate's label, weighted by the
probability of the emitted path so far. The emitted path itself counts for the label that the clause
rule reads from the entire answer.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from fig_frames._labels.instrument import Instrument
from fig_frames._replies.adapters.reply_model import (
    NO_LOGPROBS_REASON,
    PROBABILITY_SUM_TOLERANCE,
    TEXT_ONLY_REASON,
    FailedRequestError,
    Reply,
    TopLogprobs,
    validate_probability,
)
from fig_frames._replies.adapters.token_decoding import (
    ESCAPED_BYTES,
    append_token,
    decode_token,
    encode_utf8,
    is_end_token,
)
from fig_frames._replies.clause_rule import ClauseRule, Reading
from fig_frames._replies.decoder_state import AmbiguousPrefix, DecoderState, Target
from fig_frames._replies.location.answer_locator import AnswerLocation
from fig_frames._replies.prefix_matcher import LabelPrefixMatcher
from fig_frames._replies.runs.token_statistics import (
    HAS_ALTERNATIVE,
    HAS_ZERO_PROBABILITY,
    TokenStatistics,
)

_MAX_WRAPPER_CONTEXT_LENGTH = 64
_ZERO_PROBABILITY_LOGPROB = -9999
"""The placeholder that servers return for a token with probability 0."""

_NO_LATER_LOGPROBS_REASON = (
    "The reply has no top logprobs at a later step, which decides its answer. If the server uses "
    "speculative decoding, turn that off."
)
_UNMATCHED_TOKENS_REASON = (
    "The reply's tokens do not spell its label, as when JSON escapes its characters, so the "
    "answer's probability is unknown. Use labels in ASCII, such as letters."
)
_DROPPED_STEPS_REASON = (
    "The server dropped the first steps of a character that takes several tokens, so the answer's "
    "probability is unknown. Use labels in ASCII, such as letters."
)


DecodeResult: TypeAlias = tuple[list[float], dict[AmbiguousPrefix, float], Target, str, float]
"""The probability of each label, the probability of each ambiguous prefix, the target and the text
of the emitted answer, and the largest token probability at the step where the answer starts."""


class LabelDecoder:
    """The decoder for one instrument. Its states are shared by all replies."""

    def __init__(self, instrument: Instrument, statistics: TokenStatistics) -> None:
        self.rule = ClauseRule(instrument)
        self.matcher = LabelPrefixMatcher(self.rule)
        self.label_count = len(instrument.labels)
        self._statistics = statistics
        self._states: dict[tuple[str, str], DecoderState] = {}
        self._continuations: dict[tuple[str, str], tuple[str, bool, int | None]] = {}

    def decode_reply(
        self, reply: Reply, location: AnswerLocation, reading: Reading | None
    ) -> DecodeResult:
        """Return the probabilities of ``reply``, or raise ``FailedRequestError`` if it has none.

        ``reading`` is that of ``location.text``, or None if the reply has only class names.
        """
        entries = reply.entries
        label_totals = [0.0] * self.label_count
        prefix_totals: dict[AmbiguousPrefix, float] = {}
        step_index = location.step_index
        state_key = (location.token_prefix, "")
        wrapper_size = reading.wrapper_size if reading else 0
        if wrapper_size:
            wrapper_size += len(encode_utf8(location.token_prefix))
        reached_labels: tuple[int, ...] = ()
        path_probability = 1.0
        top1_probability = 0.0
        is_blank = True
        while True:
            state = self._states.get(state_key)
            if state is None:
                state = DecoderState(self.rule, self.matcher, self._statistics, *state_key)
                self._states[state_key] = state
            entry = entries[step_index]
            emitted_token = reply.get_token(entry)
            precedes_answer = step_index < location.answer_step_index
            if precedes_answer:
                previous_total = sum(label_totals) + sum(prefix_totals.values())
            emitted_probability, max_probability = self._accumulate_step(
                reply, entry, emitted_token, state, path_probability, label_totals, prefix_totals
            )
            if precedes_answer and previous_total == sum(label_totals) + sum(
                prefix_totals.values()
            ):
                emitted_probability = 1.0  # This step only chose the formatting before the answer.
            elif max_probability is None:
                raise _build_missing_logprobs_error(reply)
            elif is_blank:
                top1_probability = max_probability
            path_probability *= emitted_probability
            step_index += 1
            transition = state.transitions.get(emitted_token) or state.add_transition(emitted_token)
            text, target, next_context, candidate_labels = transition
            if emitted_token in state.reply_indices:
                state.reply_indices[emitted_token].append(self._statistics.reply_index)
            if wrapper_size > 0:
                wrapper_size -= len(encode_utf8(emitted_token))
                # Only the entire text shows that "<b" starts a tag, and is not the label B.
                if wrapper_size >= 0:
                    target = None
                    candidate_labels = ()
                    next_context = text[-_MAX_WRAPPER_CONTEXT_LENGTH:] if wrapper_size else ""
            is_blank = not candidate_labels
            reached_labels = reached_labels or candidate_labels
            if next_context is None or step_index == len(entries):
                break
            state_key = ("", next_context)

        is_split_label = self.rule.instrument.exact and target is None
        if target is not None and step_index < len(entries):
            target, text = self._verify_label(reply, step_index, text)
        if reading is not None and not is_split_label:
            target = _select_emitted_target(reading, target, reached_labels, reply.is_finished)
        if type(target) is int:
            label_totals[target] += path_probability
        elif isinstance(target, AmbiguousPrefix):
            prefix_totals[target] = prefix_totals.get(target, 0.0) + path_probability
        return label_totals, prefix_totals, target, text, top1_probability

    def _accumulate_step(
        self,
        reply: Reply,
        entry: Any,
        emitted_token: str,
        state: DecoderState,
        path_probability: float,
        label_totals: list[float],
        prefix_totals: dict[AmbiguousPrefix, float],
    ) -> tuple[float, float | None]:
        """Add the step's candidates, except the emitted token, to the two totals in place.

        Return the probability of the emitted token, and the largest probability of the step. The
        latter is None if the step has no top logprobs.
        """
        reported_value, top_logprobs = reply.get_logprobs(entry)
        is_log_scale = reply.is_log_scale
        to_probability: Callable[[Any], float] = math.exp if is_log_scale else float
        ignored_tokens = state.ignored_tokens
        ascii_targets = state.ascii_targets
        statistics = self._statistics
        reply_indices = state.reply_indices
        max_value = value = -math.inf
        emitted_values: list[float] = []
        # This loop dominates the run time, so it validates only the values that set a new maximum.
        for candidate in top_logprobs:
            value = candidate["logprob"]
            try:
                if not value <= max_value:  # Unlike `>`, this is also true for NaN.
                    if not (type(value) is float and value <= 0.0):
                        value = validate_probability(value, is_log_scale)
                    max_value = value
            except TypeError:
                validate_probability(value, is_log_scale)
                raise
            token = candidate["token"]
            if token in ignored_tokens:
                continue
            token_bytes = candidate.get("bytes")
            if token in ascii_targets and (token_bytes is None or len(token_bytes) == len(token)):
                target = ascii_targets[token]
            else:
                token, target = state.register_candidate(token, token_bytes)
                if candidate["token"] in ignored_tokens:
                    continue
            if token in reply_indices:
                reply_indices[token].append(statistics.reply_index)
            if token == emitted_token:
                emitted_values.append(value)
            elif type(target) is int:
                label_totals[target] += path_probability * to_probability(value)
            elif isinstance(target, AmbiguousPrefix):
                probability = path_probability * to_probability(value)
                prefix_totals[target] = prefix_totals.get(target, 0.0) + probability

        if emitted_token in ignored_tokens:
            emitted_values += [
                validate_probability(candidate["logprob"], is_log_scale)
                for candidate in top_logprobs
                if candidate["token"] == emitted_token
            ]
        if is_log_scale and _ZERO_PROBABILITY_LOGPROB < value < max_value:
            statistics.flags |= HAS_ALTERNATIVE  # The last candidate usually shows this.
        elif not statistics.flags & HAS_ALTERNATIVE and not reply.has_class_names:
            self._record_alternatives(top_logprobs, is_log_scale, bool(emitted_values))
        if len(emitted_values) == 1 and (
            reported_value is None or reported_value == emitted_values[0]
        ):
            return to_probability(emitted_values[0]), to_probability(max_value)

        # The emitted token is missing from the top logprobs, is repeated, or has another value.
        probabilities = [to_probability(value) for value in emitted_values]
        if reported_value is not None:
            reported_probability = to_probability(
                validate_probability(reported_value, is_log_scale)
            )
            probabilities = self._merge_reported_probability(
                emitted_token, reported_probability, probabilities, top_logprobs, to_probability
            )
        elif probabilities:
            first_probability = probabilities[0]
            other_probabilities = [value for value in probabilities if value != first_probability]
            probabilities = [first_probability, *other_probabilities]
        if not len(top_logprobs):
            return sum(probabilities), None
        return sum(probabilities), max([to_probability(max_value), *probabilities])

    def _record_alternatives(
        self, top_logprobs: TopLogprobs, is_log_scale: bool, includes_emitted_token: bool
    ) -> None:
        """Update the flags of the current reply with one step."""
        zero_value = _ZERO_PROBABILITY_LOGPROB if is_log_scale else 0
        nonzero_count = sum(candidate["logprob"] > zero_value for candidate in top_logprobs)
        if nonzero_count + (not includes_emitted_token) > 1:
            self._statistics.flags |= HAS_ALTERNATIVE
        if nonzero_count < len(top_logprobs):
            self._statistics.flags |= HAS_ZERO_PROBABILITY

    def _merge_reported_probability(
        self,
        emitted_token: str,
        reported_probability: float,
        matching_probabilities: list[float],
        top_logprobs: TopLogprobs,
        to_probability: Callable[[Any], float],
    ) -> list[float]:
        """Return the probability of each distinct token that has the text of ``emitted_token``.

        ``reported_probability`` is the provider's value for the emitted token itself, and
        ``matching_probabilities`` are those of the candidates with its text in ``top_logprobs``.
        """
        other_probabilities = [
            probability
            for probability in matching_probabilities
            if not math.isclose(
                probability, reported_probability, rel_tol=PROBABILITY_SUM_TOLERANCE
            )
        ]
        step_probabilities = [to_probability(candidate["logprob"]) for candidate in top_logprobs]
        if not matching_probabilities:
            # A character that is probable enough to be a candidate, but is not one, took several
            # tokens if the step has partial characters.
            is_character_omitted = not emitted_token.isascii() and reported_probability >= min(
                step_probabilities, default=math.inf
            )
            if is_character_omitted and any(map(_is_partial_character, top_logprobs)):
                raise FailedRequestError(_DROPPED_STEPS_REASON)
            return [reported_probability]
        if other_probabilities != matching_probabilities:
            # Some servers return the emitted token twice, and it must be counted once.
            return [reported_probability, *other_probabilities]
        if reported_probability + sum(step_probabilities) <= 1 + PROBABILITY_SUM_TOLERANCE:
            # The total is at most 1, so these can be different tokens with the same text.
            self._statistics.collision_count += reported_probability > max(matching_probabilities)
            return [*matching_probabilities, reported_probability]
        return matching_probabilities

    def _verify_label(self, reply: Reply, step_index: int, text: str) -> tuple[int | None, str]:
        """Extend ``text`` with the tokens from ``step_index`` until its match is final.

        Return its label, which is None if the text diverges from the label, and the extended text.
        """
        while True:
            key = (text, reply.get_token(reply.entries[step_index]))
            continuation = self._continuations.get(key) or self._add_continuation(*key)
            text, is_provisional, label_index = continuation
            step_index += 1
            if not is_provisional or step_index == len(reply.entries):
                return label_index, text.rstrip()

    def _add_continuation(self, text: str, token: str) -> tuple[str, bool, int | None]:
        """Cache and return the text after ``token``, whether it is provisional, and its label."""
        is_final = is_end_token(token) or not self.matcher.match_prefix(text).is_provisional
        extended_text = text if is_final else append_token(text, token)
        match = self.matcher.match_prefix(extended_text)
        continuation = (extended_text, match.is_provisional, self.matcher.get_final_label(match))
        self._continuations[text, token] = continuation
        return continuation


def _select_emitted_target(
    reading: Reading,
    token_target: Target,
    reached_labels: tuple[int, ...],
    is_finished: bool | None,
) -> Target:
    """Return the target of the emitted answer.

    ``token_target`` is the target by prefix matching, and ``reached_labels`` are the labels that
    the first token after the wrappers starts.
    """
    is_prefix = isinstance(token_target, AmbiguousPrefix)
    if reading.label_index is None:
        return token_target if reading.is_partial and (is_prefix or not is_finished) else None
    if is_prefix and not is_finished:
        return token_target  # The token limit may have truncated "10" to "1".
    if reading.label_index not in reached_labels:
        raise FailedRequestError(_UNMATCHED_TOKENS_REASON)
    return reading.label_index


def _build_missing_logprobs_error(reply: Reply) -> FailedRequestError:
    """Return the error for a reply that has no top logprobs at a step of its answer."""
    _, first_top_logprobs = reply.get_logprobs(reply.entries[0])
    if len(first_top_logprobs):
        return FailedRequestError(_NO_LATER_LOGPROBS_REASON)
    return FailedRequestError(NO_LOGPROBS_REASON if reply.content is None else TEXT_ONLY_REASON)


def _is_partial_character(candidate: Mapping[str, Any]) -> bool:
    token = decode_token(candidate["token"], candidate.get("bytes"))
    return not token or token[0] in ESCAPED_BYTES or token[0] == "\ufffd"
