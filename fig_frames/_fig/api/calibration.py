"""The reliability table: the observed proportion correct in each bin of predictions."""

import re
from typing import Literal

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes, parse_ignore_checks
from fig_frames._contracts.constraints import ID, ColumnSpec
from fig_frames._contracts.exceptions import FigWarning, emit_warning
from fig_frames._contracts.parameter_validation import (
    parse_missing,
    validate_bin_count,
    validate_choice,
    validate_not_none,
    validate_train_omitted,
)
from fig_frames._engine import AggregateTable, GroupBy, QueryPlan, evaluate_per_row, execute_plan
from fig_frames._fig.calibration_error import (
    build_bin_group_by,
    build_calibration_aggregations,
    resolve_calibration_columns,
)
from fig_frames._fig.column_contract import Missing
from fig_frames._fig.design.cells import build_pooling, count_design_levels, get_pooled_aliases
from fig_frames._fig.design.completeness import validate_design_complete
from fig_frames._fig.design.optional_keys import check_design_if_keys_exist
from fig_frames._fig.diagnostics.model_comparison import warn_if_row_counts_differ
from fig_frames._fig.response_query import ResponseColumnNames, ResponseQuery, parse_model_columns
from fig_frames._fig.result_table import is_name_list, unpivot_models
from fig_frames._sources.arrays import ArraySource
from fig_frames._sources.base import Frame, FrameSource
from fig_frames._sources.column_selection import (
    ColumnNames,
)
from fig_frames._sources.dispatch import create_source
from fig_frames._sources.entry_points import returns_frame
from fig_frames._stats.estimators import (
    Estimate,
    estimate_clustered_proportion,
    estimate_proportion,
)
from fig_frames._stats.inference import IntervalOptions, Statistic
from fig_frames._stats.ranking import compute_quantile_bins, sort_within_groups
from fig_frames._stats.sampling_units import RatioDenominator, SamplingUnits
from fig_frames._utils.formatting import format_count
from fig_frames._utils.typing import Array

MAX_TABLE_ROWS = 10_000_000
"""Empty bins have rows too, so a small frame could request a table that exhausts the memory."""

_STUDENT_COLUMN_PATTERN = re.compile(
    r"(anon.)?(student|user|learner|u).?id|student|user|learner", re.IGNORECASE
)


@returns_frame
def calibration(
    frame: Frame,
    train: None = None,
    *,
    y: str = "y",
    y_pred: ColumnNames = "y_pred",
    n_bins: int = 10,
    strategy: Literal["uniform", "quantile"] = "uniform",
    by: ColumnNames | None = None,
    replicate: str | None = None,
    dataset: str | None = None,
    cluster: str | None = None,
    ci: float = 0.95,
    missing: Missing = "raise",
    student_id: ColumnNames | None = "student_id",
    item_id: ColumnNames = "item_id",
    ignore_checks: CheckCodes = (),
) -> ResultFrame:
    """Compute the observed proportion of correct responses in each bin of predictions.

    Parameters
    ----------
    frame
        The eval responses, one per row.
    train
        Not used, and must be None.
    y
        The outcome column: 1 for a correct response, and 0 for an incorrect one.
    y_pred
        The column of predicted probabilities. A list of columns adds the column ``model``. A row
        that is dropped for one model is dropped for all.
    n_bins, strategy
        ``"uniform"`` bins have equal widths. ``"quantile"`` bins have equal row counts within each
        group, as far as ties allow, and need the columns in memory. A bin includes its lower edge,
        and the last includes both.
    by
        A column, or a list of columns, to group by. Null is a group.
    replicate
        The column of seeds, or of repetitions of cross-validation. Each statistic is the mean over
        replicates, and its interval includes the variance between them.
    dataset
        The column of data sets, each with its own students and clusters. Each statistic is the
        unweighted mean over data sets, unless the column is also in ``by``.
    cluster
        The column of the schools, classes or days that were sampled. They replace students as the
        units of the intervals. No estimate changes.
    ci
        The confidence level of the intervals.
    missing
        ``"raise"`` rejects rows with a null value, and ``"drop"`` excludes them.
    student_id
        The student column, which gives the units of the intervals. Rows are the units if it is
        None, or if it is ``"student_id"`` and the frame has no such column.
    item_id
        The item column, or a list of columns. If the frame has it, it is read to check for repeated
        responses.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.

    Returns
    -------
    DataFrame
        One row per group, model and bin, including empty bins: ``bin_low``, ``bin_high``, ``n``,
        ``mean_pred``, ``observed``, ``observed_low`` and ``observed_high``. It may have up to
        10,000,000 rows.

    Examples
    --------
    >>> import pandas as pd
    >>> responses = pd.DataFrame({"y": [0, 1, 1, 1], "y_pred": [0.2, 0.4, 0.7, 0.9]})
    >>> responses.fig.calibration(n_bins=2).iloc[:, :5]
       bin_low  bin_high  n  mean_pred  observed
    0      0.0       0.5  2        0.3       0.5
    1      0.5       1.0  2        0.8       1.0
    """
    parameter_names = frozenset(locals())
    validate_train_omitted("calibration", train)
    bin_count = validate_bin_count("n_bins", n_bins)
    is_uniform = validate_choice("strategy", strategy, ("uniform", "quantile")) == "uniform"
    interval_options = IntervalOptions.from_parameters(ci)
    validate_not_none("y", y)
    source = create_source(frame, "eval", [student_id])
    unit_student_id = None if cluster is not None else _resolve_student_id(source, student_id)
    column_names = ResponseColumnNames(
        unit_student_id,
        None,
        y,
        parse_model_columns(y_pred),
        by,
        cluster,
        replicate=replicate,
        dataset=dataset,
    )
    query = ResponseQuery(
        source,
        column_names,
        eps=0.0,
        drop_missing=parse_missing(missing),
        ignored_checks=parse_ignore_checks(ignore_checks),
        parameter_names=parameter_names,
    )
    check_design_if_keys_exist(query, column_names._replace(student_id=student_id, item_id=item_id))
    if not is_uniform:
        query = query.materialize_source()

    # Each model has its own bins. One query for all would group by their cross product.
    columns_by_model = []
    for model in query.models:
        cells, edges, table = _aggregate_by_bin(query, model, bin_count, is_uniform)
        columns_by_model.append(_compute_bin_columns(query, cells, edges, table, interval_options))

    warn_if_row_counts_differ(cells, query.by_aliases)
    columns = {
        name: np.stack([model_values[name] for model_values in columns_by_model])
        for name in columns_by_model[0]
    }
    table = cells.aggregate_by(*query.by_aliases).select().with_columns(**columns)
    if is_name_list(y_pred):
        table = unpivot_models(table, query.model_names)
    else:
        table = table.unpivot_axis(None, query.model_names)
    return table.unpivot_axis(None, range(bin_count)).to_result_frame(source.library)


