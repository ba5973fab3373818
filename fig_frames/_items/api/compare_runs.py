"""``compare_runs``: the sensitivity of the answers to the prompt, model or label order."""

from functools import partial
from typing import Any

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.parameter_validation import validate_not_none
from fig_frames._engine import (
    AggregateTable,
    Aggregation,
    ColumnAlias,
    ColumnMapping,
    GroupBy,
    aggregate_count,
)
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.exclusion_warnings import warn_if_many_excluded
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.run_pivot import RunPivot
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import returns_frame
from fig_frames._stats.estimators import (
    apply_variance_floor,
    estimate_paired_proportion_difference,
    estimate_ratio,
)
from fig_frames._stats.inference import IntervalOptions
from fig_frames._stats.interrater import compute_nominal_alpha
from fig_frames._stats.sampling_units import RatioDenominator, SamplingUnits
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.expressions import fill_null, is_null, is_true
from fig_frames._utils.typing import Array


@returns_frame
def compare_runs(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    run: str,
    against: object = None,
    by: ColumnNames | None = None,
    cluster: str | None = None,
    ci: float = 0.95,
    id: str = "id",
    item: str = "item",
    label: str = "label",
    prob: OptionalColumn = AUTO,
    prob_renorm: OptionalColumn = AUTO,
    prob_other: OptionalColumn = AUTO,
    top1_token: OptionalColumn = AUTO,
    top1_prob: OptionalColumn = AUTO,
    error: OptionalColumn = AUTO,
    call_ok: OptionalColumn = AUTO,
) -> ResultFrame:
    """Compare runs on the same documents: two prompts, two models or two orders of the labels.

    Parameters
    ----------
    frame
        The results of all runs, concatenated into one frame.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    run
        The run identifier column.
    against
        The reference run, which the others are compared with. By default it is the first.
    by
        A column, or a list of columns, to group by. A document may be in several groups.
    cluster
        The column of the authors or threads that were sampled. They replace documents as the units
        of the intervals.
    ci
        The confidence level of the interval.
    id
        The document column.
    item
        The item column.
    label
        The label column.
    prob
        The column of each label's probability among all tokens.
    prob_renorm
        The column of probabilities that total 1 over the labels, used with ``prob_other`` if there
        is no ``prob``.
    prob_other
        The column of the probability outside the labels.
    top1_token
        The column of the most probable token.
    top1_prob
        The column of that token's probability.
    error
        The column of a failed request's error message.
    call_ok
        The column of whether a request succeeded. An optional column defaults to the name of its
        parameter, if the frame has it. None ignores it.

    Returns
    -------
    DataFrame
        One row per item, other run and label. ``diff`` is the proportion of documents that the
        label won in this run minus that in ``against``, with the bounds ``diff_low`` and
        ``diff_high``. ``agreement`` is the proportion with the same winner, and ``alpha`` is
        Krippendorff's alpha for nominal labels. All use the ``n`` documents that have a winner in
        both runs.

    Examples
    --------
    >>> from fig_frames.datasets import load_coded_documents
    >>> example = load_coded_documents("endorsement")
    >>> table = example.runs.items.compare_runs(example.instrument, run="prompt")
    >>> table[["item", "prompt", "label", "against", "n"]].head(2)
           item prompt label against    n
    0  positive      B   Yes       A  200
    1  positive      B    No       A  200
    """
    columns = select_column_arguments(locals())
    interval_options = IntervalOptions.from_parameters(ci)
    query = RequestQuery(
        frame, instrument, columns, by, cluster=cluster, run=validate_not_none("run", run)
    )
    codebook = query.codebook
    run_pivot = query.run_pivot
    assert run_pivot is not None
    reference_index = run_pivot.resolve_reference_index(against)
    compared_indices = np.delete(np.arange(len(run_pivot)), reference_index)

    aggregations = partial(
        _aggregate_run_pairs,
        run_pivot=run_pivot,
        reference_index=reference_index,
        compared_indices=compared_indices,
        label_count=codebook.max_label_count,
    )
    (cluster_totals,) = query.compute_aggregates(
        GroupBy([*query.item_key_aliases, *query.cluster_aliases], aggregations),
        projections=query.winner_projections,
    )
    if not cluster_totals["paired_count"].any():
        problem = (
            "has runs with no request in common, so they cannot be paired. Use the same document "
            "IDs in every run, or use report(by=) for runs on different documents."
        )
        raise query.source.build_column_error(
            run_pivot.key.name, problem, "paired_runs", run_pivot.values
        )

    item_totals = cluster_totals.aggregate_by(*query.item_key_aliases)
    statistics = interval_options.compute_columns(
        _compute_statistics(query, item_totals, cluster_totals)
    )
    table = codebook.sort_by_item(item_totals.select("paired_count").with_columns(**statistics))
    table = table.unpivot_axis("run", run_pivot.key.take(compared_indices))
    warn_if_many_excluded(
        table,
        table["paired_count"] - table["n"],
        table["paired_count"],
        "documents have no winner in one of the runs and are excluded",
    )
    reference_runs = run_pivot.key.take(np.full(len(table), reference_index))
    table = codebook.unpivot_labels(table.with_columns(against=reference_runs))
    return table.to_result_frame(query.library, ["against", *statistics])


