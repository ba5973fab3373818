"""Agreement between the model and the coders, on the coded requests only."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame, TableT
from fig_frames._engine import AggregateTable, merge_tables
from fig_frames._items.exclusion_warnings import warn_if_many_failed
from fig_frames._items.truth.balance_tests import warn_if_not_random
from fig_frames._items.truth.coded_sample import CodedSample
from fig_frames._labels.label_encoder import LabelEncoder
from fig_frames._stats.estimators import Estimate, apply_variance_floor, estimate_ratio
from fig_frames._stats.inference import Interval, IntervalOptions, Statistic
from fig_frames._stats.interrater import AgreementBootstrap, ClusteredCells
from fig_frames._stats.ranking import compute_weighted_auc
from fig_frames._stats.sampling_units import RatioDenominator, SamplingUnits
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.formatting import format_count
from fig_frames._utils.typing import Array

_MAX_CONFUSION_CELLS = 20_000_000
_FAILED = -1
"""The winner of a failed request. An off-label answer has the index after the last label."""


@dataclass(frozen=True, repr=False, eq=False)
class AgreementTables(Generic[TableT]):
    """The tables and counts of a ``SampleValidation``."""

    agreement: TableT
    """Per item: ``agreement``, ``kappa`` and ``alpha`` with bounds, an error and counts."""
    labels: TableT
    """Per item and label: ``precision``, ``recall``, ``f1``, ``auc`` and the coder's ``n``."""
    confusion: TableT
    """Per item, coder's ``label`` and model's ``winner``: ``n``, and if weighted ``share``."""
    coders: TableT | None
    """Per item: ``model_alpha``, ``coder_alpha``, their ``gap`` with bounds, and ``n``."""
    n: int
    """The number of coded requests that were compared, which excludes the failed ones."""
    n_no_winner: int
    """The number of coded requests that failed, or whose answer is off-label."""


def compute_agreement_tables(
    sample: CodedSample, level: str | None, interval_options: IntervalOptions
) -> AgreementTables:
    """Compare the model with each coder. ``level`` is "nominal", "ordinal", or None to infer it."""
    codebook = sample.query.codebook
    is_ordinal = np.array([_is_ordinal(encoder, level) for encoder in codebook.encoders])
    label_orders = [
        encoder.get_ordinal_order() if is_ordinal_item else encoder.display_order
        for encoder, is_ordinal_item in zip(codebook.encoders, is_ordinal, strict=True)
    ]
    failed_count = _count_failed_requests(sample)
    warn_if_not_random(sample)

    comparisons = _list_comparisons(sample)
    if len(comparisons) * codebook.max_label_count**2 > _MAX_CONFUSION_CELLS:
        raise ValueError(
            f"{len(comparisons):,} confusion tables of "
            f"{format_count(codebook.max_label_count, 'label')} would have over "
            f"{_MAX_CONFUSION_CELLS:,} rows. Pass fewer items per call, or the coders' majority "
            "label."
        )
    labels = _prepare_labels(sample.labels, comparisons, label_orders, is_ordinal)
    compared_labels = labels.filter(labels["winner"] != _FAILED)
    comparisons = _add_confusion_tables(comparisons, compared_labels)

    agreement = _compute_overall_agreement(
        comparisons, compared_labels, is_ordinal, interval_options
    )
    no_winner_rows = labels["comparison_index"][np.isnan(sample.labels["winner"])]
    agreement = agreement.with_columns(
        n_no_winner=np.bincount(no_winner_rows, minlength=len(comparisons))
    )
    has_coders = "coder" in labels.keys
    return AgreementTables(
        agreement=agreement.to_result_frame(sample.query.library),
        labels=_build_label_frame(sample, comparisons, compared_labels, label_orders),
        confusion=_build_confusion_frame(sample, comparisons, label_orders),
        coders=_build_coder_frame(sample, labels, is_ordinal, interval_options)
        if has_coders
        else None,
        n=len(sample.coded) - failed_count,
        n_no_winner=int(np.isnan(sample.coded["winner"]).sum()),
    )


def _is_ordinal(encoder: LabelEncoder, level: str | None) -> bool:
    if level is None:
        return bool(encoder.scores) and len(encoder) > 2
    return level == "ordinal"


