"""Validation that the groups, folds and times of train can give each eval row a base rate."""

from collections.abc import Hashable

import numpy as np

from fig_frames._contracts.column_resolution import find_matching_columns
from fig_frames._contracts.exceptions import ContractError
from fig_frames._contracts.parameter_validation import parse_column_names
from fig_frames._engine import AggregateTable
from fig_frames._fig.baseline.split_spec import TIME_ALIAS, SplitSpec
from fig_frames._sources.base import FrameSource
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array

MAX_DISTINCT_TIMES = 10_000
_MAX_NAMED_FOLDS = 50
"""A column with more folds identifies students or classes, which may differ between the frames."""


def _format_key_names(table: AggregateTable) -> str:
    return format_values([key.name for key in table.key_list])


def _build_key_error(
    source: FrameSource, message: str, check: str, invalid_keys: AggregateTable
) -> ContractError:
    """Build an error whose failure cases are the first keys of ``invalid_keys``."""
    column_name = invalid_keys.key_list[0].name
    return source.build_error(message, check, column_name, invalid_keys.get_key_examples())


def validate_time_count(source: FrameSource, name: Hashable, time_count: int) -> None:
    """Raise if the column ``name`` has more than ``MAX_DISTINCT_TIMES`` distinct times."""
    if time_count <= MAX_DISTINCT_TIMES:
        return
    if source.library == "pandas":
        example_code = f"df[{name!r}].dt.floor('D')"
    else:
        example_code = f"pl.col({name!r}).dt.truncate('1d')"
    problem = (
        f"has {time_count:,} distinct values, but `past` supports at most {MAX_DISTINCT_TIMES:,}. "
        f"Truncate them to days, for example with {example_code}, or with // 86400 for a number "
        "of seconds."
    )
    raise source.build_column_error(name, problem, "few_times", [time_count])


def validate_groups_in_train(
    source: FrameSource,
    split_spec: SplitSpec,
    all_cells: AggregateTable,
    eval_cells: AggregateTable,
) -> None:
    """Raise if a ``within`` group of eval has no train rows.

    ``all_cells`` has the train counts, followed by ``eval_cells`` with counts of 0.
    """
    group_indices = all_cells.get_group_indices(*split_spec.within)
    train_row_counts = np.bincount(group_indices, all_cells["n"])
    missing_mask = train_row_counts.take(group_indices[-len(eval_cells) :]) == 0
    if not missing_mask.any():
        return
    missing_groups = eval_cells.filter(missing_mask).aggregate_by(*split_spec.within)
    train_groups = all_cells.drop_empty_groups().aggregate_by(*split_spec.within)
    message = (
        f"Train has no rows for {format_count(len(missing_groups), 'group')} of "
        f"{_format_key_names(missing_groups)} in eval: "
        f"{format_values(missing_groups.get_key_examples())}. Groups in train: "
        f"{format_values(train_groups.get_key_examples())}. Each `within` group requires train "
        "rows. Add them, or remove these groups from eval."
    )
    raise _build_key_error(source, message, "groups_in_train", missing_groups)


def validate_fold_names(
    source: FrameSource,
    split_spec: SplitSpec,
    all_cells: AggregateTable,
    student_id: ColumnNames | None,
) -> None:
    """Raise if eval and train appear to use different names for the same folds.

    The base rates of a renamed fold would be fitted on that fold's own rows. ``all_cells`` has
    the train counts, followed by the eval cells with counts of 0.
    """
    student_names = [] if student_id is None else parse_column_names("student_id", student_id)
    if TIME_ALIAS in split_spec.split:
        return
    split_columns = split_spec.split.values()
    if all(find_matching_columns(column.name, student_names) for column in split_columns):
        return

    folds = all_cells.with_additive_columns(n_eval=(all_cells["n"] == 0).astype(int))
    folds = folds.aggregate_by(*split_spec.within, *split_spec.split)
    group_indices = folds.get_group_indices(*split_spec.within)
    eval_mask = folds["n_eval"] > 0
    train_mask = folds["n"] > 0
    eval_fold_counts = np.bincount(group_indices, eval_mask)
    train_fold_counts = np.bincount(group_indices, train_mask)
    common_fold_counts = np.bincount(group_indices, eval_mask & train_mask)
    # In a group with renamed folds, neither frame's folds are a subset of the other's.
    renamed_mask = (
        (eval_fold_counts > 1)
        & (train_fold_counts <= _MAX_NAMED_FOLDS)
        & (common_fold_counts < np.minimum(eval_fold_counts, train_fold_counts))
    )
    if not renamed_mask.any():
        return

    first_group_mask = group_indices == renamed_mask.argmax()
    eval_folds = folds.filter(eval_mask & first_group_mask).aggregate_by(*split_spec.split)
    train_folds = folds.filter(train_mask & first_group_mask).aggregate_by(*split_spec.split)
    message = (
        f"Column {_format_key_names(eval_folds)} has the folds "
        f"{format_values(eval_folds.get_key_examples(), 10)} in eval, but "
        f"{format_values(train_folds.get_key_examples(), 10)} in train, so the base rates may be "
        "fitted on the scored responses. Use the same fold names in both frames. If train "
        "contains no eval row, omit folds=."
    )
    raise _build_key_error(source, message, "folds_in_train", eval_folds)


def validate_train_rows_exist(
    source: FrameSource, split_spec: SplitSpec, eval_cells: AggregateTable, has_train_rows: Array
) -> None:
    """Raise for eval cells without eligible train rows. Requires at least one such cell.

    ``past`` allows these cells, unless every cell is one. ``has_train_rows`` is a mask of shape
    (len(eval_cells),).
    """
    invalid_cells = eval_cells.filter(~has_train_rows)
    split_keys = invalid_cells.aggregate_by(*split_spec.split)
    if TIME_ALIAS not in split_spec.split:
        group_clause = ""
        if split_spec.within:
            group_keys = invalid_cells.get_key_examples(*split_spec.within)
            group_clause = f" in the group {format_values(group_keys)}"
        message = (
            f"Column {_format_key_names(split_keys)} of the train frame has only one fold, "
            f"{format_values(split_keys.get_key_examples())}{group_clause}, so there is no other "
            "fold to fit its base rates on. Pass the rows of every fold."
        )
        raise _build_key_error(source, message, "several_folds", split_keys)
    if not has_train_rows.any():
        group_clause = " of its group" if split_spec.within else ""
        message = (
            f"No train row has a smaller {_format_key_names(split_keys)} than any eval "
            f"row{group_clause}, so no row has a base rate. Pass earlier rows as `train`, or pass "
            "a column with more than one distinct time as past=."
        )
        raise _build_key_error(source, message, "earlier_rows", split_keys)