def _aggregate_run_pairs(
    row: ColumnMapping,
    run_pivot: RunPivot,
    reference_index: int,
    compared_indices: Array,
    label_count: int,
) -> dict[ColumnAlias, Aggregation]:
    """Count each label's wins in a compared run, in the reference run and in both.

    Only requests with a winner in both runs count as wins, and each win count has shape (compared
    runs, labels, rows). ``paired_count``, the number of requests that are present in both runs, has
    shape (compared runs, rows).
    """
    requests = run_pivot.split_runs(row)
    reference = requests[reference_index]
    reference_winner = reference["winner"]
    aggregations: dict[ColumnAlias, Aggregation] = {}
    for pair_index, run_index in enumerate(compared_indices):
        compared = requests[run_index]
        compared_winner = compared["winner"]
        compared_code = fill_null(compared_winner, 0.0)
        reference_code = fill_null(reference_winner, 0.0)
        paired_count = aggregate_count((compared["n"] > 0) & (reference["n"] > 0))
        win_count = aggregate_count(~(is_null(compared_winner) | is_null(reference_winner)))
        agreement_count = aggregate_count(is_true(compared_winner == reference_winner))
        aggregations |= {
            ("paired_count", pair_index): paired_count,
            ("compared_wins", pair_index): win_count.pivot(compared_code, label_count),
            ("reference_wins", pair_index): win_count.pivot(reference_code, label_count),
            ("shared_wins", pair_index): agreement_count.pivot(compared_code, label_count),
        }
    return aggregations


def _compute_statistics(
    query: RequestQuery, item_totals: AggregateTable, cluster_totals: AggregateTable
) -> dict[str, Any]:
    """Compute the paired statistics from the counts of ``_aggregate_run_pairs``.

    ``diff`` has shape (compared runs, labels, rows), and the others (compared runs, rows).
    """
    compared_wins = item_totals["compared_wins"]
    reference_wins = item_totals["reference_wins"]
    shared_wins = item_totals["shared_wins"]
    document_counts = compared_wins.sum(axis=1)
    agreement_counts = shared_wins.sum(axis=1)
    difference = estimate_paired_proportion_difference(
        compared_wins - shared_wins, reference_wins - shared_wins, document_counts[:, None]
    )
    if query.cluster_aliases:
        clusters = SamplingUnits(cluster_totals, query.item_key_aliases, query.cluster_aliases)
        cluster_wins = cluster_totals["compared_wins"]
        denominator = RatioDenominator(clusters, cluster_wins.sum(axis=1)[:, None])
        clustered_difference = estimate_ratio(
            cluster_wins - cluster_totals["reference_wins"], denominator
        )
        difference = apply_variance_floor(difference, clustered_difference)
    label_counts = (compared_wins + reference_wins).swapaxes(1, 2)
    return {
        "diff": difference,
        "agreement": divide_or_nan(agreement_counts, document_counts),
        "alpha": compute_nominal_alpha(agreement_counts, label_counts),
        "n": document_counts,
    }
