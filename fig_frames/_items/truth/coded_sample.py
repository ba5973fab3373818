"""The coded sample, joined to the model's answers and to the totals of its corpus."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fig_frames._engine import (
    AggregateTable,
    Aggregation,
    ColumnAlias,
    ColumnMapping,
    GroupBy,
    LookupJoin,
    aggregate_count,
    aggregate_max,
    aggregate_sum,
    get_indexed_columns,
)
from fig_frames._items.aggregations import (
    aggregate_successes,
    aggregate_wins,
)
from fig_frames._items.codebook import Codebook
from fig_frames._items.request_expressions import get_label_weights, renormalize_weight
from fig_frames._items.request_query import ItemConstants, RequestQuery
from fig_frames._items.truth.matcher import TruthMatcher
from fig_frames._items.truth.parser import TruthTable, parse_truth_frame
from fig_frames._sources.base import Frame
from fig_frames._utils.expressions import compute_row_sum, fill_null, is_null, where


class CodedSample(NamedTuple):
    """The tables from which every statistic of the coded sample is computed.

    ``p`` is the model's value and ``y`` the coders'. Both are in [0, 1], with shape
    (n_labels, n_rows). For an item that uses scores, the first row is the score, scaled from 0 at
    the lowest to 1 at the highest, and the other rows are 0.
    """

    query: RequestQuery
    uses_scores: Sequence[bool]
    """One value per item."""
    lookup: LookupJoin
    """Adds the column that ``is_coded_request`` reads."""
    corpus: AggregateTable
    """Per group and item: ``n_ok``, ``n_won``, sums of ``p``, ``p_winner`` and their squares."""
    clusters: AggregateTable
    """The same per cluster, if there are any."""
    answers: AggregateTable
    """Per coded request, or per request: ``is_ok``, ``p``, ``winner`` and its ``p_winner``."""
    documents: AggregateTable
    """With ``all_documents``, per document: ``coded_count``, the number of its requests that are
    coded in any group. Otherwise it has no keys."""
    labels: AggregateTable
    """Per label that a coder gave: its request's answer, ``label`` and ``inclusion_prob``."""
    coded: AggregateTable
    """Per group, item, cluster and coded document: its answer, ``answer_index``, ``y``, any
    ``sample_prob``, the ``truth_row_index`` of its first label, and the inverse-probability
    ``weight``, which totals 1 per group and item."""
    blank_requests: AggregateTable
    """Per group, item and document that has only blank labels: ``sample_prob``, or NaN."""
    ignored_checks: Collection[str]
    """The codes in the parameter ``ignore_checks``."""
    truth: TruthTable


def join_truth(
    query: RequestQuery,
    truth: Frame,
    column_keywords: Mapping[str, Any],
    uses_scores: Sequence[bool] = (),
    all_answers: bool = False,
    all_documents: bool = False,
    ignored_checks: Collection[str] = (),
) -> CodedSample:
    """Scan the results once, and match the labels of ``truth`` to their requests.

    Only aggregates and the coded requests are collected into memory. ``all_answers`` adds the
    other requests, and ``all_documents`` the keys of every document.
    """
    truth_table = parse_truth_frame(truth, query, column_keywords)
    return join_truth_table(
        query, truth_table, uses_scores, all_answers, all_documents, ignored_checks
    )


