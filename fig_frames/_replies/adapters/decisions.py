"""Parsing of classification replies: OpenAI's ``Decision`` and Gemini's ``CreateDecisionResponse``.

They have no tokens. Each answers several questions with one probability per option.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fig_frames._labels.tokens import format_label, normalize_label
from fig_frames._replies.adapters.field_access import as_mapping
from fig_frames._replies.adapters.reply_model import (
    MISSING_KEY_REASON,
    AnswerKeys,
    FailedRequestError,
    InvalidRecordError,
    UnreadAnswerError,
    validate_probability,
)
from fig_frames._utils.formatting import format_values


class Decision(NamedTuple):
    """The answers of a classification reply, each with its question's name or None."""

    named_answers: list[tuple[str | None, Mapping[str, Any]]]


class DecisionOptions(NamedTuple):
    """The options of one question. All lists have one element per option."""

    names: list[str]
    probabilities: list[float]
    level_indices: list[str] | None = None
    """The zero-based index of each level of a score, or None for another type of question."""


def parse_decision(answers: Any) -> Decision:
    """Parse the field ``answers``, which is Gemini's mapping by name or OpenAI's list."""
    if isinstance(answers, Mapping):
        return Decision([(name, as_mapping(answer)) for name, answer in answers.items()])
    return Decision([(answer.get("name"), answer) for answer in map(as_mapping, answers)])


def read_options(decision: Decision, keys: AnswerKeys) -> DecisionOptions:
    """Return the options of the question that ``keys`` selects."""
    answer = _select_answer(decision, keys)
    answer_type = answer["type"]
    if answer_type == "refusal":
        raise FailedRequestError("The model refused to answer this question.")
    if answer_type in ("predicate", "noul"):
        value = answer["probability" if answer_type == "predicate" else "noul"]
        probability = validate_probability(value, is_log_scale=False)
        return DecisionOptions(["true", "false"], [probability, 1 - probability])
    if answer_type not in ("choice", "score"):
        raise InvalidRecordError(f"has an answer of the unknown type {answer_type!r}")

    if isinstance(answer["probabilities"], Mapping):
        values = list(answer["probabilities"])
        raw_probabilities = list(answer["probabilities"].values())
        names = [as_mapping(answer.get("legend")).get(value, value) for value in values]
    else:
        options = [as_mapping(option) for option in answer["probabilities"]]
        values = [option["value"] for option in options]
        raw_probabilities = [option["probability"] for option in options]
        names = [option.get("label") or option["value"] for option in options]
    return DecisionOptions(
        list(map(format_label, names)),
        [validate_probability(value, is_log_scale=False) for value in raw_probabilities],
        list(map(format_label, values)) if answer_type == "score" else None,
    )


def _select_answer(decision: Decision, keys: AnswerKeys) -> Mapping[str, Any]:
    """Return the answer named ``keys.field``, or else ``keys.item_name``, or else the only one."""
    names = [name for name, _ in decision.named_answers]
    if not names:
        raise FailedRequestError("The reply has no answers.")
    expected_name = keys.field or keys.item_name
    for transform in (str, normalize_label):
        answers = [
            answer
            for name, answer in decision.named_answers
            if name is not None and transform(name) == transform(expected_name)
        ]
        if len(answers) == 1:
            return answers[0]
    if len(names) == 1 and keys.field is None:
        if names[0] is not None and normalize_label(names[0]) in keys.declared_items:
            raise FailedRequestError("The reply answers another item, and not this one.")
        return decision.named_answers[0][1]
    raise UnreadAnswerError(
        MISSING_KEY_REASON,
        f"answers the questions {format_values(names, 10)}, of which not exactly one is named "
        f"{expected_name!r}. Name each question after its item, or pass its name as `field=`",
    )
