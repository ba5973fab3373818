"""``item_report``: descriptive statistics and diagnostics per item."""

from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame, to_nullable_integers
from fig_frames._contracts.parameter_validation import validate_boolean, validate_choice
from fig_frames._engine import AggregateTable, AggregationBuilder, GroupBy
from fig_frames._items.aggregations import (
    aggregate_absent_labels,
    aggregate_endorsements,
    aggregate_expected_scores,
    aggregate_reply_diagnostics,
    aggregate_wins,
    build_score_constants,
    combine_aggregation_builders,
)
from fig_frames._items.codebook import Codebook
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.exclusion_warnings import warn_if_many_failed
from fig_frames._items.leaked_mass import (
    LeakedMass,
    log_leaked_mass,
    summarize_leaked_mass,
    warn_if_leaked_mass_high,
)
from fig_frames._items.request_query import ItemConstants, RequestQuery
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import returns_frame
from fig_frames._stats.estimators import (
    Estimate,
    estimate_clustered_proportion,
    estimate_mean,
    estimate_proportion,
    estimate_ratio,
)
from fig_frames._stats.inference import IntervalOptions
from fig_frames._stats.sampling_units import RatioDenominator, SamplingUnits
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.typing import Array

_MIN_ITEMS_FOR_MEDIAN = 3


class _ReportLayout(NamedTuple):
    """The properties that determine the columns of the report."""

    is_binary: bool
    has_scores: bool
    has_diagnostics: bool


class _ReportAggregates(NamedTuple):
    """The results of the report's scan, from which its statistics are computed."""

    query: RequestQuery
    item_constants: ItemConstants
    cluster_totals: AggregateTable
    """One row per group, item and cluster. Without clusters, it is ``item_totals``."""
    item_totals: AggregateTable
    """One row per group and item."""
    item_indices: Array
    """The item index of each row of ``item_totals``."""

    def get_item_constant(self, alias: str) -> Array:
        """Return the value of an item constant for each row of ``item_totals``."""
        return np.take(self.item_constants[alias], self.item_indices)

    def build_cluster_denominator(self, alias: str) -> RatioDenominator:
        """Build a denominator from the column ``alias``, with clusters as the sampling units."""
        clusters = SamplingUnits(
            self.cluster_totals, self.query.item_key_aliases, self.query.cluster_aliases
        )
        return RatioDenominator(clusters, self.cluster_totals[alias])

    def estimate_rate(self, numerator_alias: str, denominator_alias: str) -> Estimate:
        """Estimate the ratio of two count columns, accounting for any clusters."""
        if self.query.cluster_aliases:
            denominator = self.build_cluster_denominator(denominator_alias)
            return estimate_clustered_proportion(self.cluster_totals[numerator_alias], denominator)
        totals = self.item_totals
        return estimate_proportion(totals[numerator_alias], totals[denominator_alias])


@returns_frame
def item_report(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    target: object = None,
    order: Literal["declared", "size"] = "declared",
    diagnostics: bool = False,
    ci: float | None = None,
    by: ColumnNames | None = None,
    cluster: str | None = None,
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
) -> ResultFrame:
    """Summarize the model's answers to each item. No column measures their accuracy.

    Parameters
    ----------
    frame
        One row per document, item and label, as returned by :func:`from_logprobs`.
    instrument
        Declares the order of labels and items, the scores and the label variants. If the items have
        different labels, pass a mapping from each item to its instrument.
    target
        With two labels, the label that counts as endorsement. By default it is the instrument's
        first, or else the affirmative of yes/no, y/n, true/false or 1/0.
    order
        With more labels, ``"size"`` lists each item's most frequent winner first.
    diagnostics
        Adds ``n``, ``n_failed``, ``mean_prob_other``, ``pct_off_label`` and ``pct_label_absent``
        unless they are already present. With two labels, it also adds ``target``.
    ci
        A confidence level, such as 0.95. It adds ``_low`` and ``_high`` after ``endorse_renorm``,
        ``share_won`` and ``mean_expected``. The intervals cover the sampling of documents, and not
        the model's classification errors: for those, see :func:`prevalence`.
    by
        A column, or a list of them, to group by. A document may be in several groups.
    cluster
        The column of authors, threads or outlets that were sampled. They become the sampling units
        of the intervals. The point estimates do not change.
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

    Returns
    -------
    DataFrame
        With two labels, endorsement rates and diagnostics per item. With more, how often each
        label won, and the mean expected score if the instrument has scores.

    Examples
    --------
    >>> from fig_frames.datasets import load_coded_documents
    >>> example = load_coded_documents("choice")
    >>> example.results.items.report(example.instrument).round(2)
        item    label  n_won  share_won
    0  topic     Food     16       0.27
    1  topic   Sports     10       0.17
    2  topic  Weather     15       0.25
    3  topic    Money     19       0.32
    """
    columns = select_column_arguments(locals())
    sort_by_wins = validate_choice("order", order, ("declared", "size")) == "size"
    diagnostics = validate_boolean("diagnostics", diagnostics)
    interval_options = None if ci is None else IntervalOptions.from_parameters(ci)
    query = RequestQuery(frame, instrument, columns, by, cluster=cluster)
    layout = _ReportLayout(
        is_binary=query.codebook.max_label_count == 2,
        has_scores=all(encoder.scores for encoder in query.codebook.encoders),
        has_diagnostics=diagnostics,
    )

    aggregates = _aggregate_requests(query, layout, target)
    leaked_mass = summarize_leaked_mass(aggregates.item_totals)
    _report_reply_problems(aggregates.item_totals, layout, leaked_mass)
    statistics = _compute_statistics(aggregates, layout, leaked_mass)
    if interval_options is not None:
        statistics = interval_options.compute_columns(statistics)
    return _build_report_frame(aggregates, layout, statistics, sort_by_wins)


