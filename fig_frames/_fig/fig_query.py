"""Queries over an eval frame that is joined with its base rates."""

from collections.abc import Collection
from typing import TypeAlias

import numpy as np

from fig_frames._contracts.exceptions import ContractError
from fig_frames._contracts.parameter_validation import validate_not_none
from fig_frames._engine import (
    AggregateTable,
    Aggregation,
    ColumnAlias,
    ColumnMapping,
    GroupBy,
    LookupJoin,
    Projection,
    QueryPlan,
    concat_tables,
)
from fig_frames._fig.aggregations import AggregationSelection
from fig_frames._fig.baseline.fitting import fit_base_rates
from fig_frames._fig.baseline.model import (
    Baseline,
    build_rate_table,
    match_item_aliases,
    validate_same_item_columns,
)
from fig_frames._fig.baseline.prior import validate_no_shrinkage_keywords
from fig_frames._fig.baseline.split_spec import SplitSpec
from fig_frames._fig.baseline.train_input import TrainInput
from fig_frames._fig.design.runs import has_equal_groups, select_key_aliases
from fig_frames._fig.design.train_checks import TrainChecks
from fig_frames._fig.diagnostics.predictions import (
    build_extreme_count_aggregations,
    warn_if_predictions_suspicious,
)
from fig_frames._fig.diagnostics.train_leakage import (
    find_runs_equal_to_train,
    warn_train_contains_eval,
)
from fig_frames._fig.diagnostics.unseen_items import (
    validate_unseen_items,
    warn_if_group_ids_mismatched,
)
from fig_frames._fig.options import FigOptions
from fig_frames._fig.response_query import GroupKeys, ResponseColumnNames, ResponseQuery
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._utils.typing import Array

Train: TypeAlias = Baseline | Frame


def _validate_train_argument(train: Train | None, options: FigOptions, dataset: str | None) -> None:
    """Raise if ``train`` is incompatible with ``options``, or is None but required."""
    if isinstance(train, Baseline):
        split_options = {
            "within": options.within,
            "folds": options.folds,
            "past": options.past,
            "dataset": dataset,
        }
        for name, value in split_options.items():
            if value is not None:
                raise ContractError(
                    f"`{name}` cannot be combined with a fitted Baseline, which stores only the "
                    "counts per item. Pass the train frame as `train` instead."
                )
        validate_no_shrinkage_keywords(options.prior.explicit_keywords)
    elif train is None and options.folds is None and options.past is None:
        raise TypeError(
            "`train` is required: pass a frame of train responses or a fitted Baseline. Without a "
            'train split, pass folds="student_id", a fold column as folds=, or a time column as '
            "past=."
        )


