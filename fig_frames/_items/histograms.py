"""Histograms of each item's probabilities."""

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._engine import Aggregation, ColumnMapping, GroupBy, aggregate_count
from fig_frames._items.aggregations import (
    aggregate_successes,
    compute_leaked_mass_or_null,
    select_target_weight,
)
from fig_frames._items.exclusion_warnings import warn_if_many_failed
from fig_frames._items.request_expressions import project_max_weight, renormalize_weight
from fig_frames._items.request_query import RequestQuery
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._utils.expressions import fill_null, floor, is_null
from fig_frames._utils.typing import Array, ColumnExpression


class ProbabilityHistograms(NamedTuple):
    """Request counts in equal-width bins of [0, 1]."""

    keys: ResultFrame
    """One row per group and item."""
    probability_counts: Array
    """The histogram of the renormalized probability, with shape (rows of ``keys``, bins)."""
    leaked_mass_counts: Array
    """The histogram of the leaked mass, with the same shape."""
    label_description: str
    """The label whose probability is binned, as a phrase for the axis label."""


def compute_probability_histograms(
    frame: Frame,
    instrument: Instruments | None,
    target: object,
    bin_count: int,
    by: ColumnNames | None,
    column_names: Mapping[str, Any],
) -> ProbabilityHistograms:
    """Compute histograms of the leaked mass and of the target's probability.

    With more than two labels and no ``target``, the winner's probability is used instead.
    """
    query = RequestQuery(frame, instrument, column_names, by)
    codebook = query.codebook
    uses_target = codebook.max_label_count == 2 or target is not None
    item_constants = {}
    label_description = "the winner"
    if uses_target:
        target_codes = codebook.resolve_targets(target)
        item_constants["target"] = target_codes
        target_labels = {
            encoder.labels[code]
            for encoder, code in zip(codebook.encoders, target_codes, strict=True)
        }
        label_description = f'"{target_labels.pop()}"' if len(target_labels) == 1 else "the target"

    aggregations = partial(_aggregate_histograms, bin_count=bin_count, uses_target=uses_target)
    (totals,) = query.compute_aggregates(
        GroupBy(query.item_key_aliases, aggregations),
        item_constants=item_constants,
        projections=[project_max_weight],
    )
    totals = codebook.sort_by_item(totals)
    warn_if_many_failed(totals)
    return ProbabilityHistograms(
        totals.to_result_frame(query.library, []),
        totals["probability_counts"].T,
        totals["leaked_mass_counts"].T,
        label_description,
    )


def _aggregate_histograms(
    request: ColumnMapping, bin_count: int, uses_target: bool
) -> dict[str, Aggregation]:
    weight = select_target_weight(request) if uses_target else request["max_weight"]
    return {
        "probability_counts": _aggregate_bin_counts(renormalize_weight(request, weight), bin_count),
        "leaked_mass_counts": _aggregate_bin_counts(
            compute_leaked_mass_or_null(request), bin_count
        ),
        **aggregate_successes(request),
    }


def _aggregate_bin_counts(value: ColumnExpression, bin_count: int) -> Aggregation:
    """Count the non-null values in each of ``bin_count`` equal-width bins of [0, 1]."""
    bin_index = floor(fill_null(value, 0.0) * float(bin_count)).clip(0, bin_count - 1)
    return aggregate_count(~is_null(value)).pivot(bin_index, bin_count)