def _aggregate_requests(
    query: RequestQuery, layout: _ReportLayout, target: object
) -> _ReportAggregates:
    """Compute the aggregates that ``layout`` requires, in one scan."""
    codebook = query.codebook
    builders: list[AggregationBuilder] = [aggregate_reply_diagnostics]
    item_constants = build_score_constants(codebook) if layout.has_scores else {}
    if layout.is_binary:
        builders.append(partial(aggregate_endorsements, tolerance=query.tolerance))
        item_constants["target"] = codebook.resolve_targets(target)
    else:
        builders.append(aggregate_wins)
    if layout.has_scores:
        builders.append(aggregate_expected_scores)
    if layout.has_diagnostics:
        builders.append(aggregate_absent_labels)
        item_constants["label_count"] = list(map(len, codebook.encoders))

    key_aliases = [*query.item_key_aliases, *query.cluster_aliases]
    (cluster_totals,) = query.compute_aggregates(
        GroupBy(key_aliases, combine_aggregation_builders(builders)),
        item_constants=item_constants,
        token_lookup=query.token_lookup if layout.is_binary or layout.has_diagnostics else None,
        projections=() if layout.is_binary else query.winner_projections,
    )
    item_totals = cluster_totals
    if query.cluster_aliases:
        item_totals = cluster_totals.aggregate_by(*query.item_key_aliases)
    item_indices = codebook.get_item_indices(item_totals.keys["item"])
    return _ReportAggregates(query, item_constants, cluster_totals, item_totals, item_indices)


def _report_reply_problems(
    totals: AggregateTable, layout: _ReportLayout, leaked_mass: LeakedMass
) -> None:
    """Warn of high leaked mass, and report the diagnostics that ``layout`` has no column for."""
    if not layout.is_binary:
        log_leaked_mass(totals, leaked_mass)
    warn_if_leaked_mass_high(totals, leaked_mass)
    if not (layout.is_binary or layout.has_diagnostics):
        warn_if_many_failed(totals)


def _compute_statistics(
    aggregates: _ReportAggregates, layout: _ReportLayout, leaked_mass: LeakedMass
) -> dict[str, Any]:
    """Compute the report's columns, in order. Those that support an interval are estimates."""
    if layout.is_binary:
        statistics = _compute_endorsement_statistics(aggregates, leaked_mass)
    else:
        statistics = _compute_label_statistics(aggregates, layout.has_scores)
    if layout.has_scores:
        mean, standard_deviation = _estimate_expected_score(aggregates)
        statistics["mean_expected"] = mean
        if not layout.is_binary:
            statistics["sd_expected"] = standard_deviation
    if layout.has_diagnostics:
        statistics |= _compute_diagnostics(aggregates.item_totals, leaked_mass)
        if layout.is_binary:
            statistics["target"] = aggregates.query.codebook.decode_labels(
                aggregates.item_indices, aggregates.get_item_constant("target")
            )
    return statistics


def _compute_endorsement_statistics(
    aggregates: _ReportAggregates, leaked_mass: LeakedMass
) -> dict[str, Any]:
    """Compute the columns for binary items, each with shape (rows,)."""
    totals = aggregates.item_totals
    success_counts = totals["n_ok"]
    labeled_counts = totals["labeled_count"]
    statistics = {
        "n": success_counts,
        "endorse_renorm": aggregates.estimate_rate("n_endorse_renorm", "labeled_count"),
        "n_endorse_renorm": totals["n_endorse_renorm"],
        "endorse": divide_or_nan(totals["n_endorse"], success_counts),
        "n_endorse": totals["n_endorse"],
        "mean_prob": divide_or_nan(totals["probability_sum"], success_counts),
        "pct_extreme_renorm": divide_or_nan(totals["extreme_renorm_count"], labeled_counts),
        "pct_extreme": divide_or_nan(totals["extreme_count"], success_counts),
        "pct_both_absent": divide_or_nan(success_counts - labeled_counts, success_counts),
        "max_prob_other": leaked_mass.maximum,
        "min_top1": totals.get_column_or_null("min_top1"),
        "n_off_label": totals.get_column_or_null("n_off_label"),
        "n_failed": totals["n"] - success_counts,
    }
    group_indices = totals.get_group_indices(*aggregates.query.by_aliases)
    has_median = np.bincount(group_indices) >= _MIN_ITEMS_FOR_MEDIAN
    if has_median.any():
        medians = _compute_group_medians(leaked_mass.maximum, group_indices)
        row_medians = np.where(has_median, medians, np.nan).take(group_indices)
        statistics["other_vs_median"] = divide_or_nan(leaked_mass.maximum, row_medians)
    return statistics