def join_truth_table(
    query: RequestQuery,
    truth: TruthTable,
    uses_scores: Sequence[bool] = (),
    all_answers: bool = False,
    all_documents: bool = False,
    ignored_checks: Collection[str] = (),
) -> CodedSample:
    """Join a ``truth`` frame that is already parsed, as ``join_truth`` does."""
    matcher = TruthMatcher(truth, query)
    item_aliases = query.item_key_aliases
    uses_scores = uses_scores or [False] * len(query.codebook.encoders)
    item_constants = _build_item_constants(query.codebook, uses_scores)
    answer_filter = None if all_answers else is_coded_request
    group_bys = [
        GroupBy([*item_aliases, *query.cluster_aliases], _aggregate_corpus),
        GroupBy(query.get_request_aliases(), _aggregate_answer, answer_filter),
    ]
    if all_documents:
        group_bys.append(GroupBy(query.get_document_aliases(), _aggregate_coded_count))
    clusters, answers, *document_tables = query.compute_aggregates(
        *group_bys,
        item_constants=item_constants,
        lookups=[matcher.lookup],
        projections=[*query.winner_projections, _project_model_values],
    )
    documents = document_tables[0] if all_documents else AggregateTable.from_keys()
    query.validate_one_value_per_document(documents if all_documents else answers)
    corpus = clusters.aggregate_by(*item_aliases)

    coded_answers = answers.with_columns(answer_index=np.arange(len(answers)))
    coded_answers = coded_answers.filter(answers["coded_count"])
    truth_labels, blank_requests = matcher.match_labels(coded_answers, corpus)
    has_sample_prob = "sample_prob" in truth_labels
    inclusion_probs = truth_labels["sample_prob"] if has_sample_prob else np.ones(len(truth_labels))
    truth_labels = truth_labels.select("label", "item_index", "truth_row_index")
    truth_labels = truth_labels.with_columns(inclusion_prob=inclusion_probs)

    coded_answers = coded_answers.select_keys(*item_aliases, *query.cluster_aliases, "id")
    coded_answers = coded_answers.sort_by_keys()
    labels = coded_answers.join_one_to_many(truth_labels)
    labels = labels.filter(~np.isnan(labels["label"]))
    matcher.warn_if_labels_equal_answers(labels)
    coded = _build_coded_table(query, coded_answers, labels, item_constants, has_sample_prob)
    return CodedSample(
        query,
        uses_scores,
        matcher.lookup,
        corpus,
        clusters,
        answers,
        documents,
        labels,
        coded,
        blank_requests,
        ignored_checks,
        truth,
    )


def _build_coded_table(
    query: RequestQuery,
    coded_answers: AggregateTable,
    labels: AggregateTable,
    item_constants: ItemConstants,
    has_sample_prob: bool,
) -> AggregateTable:
    """Build ``CodedSample.coded``."""
    codebook = query.codebook
    votes = 1 * (labels["label"] == np.arange(codebook.max_label_count)[:, None])
    documents = labels.select().with_additive_columns(
        votes=votes, inclusion_prob=labels["inclusion_prob"]
    )
    documents = documents.aggregate_by(*coded_answers.keys)
    coder_counts = documents["votes"].sum(axis=0)
    vote_proportions = documents["votes"] / coder_counts
    inclusion_probs = documents["inclusion_prob"] / coder_counts

    item_indices = codebook.get_item_indices(documents.keys["item"])
    constants = {name: np.take(values, item_indices) for name, values in item_constants.items()}
    y = np.array(_apply_scores(list(vote_proportions), constants))
    weights = documents.select().with_additive_columns(weight=1 / inclusion_probs)
    weight_totals = weights.over(*query.item_key_aliases)["weight"]

    # Every label has the answer of its request.
    first_labels = labels.select(*coded_answers.arrays, "truth_row_index").with_keys({})
    first_labels = first_labels.take(labels.get_group_offsets(*documents.keys))
    coded = documents.select().with_columns(**first_labels.arrays)
    coded = coded.with_additive_columns(n=np.ones(len(coded), np.int64))
    coded = coded.with_columns(y=y, weight=1 / inclusion_probs / weight_totals)
    return coded.with_columns(sample_prob=inclusion_probs) if has_sample_prob else coded


def is_coded_request(request: ColumnMapping) -> Any:
    return request["is_coded"] == 1


def get_score_ranges(codebook: Codebook) -> tuple[Any, Any]:
    """Return each item's lowest score and the width of its scale, or NaN if it has no scores."""
    scores = [encoder.scores or [np.nan] for encoder in codebook.encoders]
    minimums = np.array(list(map(min, scores)))
    maximums = np.array(list(map(max, scores)))
    return minimums, maximums - minimums


