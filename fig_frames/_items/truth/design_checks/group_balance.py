"""Checks of the coded sample against the columns of the results that group the documents."""

from collections.abc import Iterator, Sequence

import numpy as np

from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._engine import AggregateTable
from fig_frames._items.truth.coded_sample import CodedSample
from fig_frames._items.truth.covariates import (
    CovariateCounts,
    count_covariate_values,
    find_covariates,
    find_strata,
)
from fig_frames._items.truth.design_checks.violation import (
    CLUSTER_HINT,
    SAMPLE_PROB_HINT,
    Violation,
    describe_item,
)
from fig_frames._items.truth.matcher import SAMPLE_PROB_RELATIVE_TOLERANCE
from fig_frames._items.truth.significance import is_significant
from fig_frames._stats.hoeffding import compute_hoeffding_exponent
from fig_frames._utils.formatting import format_count, format_values

_MIN_EXPECTED_STRATUM_COUNT = 3
"""Uncoded strata are an error if a simple random sample would have this many of their documents."""


def iter_group_violations(sample: CodedSample, items: AggregateTable) -> Iterator[Violation]:
    covariates = find_covariates(sample)
    has_sample_prob = "sample_prob" in sample.coded
    for column in covariates:
        counts = count_covariate_values(sample, [column])
        if _is_null_outside_sample(counts):
            continue  # The coders added this column.
        values = _summarize_values(counts, items)
        if has_sample_prob:
            yield from _iter_uncoded_strata([column], counts, values, items)
        yield from _iter_imbalances(column, counts, values, items, len(covariates))
        if not sample.query.cluster_aliases:
            yield from _iter_whole_clusters(sample, column, values, items, len(covariates))

    stratum_columns = find_strata(sample, covariates) if has_sample_prob else None
    if stratum_columns is not None and len(stratum_columns) > 1:
        counts = count_covariate_values(sample, stratum_columns)
        values = _summarize_values(counts, items)
        yield from _iter_uncoded_strata(stratum_columns, counts, values, items)


def _is_null_outside_sample(counts: CovariateCounts) -> bool:
    (alias,) = counts.aliases
    non_null_count = counts.corpus.filter(~counts.corpus.keys[alias].is_null()).sum_column("n")
    is_sparse = non_null_count <= len(counts.coded) < counts.corpus.sum_column("n")
    return is_sparse and not counts.coded.keys[alias].is_null().any()


def _summarize_values(counts: CovariateCounts, items: AggregateTable) -> AggregateTable:
    """Return one row per value, in each group and item with coded documents.

    It has the counts ``n`` and ``n_coded``, the sums ``weight`` and ``inverse_prob``, and its
    item's ``item_row`` in ``items``, ``corpus_size`` and ``min_size``.
    """
    coded = counts.coded
    totals = coded.select().with_additive_columns(
        n_coded=np.ones(len(coded), np.int64),
        weight=coded["weight"],
        inverse_prob=1 / coded.get_column_or_null("sample_prob"),
    )
    values = counts.corpus.filter(counts.corpus.is_in(items))
    values = values.join(totals.aggregate_by(*values.keys))
    item_rows = values.get_row_indexer(items)
    return values.with_columns(
        item_row=item_rows,
        corpus_size=items["n"].take(item_rows),
        min_size=items["min_size"].take(item_rows),
    )


def _iter_imbalances(
    column: ColumnSpec,
    counts: CovariateCounts,
    values: AggregateTable,
    items: AggregateTable,
    column_count: int,
) -> Iterator[Violation]:
    """Test that each value of ``column`` is about as frequent in the sample as in the corpus."""
    actual = values["weight"]
    expected = values["n"] / values["corpus_size"]
    variance = expected * (1 - expected)
    exponents = compute_hoeffding_exponent(actual, values["min_size"], expected, variance)
    is_violation = is_significant(exponents, 2 * column_count)
    if not is_violation.any():
        return
    # Prefer a value that occurs in the sample, as it makes the clearer message.
    row_index = (is_violation * (1 + (actual > 0))).argmax()
    (value,) = values.take(row_index[None]).get_key_examples(*counts.aliases)
    _, item = describe_item(items, values["item_row"][row_index])
    yield Violation(
        column.name,
        value,
        f"The coded documents of {item!r} cannot be a random sample: {column.name!r} is {value!r} "
        f"for {actual[row_index]:.0%} of them, but for {expected[row_index]:.0%} of all documents.",
        f"If you sampled within each group, pass by={column.name!r}. If the column only marks the "
        f"sample, drop it from the results. {SAMPLE_PROB_HINT} {CLUSTER_HINT}",
    )


