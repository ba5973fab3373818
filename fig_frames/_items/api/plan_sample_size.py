"""``plan_sample_size``: the number of documents to code for an interval of a given width."""

from typing import Literal

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame, to_nullable_integers
from fig_frames._contracts.check_codes import CheckCodes, parse_ignore_checks
from fig_frames._contracts.parameter_validation import (
    validate_choice,
    validate_confidence_level,
    validate_float,
)
from fig_frames._engine import AggregateTable
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.truth.coded_sample import CodedSample, get_score_ranges, join_truth
from fig_frames._items.truth.matcher import select_result_keywords
from fig_frames._items.truth.regression_estimator import estimate_rates, fit_correction
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import returns_frame
from fig_frames._stats.estimators import Estimate
from fig_frames._stats.inference import compute_interval
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.typing import Array


@returns_frame
def plan_sample_size(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    truth: Frame,
    half_width: float,
    value: Literal["rate", "score"] = "rate",
    by: ColumnNames | None = None,
    cluster: str | None = None,
    ci: float = 0.95,
    ignore_checks: CheckCodes = (),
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
    truth_id: str | None = None,
    truth_item: str | None = None,
    truth_label: str | None = None,
    truth_coder: OptionalColumn = AUTO,
    truth_prob: OptionalColumn = AUTO,
) -> ResultFrame:
    """Estimate from a pilot how many documents to code for a half-width of :func:`prevalence`.

    It assumes that the larger sample has the pilot's design: the same proportions of the strata,
    the same clusters' sizes, and as many coders per document.

    Parameters
    ----------
    frame
        The results: one row per document, item and label.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    truth
        The pilot: a coded random sample, as in :func:`prevalence`.
    half_width
        Half of the interval's width. For 3 percentage points on either side, it is 0.03.
    value
        ``"score"`` plans for the mean score, and ``half_width`` is then in the units of the scores.
    by
        A column, or a list of columns, to group by. Each group gets its own sample size.
    cluster
        The column of the authors or threads that were sampled.
    ci
        The confidence level of the interval.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.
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
    truth_id
        The document column of ``truth``, if its name differs from the results'.
    truth_item
        The item column of ``truth``, if its name differs from the results'.
    truth_label
        The label column of ``truth``, if its name differs from the results'.
    truth_coder
        The coder column of ``truth``: by default ``"coder"``, if it exists.
    truth_prob
        The column of inclusion probabilities in ``truth``: by default ``"sample_prob"``, if it
        exists.

    Returns
    -------
    DataFrame
        One row per item and label, or per item for scores: ``n_coded``, and ``n_required``, which
        includes the pilot. It is null if coding every document would not reach ``half_width``, or
        if the pilot has no label for the item. ``cluster`` adds ``n_clusters_required``.

    Examples
    --------
    >>> from fig_frames.datasets import load_coded_documents
    >>> example = load_coded_documents("endorsement")
    >>> pilot = example.results.items.coding_sample(n=50)[["id", "item"]].merge(example.truth)
    >>> plan = example.results.items.plan_sample_size(truth=pilot, half_width=0.08)
    >>> list(plan.columns)
    ['item', 'label', 'n_coded', 'n_required']
    """
    columns = select_column_arguments(locals())
    ignored_checks = parse_ignore_checks(ignore_checks)
    level = validate_confidence_level(ci)
    is_score = validate_choice("value", value, ("rate", "score")) == "score"
    half_width = validate_float("half_width", half_width, 0, np.inf if is_score else 0.5, "()")
    query = RequestQuery(frame, instrument, select_result_keywords(columns), by, cluster=cluster)
    codebook = query.codebook
    uses_scores = codebook.get_scored_item_mask() if is_score else ()
    sample = join_truth(query, truth, columns, uses_scores, ignored_checks=ignored_checks)
    fit = fit_correction(sample)

    half_widths = np.full(len(fit), half_width)
    if is_score:
        scales = get_score_ranges(codebook)[1].take(codebook.get_item_indices(fit.keys["item"]))
        half_widths = divide_or_nan(half_widths, scales)
    sizes = {"n_required": _find_required_sizes(sample, fit, half_widths, level)}
    if cluster is not None:
        coded_clusters = sample.coded.select_distinct(*query.item_key_aliases, "cluster")
        cluster_counts = np.bincount(coded_clusters.get_group_indices(*query.item_key_aliases))
        corpus_cluster_counts = np.bincount(sample.clusters.get_row_indexer(fit))[: len(fit)]
        required_counts = np.ceil(sizes["n_required"] * cluster_counts / fit["n_coded"])
        sizes["n_clusters_required"] = np.minimum(required_counts, corpus_cluster_counts)

    table = sample.corpus.select().join(fit.select("n_coded").with_columns(**sizes))
    table = codebook.sort_by_item(table)
    if is_score:
        # Index 0 of the label axis contains the score.
        table = table.with_columns(**{name: table[name][0] for name in sizes})
    else:
        table = codebook.unpivot_labels(table)
    counts = {name: to_nullable_integers(query.library, table[name]) for name in sizes}
    return table.with_columns(**counts).to_result_frame(query.library, ["n_coded", *sizes])


