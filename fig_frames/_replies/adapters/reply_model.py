"""The provider-independent model of a reply, and the errors that parsing a reply can raise."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fig_frames._utils.formatting import format_values

FROM_LABELS_HINT = "For a model that gives no logprobs, pass its text to ff.from_labels."

# Failure reasons, which are written to the `error` column of the result.
NO_LOGPROBS_REASON = "The reply has no top logprobs."
TEXT_ONLY_REASON = f"The reply has text, but no top logprobs. {FROM_LABELS_HINT}"
TRUNCATED_REASONING_REASON = "The reply ends inside its reasoning. Allow more output tokens."
AMBIGUOUS_REASON = "The answer is ambiguous: it starts with a label, but is not that label alone."
PARTIAL_MATCH_REASON = (
    "The answer is ambiguous: `pattern` matches only a part of a word or number that is no label."
)
SEVERAL_ANSWERS_REASON = "The answer is ambiguous: it is a list of several values."
MISSING_KEY_REASON = "The reply does not have the answer's key. See `field=`."

MALFORMED_INPUT_ERRORS = (
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
    OverflowError,
    RecursionError,
)
"""The exceptions that parsing a response with an unexpected structure can raise."""

PROBABILITY_SUM_TOLERANCE = 1e-3
_MIN_LOGPROB = -1e30

TopLogprobs: TypeAlias = Sequence[Mapping[str, Any]]
"""The candidate tokens of one step, in OpenAI's format: each has the keys ``token``, ``logprob``
and optionally ``bytes``."""

TokenLogprobs: TypeAlias = tuple[Any, TopLogprobs]
"""The logprob of a step's emitted token (None if the provider omits it), and its top logprobs."""


class FailedRequestError(Exception):
    """The reply contains no valid answer. The message is the value for the ``error`` column."""


class UnreadAnswerError(FailedRequestError):
    """A request fails for a reason that is a ``ContractError`` if it is frequent for the item."""

    def __init__(self, reason: str, problem: str) -> None:
        super().__init__(reason)
        self.problem = problem
        """A predicate that completes "Record 3 ...", and gives the fix."""


class InvalidRecordError(Exception):
    """A record cannot be parsed. The message is a predicate that completes "Record 3 ..."."""


class AnswerKeys(NamedTuple):
    """The keys that select the answer in a JSON object or a classification reply."""

    item_name: str
    field: str | None
    declared_items: set[str]
    """The normalized names of the items that the instrument declares."""


@dataclass(slots=True)
class Reply:
    """A sequence of generation steps, with the metadata that the provider gives.

    The steps stay in the provider's format and are converted on access, so unread steps cost no
    time.
    """

    entries: Sequence[Any]
    """One provider-specific value per step, to pass to ``get_token`` and ``get_logprobs``."""
    get_token: Callable[[Any], str]
    """Return the decoded text of an entry's emitted token."""
    get_logprobs: Callable[[Any], TokenLogprobs]
    is_finished: bool | None = None
    """True if the model ended the reply, False if the token limit did, and None if unknown."""
    content: str | None = None
    """The text of the reply, if the provider gives it."""
    has_separate_reasoning: bool = False
    """Whether the provider removed reasoning from ``content``. The steps may still contain it."""
    is_log_scale: bool = True
    """False if the steps contain validated probabilities instead of logprobs."""
    has_class_names: bool = False
    """Whether the tokens are the keys of ``probs``, and thus not the text of an answer."""


def validate_probability(value: Any, is_log_scale: bool) -> float:
    """Return a logprob or a probability as a float, with rounding error clipped to its range."""
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or value != value:
        quantity = "logprob" if is_log_scale else "probability"
        raise InvalidRecordError(f"has a {quantity} that is not a number: {format_values([value])}")
    if is_log_scale:
        if value > PROBABILITY_SUM_TOLERANCE:
            raise InvalidRecordError(
                f"has a logprob greater than 0: {value}. The server returned logits or "
                "probabilities; request log probabilities instead"
            )
        return float(max(min(value, 0.0), _MIN_LOGPROB))
    if not 0 <= value <= math.exp(PROBABILITY_SUM_TOLERANCE):
        raise InvalidRecordError(
            f"has a probability outside [0, 1]: {value}. Convert logits or logprobs to "
            "probabilities first"
        )
    return float(min(value, 1.0))


def build_top_logprobs(pairs: Iterable[tuple[Any, Any]]) -> TopLogprobs:
    """Convert (token, logprob) pairs to OpenAI's format."""
    return [{"token": token, "logprob": logprob} for token, logprob in pairs]
