"""The runs of a stacked frame, each of which gets the diagnostics that it would get alone.

A *run* is one data set, replicate and model of long-format input. A table of runs has one row per
run. If the frame is not stacked, that table has one row and no keys.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fig_frames._engine import AggregateTable
from fig_frames._utils.typing import Array

_MAX_NAMED_RUNS = 4
_COPY_TOLERANCE = 1e-9
"""Relative. Sums of the same values differ by less, whatever their order."""


def select_key_aliases(table: AggregateTable, aliases: Sequence[str]) -> list[str]:
    """Return the distinct ``aliases`` that are keys of ``table``."""
    return [alias for alias in dict.fromkeys(aliases) if alias in table.keys]


def get_run(runs: AggregateTable, index: int | np.integer[Any]) -> AggregateTable:
    """Return the row ``index`` of ``runs``."""
    return runs.take(np.array([index]), is_sorted=True)


def get_run_mask(table: AggregateTable, run: AggregateTable) -> Array:
    """Return the mask of the rows of ``table`` that match ``run`` in all their common keys."""
    aliases = select_key_aliases(table, list(run.keys))
    return table.is_in(run.select_keys(*aliases)) if aliases else np.ones(len(table), bool)


def select_run(table: AggregateTable, run: AggregateTable) -> AggregateTable:
    return table.filter(get_run_mask(table, run))


def split_runs(
    table: AggregateTable, run_aliases: Sequence[str]
) -> Iterator[tuple[AggregateTable, AggregateTable]]:
    """Yield each run and its rows of ``table``. Aliases that ``table`` lacks are ignored."""
    aliases = select_key_aliases(table, run_aliases)
    if not (aliases and len(table)):
        yield AggregateTable({}, {}, {}), table
        return
    run_indices = table.get_group_indices(*aliases)
    keys = table.select().select_keys(*aliases)
    for rows in np.split(
        run_indices.argsort(kind="stable"), np.bincount(run_indices).cumsum()[:-1]
    ):
        yield get_run(keys, rows[0]), table.take(rows, is_sorted=True)


def format_key(table: AggregateTable, index: int = 0) -> str:
    """Format the keys of the row ``index``, as in ``dataset='a', seed=1``."""
    row = get_run(table, index)
    return ", ".join(
        f"{key.name}={row.get_key_examples(alias)[0]!r}" for alias, key in row.keys.items()
    )


def add_run_names(message: str, runs: AggregateTable | None) -> str:
    """Add the keys of ``runs``, if it has any, to ``message``, which describes the first run."""
    if runs is None or not runs.keys:
        return message
    names = [format_key(runs, index) for index in range(min(len(runs), _MAX_NAMED_RUNS))]
    if len(runs) > len(names):
        names.append(f"{len(runs) - len(names):,} more")
    other_runs = f" (and also {'; '.join(names[1:])})" if len(runs) > 1 else ""
    return f"For {names[0]}{other_runs}: {message}"


def has_equal_groups(table: AggregateTable, alias: str) -> bool:
    """Return whether ``alias`` has several groups with equal row counts and base-rate losses.

    They must be equal for every combination of the other keys, such as each student. The groups
    are then copies of the same responses, as stacked models are.
    """
    table = table.select(*(name for name in ("n", "h_base", "bce_base") if name in table))
    group_row_counts = table.select("n").aggregate_by(alias)["n"]
    group_count = len(group_row_counts)
    if group_count == 1 or np.ptp(group_row_counts):
        return False
    other_aliases = [key for key in table.keys if key != alias]
    cells = table.drop_empty_groups().aggregate_by(*other_aliases, alias)
    if len(cells) != group_count * len(cells.get_group_offsets(*other_aliases)):
        return False
    group_values = (values.reshape(-1, group_count) for values in cells.arrays.values())
    return all(np.allclose(values, values[:, :1], _COPY_TOLERANCE, 0) for values in group_values)