def _find_required_sizes(
    sample: CodedSample, fit: AggregateTable, half_widths: Array, level: float
) -> Array:
    """Find the smallest sufficient sample size by bisection, with shape (n_labels, n_fits).

    The pilot's variance is the sum of the corpus's part, which is fixed, and the sample's part,
    which is inversely proportional to the sample size.
    """
    pilot = estimate_rates(sample, fit)
    assert pilot.max_effective_size is not None
    coded = sample.coded
    offsets = coded.get_group_offsets(*sample.query.item_key_aliases)
    max_weights = np.maximum.reduceat(coded["weight"], offsets)
    # This is the variance of one document, to which `inflate_variance` relates the effective size.
    unit_variance = np.maximum(pilot.value * (1 - pilot.value), max_weights / 2)
    pilot_variance = unit_variance / pilot.max_effective_size
    corpus_variance = np.minimum(_compute_corpus_variance(sample, fit), pilot_variance)

    def is_sufficient(sizes: Array, max_variance: Array | float = np.inf) -> Array:
        growth = sizes / fit["n_coded"]
        variance = corpus_variance + (pilot_variance - corpus_variance) / growth
        degrees_of_freedom = pilot.degrees_of_freedom
        if sample.query.cluster_aliases:
            degrees_of_freedom = np.maximum((degrees_of_freedom + 1) * growth - 1, 1)
        effective_size = unit_variance / np.minimum(variance, max_variance)
        estimate = Estimate(pilot.value, degrees_of_freedom, max_effective_size=effective_size)
        interval = compute_interval(estimate, level)
        return np.asarray(interval.high - interval.low <= 2 * half_widths)

    upper_sizes = np.broadcast_to(fit["corpus_size"], pilot.value.shape)
    # If every document is coded, the pilot's unequal weights no longer add variance.
    census_variance = np.inf if sample.query.cluster_aliases else unit_variance / upper_sizes
    is_reachable = is_sufficient(upper_sizes, census_variance)
    lower_sizes = np.zeros_like(upper_sizes)
    while (upper_sizes - lower_sizes > 1).any():
        sizes = (lower_sizes + upper_sizes + 1) // 2
        is_enough = is_sufficient(sizes)
        upper_sizes = np.where(is_enough, sizes, upper_sizes)
        lower_sizes = np.where(is_enough, lower_sizes, sizes)
    return np.where(is_reachable, upper_sizes, np.nan)


def _compute_corpus_variance(sample: CodedSample, fit: AggregateTable) -> Array:
    """Compute the variance of the corpus's mean prediction, with shape (n_labels, n_fits)."""
    if sample.query.cluster_aliases:
        clusters = sample.clusters.select("n", "p").join(fit.select("corpus_mean_p"))
        centered_p = clusters["p"] - clusters["n"] * clusters["corpus_mean_p"]
        totals = clusters.select().with_additive_columns(squares=centered_p**2)
        squares = fit.select().join(totals.aggregate_by(*fit.keys))["squares"]
    else:
        squares = fit["p_squared"] - fit["corpus_size"] * fit["corpus_mean_p"] ** 2
    return np.asarray((fit["slope"] / fit["corpus_size"]) ** 2 * np.maximum(squares, 0))