def _count_failed_requests(sample: CodedSample) -> int:
    """Count the coded requests that failed, and warn if they are many."""
    counts = sample.coded.select("n").with_additive_columns(n_ok=1 * (sample.coded["is_ok"] == 1))
    counts = counts.aggregate_by(*sample.query.item_key_aliases)
    warn_if_many_failed(counts, "coded requests failed and are excluded")
    return counts.sum_column("n") - counts.sum_column("n_ok")


def _list_comparisons(sample: CodedSample) -> AggregateTable:
    """Return one row per group, item and coder. An uncoded item is paired with all coders."""
    items = sample.query.codebook.sort_by_item(sample.corpus.select())
    labels = sample.labels
    if "coder" not in labels.keys:
        return items
    coded_items = labels.select_distinct(*items.keys, "coder")
    uncoded_items = items.select().filter(~items.is_in(coded_items.aggregate_by(*items.keys)))
    all_coders = labels.select_distinct("coder").keys["coder"]
    uncoded_items = uncoded_items.unpivot_axis("coder", all_coders)
    return items.join_one_to_many(merge_tables([coded_items, uncoded_items]))


def _prepare_labels(
    labels: AggregateTable,
    comparisons: AggregateTable,
    label_orders: list[list[int]],
    is_ordinal: Array,
) -> AggregateTable:
    """Index ``label``, ``winner`` and ``p`` by rank in the item's label order, and not by code.

    Adds the columns ``comparison_index``, ``weight`` and the ``squared_error`` of ``p``.
    """
    label_count = len(labels["p"])
    item_indices = labels["item_index"]
    # Both have shape (n_items, n_labels).
    code_by_rank = np.array([[*order, *range(len(order), label_count)] for order in label_orders])
    rank_by_code = code_by_rank.argsort()
    label_ranks = rank_by_code[item_indices, labels["label"].astype(np.intp)]
    is_ok = labels["is_ok"] == 1
    has_winner = ~np.isnan(labels["winner"])
    winner_ranks = np.where(is_ok, label_count, _FAILED)
    winner_codes = labels["winner"][has_winner].astype(np.intp)
    winner_ranks[has_winner] = rank_by_code[item_indices[has_winner], winner_codes]

    probabilities = np.take_along_axis(labels["p"], code_by_rank[item_indices].T, axis=0)
    errors = probabilities - (label_ranks == np.arange(label_count)[:, None])
    # The errors of the cumulative probabilities give the ranked probability score.
    errors = np.where(is_ordinal[item_indices], errors.cumsum(axis=0), errors)

    # The compared weights have a mean of 1, so that equal probabilities give plain counts.
    comparison_indices = labels.get_row_indexer(comparisons)
    weights = labels["inclusion_prob"].max(initial=0) / labels["inclusion_prob"]
    mean_weights = divide_or_nan(
        np.bincount(comparison_indices, weights * is_ok), np.bincount(comparison_indices, is_ok)
    )
    weights /= mean_weights.take(comparison_indices)
    return labels.with_columns(
        label=label_ranks,
        winner=winner_ranks,
        p=probabilities,
        squared_error=(errors**2).sum(axis=0),
        comparison_index=comparison_indices,
        weight=weights,
    )


def _add_confusion_tables(comparisons: AggregateTable, labels: AggregateTable) -> AggregateTable:
    """Add ``n``, ``weight`` and ``squared_weight``, and the weighted ``squared_error``.

    The first three have shape (n_labels + 1, n_labels + 1, n_comparisons): the coder's label, and
    then the model's. The additional label is for off-label answers.
    """
    label_count = len(labels["p"]) + 1
    shape = (label_count, label_count, len(comparisons))
    comparison_indices = labels["comparison_index"]
    cells = np.ravel_multi_index((labels["label"], labels["winner"], comparison_indices), shape)

    def sum_by_cell(values: Array | None) -> Array:
        return np.bincount(cells, values, np.prod(shape)).reshape(shape)

    weights = labels["weight"]
    weighted_errors = weights * labels["squared_error"]
    return comparisons.with_columns(
        n=sum_by_cell(None),
        weight=sum_by_cell(weights),
        squared_weight=sum_by_cell(weights * weights),
        squared_error=np.bincount(comparison_indices, weighted_errors, len(comparisons)),
    )


