"""The proof that the groups of a column contain exactly the same responses."""

from collections.abc import Sequence

import numpy as np

from fig_frames._engine import (
    AggregateTable,
    Aggregation,
    ColumnMapping,
    GroupBy,
    QueryPlan,
    aggregate_sum,
    execute_plan,
)
from fig_frames._fig.diagnostics.response_counter import ResponseCounter

CHECKSUM_NAMES = ("n", "item_checksum", "correct_checksum")

_ITEM_HASH_LIMIT = 2**30
"""A float64 sum of up to 2**23 such integers is exact, so every backend gives the same checksum."""


def has_identical_groups(
    counter: ResponseCounter, alias: str, dataset_aliases: Sequence[str]
) -> bool:
    """Return whether ``alias`` has several groups, all with the same students, items and outcomes.

    The groups are compared by checksums per student, so that no row is loaded into memory.
    """
    student_aliases = counter.exclude_column(counter.student_aliases, alias)
    if not (counter.identifies_responses and student_aliases):
        return False
    groups = counter.count_groups(alias)
    if len(groups) == 1 or np.ptp(groups["n"]) or np.ptp(groups["n_correct"]):
        return False

    student_aliases = [*dataset_aliases, *student_aliases]
    checksums = compute_checksums(counter, [*student_aliases, alias])
    if len(checksums) != len(groups) * len(checksums.get_group_offsets(*student_aliases)):
        return False
    return not any(
        np.ptp(checksums[name].reshape(-1, len(groups)), axis=1).any() for name in CHECKSUM_NAMES
    )


def compute_checksums(counter: ResponseCounter, aliases: Sequence[str]) -> AggregateTable:
    """Compute ``CHECKSUM_NAMES`` by ``aliases``. Rows with the same responses have equal values."""
    items = counter.count_rows(counter.item_aliases)
    item_hashes = np.random.default_rng(0).integers(_ITEM_HASH_LIMIT, size=len(items))
    lookup = items.with_columns(item_hash=item_hashes.astype(float)).to_lookup_join(
        {"item_hash": 0.0}
    )
    group_by = GroupBy(aliases, _build_checksums)
    plan = QueryPlan(counter.columns, [group_by], counter.drop_missing, lookups=[lookup])
    return execute_plan(counter.source, plan)[0].drop_empty_groups()


def _build_checksums(row: ColumnMapping) -> dict[str, Aggregation]:
    return {
        "item_checksum": aggregate_sum(row["item_hash"]),
        "correct_checksum": aggregate_sum(row["item_hash"] * row["y"]),
    }
