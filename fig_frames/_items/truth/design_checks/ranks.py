"""Tests that the coded documents are spread evenly over each ordering of the corpus."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fig_frames._engine import AggregateTable
from fig_frames._engine.windows.key_ranks import compute_key_ranks
from fig_frames._items.truth.coded_sample import CodedSample
from fig_frames._items.truth.design_checks.violation import (
    CLUSTER_HINT,
    SAMPLE_PROB_HINT,
    Violation,
    describe_item,
)
from fig_frames._items.truth.significance import is_significant
from fig_frames._utils.typing import Array

_TESTS_PER_ITEM = 20
"""At most five orderings, each with two sides of the distribution function and two ends."""
_EQUAL_WEIGHT_TOLERANCE = 1e-3
_REDRAW_HINT = (
    "Code the documents that coding_sample() draws. If you sampled within groups, or the corpus "
    f"grew after the draw, pass the column of the groups or waves as by=. {SAMPLE_PROB_HINT} "
    f"{CLUSTER_HINT}"
)


class _Ordering(NamedTuple):
    """The coded units' positions in one ordering of their group's documents."""

    description: str
    hint: str
    units: AggregateTable
    """Has ``weight``, and ``size``: the number of documents in the unit."""
    ranks: Array
    """The rank of each unit's last document, starting at 1."""


def iter_rank_violations(
    sample: CodedSample, units: AggregateTable, items: AggregateTable
) -> Iterator[Violation]:
    """Compare the weighted distribution of the coded documents' ranks with the uniform one."""
    has_equal_weights = items["min_size"] > (1 - _EQUAL_WEIGHT_TOLERANCE) * items["n_coded"]
    for ordering in _iter_orderings(sample, units):
        item_rows = ordering.units.get_row_indexer(items)
        order = np.lexsort((ordering.ranks, item_rows))
        item_rows = item_rows[order]
        offsets = item_rows.searchsorted(np.arange(len(items)))
        weights = ordering.units["weight"][order]
        corpus_sizes = items["n"].take(item_rows)
        upper_fractions = ordering.ranks[order] / corpus_sizes
        lower_fractions = upper_fractions - ordering.units["size"][order] / corpus_sizes
        # The weights of each item total 1.
        upper_weights = weights.cumsum() - item_rows
        lower_weights = upper_weights - weights
        distances = np.maximum(upper_weights - upper_fractions, lower_fractions - lower_weights)

        # This is the Dvoretzky-Kiefer-Wolfowitz bound of the Kolmogorov-Smirnov statistic.
        exponents = 2 * items["kish_size"] * np.maximum.reduceat(distances, offsets) ** 2
        # That has little power at the ends, where n equally likely documents all lie in a given
        # fraction of the corpus with a probability of at most fraction**n.
        fractions = np.minimum(
            np.maximum.reduceat(upper_fractions, offsets), 1 - lower_fractions[offsets]
        )
        end_exponents = -np.log(fractions) * items["n_coded"] * has_equal_weights
        is_violation = is_significant(np.maximum(exponents, end_exponents), _TESTS_PER_ITEM)
        if not is_violation.any():
            continue

        item_row = int(is_violation.argmax())
        index = np.where(item_rows == item_row, distances, -1).argmax()
        if upper_weights[index] - upper_fractions[index] == distances[index]:
            imbalance = f"first {upper_fractions[index]:.0%} has {upper_weights[index]:.0%}"
        else:
            imbalance = f"last {1 - lower_fractions[index]:.0%} has {1 - lower_weights[index]:.0%}"
        name, item = describe_item(items, item_row)
        description = (
            f"The coded documents of {item!r} cannot be a random sample: with the corpus "
            f"{ordering.description}, its {imbalance} of the sample."
        )
        yield Violation(name, item, description, ordering.hint)


def _iter_orderings(sample: CodedSample, units: AggregateTable) -> Iterator[_Ordering]:
    query = sample.query
    if query.cluster_aliases:
        name = query.columns["cluster"].name
        yield _Ordering(f"sorted by {name!r}", _REDRAW_HINT, units, _rank_clusters(sample, units))
        size_hint = (
            "If you coded only some documents of each cluster, add a column sample_prob to truth: "
            "the cluster's inclusion probability times the coded fraction of its documents."
        )
        size_ranks = _rank_clusters(sample, units, "n")
        yield _Ordering(f"sorted by the size of its {name!r}", size_hint, units, size_ranks)

    documents = sample.coded.select("weight").with_columns(size=sample.coded["n"])
    columns = {alias: query.columns[alias] for alias in (*query.by_aliases, "id")}
    ranks = compute_key_ranks(query.source, columns, documents)
    if (ranks.partition_sizes != documents.join(sample.corpus.select("n"))["n"]).any():
        # The items cover different documents, so each needs its own ranks.
        ranks = compute_key_ranks(
            query.source, {"item": query.columns["item"]} | columns, documents
        )
    id_name = columns["id"].name
    for description, document_ranks in (
        (f"sorted by {id_name!r}", ranks.by_value),
        (f"sorted by the length and then the value of {id_name!r}", ranks.by_length),
        ("in row order", ranks.by_row),
    ):
        if document_ranks is not None:
            yield _Ordering(description, _REDRAW_HINT, documents, document_ranks)


def _rank_clusters(sample: CodedSample, units: AggregateTable, *sort_columns: str) -> Array:
    """Count the documents up to each coded cluster, in order of ``sort_columns`` and then ID."""
    clusters = sample.clusters
    group_indices = clusters.get_group_indices(*sample.query.item_key_aliases)
    order = np.lexsort([*(clusters[name] for name in reversed(sort_columns)), group_indices])
    group_offsets = sample.corpus["n"].cumsum() - sample.corpus["n"]
    ranks = np.empty(len(clusters), np.int64)
    ranks[order] = clusters["n"].take(order).cumsum() - group_offsets.take(group_indices)
    return ranks.take(units["cluster_index"])