def _resolve_student_id(source: FrameSource, student_id: ColumnNames | None) -> ColumnNames | None:
    """Return ``student_id``, or None if it is the default and the frame has no such column."""
    # Students in a pandas index must raise the usual error, and not give intervals over rows.
    is_default = isinstance(student_id, str) and student_id == "student_id"
    if not is_default or source.has_column_or_index_level("student_id"):
        return student_id

    column_names = source.get_column_names()
    candidates = [name for name in column_names if _STUDENT_COLUMN_PATTERN.fullmatch(str(name))]
    if candidates:
        emit_warning(
            "The frame has no column 'student_id', so the intervals treat the rows as independent, "
            f"which makes them too narrow. If {candidates[0]!r} identifies the students, pass "
            f"student_id={candidates[0]!r}. Otherwise pass student_id=None.",
            FigWarning,
        )
    return None


def _aggregate_by_bin(
    query: ResponseQuery, model: ColumnSpec, bin_count: int, is_uniform: bool
) -> tuple[AggregateTable, Array, AggregateTable]:
    """Scan one model's predictions. A cell is a ``by`` group, or a part of one in the design.

    Return the row count of each cell, the edges with shape (n_cells, bin_count + 1), and the
    aggregates by ``cell_bin``, which is ``cell_index * bin_count + bin_index``, and sampling unit.
    """
    cell_aliases = [*query.by_aliases, *get_pooled_aliases(query)]
    unit_aliases = [*query.cluster_aliases, *query.student_aliases]
    columns = {alias: query.columns[alias] for alias in [*unit_aliases, "y", *cell_aliases]}
    other_models = [other for other in query.models if other != model and query.drop_missing]
    columns |= {f"y_pred_{index}": column for index, column in enumerate([model, *other_models])}
    group_by = build_bin_group_by(cell_aliases, "y_pred_0", bin_count)
    keys = [*(group_by.keys if is_uniform else cell_aliases), *unit_aliases]
    plan = QueryPlan(columns, [group_by._replace(keys=keys)], query.drop_missing)
    (table,) = execute_plan(query.source, plan)
    validate_design_complete(query, table)
    table = table.drop_empty_groups()
    cells = table.select("n").aggregate_by(*cell_aliases)
    _validate_table_size(len(cells), len(query.models), bin_count)

    cell_indices = table.get_group_indices(*cell_aliases)
    if not is_uniform:
        return cells, *_aggregate_by_quantile_bin(
            query.source, plan, cell_indices, bin_count, bool(unit_aliases)
        )
    edges = np.broadcast_to(np.arange(bin_count + 1) / bin_count, (len(cells), bin_count + 1))
    cell_bins = cell_indices * bin_count + table.get_key_values("bin")
    unit_keys = {alias: table.keys[alias] for alias in unit_aliases}
    return cells, edges, table.with_keys({"cell_bin": cell_bins, **unit_keys}, is_sorted=True)


