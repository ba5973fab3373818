"""What the checks share: their result, and the sample's precision."""

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from fig_frames._engine import AggregateTable
from fig_frames._items.truth.coded_sample import CodedSample
from fig_frames._items.truth.design_checks.drawn_requests import count_drawn_requests
from fig_frames._utils.typing import Array

_MIN_EQUAL_PROBABILITY_RATIO = 0.8

SAMPLE_PROB_HINT = (
    "If the documents had unequal inclusion probabilities, add a column sample_prob to truth."
)
CLUSTER_HINT = "If you sampled whole threads or authors, pass their column as cluster=."
IGNORE_HINT = 'If the design is as stated, pass ignore_checks="random_sample".'


class Violation(NamedTuple):
    """Evidence against the stated design. ``column`` and ``value`` go into ``failure_cases``."""

    column: Hashable
    value: Any
    description: str
    hint: str


def describe_item(items: AggregateTable, row_index: int | np.intp) -> tuple[Hashable, Any]:
    """Return the name of the item column, and the group and item in one row of ``items``."""
    (key,) = items.take(np.array([row_index])).get_key_examples()
    return items.keys["item"].name, key


def aggregate_units(sample: CodedSample) -> AggregateTable:
    """Return one row per group, item and coded sampling unit: a cluster, or else a document.

    ``n`` counts its coded documents, and ``size`` all its documents. ``weight`` totals 1 per group
    and item, and ``inverse_prob`` sums the inverses of any ``sample_prob``. A cluster also has
    ``cluster_index``, its row in ``sample.clusters``.
    """
    coded = sample.coded
    inverse_probs = 1 / coded["sample_prob"] if "sample_prob" in coded else np.ones(len(coded))
    units = coded.select("n").with_additive_columns(
        weight=coded["weight"], inverse_prob=inverse_probs
    )
    units = units.aggregate_by(
        *sample.query.item_key_aliases, *sample.query.cluster_aliases or ["id"]
    )
    if not sample.query.cluster_aliases:
        return units.with_columns(size=units["n"])
    cluster_indices = units.get_row_indexer(sample.clusters)
    sizes = sample.clusters["n"].take(cluster_indices)
    return units.with_columns(size=sizes, cluster_index=cluster_indices)


def summarize_items(sample: CodedSample, units: AggregateTable) -> AggregateTable:
    """Return ``sample.corpus`` for each group and item with coded documents, with these columns.

    ``n_coded``
        The number of coded documents.
    ``total_weight``, ``max_weight``
        The sum of the inverse probabilities, and the largest contribution of one unit.
    ``kish_size``, ``min_size``
        Kish's effective sample size, and the size if every unit had the largest weight.

    ``coded_proportion``, ``has_exact_total``
        With ``sample_prob``: the proportion of the drawn requests that are coded, and whether their
        inverse probabilities total the group's size, so that it consists of whole strata.

    ``max_weight`` and the sizes allow for units of large weight that a random sample can miss.
    """
    aliases = sample.query.item_key_aliases
    weights = units["inverse_prob"]
    totals = units.select("n").with_additive_columns(weight=weights, squared_weight=weights**2)
    totals = totals.aggregate_by(*aliases)
    items = totals.select().join(sample.corpus)
    total_weights = totals["weight"]
    max_weights = np.maximum.reduceat(weights, units.get_group_offsets(*aliases))
    squared_weights = totals["squared_weight"]

    if "sample_prob" in sample.coded:
        items = _add_drawn_totals(sample, items)
        # A group may by chance have no document of a stratum that it shares with other groups.
        item_indices = items.get_group_indices("item")
        item_max_weights = np.zeros(item_indices.max() + 1)
        np.maximum.at(item_max_weights, item_indices, max_weights * ~items["has_exact_total"])
        scales = np.bincount(item_indices, total_weights) / np.bincount(item_indices, items["n"])
        deficits = scales.take(item_indices) * items["n"] - total_weights
        unseen_weights = np.minimum(item_max_weights.take(item_indices), deficits)
        has_unseen_unit = unseen_weights > max_weights
        squared_weights = squared_weights + 2 * has_unseen_unit * unseen_weights * deficits
        max_weights = np.maximum(max_weights, unseen_weights)

    kish_sizes = total_weights**2 / squared_weights
    min_sizes = total_weights / max_weights
    if sample.query.cluster_aliases:
        kish_limits, min_limits = _compute_cluster_size_limits(sample, units, kish_sizes)
        kish_sizes = np.minimum(kish_sizes, kish_limits)
        min_sizes = np.minimum(min_sizes, min_limits)
        max_weights = np.maximum(max_weights, items["n"] / min_limits)
    return items.with_columns(
        n_coded=totals["n"],
        total_weight=total_weights,
        max_weight=max_weights,
        kish_size=kish_sizes,
        min_size=min_sizes,
    )


def _add_drawn_totals(sample: CodedSample, items: AggregateTable) -> AggregateTable:
    strata = count_drawn_requests(sample)
    strata = strata.with_additive_columns(size=strata["n"] / strata.get_key_values("sample_prob"))
    totals = items.select().join(strata.aggregate_by(*items.keys))
    return items.with_columns(
        coded_proportion=totals["n_coded"] / totals["n"],
        has_exact_total=np.round(totals["size"]) == items["n"],
    )


def _compute_cluster_size_limits(
    sample: CodedSample, units: AggregateTable, kish_sizes: Array
) -> tuple[Array, Array]:
    """Compute ``kish_size`` and ``min_size`` from the sizes of all clusters, coded or not.

    A draw that gives each cluster the same probability usually misses the largest ones, so the
    sample understates its own variance. For any other draw, both limits are infinite.
    """
    aliases = sample.query.item_key_aliases
    cluster_weights = units["weight"] / units["size"]
    coded = units.select().with_additive_columns(
        count=np.ones(len(units)), weight=cluster_weights, squared_weight=cluster_weights**2
    )
    coded = coded.aggregate_by(*aliases)
    cluster_kish_sizes = coded["weight"] ** 2 / coded["squared_weight"]
    has_equal_probs = cluster_kish_sizes >= _MIN_EQUAL_PROBABILITY_RATIO * kish_sizes

    sizes = sample.clusters["n"].astype(float)
    corpus = sample.clusters.select("n").with_additive_columns(
        count=np.ones(len(sizes)), squared_size=sizes**2
    )
    max_sizes = np.maximum.reduceat(sizes, corpus.get_group_offsets(*aliases))
    corpus = coded.select().join(corpus.aggregate_by(*aliases).with_columns(max_size=max_sizes))
    expected_counts = corpus["n"] * coded["count"] / corpus["count"]
    return (
        np.where(has_equal_probs, expected_counts * corpus["n"] / corpus["squared_size"], np.inf),
        np.where(has_equal_probs, expected_counts / corpus["max_size"], np.inf),
    )
