"""Checks that ``sample_prob`` is present where the design needs it, and fits the corpus."""

import re
from collections.abc import Hashable, Iterator

import numpy as np

from fig_frames._contracts.constraints import FINITE, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine import AggregateTable
from fig_frames._items.truth.coded_sample import CodedSample
from fig_frames._items.truth.design_checks.drawn_requests import count_drawn_requests
from fig_frames._items.truth.design_checks.violation import Violation, describe_item
from fig_frames._items.truth.significance import is_significant
from fig_frames._stats.hoeffding import compute_hoeffding_exponent, compute_poisson_exponent
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array

_MIN_REPRESENTED_PROPORTION = 0.5
"""The inverse probabilities must total this proportion of the corpus. Rows may be dropped."""
_MISNAMED_TOLERANCE = 0.1
_MAX_MISNAMED_SAMPLING_FRACTION = 0.5
"""In a larger sample, the inverses of any column of confidences total about the corpus size."""
_PROBABILITY_NAME_PATTERN = re.compile(r"(sampl|inclusion|selection).*(prob|frac|rate)", re.I)
_WEIGHT_NAME_PATTERN = re.compile(r"weight|ipw|^wt?$|^wgt$", re.I)
_MIN_SUBSAMPLED_CLUSTERS = 20
_UPDATE_HINT = (
    "If the coders stopped early, keep their blank rows, or pass the coded rows to "
    "coding_sample(previous=, n=1), which computes their current probabilities."
)


def iter_weight_violations(
    sample: CodedSample, units: AggregateTable, items: AggregateTable
) -> Iterator[Violation]:
    if "sample_prob" not in sample.coded:
        if not sample.truth.ignores_sample_prob:
            yield from _iter_misnamed_columns(sample, items)
        if sample.query.cluster_aliases:
            yield from _iter_subsampled_clusters(sample, units, items)
        return
    # The rows of a cluster are coded or left blank together, so they are not independent.
    if not sample.query.cluster_aliases:
        yield from _iter_uneven_blanks(sample)
    yield from _iter_total_violations(sample, items)


def _iter_misnamed_columns(sample: CodedSample, items: AggregateTable) -> Iterator[Violation]:
    """Find the unused columns of ``truth`` that contain inclusion probabilities or weights.

    A column may be null or constant for some groups and items, as after concatenating two samples.
    The others are tested together, because one of many small groups can fit by chance.
    """
    if not sample.truth.unused_names:
        return
    offsets = sample.coded.get_group_offsets(*items.keys)
    item_rows = sample.coded.get_group_indices(*items.keys)
    for name in sample.truth.unused_names:
        values = _read_positive_numbers(sample, name)
        ranges = np.maximum.reduceat(values, offsets) - np.minimum.reduceat(values, offsets)
        for is_selected in (ranges >= 0, ranges > 0):
            selected_values = values[is_selected.take(item_rows)]
            yield from _iter_misnamed_values(name, selected_values, items.filter(is_selected))


def _iter_misnamed_values(
    name: Hashable, values: Array, items: AggregateTable
) -> Iterator[Violation]:
    """Test the ``values`` of the column ``name``, with one for each coded request of ``items``."""
    if not values.size or np.ptp(values) == 0:
        return
    corpus_size = items.sum_column("n")
    is_small_sample = len(values) <= _MAX_MISNAMED_SAMPLING_FRACTION * corpus_size

    def is_close_to_corpus_size(weights: Array) -> bool:
        return bool(abs(weights.sum() / corpus_size - 1) <= _MISNAMED_TOLERANCE)

    if values.max() <= 1 and (
        _PROBABILITY_NAME_PATTERN.search(str(name))
        or (is_small_sample and is_close_to_corpus_size(1 / values))
    ):
        content = "inclusion probabilities"
        hint = f"pass truth_prob={name!r}"
    elif _WEIGHT_NAME_PATTERN.search(str(name)) and is_close_to_corpus_size(values):
        content = "sampling weights"
        hint = "add its inverse as the column sample_prob"
    else:
        return
    yield Violation(
        name,
        float(values.min()),
        f"Column {name!r} of the truth frame appears to contain unequal {content} for "
        f"{format_values(items.get_key_examples())}, from {values.min():.3g} to "
        f"{values.max():.3g}, but is not used.",
        f"If it does, {hint}, with a value for every label. Otherwise pass truth_prob=None.",
    )