def _build_item_constants(
    codebook: Codebook, uses_scores: Sequence[bool]
) -> dict[ColumnAlias, Sequence[float]]:
    # Any fixed prediction keeps the estimator unbiased, so a request without a winner stays in the
    # corpus with a uniform one.
    constants: dict[ColumnAlias, Sequence[float]] = {
        ("uniform_prob", code): [
            (code < len(encoder)) / len(encoder) for encoder in codebook.encoders
        ]
        for code in range(codebook.max_label_count)
    }
    if not any(uses_scores):
        return constants

    minimums, widths = get_score_ranges(codebook)
    scaled_scores = np.zeros((codebook.max_label_count, len(codebook.encoders)))
    for item_index in np.flatnonzero(uses_scores):
        scores = np.subtract(codebook.encoders[item_index].scores or (), minimums[item_index])
        scaled_scores[: len(scores), item_index] = scores / (widths[item_index] or 1)
    constants["uses_proportions"] = [1.0 - item_uses_scores for item_uses_scores in uses_scores]
    for code, label_scores in enumerate(scaled_scores.tolist()):
        constants["score", code] = label_scores
    return constants


def _apply_scores(proportions: list[Any], constants: Mapping[ColumnAlias, Any]) -> list[Any]:
    """Convert each label's proportion to ``p`` or ``y``, as ``CodedSample`` defines them."""
    if "uses_proportions" not in constants:
        return proportions
    pairs = zip(proportions, get_indexed_columns(constants, "score"), strict=True)
    # This is 0 for the items that use proportions, whose scores are all 0.
    expected_score = compute_row_sum([proportion * score for proportion, score in pairs])
    values = [proportion * constants["uses_proportions"] for proportion in proportions]
    values[0] = values[0] + expected_score
    return values


def _project_model_values(request: ColumnMapping) -> ColumnMapping:
    """Add ``("p", label_code)`` and ``p_winner`` to each request."""
    has_no_winner = is_null(request["winner"])
    pairs = zip(
        get_indexed_columns(request, "uniform_prob"), get_label_weights(request), strict=True
    )
    probabilities = [
        where(has_no_winner, uniform_prob, renormalize_weight(request, weight))
        for uniform_prob, weight in pairs
    ]
    columns: dict[ColumnAlias, Any] = {
        "p_winner": fill_null(renormalize_weight(request, request["max_weight"]), 0.5)
    }
    for code, p in enumerate(_apply_scores(probabilities, request)):
        columns["p", code] = p
    return columns


def _aggregate_corpus(request: ColumnMapping) -> dict[ColumnAlias, Aggregation]:
    aggregations: dict[ColumnAlias, Aggregation] = {
        **aggregate_wins(request),
        **aggregate_successes(request),
    }
    for code, p in enumerate(get_indexed_columns(request, "p")):
        aggregations["p", code] = aggregate_sum(p)
        aggregations["p_squared", code] = aggregate_sum(p * p)
    if "uses_proportions" in request:
        answered_score = where(is_null(request["winner"]), 0.0, request["p", 0])
        aggregations["answered_score_sum"] = aggregate_sum(answered_score)
    p_winner = request["p_winner"]
    aggregations["p_winner"] = aggregate_sum(p_winner)
    aggregations["p_winner_squared"] = aggregate_sum(p_winner * p_winner)
    return aggregations


def _aggregate_coded_count(request: ColumnMapping) -> dict[ColumnAlias, Aggregation]:
    return {"coded_count": aggregate_count(is_coded_request(request))}


def _aggregate_answer(request: ColumnMapping) -> dict[ColumnAlias, Aggregation]:
    """Return the values of a single request. Sums are cheaper than maxima, but allow no nulls."""
    aggregations: dict[ColumnAlias, Aggregation] = {
        **_aggregate_coded_count(request),
        "winner": aggregate_max(request["winner"]),
        "p_winner": aggregate_sum(request["p_winner"]),
        "is_ok": aggregate_count(request["is_ok"]),
    }
    for code, p in enumerate(get_indexed_columns(request, "p")):
        aggregations["p", code] = aggregate_sum(p)
    return aggregations
