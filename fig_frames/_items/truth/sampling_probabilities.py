"""The inclusion probability of every document, inferred from those of the coded documents."""

import numpy as np

from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._contracts.exceptions import TruthWarning, emit_warning
from fig_frames._engine import AggregateTable, GroupBy, QueryPlan, execute_plan
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.truth.blanks import count_rows, has_many_blanks
from fig_frames._items.truth.coded_sample import CodedSample
from fig_frames._items.truth.covariates import build_covariate_aliases, find_covariates, find_strata
from fig_frames._items.truth.design_checks.drawn_requests import select_drawn_blanks
from fig_frames._items.truth.matcher import SAMPLE_PROB_RELATIVE_TOLERANCE
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array


def compute_sampling_probabilities(
    sample: CodedSample, documents: AggregateTable, coded_document_indices: Array
) -> Array:
    """Compute the probability with which each of ``documents`` was coded.

    Without a ``sample_prob`` column, it is the coded proportion of the document's group. With one,
    an uncoded document gets the value that all coded documents of its stratum share, or else NaN.
    If drawn documents are blank, all values are reduced by the coded proportion of their group.
    ``coded_document_indices`` has the index in ``documents`` of each row of ``sample.coded``.
    """
    _warn_if_items_unevenly_coded(sample)
    coded = sample.coded
    group_indices = documents.get_group_indices(*sample.query.by_aliases)
    group_sizes = np.bincount(group_indices)
    if "sample_prob" not in coded:
        coded_counts = np.bincount(
            group_indices.take(np.unique(coded_document_indices)), minlength=len(group_sizes)
        )
        return np.where(coded_counts, coded_counts / group_sizes, np.nan).take(group_indices)

    coded_probabilities = coded["sample_prob"]
    probabilities = np.full(len(documents), np.nan)
    probabilities[coded_document_indices] = coded_probabilities
    is_conflicting = ~_is_close(probabilities.take(coded_document_indices), coded_probabilities)
    if is_conflicting.any():
        ids = coded.filter(is_conflicting).get_key_examples("id")
        message = (
            "The result has one sample_prob per document, but its value differs between the items "
            f"of {format_values(ids)}. Call as_wide() separately for each item."
        )
        raise sample.query.source.build_error(message, "sample_prob", "sample_prob", ids)

    stratum_columns = find_strata(sample, find_covariates(sample))
    if stratum_columns:
        group_indices = _get_stratum_indices(sample.query, documents, stratum_columns)
    coded_group_indices = group_indices.take(coded_document_indices)
    group_probabilities = np.full(group_indices.max() + 1, np.nan)
    group_probabilities[coded_group_indices] = coded_probabilities
    is_different = ~_is_close(group_probabilities.take(coded_group_indices), coded_probabilities)
    group_probabilities[coded_group_indices[is_different]] = np.nan
    is_coded = ~np.isnan(probabilities)
    coded_weights = np.where(is_coded, 1 / probabilities, 0)
    probabilities = np.where(is_coded, probabilities, group_probabilities.take(group_indices))
    probabilities *= _compute_coded_proportions(sample, documents, coded_weights)
    return probabilities


def _compute_coded_proportions(
    sample: CodedSample, documents: AggregateTable, coded_weights: Array
) -> Array:
    """Compute the weighted proportion of each group's drawn documents that have a label.

    One factor per group keeps the weights proportional to those of ``prevalence``, and restores
    their total. ``coded_weights`` is ``1 / sample_prob``, or 0 for an uncoded document. It and the
    result have shape (len(documents),).
    """
    blanks = select_drawn_blanks(sample)
    blank_weights = np.zeros(len(documents))
    document_keys = documents.select().select_keys(*sample.query.by_aliases, "id")
    blank_weights[blanks.get_row_indexer(document_keys)] = 1 / blanks["sample_prob"]
    group_indices = documents.get_group_indices(*sample.query.by_aliases)
    coded_totals = np.bincount(group_indices, coded_weights)
    drawn_totals = np.bincount(
        group_indices, np.where(coded_weights > 0, coded_weights, blank_weights)
    )
    proportions = coded_totals / np.where(coded_totals > 0, drawn_totals, np.nan)
    return np.asarray(proportions.take(group_indices))


def _warn_if_items_unevenly_coded(sample: CodedSample) -> None:
    """Warn if an item is blank in many documents that have a label for another item."""
    blanks = sample.blank_requests
    if not len(blanks):
        return
    blanks = blanks.filter(
        blanks.is_in(sample.coded.select_distinct(*sample.query.by_aliases, "id"))
    )
    items = sample.coded.select("n").aggregate_by(*sample.query.item_key_aliases)
    blank_counts = count_rows(blanks, items)
    items = items.with_columns(blank_count=blank_counts, row_count=items["n"] + blank_counts)
    items = items.filter(has_many_blanks(items))
    if len(items):
        emit_warning(
            "The result has one sample_prob per document, which is too high for "
            f"{format_values(items.get_key_examples())}, because many coded documents have a blank "
            "label there. Filter the results to one item, and call as_wide() for each.",
            TruthWarning,
        )


def _get_stratum_indices(
    query: RequestQuery, documents: AggregateTable, stratum_columns: list[ColumnSpec]
) -> Array:
    """Return the index of each document's combination of group and ``stratum_columns``."""
    covariates = build_covariate_aliases(stratum_columns)
    columns = {alias: query.columns[alias] for alias in (*query.by_aliases, "id")} | covariates
    (table,) = execute_plan(query.original_source, QueryPlan(columns, [GroupBy(list(columns))]))
    table = table.with_columns(
        stratum_index=table.get_group_indices(*query.by_aliases, *covariates)
    )
    document_aliases = [*query.by_aliases, "id"]
    table = table.take(table.get_group_offsets(*document_aliases)).select_keys(*document_aliases)
    return documents.join(table)["stratum_index"]


def _is_close(left: Array, right: Array) -> Array:
    return np.isclose(left, right, rtol=SAMPLE_PROB_RELATIVE_TOLERANCE, atol=0)
