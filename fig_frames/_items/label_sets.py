"""Checks of which labels have rows in the results. A label without a row has probability 0."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, TypeAlias

import numpy as np

from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._engine import (
    Aggregation,
    ColumnMapping,
    GroupBy,
    QueryPlan,
    aggregate_count,
    execute_plan,
)
from fig_frames._labels.tokens import normalize_label
from fig_frames._sources.base import FrameSource
from fig_frames._utils.expressions import is_true
from fig_frames._utils.formatting import format_count, format_values

LabelSets: TypeAlias = Mapping[Any, set[str]]
"""The normalized labels of each item, or of each run."""

_MAX_LABEL_SETS_TO_COMPARE = 200
FILTER_HINT = "If you filtered the results by label, or dropped duplicates, pass all of their rows."


def group_labels(keys: Sequence[Any], labels: Sequence[Any]) -> LabelSets:
    """Collect the labels of each key. The arguments have equal lengths."""
    label_sets = defaultdict(set)
    for key, label in zip(keys, labels, strict=True):
        label_sets[key].add(normalize_label(label))
    return label_sets


def validate_shared_labels(
    source: FrameSource, label_column: ColumnSpec, label_sets: LabelSets, noun: str, hint: str
) -> None:
    """Raise if two of ``label_sets`` are disjoint. ``noun`` is the plural of what their keys are.

    A set with a single label is exempt, because rows with probability 0 may be omitted.
    """
    key_by_set = {frozenset(labels): key for key, labels in label_sets.items() if len(labels) > 1}
    smallest_sets = sorted(key_by_set, key=len)[:_MAX_LABEL_SETS_TO_COMPARE]
    for left, right in combinations(smallest_sets, 2):
        if left.isdisjoint(right):
            keys = [key_by_set[left], key_by_set[right]]
            problem = (
                f"has {noun} with disjoint labels: {keys[0]!r} has {format_values(sorted(left))}, "
                f"and {keys[1]!r} has {format_values(sorted(right))}. {hint}"
            )
            raise source.build_column_error(label_column.name, problem, "shared_labels", keys)


def _count_low_probabilities(row: ColumnMapping) -> dict[str, Aggregation]:
    return {"low_count": aggregate_count(is_true(row["prob"] < 0.5))}


def validate_unfiltered_labels(
    source: FrameSource, plan: QueryPlan, labels_by_item: LabelSets
) -> None:
    """Raise if an item has rows for only one label, although that label is sometimes improbable.

    Every renormalized probability would be 1. ``plan`` has the columns of the results.
    """
    if "prob" not in plan.columns or all(len(labels) > 1 for labels in labels_by_item.values()):
        return
    group_by = GroupBy(["item"], _count_low_probabilities)
    (items,) = execute_plan(source, plan._replace(group_bys=[group_by]))
    has_one_label = [
        len(labels_by_item.get(item, ())) == 1 for item in items.keys["item"].to_list()
    ]
    items = items.filter(np.array(has_one_label) & (items["low_count"] > 0))
    if len(items):
        examples = items.get_key_examples()
        problem = (
            f"has only one label for {format_count(len(items), 'item')} "
            f"({format_values(examples)}), although its probability is below 0.5 in "
            f"{format_count(items.sum_column('low_count'), 'row')}. {FILTER_HINT} If the other "
            "labels do have probability 0, add a row for one of them."
        )
        raise source.build_column_error(
            plan.columns["label"].name, problem, "label_count", examples
        )
