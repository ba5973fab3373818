"""Checks of eval items that are not in train, often because the frames format IDs differently."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from fig_frames._columnar.id_normalization import match_normalized_ids
from fig_frames._contracts.exceptions import UnseenItemsWarning, emit_warning
from fig_frames._engine import AggregateTable, GroupBy, QueryPlan, execute_plan
from fig_frames._fig.baseline.rate_table import BaseRateTable
from fig_frames._fig.design.runs import add_run_names, get_run, select_run
from fig_frames._sources.base import FrameSource
from fig_frames._utils.formatting import format_count, format_values

_MAX_UNSEEN_PROPORTION = 0.1
_MIN_DISJOINT_ITEM_COUNT = 10
"""An eval frame that shares no item with train is an error if it has at least this many items."""
_MIN_GROUP_ROW_COUNT = 100
"""A ``within`` group with fewer rows of unseen items is not checked separately."""


class _IdMismatch(NamedTuple):
    message: str
    eval_examples: list[Any]


def warn_if_many_unseen(
    unseen_count: int,
    row_count: int,
    train_items: AggregateTable,
    get_unseen_examples: Callable[[], list[Any]],
    runs: AggregateTable | None = None,
) -> None:
    """Warn if ``unseen_count`` is a large proportion of the ``row_count`` eval rows.

    ``train_items`` is keyed by item. ``get_unseen_examples`` returns IDs for the message. The
    arguments describe the first of ``runs``.
    """
    unseen_proportion = unseen_count / row_count
    if unseen_proportion <= _MAX_UNSEEN_PROPORTION:
        return
    message = (
        f"{unseen_count:,} of {format_count(row_count, 'eval row')} ({unseen_proportion:.0%}) have "
        "an item that is not in train, and use the global mean as their base rate. "
        f"Unseen in eval: {format_values(get_unseen_examples())}. "
        f"In train: {format_values(train_items.get_key_examples())}. "
        "Check that both frames use the same ID format."
    )
    emit_warning(add_run_names(message, runs), UnseenItemsWarning)


def validate_unseen_items(
    source: FrameSource,
    plan: QueryPlan,
    item_aliases: Sequence[str],
    rate_table: BaseRateTable,
    runs: AggregateTable,
    allow_unseen: bool,
) -> bool:
    """Raise if a run's item IDs mismatch those of its train rows, or warn if many are unseen.

    ``runs`` has the totals of ``plan``. ``allow_unseen`` disables the error, but not the warning.
    Return whether a warning was emitted.
    """
    run_mask = runs["n_unseen"] / runs["n"] > _MAX_UNSEEN_PROPORTION
    if not np.count_nonzero(run_mask):
        return False
    group_by = GroupBy([*runs.keys, *item_aliases], where=lambda row: row["unseen"])
    unseen_cells = execute_plan(source, plan._replace(group_bys=[group_by]))[0].drop_empty_groups()
    reports = []
    for index in np.flatnonzero(run_mask):
        run = get_run(runs, index)
        row_count = run.sum_column("n")
        train_items = select_run(rate_table.train_counts, run).aggregate_by(*item_aliases)
        unseen_items = select_run(unseen_cells, run).aggregate_by(*item_aliases)
        # An item can be in train, but be unseen for a particular fold or group.
        missing_items = unseen_items.filter(~unseen_items.is_in(train_items))
        mismatch = (
            None if allow_unseen else _find_id_mismatch(missing_items, train_items, row_count)
        )
        if mismatch is not None:
            message = add_run_names(mismatch.message, run)
            column_name = missing_items.key_list[0].name
            raise source.build_error(message, "items_in_train", column_name, mismatch.eval_examples)
        # With `past`, every item is unseen at its first occurrence, which is expected.
        items = missing_items if rate_table.drops_unmatched_rows else unseen_items
        unseen_count = items.sum_column("n")
        run_mask[index] = unseen_count / row_count > _MAX_UNSEEN_PROPORTION
        if run_mask[index]:
            reports.append((unseen_count, row_count, train_items, items.get_key_examples))
    if reports:
        warn_if_many_unseen(*reports[0], runs.filter(run_mask))
    return bool(reports)


def warn_if_group_ids_mismatched(
    rate_table: BaseRateTable, within_aliases: Sequence[str], item_aliases: Sequence[str]
) -> None:
    """Warn about the first large ``within`` group whose item IDs would be an error alone."""
    unseen_cells = rate_table.cells.filter(rate_table.unseen_mask[:-1])
    if unseen_cells.sum_column("n") < _MIN_GROUP_ROW_COUNT:
        return
    missing_cells = unseen_cells.filter(~unseen_cells.is_in(rate_table.train_counts))
    if missing_cells.sum_column("n") < _MIN_GROUP_ROW_COUNT:
        return
    groups = rate_table.cells.aggregate_by(*within_aliases)
    missing_counts = groups.select().join(missing_cells.aggregate_by(*within_aliases))["n"]
    thresholds = np.maximum(_MAX_UNSEEN_PROPORTION * groups["n"], _MIN_GROUP_ROW_COUNT)
    for index in np.flatnonzero(missing_counts >= thresholds):
        group = get_run(groups, index)
        mismatch = _find_id_mismatch(
            select_run(missing_cells, group).aggregate_by(*item_aliases),
            select_run(rate_table.train_counts, group).aggregate_by(*item_aliases),
            group.sum_column("n"),
        )
        if mismatch is not None:
            emit_warning(add_run_names(mismatch.message, group), UnseenItemsWarning)
            return


def _map_to_train_variants(
    eval_items: AggregateTable, train_items: AggregateTable
) -> AggregateTable:
    """Replace each string key value with the train value that equals it after normalization.

    A value without such a match becomes null.
    """
    keys = dict(eval_items.keys)
    for alias in train_items.keys:
        if isinstance(train_items.get_key_examples(alias)[0], str):
            train_ids = train_items.aggregate_by(alias).keys[alias]
            indices = match_normalized_ids(train_ids, keys[alias])
            keys[alias] = train_ids.take_or_null(np.where(indices < 0, np.nan, indices))
    return eval_items.with_keys(keys)


def _find_id_mismatch(
    missing_items: AggregateTable, train_items: AggregateTable, row_count: int
) -> _IdMismatch | None:
    """Describe ``missing_items`` if most are variants of train IDs, or they are all eval items."""
    missing_row_count = missing_items.sum_column("n")
    if missing_row_count / row_count <= _MAX_UNSEEN_PROPORTION:
        return None
    train_indices = _map_to_train_variants(missing_items, train_items).get_row_indexer(train_items)
    (variant_indices,) = (train_indices < len(train_items)).nonzero()
    variant_row_count = missing_items["n"][variant_indices].sum()
    if 2 * variant_row_count > missing_row_count:
        eval_examples = missing_items.take(variant_indices).get_key_examples()
        train_examples = train_items.take(train_indices[variant_indices]).get_key_examples()
        problem = (
            f"{missing_row_count:,} of {format_count(row_count, 'eval row')} have an item that is "
            "not in train, and most differ from a train ID only in letter case, leading zeros or "
            'a trailing ".0"'
        )
    elif missing_row_count == row_count and len(missing_items) >= _MIN_DISJOINT_ITEM_COUNT:
        eval_examples = missing_items.get_key_examples()
        train_examples = train_items.get_key_examples()
        problem = f"None of the {len(missing_items):,} items in the eval frame is in train"
    else:
        return None
    message = (
        f"{problem}. Eval has {format_values(eval_examples)}, and train has "
        f"{format_values(train_examples)}. Use the same ID format in both frames. If these are "
        "new items, pass allow_unseen=True to use the global mean of train as their base rate."
    )
    return _IdMismatch(message, eval_examples)
