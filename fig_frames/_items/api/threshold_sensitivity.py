"""``threshold_sensitivity``: the endorsement rate as a function of the threshold."""

from collections.abc import Iterable
from functools import partial
from typing import Literal

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.parameter_validation import validate_choice, validate_float
from fig_frames._engine import Aggregation, ColumnMapping, GroupBy, aggregate_count
from fig_frames._items.aggregations import aggregate_successes, select_target_weight
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.exclusion_warnings import warn_if_many_failed
from fig_frames._items.request_expressions import renormalize_weight
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.tolerance import ThresholdTolerance
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import returns_frame
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.expressions import fill_null, find_bin_indices, is_null
from fig_frames._utils.typing import Array

_MAX_THRESHOLDS = 1_001


@returns_frame
def threshold_sensitivity(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    target: object = None,
    thresholds: Iterable[float] | float = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
    value: Literal["prob_renorm", "prob"] = "prob_renorm",
    by: ColumnNames | None = None,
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
    """Compute the endorsement rate at each threshold on the probability of ``target``.

    Parameters
    ----------
    frame
        The results: one row per document, item and label.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    target
        The label that counts as endorsement, or a mapping from each item to one. By default it is
        the instrument's first label, or the affirmative one.
    thresholds
        A request endorses if its probability is greater than or equal to the threshold.
    value
        ``"prob"`` compares the raw probability instead of the renormalized probability.
    by
        A column, or a list of columns, to group by. A document may be in several groups.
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
        ``item``, ``threshold``, ``n``, ``n_endorse`` and ``endorse``. ``n`` counts the requests in
        which a label appeared or, for the raw probability, all that succeeded.

    Examples
    --------
    >>> import pandas as pd
    >>> rows = [(1, "yes", 0.6), (1, "no", 0.15), (2, "yes", 0.3), (2, "no", 0.7)]
    >>> results = pd.DataFrame(rows, columns=["id", "label", "prob"]).assign(item="q")
    >>> results.items.threshold_sensitivity(thresholds=[0.2, 0.8])
      item  threshold  n  n_endorse  endorse
    0    q        0.2  2          2      1.0
    1    q        0.8  2          1      0.5
    """
    columns = select_column_arguments(locals())
    sorted_thresholds = _parse_thresholds(thresholds)
    is_raw = validate_choice("value", value, ("prob_renorm", "prob")) == "prob"
    query = RequestQuery(frame, instrument, columns, by)
    tolerance = query.tolerance
    # For raw probabilities, the tolerance is applied to the probability instead of the threshold.
    if is_raw:
        bin_edges = np.array(sorted_thresholds)
    else:
        bin_edges = np.array(list(map(tolerance.adjust_threshold, sorted_thresholds)))

    aggregations = partial(_aggregate_bin_counts, bin_count=len(bin_edges) + 1)
    projection = partial(
        _project_bin_index, bin_edges=bin_edges, tolerance=tolerance, is_raw=is_raw
    )
    (totals,) = query.compute_aggregates(
        GroupBy(query.item_key_aliases, aggregations),
        item_constants={"target": query.codebook.resolve_targets(target)},
        projections=[projection],
    )
    totals = query.codebook.sort_by_item(totals)
    warn_if_many_failed(totals)

    # The shape is (bins, rows). Element i counts the requests that reach at least i thresholds.
    cumulative_counts = totals["bin_counts"][::-1].cumsum(axis=0)[::-1]
    request_counts = cumulative_counts[0]
    endorsement_counts = cumulative_counts[1:]
    table = totals.select().with_columns(
        n=request_counts,
        n_endorse=endorsement_counts,
        endorse=divide_or_nan(endorsement_counts, request_counts),
    )
    table = table.unpivot_axis("threshold", np.array(sorted_thresholds))
    return table.to_result_frame(query.library)


def _parse_thresholds(thresholds: Iterable[float] | float) -> list[float]:
    """Validate ``thresholds``, and return its distinct values in ascending order."""
    raw_values = thresholds if isinstance(thresholds, Iterable) else [thresholds]
    values = sorted({validate_float("thresholds", value, 0, 1, "[]") for value in raw_values})
    if not 1 <= len(values) <= _MAX_THRESHOLDS:
        raise ValueError(
            f"`thresholds` must have 1 to {_MAX_THRESHOLDS:,} distinct values; got {len(values):,}."
        )
    return values


def _project_bin_index(
    request: ColumnMapping, bin_edges: Array, tolerance: ThresholdTolerance, is_raw: bool
) -> ColumnMapping:
    """Project the number of thresholds that a request reaches, and whether it counts in ``n``."""
    weight = select_target_weight(request)
    if is_raw:
        probability = tolerance.inflate_raw_probability(request, weight)
        is_counted = request["is_ok"]
    else:
        probability = renormalize_weight(request, weight)
        is_counted = ~is_null(probability)
    bin_index = find_bin_indices(fill_null(probability, 0.0), bin_edges)
    return {"is_counted": is_counted, "bin_index": bin_index}


def _aggregate_bin_counts(request: ColumnMapping, bin_count: int) -> dict[str, Aggregation]:
    bin_counts = aggregate_count(request["is_counted"]).pivot(request["bin_index"], bin_count)
    return {"bin_counts": bin_counts, **aggregate_successes(request)}
