"""The sample that ``coding_sample`` extends: its validated documents, and their labels."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np

from fig_frames._engine import AggregateTable
from fig_frames._items.auxiliary_frames import (
    align_group_keys,
    create_string_key,
    validate_unique_keys,
)
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.truth.balance_tests import validate_random_sample
from fig_frames._items.truth.coded_sample import CodedSample, join_truth_table
from fig_frames._items.truth.covariates import find_strata
from fig_frames._items.truth.design_checks.violation import IGNORE_HINT, aggregate_units
from fig_frames._items.truth.parser import TruthTable, parse_truth_frame
from fig_frames._sources.base import Frame
from fig_frames._utils.formatting import format_values


class PreviousSample(NamedTuple):
    units: AggregateTable
    """The keys of the drawn documents or clusters, with their groups."""
    labels: AggregateTable
    """The string ``label``, by any groups, ``id``, ``item`` and any ``coder``."""


def parse_previous_sample(
    query: RequestQuery,
    previous: Frame,
    column_keywords: Mapping[str, Any],
    ignored_checks: Collection[str],
) -> PreviousSample:
    """Validate that ``previous`` is a simple random sample of the units of each group."""
    table = parse_truth_frame(previous, query, column_keywords, "previous")
    sample = join_truth_table(query, _mark_all_as_coded(table), ignored_checks=ignored_checks)
    if "random_sample" not in ignored_checks:
        _validate_equal_probabilities(sample)
        _validate_whole_clusters(sample)
    # The probabilities are about to be replaced, so the checks must not rely on them.
    names = [name for name in sample.coded.arrays if name != "sample_prob"]
    validate_random_sample(
        sample._replace(
            coded=sample.coded.select(*names), truth=table._replace(ignores_sample_prob=True)
        )
    )

    labels = table.rows.filter(~np.isnan(table.rows["label"]))
    validate_unique_keys(table.source, labels.aggregate_by(*labels.keys))
    labels = align_group_keys(sample.corpus, labels, table.group_aliases)
    if "coder" in labels.keys:  # `read_coding_sheets` requires this name.
        labels = labels.with_keys({**labels.keys, "coder": labels.keys["coder"].rename("coder")})
    encoders = query.codebook.encoders
    strings = [
        encoders[item_index].labels[int(code)]
        for item_index, code in zip(labels["item_index"], labels["label"], strict=True)
    ]
    label_key = create_string_key(query.columns["label"].name, strings)
    units = sample.coded.select_distinct(*query.cluster_aliases or ["id"], *query.by_aliases)
    return PreviousSample(units, labels.select().with_columns(label=label_key))


def _mark_all_as_coded(table: TruthTable) -> TruthTable:
    """Keep one row per request, with a placeholder label. A blank row was drawn too."""
    aliases = [*table.group_aliases, "id", "item"]
    rows = table.rows.select_keys(*aliases).sort_by_keys()
    rows = rows.take(rows.get_group_offsets(*aliases), is_sorted=True)
    return table._replace(rows=rows.with_columns(label=np.zeros(len(rows))))


def _validate_equal_probabilities(sample: CodedSample) -> None:
    if "sample_prob" not in sample.coded or find_strata(sample, []) is not None:
        return
    probabilities = sample.coded["sample_prob"]
    extremes = [float(probabilities.min()), float(probabilities.max())]
    problem = (
        f"must be constant within each group of `by`; got values from {extremes[0]:.3g} to "
        f"{extremes[1]:.3g}. Include the columns of the previous draw in by=. {IGNORE_HINT}"
    )
    raise sample.truth.build_column_error("sample_prob", problem, "random_sample", extremes)


def _validate_whole_clusters(sample: CodedSample) -> None:
    """Reject a sample of documents, which reaches large clusters more often than small ones."""
    if not sample.query.cluster_aliases:
        return
    units = aggregate_units(sample)
    is_partial = units["n"] < units["size"]
    counts = units.select().with_additive_columns(
        n_partial=1 * is_partial, n_divisible=1 * (units["size"] > 1)
    )
    counts = counts.over(*sample.query.item_key_aliases)
    partial_units = units.filter(is_partial & (2 * counts["n_partial"] > counts["n_divisible"]))
    if not len(partial_units):
        return
    items = partial_units.select_distinct(*sample.query.item_key_aliases).get_key_examples()
    name = sample.query.columns["cluster"].name
    clusters = partial_units.select_distinct("cluster")
    message = (
        f"`previous` must be a sample of whole clusters, but has only some documents for "
        f"{len(clusters):,} values of {name!r}, in {format_values(items)}. Extend it without "
        f"cluster=, or draw a new sample. {IGNORE_HINT}"
    )
    raise sample.truth.source.build_error(
        message, "random_sample", name, clusters.get_key_examples()
    )
