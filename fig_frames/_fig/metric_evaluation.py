"""Evaluation of the metrics of ``metric_registry`` on an eval frame."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fig_frames._engine import AggregateTable, GroupBy, evaluate_per_row, get_indexed_columns
from fig_frames._fig.aggregations import AggregationSelection, append_baseline_losses
from fig_frames._fig.design.cells import build_pooling, count_design_levels, get_pooled_aliases
from fig_frames._fig.design.completeness import validate_design_complete
from fig_frames._fig.fig_scores import FigScores
from fig_frames._fig.formulas import compute_expected_loss
from fig_frames._fig.metric_registry import METRICS
from fig_frames._fig.response_query import GroupKeys, ResponseQuery
from fig_frames._stats.estimators import Estimate
from fig_frames._stats.null_expectation import simulate_recalibration_gain
from fig_frames._stats.ranking import UnitOutcomes, sort_within_groups
from fig_frames._stats.sampling_units import RatioDenominator
from fig_frames._utils.typing import Array


class _RowArrays(NamedTuple):
    """One array element per scored row of the eval frame."""

    outcomes: Array
    predictions: list[Array]
    """One array per model."""
    unit_indices: Array


class MetricEvaluator:
    """Scans the eval frame, and provides the inputs of each ``MetricSpec.compute``.

    With ``selection.with_baseline``, the base rates are an additional, last model. With
    ``with_pooling``, each group of ``keys`` is split into the cells of the declared design, and
    n_groups in the shapes below is the number of cells.

    Attributes
    ----------
    table
        The aggregates by ``keys``, cluster and student. A per-model aggregation has shape
        (n_models, n_rows).
    bin_table
        The aggregates of ``MetricSpec.by_bin``, by ``keys``. Each has shape
        (n_models, n_bins, n_groups).
    row_counts
        ``n``, ``n_dropped`` and, if there are base rates, ``n_unseen``. It has the keys of
        ``table``, and also those whose rows were all dropped.
    scores
        The FIG scores and the sampling units of ``table``.
    group_aliases, cell_aliases
        The aliases of ``keys`` in these tables, without and with those that are pooled.
    pooling
        Averages the statistics of each group's cells. None if each group is one cell.
    """

    def __init__(
        self,
        query: ResponseQuery,
        keys: GroupKeys,
        metrics: Sequence[str],
        selection: AggregationSelection,
        with_floors: bool = False,
        with_pooling: bool = True,
        entity_name: str = "student",
    ) -> None:
        specs = [METRICS[name] for name in metrics]
        if any(spec.needs_ranks for spec in specs):
            query = query.materialize_source()
        self.query = query
        self.metrics = metrics
        self.group_aliases = GroupBy(keys).get_key_aliases()
        if with_pooling:
            keys = [*keys, *get_pooled_aliases(query)]
        self.cell_aliases = GroupBy(keys).get_key_aliases()
        unit_aliases = [*query.cluster_aliases, *query.student_aliases]
        self._table_keys = [
            *keys,
            *(alias for alias in unit_aliases if alias not in self.cell_aliases),
        ]
        self._with_floors = with_floors
        # Only metrics need the scan to treat the base rates as a model. FIG uses shared losses.
        self._scans_baseline = selection.with_baseline and bool(metrics)

        shared_aggregations = list(selection.shared)
        student_aggregations = list(selection.per_model)
        bin_aggregations: list[str] = []
        for spec in specs:
            shared_aggregations += spec.shared
            student_aggregations += spec.by_student
            bin_aggregations += spec.by_bin
        student_selection = AggregationSelection(
            shared_aggregations, student_aggregations, self._scans_baseline
        )
        bin_selection = AggregationSelection([], bin_aggregations, self._scans_baseline)
        bin_group_bys = (
            [GroupBy(keys, bin_selection.build_aggregations)] if bin_aggregations else []
        )
        table, *bin_tables = query.compute_aggregates(
            self._table_keys, student_selection, *bin_group_bys
        )

        count_names = [name for name in ("n", "n_unseen") if name in table]
        self.row_counts = table.select(*count_names, "n_dropped")
        if selection.with_baseline:
            table = append_baseline_losses(table)
        self.scores = FigScores(table, self.cell_aliases, query.cluster_aliases, entity_name)
        self.table: AggregateTable = self.scores.table
        self.bin_table = bin_tables[0].drop_empty_groups() if bin_tables else table
        self.pooling = None
        if with_pooling:
            validate_design_complete(query, self.row_counts)
            cells = self.table.select().take(self.scores.groups.offsets, is_sorted=True)
            self.pooling = build_pooling(query, cells, self.group_aliases)

    def count_students(self) -> dict[str, Array]:
        """Count each group's students and clusters, and the levels of the design."""
        query = self.query
        columns = {"n_students": self.scores.student_counts}
        if self.pooling:
            columns["n_students"] = self._count_distinct_ids(query.student_aliases)
        if query.cluster_aliases:
            columns["n_clusters"] = self._count_distinct_ids(query.cluster_aliases)
        return columns | count_design_levels(query, self.pooling, len(columns["n_students"]))

    def count_undefined_students(self) -> Array:
        """Count each group's students whose FIG is undefined, in at least one replicate."""
        scores = self.scores
        if not self.pooling:
            return np.asarray(scores.student_counts - scores.defined_counts)
        is_undefined = np.isnan(scores.compute_student_scores("h_base"))
        return self._count_distinct_ids(self.query.student_aliases, is_undefined)

    def _count_distinct_ids(
        self, id_aliases: Sequence[str], row_mask: Array | None = None
    ) -> Array:
        """Count each group's IDs in ``row_mask``. An ID belongs to its data set."""
        group_aliases = self.group_aliases
        aliases = dict.fromkeys([*group_aliases, *self.query.dataset_aliases, *id_aliases])
        is_counted = np.ones(len(self.table)) if row_mask is None else row_mask
        ids = self.table.select().with_additive_columns(is_counted=is_counted.astype(np.int64))
        ids = ids.aggregate_by(*aliases)
        ids = ids.with_additive_columns(is_counted=np.sign(ids["is_counted"]))
        return ids.aggregate_by(*group_aliases)["is_counted"]

    def compute_metrics(self) -> dict[str, Estimate | Array]:
        """Compute each metric and, if requested, its floor. Each has shape (n_models, n_groups)."""
        results = {}
        for name in self.metrics:
            spec = METRICS[name]
            results[name] = spec.compute(self)
            if self._with_floors and spec.floor is not None:
                results[f"{name}_floor"] = spec.floor(self)
        return results

    def build_denominator(self, values: Array) -> RatioDenominator:
        """Sum ``values`` by sampling unit, as the denominator of a ratio.

        ``values`` has shape (n_rows,) or (n_models, n_rows), for the rows of ``table``.
        """
        return RatioDenominator(self.scores.units, self.scores.units.sum_by_unit(values))

    @cached_property
    def row_count_denominator(self) -> RatioDenominator:
        """The denominator of a mean over eval rows."""
        return self.build_denominator(self.table["n"])

    @cached_property
    def _row_arrays(self) -> _RowArrays:
        selection = AggregationSelection(["y"], ["pred"], self._scans_baseline)
        plan = self.query.build_plan(self._table_keys, selection)
        columns, table_row_indices = evaluate_per_row(self.query.source, plan)
        assert table_row_indices is not None
        return _RowArrays(
            outcomes=columns["y"],
            predictions=get_indexed_columns(columns, "pred"),
            unit_indices=self.scores.units.get_unit_indices(table_row_indices),
        )

    @cached_property
    def unit_outcomes(self) -> UnitOutcomes:
        """The outcome and the sampling unit of each eval row. Requires ``needs_ranks``."""
        rows = self._row_arrays
        return UnitOutcomes(rows.outcomes, rows.unit_indices, self.scores.units)

    @cached_property
    def rank_statistics(self) -> dict[str, Array]:
        """The statistics that need sorted predictions. Each model's are sorted only once.

        - ``placements``, of shape (n_models, n_units), for ``"auc"``.
        - ``isotonic_loss``, of shape (n_models, n_groups), for ``"miscalibration"``: the total
          cross-entropy after isotonic recalibration.
        - ``null_gain``, of the same shape, for its floor: the expected loss reduction by that
          recalibration if the outcomes were drawn from the predictions.
        """
        rows = self._row_arrays
        units = self.scores.units
        group_indices = None
        if len(units.sizes) > 1:
            group_indices = units.get_segment_indices().take(rows.unit_indices)
        model_statistics = [
            self._compute_rank_statistics(predictions, group_indices)
            for predictions in rows.predictions
        ]
        stacked_statistics = {}
        for name in model_statistics[0]:
            stacked_statistics[name] = np.array([values[name] for values in model_statistics])
        return stacked_statistics

    def _compute_rank_statistics(
        self, predictions: Array, group_indices: Array | None
    ) -> dict[str, Array]:
        """Compute one model's ``rank_statistics``. ``group_indices`` is None for a single group."""
        sort_order = sort_within_groups(predictions, group_indices)
        outcomes = self.unit_outcomes
        sorted_codes = outcomes.sort_codes(sort_order)
        statistics = {}
        if "auc" in self.metrics:
            statistics["placements"] = outcomes.compute_placements(sort_order, sorted_codes)
        if "miscalibration" in self.metrics:
            block_sizes, block_means, groups = outcomes.fit_isotonic(sort_order, sorted_codes)
            block_losses = compute_expected_loss(block_means, block_means, self.query.eps)
            statistics["isotonic_loss"] = groups.sum_values(block_sizes * block_losses)
            if self._with_floors:
                statistics["null_gain"] = simulate_recalibration_gain(predictions, sort_order)
        return statistics