def _read_positive_numbers(sample: CodedSample, name: Hashable) -> Array:
    """Read a column of ``truth`` for each coded request. Any other content becomes NaN."""
    try:
        numbers = sample.truth.source.read_numeric(ColumnSpec(name, FINITE, nullable=True))
    except ContractError:  # The dtype is not numeric.
        return np.full(len(sample.coded), np.nan)
    values = np.asarray(numbers, float).take(sample.coded["truth_row_index"])
    return np.where(np.isfinite(values) & (values > 0), values, np.nan)


def _iter_subsampled_clusters(
    sample: CodedSample, units: AggregateTable, items: AggregateTable
) -> Iterator[Violation]:
    """Find a fixed number of coded documents in clusters of unequal size."""
    item_rows = units.get_row_indexer(items)
    offsets = units.get_group_offsets(*items.keys)
    quotas = np.maximum.reduceat(units["n"], offsets)
    unit_quotas = quotas.take(item_rows)
    fills_quota = np.logical_and.reduceat(
        units["n"] == np.minimum(unit_quotas, units["size"]), offsets
    )
    subsampled_counts = np.bincount(item_rows, units["size"] > unit_quotas)
    min_sizes = np.minimum.reduceat(units["size"], offsets)
    max_sizes = np.maximum.reduceat(units["size"], offsets)
    # A simple random sample of documents often has one per cluster, but never a larger fixed count.
    is_fixed_count = fills_quota & (quotas > 1) & (subsampled_counts >= _MIN_SUBSAMPLED_CLUSTERS)
    name = sample.query.columns["cluster"].name
    for item_row in np.flatnonzero(is_fixed_count & (max_sizes > min_sizes)):
        _, item = describe_item(items, item_row)
        yield Violation(
            name,
            item,
            f"The coded documents of {item!r} have unequal inclusion probabilities: there are up "
            f"to {quotas[item_row]:,} for each sampled {name!r}, but those have "
            f"{min_sizes[item_row]:,} to {max_sizes[item_row]:,} documents.",
            "Add a column sample_prob to truth: the cluster's inclusion probability times the "
            "coded fraction of its documents.",
        )


def _iter_uneven_blanks(sample: CodedSample) -> Iterator[Violation]:
    """Test that the coders completed the same proportion of each stratum."""
    aliases = sample.query.item_key_aliases
    strata = count_drawn_requests(sample)
    totals = strata.over(*aliases)
    actual = strata["n_coded"] / strata["n"]
    expected = totals["n_coded"] / totals["n"]
    exponents = compute_hoeffding_exponent(actual, strata["n"], expected, expected * (1 - expected))
    if not is_significant(exponents).any():
        return
    index = exponents.argmax()
    name = sample.truth.columns["sample_prob"].name
    probability = float(strata.get_key_values("sample_prob")[index])
    (item,) = strata.take(np.array([index])).get_key_examples(*aliases)
    yield Violation(
        name,
        probability,
        f"The coded documents of {item!r} do not have their stated probabilities: "
        f"{actual[index]:.0%} of those with a {name!r} of {probability:.3g} have a label, but "
        f"{expected[index]:.0%} of all that were drawn.",
        "Code the remaining rows, or pass the coded rows and the strata to "
        "coding_sample(previous=, n=1, by=), which computes their current probabilities.",
    )


def _iter_total_violations(sample: CodedSample, items: AggregateTable) -> Iterator[Violation]:
    """Test the sum of the inverse probabilities, which estimates the size of the corpus."""
    min_totals = _MIN_REPRESENTED_PROPORTION * items["n"] * items["coded_proportion"]
    totals = items["total_weight"]
    expected = totals.clip(min_totals, items["n"])
    exponents = compute_poisson_exponent(
        totals / items["max_weight"], expected / items["max_weight"]
    )
    name = sample.truth.columns["sample_prob"].name
    for item_row in np.flatnonzero(is_significant(exponents)):
        _, item = describe_item(items, item_row)
        hint = (
            "It must be each document's probability of being drawn: for 100 out of a stratum of "
            "500, it is 0.2. "
        )
        if totals[item_row] < expected[item_row]:
            hint += f"Every stratum needs coded documents. {_UPDATE_HINT}"
        else:
            hint += "After extending a sample, use the new probabilities for all rows."
        yield Violation(
            name,
            item,
            f"Column {name!r} of the truth frame does not fit the corpus: for {item!r}, its "
            f"inverses total {totals[item_row]:,.0f}, but there are {items['n'][item_row]:,} "
            "documents.",
            hint,
        )