def _estimate_percent_agreement(weights: Array, squared_weights: Array) -> Estimate:
    """Estimate the weighted proportion on the diagonal of each confusion table."""
    total = weights.sum(axis=(0, 1))
    squared_total = squared_weights.sum(axis=(0, 1))
    proportion = divide_or_nan(weights.trace(), total)
    squared_agreeing = squared_weights.trace()
    squared_disagreeing = squared_total - squared_agreeing
    squared_residuals = (
        squared_agreeing * (1 - proportion) ** 2 + squared_disagreeing * proportion**2
    )
    return Estimate(
        proportion,
        extra_variance=divide_or_nan(squared_residuals, total**2),
        limits=(0, 1),
        max_effective_size=divide_or_nan(total**2, squared_total),
    )


def _estimate_clustered_agreement(labels: AggregateTable, comparison_count: int) -> Estimate:
    """Estimate the proportion of agreements with the jackknife over clusters."""
    weights = labels["weight"]
    table = labels.select().with_keys(
        {"comparison": labels["comparison_index"], "cluster": labels.keys["cluster"]}
    )
    table = table.with_additive_columns(
        weight=weights, agreeing_weight=weights * (labels["label"] == labels["winner"])
    )
    table = table.aggregate_by("comparison", "cluster")
    units = SamplingUnits(table, ["comparison"], ["cluster"])
    estimate = estimate_ratio(table["agreeing_weight"], RatioDenominator(units, table["weight"]))
    coded_comparisons = table.select_distinct("comparison").with_columns(
        value=estimate.value,
        degrees_of_freedom=np.asarray(estimate.degrees_of_freedom),
        variance=estimate.compute_variance(),
    )
    result = AggregateTable.from_keys(comparison=np.arange(comparison_count)).join(
        coded_comparisons
    )
    return Estimate(
        result["value"], result["degrees_of_freedom"], extra_variance=result["variance"]
    )


def _split_rows(group_indices: Array, group_count: int) -> list[Array]:
    """Return the row indices of each group."""
    group_sizes = np.bincount(group_indices, minlength=group_count)
    return np.split(group_indices.argsort(), group_sizes.cumsum()[:-1])


def _split_clustered_cells(
    labels: AggregateTable, comparison_count: int
) -> Sequence[ClusteredCells | None]:
    """Return the documents of each comparison, or None for each if there are no clusters."""
    if "cluster" not in labels.keys or not len(labels):
        return [None] * comparison_count
    cells = labels["label"] * (len(labels["p"]) + 1) + labels["winner"]
    cluster_indices = labels.get_group_indices("cluster")
    return [
        ClusteredCells(cells[rows], cluster_indices[rows], labels["weight"][rows])
        for rows in _split_rows(labels["comparison_index"], comparison_count)
    ]


def _compute_overall_agreement(
    comparisons: AggregateTable,
    labels: AggregateTable,
    is_ordinal_item: Array,
    interval_options: IntervalOptions,
) -> AggregateTable:
    weights = comparisons["weight"]
    squared_weights = comparisons["squared_weight"]
    is_ordinal = is_ordinal_item.take(comparisons["item_index"])
    clusters = _split_clustered_cells(labels, len(comparisons))
    bootstrap = AgreementBootstrap(interval_options)
    estimates = [
        bootstrap.estimate_agreement(
            weights[..., index], squared_weights[..., index], is_ordinal[index], clusters[index]
        )
        for index in range(len(comparisons))
    ]
    kappa, alpha = np.stack(estimates, axis=-1)
    agreement = _estimate_percent_agreement(weights, squared_weights)
    if "cluster" in labels.keys and len(labels):
        agreement = apply_variance_floor(
            agreement, _estimate_clustered_agreement(labels, len(comparisons))
        )
    statistics: dict[str, Statistic] = {
        "agreement": agreement,
        "kappa": Interval(*kappa),
        "alpha": Interval(*alpha),
    }
    mean_error = divide_or_nan(comparisons["squared_error"], weights.sum(axis=(0, 1)))
    if not is_ordinal_item.all():
        statistics["brier"] = np.where(is_ordinal, np.nan, mean_error)
    if is_ordinal_item.any():
        statistics["rps"] = np.where(is_ordinal, mean_error, np.nan)
    statistics["n"] = comparisons["n"].sum(axis=(0, 1))
    columns = IntervalOptions(interval_options.level).compute_columns(statistics)
    return comparisons.select().with_columns(**columns)


