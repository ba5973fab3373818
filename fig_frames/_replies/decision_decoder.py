"""Matching of the options of a classification reply to the labels of an item."""

from fig_frames._replies.adapters.decisions import DecisionOptions
from fig_frames._replies.adapters.reply_model import InvalidRecordError
from fig_frames._replies.parse_context import ItemState, ParsedAnswer
from fig_frames._utils.formatting import format_values


def decode_options(
    item: ItemState, options: DecisionOptions
) -> tuple[ParsedAnswer, list[float], float]:
    """Return the most probable option, the probability of each label, and the largest one."""
    label_indices = _match_options(item, options)
    label_totals = [0.0] * item.decoder.label_count
    for label_index, probability in zip(label_indices, options.probabilities, strict=True):
        if label_index is not None:
            label_totals[label_index] += probability
    top1_probability = max(options.probabilities)
    top1_index = options.probabilities.index(top1_probability)
    answer = ParsedAnswer(item, options.names[top1_index], label_indices[top1_index])
    return answer, label_totals, top1_probability


def _match_options(item: ItemState, options: DecisionOptions) -> list[int | None]:
    """Return the label index of each option, or None for an option of a choice without a label.

    The levels of a score match by name, or else by index. Their indices start at 0, so they must
    equal the labels: on a scale from 1 to 5, every level would be off by one.
    """
    labels = item.decoder.rule.instrument.labels
    label_indices = [_match_name(item, name) for name in options.names]
    if options.level_indices is None:
        if any(label_index is not None for label_index in label_indices):
            return label_indices
    elif label_indices and None not in label_indices:
        return label_indices
    elif set(options.level_indices) == set(labels):
        return list(map(labels.index, options.level_indices))
    raise InvalidRecordError(
        f"has the options {format_values(options.names, 10)}, which do not match the labels "
        f"{format_values(labels, 10)}. Use the options as labels, or add them to `variants`"
    )


def _match_name(item: ItemState, name: str) -> int | None:
    _, reading = item.read_text(name)
    return None if reading.is_partial else reading.label_index