def _compute_group_medians(values: Array, group_indices: Array) -> Array:
    """Compute the median of each group, ignoring NaN.

    Both arrays have shape (rows,), and ``group_indices`` is sorted. The result has shape (groups,).
    """
    sorted_values = values.take(np.lexsort((values, group_indices)))
    offsets = group_indices.searchsorted(np.arange(group_indices[-1] + 1))
    valid_counts = np.add.reduceat(~np.isnan(values), offsets, dtype=np.intp)
    lower_medians = sorted_values[offsets + np.maximum(valid_counts - 1, 0) // 2]
    upper_medians = sorted_values[offsets + valid_counts // 2]
    return np.asarray((lower_medians + upper_medians) / 2)


def _compute_label_statistics(aggregates: _ReportAggregates, has_scores: bool) -> dict[str, Any]:
    """Compute the columns for items with more than two labels, each with shape (labels, rows)."""
    statistics: dict[str, Any] = {}
    if has_scores:
        scores = _build_score_matrix(aggregates.query.codebook)
        statistics["score"] = scores.take(aggregates.item_indices, axis=1)
    statistics["n_won"] = aggregates.item_totals["n_won"]
    statistics["share_won"] = aggregates.estimate_rate("n_won", "n_ok")
    return statistics


def _build_score_matrix(codebook: Codebook) -> Array:
    """Build an array of shape (labels, items). Entries beyond an item's labels are padding."""
    return np.array(
        [np.resize(encoder.scores or (), codebook.max_label_count) for encoder in codebook.encoders]
    ).T


def _estimate_expected_score(aggregates: _ReportAggregates) -> tuple[Estimate, Array]:
    """Estimate the mean and the standard deviation of the requests' expected scores."""
    totals = aggregates.item_totals
    labeled_counts = totals["labeled_count"]
    centered_sum = totals["centered_score_sum"]
    centered_mean = divide_or_nan(centered_sum, labeled_counts)
    squared_deviations = np.maximum(
        totals["centered_score_square_sum"] - centered_sum * centered_mean, 0
    )
    # For constant scores, the square root would amplify the cancellation error to about 1e-8.
    squared_deviations[totals["centered_score_min"] == totals["centered_score_max"]] = 0
    variance = divide_or_nan(squared_deviations, np.maximum(labeled_counts - 1, 0))
    standard_deviation = np.sqrt(variance)

    if aggregates.query.cluster_aliases:
        estimate = estimate_ratio(
            aggregates.cluster_totals["centered_score_sum"],
            aggregates.build_cluster_denominator("labeled_count"),
        )
    else:
        estimate = estimate_mean(centered_mean, standard_deviation, labeled_counts)
    mean = centered_mean + aggregates.get_item_constant("score_center")
    return estimate._replace(value=mean), standard_deviation


def _compute_diagnostics(totals: AggregateTable, leaked_mass: LeakedMass) -> dict[str, Array]:
    success_counts = totals["n_ok"]
    return {
        "n": success_counts,
        "n_failed": totals["n"] - success_counts,
        "mean_prob_other": leaked_mass.mean,
        "pct_off_label": divide_or_nan(totals.get_column_or_null("n_off_label"), success_counts),
        "pct_label_absent": divide_or_nan(totals["label_absent_count"], success_counts),
    }


def _build_report_frame(
    aggregates: _ReportAggregates,
    layout: _ReportLayout,
    statistics: dict[str, Any],
    sort_by_wins: bool,
) -> ResultFrame:
    """Build the result, with one row per binary item, or else one row per item and label."""
    query = aggregates.query
    columns = {
        name: statistic.value if isinstance(statistic, Estimate) else statistic
        for name, statistic in statistics.items()
    }
    table = query.codebook.sort_by_item(aggregates.item_totals.select().with_columns(**columns))
    if layout.is_binary:
        off_label_counts = to_nullable_integers(query.library, table["n_off_label"])
        table = table.with_columns(n_off_label=off_label_counts)
    else:
        table = query.codebook.unpivot_labels(table)
        if sort_by_wins:
            table = table.sort("input_row_index", -table["n_won"], "label_code")
    return table.to_result_frame(query.library, list(columns))
