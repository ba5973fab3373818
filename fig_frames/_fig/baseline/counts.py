"""Response counts, the sufficient statistics of the base rates: computed or read from a table."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fig_frames._contracts.column_resolution import find_matching_columns
from fig_frames._contracts.constraints import COUNT, FINITE, PSEUDO_COUNT, ColumnSpec
from fig_frames._engine import (
    AggregateTable,
    Aggregation,
    ColumnMapping,
    GroupBy,
    QueryPlan,
    aggregate_count,
    aggregate_max,
    execute_plan,
)
from fig_frames._sources.base import FrameSource
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array

_NULL_ID_HINT = (
    'If an ID is a string such as "NA", read the CSV file with keep_default_na=False (pandas), '
    "or store the baseline as Parquet."
)
_COMBINE_HINT = "To combine baselines, load each one and add them with +."
_SUMMED_HINT = (
    f"Check whether several baselines were summed, including their alpha and beta. {_COMBINE_HINT}"
)
_DERIVED_COLUMN_MAXIMA = {"p_base": 1.0, "h_base": 0.7}
"""Upper bounds of a rate and of an entropy in nats. A sum over several baselines exceeds them."""


def build_correct_count(row: ColumnMapping) -> dict[str, Aggregation]:
    return {"n_correct": aggregate_count(row["y"] == 1)}


def count_responses(
    source: FrameSource, key_columns: Mapping[str, ColumnSpec], y: ColumnSpec, drop_missing: bool
) -> AggregateTable:
    """Count ``n`` and ``n_correct`` by ``key_columns``. ``drop_missing`` skips null rows."""
    group_by = GroupBy(list(key_columns), build_correct_count)
    (counts,) = execute_plan(source, QueryPlan({**key_columns, "y": y}, [group_by], drop_missing))
    return counts.drop_empty_groups().select("n", "n_correct") if drop_missing else counts


def read_counts(
    source: FrameSource,
    key_columns: Mapping[str, ColumnSpec],
    n_total: str,
    n_correct: str,
    prior_names: Sequence[str],
) -> tuple[AggregateTable, dict[str, Any]]:
    """Read and validate a stored table that has one row of counts per item.

    ``n_total`` and ``n_correct`` are column names. Return the table of ``n`` and ``n_correct``,
    and the value of each column of ``prior_names`` that the frame has.
    """
    frame_names = source.get_column_names()
    prior_names = [name for name in prior_names if find_matching_columns(name, frame_names)]
    # The derived columns are read only to detect a stored prior that is a sum of several priors.
    derived_names = [
        name
        for name in _DERIVED_COLUMN_MAXIMA
        if prior_names and find_matching_columns(name, frame_names)
    ]
    value_columns = {
        "total": source.resolve_column(n_total, "n_total", COUNT),
        "correct": source.resolve_column(n_correct, "n_correct", COUNT),
    }
    for name in prior_names:
        value_columns[name] = source.resolve_column(name, name, PSEUDO_COUNT)
    for name in derived_names:
        value_columns[name] = source.resolve_column(name, name, FINITE)._replace(nullable=True)

    # A valid frame has one row per key, so the maximum is that row's value.
    group_by = GroupBy(
        list(key_columns), lambda row: {name: aggregate_max(row[name]) for name in value_columns}
    )
    plan = QueryPlan({**key_columns, **value_columns}, [group_by], null_hint=_NULL_ID_HINT)
    (table,) = execute_plan(source, plan)
    stored_prior = {name: table[name][0] for name in prior_names}
    _validate_stored_counts(source, table, stored_prior, derived_names)

    counts = table.select().with_additive_columns(
        n=table["total"].astype(np.int64), n_correct=table["correct"].astype(np.int64)
    )
    return counts.drop_empty_groups(), stored_prior


def _validate_stored_counts(
    source: FrameSource,
    table: AggregateTable,
    stored_prior: Mapping[str, Any],
    derived_names: Sequence[str],
) -> None:
    """Raise for the first constraint that ``table``, the frame aggregated by item, violates."""

    def validate_items(invalid_mask: Array, requirement: str, hint: str) -> None:
        invalid_items = table.filter(invalid_mask)
        if len(invalid_items):
            examples = invalid_items.get_key_examples()
            message = (
                f"The counts frame must {requirement}, which fails for "
                f"{format_count(len(invalid_items), 'item')}: {format_values(examples)}. {hint}"
            )
            raise source.build_error(message, "counts", table.key_list[0].name, examples)

    validate_items(
        table["n"] > 1,
        "have one row per item",
        f"Pass every column of the item key as item_id=. {_COMBINE_HINT}",
    )
    validate_items(
        table["correct"] > table["total"],
        "not have n_correct above n_total",
        "Check whether the two columns are swapped.",
    )
    for name, value in stored_prior.items():
        validate_items(table[name] != value, f"have one value of {name}", _SUMMED_HINT)
    if any(stored_prior.values()):
        for name in derived_names:
            maximum = _DERIVED_COLUMN_MAXIMA[name]
            validate_items(table[name] > maximum, f"have {name} at most {maximum:g}", _SUMMED_HINT)
    is_empty = not table["total"].any()
    validate_items(np.full(len(table), is_empty), "count at least one response", "Check n_total.")
