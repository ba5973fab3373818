"""Statistics of the top logprobs, recorded per reply because the runs are known only at the end."""

import re
from array import array
from collections import Counter
from collections.abc import Iterable

import numpy as np

from fig_frames._labels.instrument import Instrument
from fig_frames._labels.tokens import normalize_text
from fig_frames._replies.adapters.token_decoding import encode_utf8
from fig_frames._replies.runs.partitions import Partition
from fig_frames._replies.runs.run import Run

# The bits of `TokenStatistics.flags`.
IS_RESPONSE = 1
"""The reply was decoded from a ``response``, as opposed to ``probs``."""
HAS_ALTERNATIVE = 2
"""A step has two tokens with nonzero probability."""
HAS_ZERO_PROBABILITY = 4
"""A step has a token with probability 0. It is only updated until ``HAS_ALTERNATIVE`` is set."""

_MIN_REPLIES_FOR_HARD_LABEL_WARNING = 10
_ALPHANUMERIC_PATTERN = re.compile(r"[^\W_]+")


class TokenStatistics:
    """Statistics of the replies decoded so far."""

    def __init__(self, instruments: Iterable[Instrument]) -> None:
        self.collision_count = 0
        """The number of steps that give the emitted token a less probable token's logprob."""
        self.reply_index = 0
        """The index of the current reply."""
        self.flags = 0
        """The flags of the current reply."""
        self._flags_by_reply = bytearray()
        self._reply_indices_by_token: dict[str, array[int]] = {}
        self._overlapping_variants = "\n".join(map(_join_overlapping_variants, instruments))

    def register_token(self, token: str) -> "array[int] | None":
        """Return the array for the indices of the replies that have ``token``.

        The result is None if ``token`` cannot resolve an ambiguous prefix, which needs a token of
        several bytes that is part of a label.
        """
        if len(encode_utf8(token)) < 2 or not self._overlapping_variants.strip():
            return None
        words = _ALPHANUMERIC_PATTERN.findall(normalize_text(token))
        is_label_part = words[-1] in self._overlapping_variants if words else not token.isascii()
        if not is_label_part:
            return None
        return self._reply_indices_by_token.setdefault(token, array("I"))

    def store_reply_flags(self) -> None:
        """Store the flags of the current reply, and advance to the next reply."""
        self._flags_by_reply.append(self.flags)
        self.flags = 0
        self.reply_index += 1

    def build_vocabularies(self, partition: Partition) -> list[set[str]]:
        """Return the registered tokens that each run has."""
        vocabularies: list[set[str]] = [set() for _ in partition.runs]
        for token, reply_indices in self._reply_indices_by_token.items():
            for run_index in partition.count_by_run(np.asarray(reply_indices)).nonzero()[0]:
                vocabularies[run_index].add(token)
        return vocabularies

    def find_runs_without_alternatives(self, partition: Partition) -> list[Run]:
        """Return the runs whose replies show that the server reports only the emitted tokens."""
        flags = np.array(self._flags_by_reply, np.uint8)
        response_counts, alternative_counts, zero_counts = (
            partition.count_by_run(np.flatnonzero(flags & flag))
            for flag in (IS_RESPONSE, HAS_ALTERNATIVE, HAS_ZERO_PROBABILITY)
        )
        return [
            run
            for index, run in enumerate(partition.runs)
            if not alternative_counts[index]
            and (
                zero_counts[index] or response_counts[index] >= _MIN_REPLIES_FOR_HARD_LABEL_WARNING
            )
            and run.is_above_limit(response_counts[index], response_counts[index], 0.5)
        ]


def _join_overlapping_variants(instrument: Instrument) -> str:
    """Return the normalized labels and variants that may share their first token with another."""
    variants = {
        normalize_text(text).strip()
        for label, declared_variants in zip(instrument.labels, instrument.variants, strict=True)
        for text in (label, *declared_variants)
    }
    initial_counts = Counter(variant[:1] for variant in variants)
    # Other characters may share a first byte, or follow a sign.
    return "\n".join(
        variant
        for variant in variants
        if initial_counts[variant[:1]] > 1 or not "a" <= variant[:1] <= "z"
    )