def _build_label_frame(
    sample: CodedSample,
    comparisons: AggregateTable,
    labels: AggregateTable,
    label_orders: list[list[int]],
) -> ResultFrame:
    weights = comparisons["weight"]
    true_positives = np.einsum("iik->ik", weights)[:-1]
    coder_totals = weights.sum(axis=1)[:-1]
    model_totals = weights.sum(axis=0)[:-1]
    columns = {
        "precision": divide_or_nan(true_positives, model_totals),
        "recall": divide_or_nan(true_positives, coder_totals),
        "f1": divide_or_nan(2 * true_positives, coder_totals + model_totals),
        "auc": _compute_one_vs_rest_auc(labels, len(comparisons)),
        "n": comparisons["n"].sum(axis=1)[:-1],
    }
    table = comparisons.select("item_index").with_columns(**columns)
    table = sample.query.codebook.unpivot_ordered_labels(table, label_orders)
    return table.to_result_frame(sample.query.library, list(columns))


def _compute_one_vs_rest_auc(labels: AggregateTable, comparison_count: int) -> Array:
    """Compute the weighted AUC of each label's probability, as shape (n_labels, n_comparisons)."""
    label_count = len(labels["p"])
    label_ranks = np.arange(label_count)[:, None]
    curve_indices = labels["comparison_index"] * label_count + label_ranks
    auc = compute_weighted_auc(
        labels["p"].ravel(),
        (labels["label"] == label_ranks).ravel(),
        np.tile(labels["weight"], label_count),
        curve_indices.ravel(),
        comparison_count * label_count,
    )
    return auc.reshape(-1, label_count).T


def _build_confusion_frame(
    sample: CodedSample, comparisons: AggregateTable, label_orders: list[list[int]]
) -> ResultFrame:
    codebook = sample.query.codebook
    weights = comparisons["weight"]
    proportions = divide_or_nan(weights, weights.sum(axis=1).sum(axis=0))
    table = comparisons.select("item_index").with_columns(
        n=comparisons["n"][:-1, :-1], share=proportions[:-1, :-1]
    )
    table = codebook.unpivot_ordered_labels(table, label_orders)
    table = codebook.unpivot_ordered_labels(table, label_orders, "winner")
    is_weighted = np.ptp(sample.labels["inclusion_prob"]) > 0
    return table.to_result_frame(sample.query.library, ["n", "share"] if is_weighted else ["n"])


def _build_coder_frame(
    sample: CodedSample,
    labels: AggregateTable,
    is_ordinal: Array,
    interval_options: IntervalOptions,
) -> ResultFrame:
    """Compare the model's alpha with the coders to the coders' alpha with each other."""
    items = sample.query.codebook.sort_by_item(sample.corpus.select())
    votes = 1 * (labels["label"] == np.arange(len(labels["p"]) + 1)[:, None])
    documents = labels.select().with_additive_columns(
        votes=votes, winner=labels["winner"], weight=1 / labels["inclusion_prob"]
    )
    documents = documents.aggregate_by(*items.keys, *sample.query.cluster_aliases, "id")
    # The winner and the weight were summed once for each of the document's coders.
    coder_counts = documents["votes"].sum(axis=0)
    winners = documents["winner"] // coder_counts
    weights = documents["weight"] / coder_counts

    item_rows = documents.get_row_indexer(items)
    document_counts = np.bincount(item_rows, minlength=len(items))
    mean_weights = divide_or_nan(np.bincount(item_rows, weights, len(items)), document_counts)
    weights /= mean_weights.take(item_rows)

    bootstrap = AgreementBootstrap(interval_options)
    documents_by_item = _split_rows(item_rows, len(items))
    cluster_indices = documents.get_group_indices("cluster") if "cluster" in labels.keys else None
    estimates = [
        bootstrap.estimate_coder_gap(
            documents["votes"].T[rows],
            winners[rows],
            weights[rows],
            is_ordinal[item_index],
            None if cluster_indices is None else cluster_indices[rows],
        )
        for item_index, rows in zip(items["item_index"], documents_by_item, strict=True)
    ]
    model_alpha, coder_alpha, *gap = np.transpose(estimates)
    statistics = {
        "model_alpha": model_alpha,
        "coder_alpha": coder_alpha,
        "gap": Interval(*gap),
        "n": document_counts,
    }
    columns = IntervalOptions(interval_options.level).compute_columns(statistics)
    return items.select().with_columns(**columns).to_result_frame(sample.query.library)