def _validate_table_size(group_count: int, model_count: int, bin_count: int) -> None:
    row_count = group_count * model_count * bin_count
    if row_count > MAX_TABLE_ROWS:
        raise ValueError(
            f"{format_count(group_count, 'group')} x {format_count(model_count, 'model')} x "
            f"{format_count(bin_count, 'bin')} would give {row_count:,} rows; the limit is "
            f"{MAX_TABLE_ROWS:,}. Reduce `n_bins`, or the number of groups or models."
        )


def _aggregate_by_quantile_bin(
    source: FrameSource, plan: QueryPlan, group_indices: Array, bin_count: int, has_units: bool
) -> tuple[Array, AggregateTable]:
    """Return the edges and the aggregates of ``_aggregate_by_bin``, for quantile bins.

    ``group_indices`` has the cell of each row of the plan's result.
    """
    columns, unit_indices = evaluate_per_row(source, plan)
    row_group_indices = None
    if unit_indices is not None and group_indices[-1] > 0:
        row_group_indices = group_indices.take(unit_indices)
    sort_order = sort_within_groups(columns["pred"], row_group_indices)
    edges, bin_offsets = compute_quantile_bins(columns["pred"], sort_order, bin_count)

    # Narrow integers are faster to scatter back to the order of the rows.
    row_count = len(sort_order.order)
    cell_bins = np.arange(bin_offsets.size, dtype=np.min_scalar_type(bin_offsets.size))
    bin_sizes = np.diff(bin_offsets.ravel(), append=row_count)
    columns["cell_bin"] = np.empty(row_count, cell_bins.dtype)
    columns["cell_bin"][sort_order.order] = cell_bins.repeat(bin_sizes)
    key_columns = {"cell_bin": ColumnSpec("cell_bin", ID)}
    if unit_indices is not None and has_units:
        columns["unit"] = unit_indices
        key_columns["unit"] = ColumnSpec("unit", ID)

    binned_source = ArraySource(columns, "eval")
    binned_plan = QueryPlan(
        resolve_calibration_columns(binned_source, "y", "pred") | key_columns,
        [GroupBy(list(key_columns), build_calibration_aggregations)],
    )
    return edges, execute_plan(binned_source, binned_plan)[0]


def _compute_bin_columns(
    query: ResponseQuery,
    cells: AggregateTable,
    edges: Array,
    table: AggregateTable,
    interval_options: IntervalOptions,
) -> dict[str, Array]:
    """Compute the columns from a result of ``_aggregate_by_bin``, each (n_bins, n_groups)."""
    bins = table.aggregate_by("cell_bin")
    statistics: dict[str, Statistic] = {
        "mean_pred": bins["pred"] / bins["n"],
        "observed": _estimate_observed(table, bins),
    }
    bin_count = edges.shape[1] - 1
    cell_indices, bin_indices = np.divmod(bins.get_key_values("cell_bin"), bin_count)
    group_bins = cells.get_group_indices(*query.by_aliases)[cell_indices] * bin_count + bin_indices
    bins = bins.with_keys(
        {
            "group_bin": group_bins,
            **cells.select_keys(*get_pooled_aliases(query)).take(cell_indices).keys,
        }
    )
    totals = bins.aggregate_by("group_bin")
    pooling = build_pooling(query, bins, ["group_bin"])
    bin_columns = {
        "n": totals["n"],
        **interval_options.compute_columns(statistics, pooling),
        **count_design_levels(query, pooling, len(totals)),
    }

    cell_pooling = build_pooling(query, cells, query.by_aliases)
    if cell_pooling:
        # Averaging the offsets from one cell's edges keeps equal edges exact.
        edges = edges[0] + cell_pooling.compute_mean((edges - edges[0]).T).T
    columns = {"bin_low": edges[:, :-1], "bin_high": edges[:, 1:]}
    for name, values in bin_columns.items():
        fill_value = np.nan if values.dtype == float else 0
        columns[name] = np.full(columns["bin_low"].shape, fill_value)
        columns[name].put(totals.get_key_values("group_bin"), values)
    return {name: values.T for name, values in columns.items()}


def _estimate_observed(table: AggregateTable, bins: AggregateTable) -> Estimate:
    """Estimate the proportion correct in each of ``bins``, which are the totals of ``table``."""
    unit_aliases = list(table.keys)[1:]
    if unit_aliases:
        row_counts = RatioDenominator(SamplingUnits(table, ["cell_bin"], unit_aliases), table["n"])
        return estimate_clustered_proportion(table["y"], row_counts)
    observed = estimate_proportion(bins["y"], bins["n"])
    return observed._replace(extra_variance=observed.value * (1 - observed.value) / bins["n"])