def _iter_uncoded_strata(
    columns: Sequence[ColumnSpec],
    counts: CovariateCounts,
    values: AggregateTable,
    items: AggregateTable,
) -> Iterator[Violation]:
    """Find strata that had no probability of being drawn.

    The values are strata if the inverse probabilities of each coded one total exactly its size.
    """
    item_rows = values["item_row"]
    is_coded = values["n_coded"] > 0
    is_exact = np.isclose(values["inverse_prob"], values["n"], SAMPLE_PROB_RELATIVE_TOLERANCE, 0)
    # A stratum that spans several groups may by chance have no coded document in one of them. A
    # group with an exact total shares no stratum, so it says nothing about the others.
    item_indices = items.get_group_indices("item")
    is_inexact = np.bincount(item_rows, is_coded & ~is_exact) > 0
    inexact_counts = np.bincount(item_indices, is_inexact)
    shared_inexact_counts = np.bincount(item_indices, is_inexact & ~items["has_exact_total"])
    is_stratified = (inexact_counts.take(item_indices) == 0) | (
        (shared_inexact_counts.take(item_indices) == 0) & ~items["has_exact_total"]
    )
    uncoded_proportions = np.bincount(item_rows, values["n"] * ~is_coded) / items["n"]
    is_large = uncoded_proportions * items["n_coded"] >= _MIN_EXPECTED_STRATUM_COUNT
    names = [column.name for column in columns]
    for item_row in np.flatnonzero(is_stratified & is_large):
        uncoded_strata = values.filter((item_rows == item_row) & ~is_coded)
        examples = uncoded_strata.get_key_examples(*counts.aliases)
        _, item = describe_item(items, item_row)
        yield Violation(
            names[0],
            examples[0],
            f"The sample of {item!r} is stratified by {format_values(names)}, but has no coded "
            f"document for {format_values(examples)}: {uncoded_proportions[item_row]:.0%} of the "
            "corpus.",
            "Code documents of every stratum, or drop the uncoded strata from the results.",
        )


def _iter_whole_clusters(
    sample: CodedSample,
    column: ColumnSpec,
    values: AggregateTable,
    items: AggregateTable,
    column_count: int,
) -> Iterator[Violation]:
    """Find a column whose values are each coded completely or not at all."""
    item_rows = values["item_row"]
    is_coded = values["n_coded"] > 0
    is_whole = np.bincount(item_rows, is_coded & (values["n_coded"] < values["n"])) == 0
    cluster_counts = np.bincount(item_rows, is_coded)
    probabilities = items["n_coded"] / items["n"]
    if "sample_prob" in sample.coded:
        offsets = sample.coded.get_group_offsets(*items.keys)
        max_probabilities = np.maximum.reduceat(sample.coded["sample_prob"], offsets)
        probabilities = np.maximum(probabilities, max_probabilities)
    # Each document after the first of its cluster would have had to be drawn by chance.
    exponents = -np.log(probabilities) * (items["n_coded"] - cluster_counts) * is_whole
    for item_row in np.flatnonzero(is_significant(exponents, column_count)):
        cluster_count = int(cluster_counts[item_row])
        _, item = describe_item(items, item_row)
        yield Violation(
            column.name,
            cluster_count,
            f"The coded documents of {item!r} were not drawn independently: they are all the "
            f"documents of {format_count(cluster_count, 'value')} of {column.name!r}.",
            f"If you sampled those as clusters, pass cluster={column.name!r}.",
        )
