"""Fitting of the base rates of a query from its train frame and split options."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._engine import AggregateTable, GroupBy, QueryPlan, concat_tables, execute_plan
from fig_frames._fig.baseline.counts import count_responses
from fig_frames._fig.baseline.design import StudyDesign
from fig_frames._fig.baseline.model import build_baseline, build_rate_table
from fig_frames._fig.baseline.prior import Prior
from fig_frames._fig.baseline.rate_table import BaseRateTable
from fig_frames._fig.baseline.split_spec import TIME_ALIAS, SplitSpec
from fig_frames._fig.baseline.times import NULL_RANK, rank_times
from fig_frames._fig.baseline.train_input import TrainInput
from fig_frames._fig.diagnostics.prior_misspecification import warn_if_prior_misspecified
from fig_frames._fig.diagnostics.split_validation import (
    validate_fold_names,
    validate_groups_in_train,
    validate_time_count,
    validate_train_rows_exist,
)
from fig_frames._fig.formulas import compute_base_rate, is_degenerate_rate
from fig_frames._fig.response_query import ResponseQuery
from fig_frames._sources.base import FrameSource
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._utils.formatting import format_count


def fit_base_rates(
    query: ResponseQuery,
    train: TrainInput,
    split_spec: SplitSpec,
    prior: Prior,
    student_id: ColumnNames | None,
) -> BaseRateTable:
    """Fit one base rate per item, or one per cell if there are split options.

    The design checks of train run first, and the design aliases of ``query`` are updated.
    """
    if split_spec.within or split_spec.split or query.by_aliases:
        design = StudyDesign(query, train, split_spec, student_id)
        if design.split_spec.within or design.split_spec.split:
            return _fit_cell_rates(query, train, design, prior, student_id)
        design.validate_train()
        counts = design.train_cells
    else:
        counts = count_responses(train.source, train.item_columns, train.y, query.drop_missing)
    return build_rate_table(build_baseline(counts, prior, train.source.library), query.item_aliases)


def _fit_cell_rates(
    query: ResponseQuery,
    train: TrainInput,
    design: StudyDesign,
    prior: Prior,
    student_id: ColumnNames | None,
) -> BaseRateTable:
    """Fit each eval cell's base rate on its eligible train rows.

    If none of them has the cell's item, the base rate is their mean over all items.
    """
    split_spec = design.split_spec
    if train.covers_eval_rows:
        (train_cells,) = _rank_cell_times([(train.source, design.train_cells)], query.drop_missing)
        eval_cells = train_cells.original
        all_cells = train_cells.ranked
    else:
        frames = [
            (train.source, design.train_cells),
            (query.source, _scan_eval_cells(query, design)),
        ]
        train_cells, (eval_cells, ranked_eval_cells) = _rank_cell_times(frames, query.drop_missing)
        # The appended eval cells have counts of 0.
        all_cells = concat_tables(
            train_cells.ranked, ranked_eval_cells.select(), query.source, query.columns
        )
        validate_groups_in_train(query.source, split_spec, all_cells, eval_cells)
        validate_fold_names(query.source, split_spec, all_cells, student_id)
    design.validate_train()
    design.resolve_shared_students()

    train_counts = train_cells.original.aggregate_by(*split_spec.within, *query.item_aliases)
    global_mean = train_counts.sum_column("n_correct") / train_counts.sum_column("n")
    warn_if_prior_misspecified(train_counts, list(split_spec.within), prior, global_mean)

    # The eval cells are the last rows of `all_cells`.
    eval_rows = slice(-len(eval_cells), None)
    item_total, item_correct = (
        counts[eval_rows]
        for counts in split_spec.count_eligible_responses(all_cells, query.item_aliases)
    )
    group_total, group_correct = (
        counts[eval_rows] for counts in split_spec.count_eligible_responses(all_cells)
    )
    has_train_rows = group_total > 0
    if not has_train_rows.all():
        validate_train_rows_exist(query.source, split_spec, eval_cells, has_train_rows)
        eval_cells = eval_cells.select("n").filter(has_train_rows)
        item_total = item_total[has_train_rows]
        item_correct = item_correct[has_train_rows]
        group_total = group_total[has_train_rows]
        group_correct = group_correct[has_train_rows]

    group_mean = group_correct / group_total
    alpha, beta = prior.alpha, prior.beta
    if prior.target != "half":
        # Every eval group is in train, so `all_cells` and `train_counts` have the same groups.
        strengths = prior.fit_strengths(train_counts, list(split_spec.within))
        group_indices = all_cells.get_group_indices(*split_spec.within)[eval_rows][has_train_rows]
        alpha, beta = prior.compute_pseudo_counts(group_mean, strengths.take(group_indices))
    unseen_mask = item_total == 0
    # Adding `unseen_mask` avoids 0 / 0 without shrinkage. These rates are replaced below.
    p_base = compute_base_rate(item_correct, item_total + unseen_mask, alpha, beta)
    p_base = np.append(np.where(unseen_mask, group_mean, p_base), global_mean)
    return BaseRateTable(
        cells=eval_cells,
        p_base=p_base,
        unseen_mask=np.append(unseen_mask, True),
        has_degenerate_rates=bool(is_degenerate_rate(p_base).any()),
        train_counts=train_counts,
        global_mean=global_mean,
        drops_unmatched_rows=TIME_ALIAS in split_spec.split,
    )


def _scan_eval_cells(query: ResponseQuery, design: StudyDesign) -> AggregateTable:
    """Scan eval for the distinct combinations of the keys of the train cells."""
    key_aliases = list(design.train_cells.keys)
    if query.drop_missing:
        # A dropped row needs no base rate, and a null in any column drops it.
        columns = query.columns
    else:
        columns = {alias: query.columns[alias] for alias in key_aliases}
    plan = QueryPlan(columns, [GroupBy(key_aliases)], query.drop_missing)
    return execute_plan(query.source, plan)[0].drop_empty_groups()


class _RankedCells(NamedTuple):
    original: AggregateTable
    ranked: AggregateTable
    """The same rows, with each time replaced by its rank."""


def _rank_cell_times(
    frames: Sequence[tuple[FrameSource, AggregateTable]], drop_missing: bool
) -> list[_RankedCells]:
    """Rank the times of all frames' cells together, and drop the cells whose time denotes null."""
    if TIME_ALIAS not in frames[0][1].keys:
        return [_RankedCells(cells, cells) for _, cells in frames]
    time_indices = [cells.get_group_indices(TIME_ALIAS) for _, cells in frames]
    distinct_times = []
    for (source, cells), indices in zip(frames, time_indices, strict=True):
        time_count = int(indices.max()) + 1
        validate_time_count(source, cells.keys[TIME_ALIAS].name, time_count)
        representative_rows = np.empty(time_count, np.intp)
        representative_rows[indices] = np.arange(len(indices))
        distinct_times.append((source, cells.keys[TIME_ALIAS].take(representative_rows)))

    results = []
    for (source, cells), indices, ranks in zip(
        frames, time_indices, rank_times(distinct_times), strict=True
    ):
        name = cells.keys[TIME_ALIAS].name
        cell_ranks = ranks.take(indices)
        null_mask = cell_ranks == NULL_RANK
        if null_mask.all() or (null_mask.any() and not drop_missing):
            null_cells = cells.filter(null_mask)
            problem = (
                f"is null in {format_count(null_cells.sum_column('n'), 'row')}. {source.null_hint}"
            )
            examples = null_cells.get_key_examples(TIME_ALIAS)
            raise source.build_column_error(name, problem, "not_nullable", examples)
        is_sorted = cells.is_sorted and bool((np.diff(ranks) > 0).all())
        ranked = cells.with_keys({**cells.keys, TIME_ALIAS: KeyColumn(name, cell_ranks)}, is_sorted)
        results.append(_RankedCells(cells.filter(~null_mask), ranked.filter(~null_mask)))
    return results