class FigQuery(ResponseQuery):
    """A ``ResponseQuery`` that joins base rates onto the rows, and runs the diagnostics.

    The constructor fits the base rates, unless ``train`` is a ``Baseline``. Fitting may need the
    outcome and student columns even if the query does not read them from eval. ``train_y`` and
    ``student_id`` name them in that case, and are ignored otherwise.
    """

    def __init__(
        self,
        frame: Frame,
        train: Train | None,
        options: FigOptions,
        column_names: ResponseColumnNames,
        train_y: str | None = None,
        student_id: ColumnNames | None = None,
    ) -> None:
        validate_not_none("item_id", column_names.item_id)
        # folds="student_id" refers to the student key, whatever its column names are.
        is_student_folds = isinstance(options.folds, str) and options.folds == "student_id"
        folds = None if is_student_folds else options.folds
        split_names = {"within": options.within, "folds": folds, "past": options.past}
        super().__init__(
            frame,
            column_names._replace(split_names=split_names),
            eps=options.eps,
            drop_missing=options.drop_missing,
            ignored_checks=options.ignored_checks,
            parameter_names=options.parameter_names,
        )
        _validate_train_argument(train, options, column_names.dataset)
        if column_names.student_id is not None:
            student_id = column_names.student_id

        self._train_is_eval_frame = train is frame
        self._allow_unseen = options.allow_unseen
        self._train_checks: TrainChecks | None = None

        if isinstance(train, Baseline):
            split_spec = SplitSpec({}, {})
            names_by_alias = {alias: self.columns[alias].name for alias in self.item_aliases}
            self.item_aliases = match_item_aliases(
                train, names_by_alias, "eval", by_name=options.train_item_id is None
            )
            if options.train_item_id is None:
                validate_same_item_columns(train, self.source, list(names_by_alias.values()))
            self._rate_table = build_rate_table(train, self.item_aliases)
        else:
            y = train_y if column_names.y is None else column_names.y
            y = "y" if y is None else y
            train_input = TrainInput.from_frame(
                None if self._train_is_eval_frame else train,
                self,
                options,
                item_id=column_names.item_id,
                y=y,
            )
            split_spec = SplitSpec.from_options(self.source, options, student_id, self.columns)
            split_spec = split_spec.add_declared_groups(self, train_input.source)
            self._rate_table = fit_base_rates(
                self, train_input, split_spec, options.prior, student_id
            )
            self._train_checks = TrainChecks(train_input, student_id, y)
            self._train_checks.validate_single_copy(
                self, self._rate_table.train_counts, bool(split_spec.split)
            )
        self.has_one_rate_per_item = not (self.within_aliases or split_spec.split)
        self._has_split = bool(split_spec.split)

    def build_base_rate_join(
        self, item_columns: Collection[str]
    ) -> tuple[list[LookupJoin], list[Projection]]:
        # An inner join filters the rows, so it is needed even if it adds no column.
        if item_columns or self._rate_table.drops_unmatched_rows:
            return self._rate_table.build_join_steps(self.eps, item_columns)
        return [], []

    def compute_aggregates(
        self, keys: GroupKeys, selection: AggregationSelection, *extra_group_bys: GroupBy
    ) -> list[AggregateTable]:
        """Execute the plan, run the diagnostics, and return one table per group-by.

        The first table also has the aggregations that every FIG score and diagnostic needs.
        """
        shared = ["h_base", "n_unseen", *selection.shared]
        if self._rate_table.has_degenerate_rates:
            shared.append("n_certain")
        per_model = [*selection.per_model, "bce" if self.has_outcomes else "h_pred"]
        full_selection = AggregationSelection(shared, per_model, selection.with_baseline)

        def build_aggregations(row: ColumnMapping) -> dict[ColumnAlias, Aggregation]:
            aggregations = full_selection.build_aggregations(row)
            return aggregations | build_extreme_count_aggregations(aggregations, self.eps)

        group_bys = [GroupBy(keys, build_aggregations), *extra_group_bys]
        plan = self.build_plan(keys, full_selection)._replace(group_bys=group_bys)
        tables = self._execute_plan(plan)
        self._run_diagnostics(plan, tables[0])
        return tables

    def _run_diagnostics(self, plan: QueryPlan, table: AggregateTable) -> None:
        """Check each run in ``table`` for unseen items, leakage and suspicious predictions."""
        rate_table = self._rate_table
        self.model_aliases = self.model_aliases + [
            alias
            for alias in self.by_aliases
            if alias not in self.get_run_aliases() and has_equal_groups(table, alias)
        ]
        run_aliases = select_key_aliases(table, self.get_run_aliases())
        runs = table.aggregate_by(*run_aliases).drop_empty_groups()
        has_warned = validate_unseen_items(
            self.source, plan, self.item_aliases, rate_table, runs, self._allow_unseen
        )
        if set(self.within_aliases) - set(run_aliases) and not (has_warned or self._allow_unseen):
            warn_if_group_ids_mismatched(rate_table, self.within_aliases, self.item_aliases)
        train_row_counts, train_means = rate_table.compute_train_totals(runs)
        if not self._has_split:
            leaked_runs = self._find_leaked_runs(runs, train_row_counts)
            if leaked_runs is not None:
                warn_train_contains_eval(leaked_runs)
        if self.models:
            warn_if_predictions_suspicious(self.source, plan, runs, train_means, self.eps)

    def _find_leaked_runs(
        self, runs: AggregateTable, train_row_counts: Array | int
    ) -> AggregateTable | None:
        """Return the runs whose eval responses are in train, or None."""
        if self._train_is_eval_frame:
            return runs.select_distinct()
        equal_runs = find_runs_equal_to_train(self._rate_table, runs, train_row_counts, self.eps)
        if equal_runs is not None or self._train_checks is None:
            return equal_runs
        return self._train_checks.find_runs_in_train(self)

    def compute_item_statistics(self, table: AggregateTable) -> dict[str, Array]:
        """Return ``n_train`` and ``p_base`` for each row of a table keyed by group and item.

        If an item has several base rates, ``p_base`` is their mean over the eval rows, and
        ``table`` must have the aggregation ``p_base``.
        """
        train_counts = self._rate_table.train_counts
        if self.has_one_rate_per_item:
            # An unseen item gets the index len(train_counts).
            item_indices = table.get_row_indexer(train_counts)
            return {
                "n_train": np.append(train_counts["n"], 0)[item_indices],
                "p_base": self._rate_table.p_base[item_indices],
            }
        common_aliases = [alias for alias in train_counts.keys if alias in table.keys]
        combined = concat_tables(
            train_counts.aggregate_by(*common_aliases), table.select(), self.source, self.columns
        )
        # The rows of `table` come last in `combined`, and add 0 to each train count.
        return {
            "n_train": combined.over(*common_aliases)["n"][-len(table) :],
            "p_base": table["p_base"] / table["n"],
        }
