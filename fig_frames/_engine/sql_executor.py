"""The executor for DuckDB and Spark, which translates a plan into one narwhals query."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, cast

import narwhals.stable.v2 as nw
import numpy as np

from fig_frames._columnar.id_normalization import UNNORMALIZED_ID_PATTERN, has_unnormalized_ids
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.vectors import to_arrow
from fig_frames._contracts.coercion import (
    accepts_dtype,
    build_dtype_error,
    coerce_column,
    is_string_dtype,
)
from fig_frames._contracts.constraints import GROUP, ColumnMasks, ColumnSpec, compute_row_masks
from fig_frames._engine.aggregate_table import AggregateTable, merge_tables
from fig_frames._engine.concatenation import decode_categories
from fig_frames._engine.key_validation import validate_join_dtype
from fig_frames._engine.plan import (
    AggregateFunction,
    Aggregation,
    BinKey,
    ColumnAlias,
    ColumnMapping,
    InvalidRowsError,
    LookupJoin,
    PreAggregation,
    QueryPlan,
    RowPredicate,
    RowSample,
    aggregate_count,
    aggregate_max,
    flatten_column_masks,
)
from fig_frames._sources.base import EagerSource
from fig_frames._sources.sql import Query, SqlSource
from fig_frames._utils.expressions import is_true, reduce_or, to_numeric
from fig_frames._utils.typing import Array, ColumnExpression

_VALID_COLUMN = "row_is_valid"
_REJECTED_COLUMN = "row_is_rejected"
_UNNORMALIZED_COLUMN = "row_has_unnormalized_id"


def _as_expr(expression: ColumnExpression) -> nw.Expr:
    return cast("nw.Expr", expression)


def _to_sql_name(alias: ColumnAlias) -> str:
    return "__".join(map(_to_sql_name, alias)) if isinstance(alias, tuple) else str(alias)


class _SqlQueryBuilder:
    """Builds the query for all of a plan that precedes its group-bys.

    In ``query``, key columns keep their aliases, and the source's columns are passed through
    unchanged under ``passthrough_names``.
    """

    def __init__(
        self, source: SqlSource, plan: QueryPlan, passthrough_names: Sequence[str] = ()
    ) -> None:
        self.query = source.select(plan.columns, passthrough_names)
        self.columns: dict[ColumnAlias, ColumnExpression] = {}
        """The numeric columns of ``query``, by alias."""
        self.check_masks: dict[str, ColumnExpression] = {}
        """Masks that are counted over all rows, including those that every group-by filters out."""
        self._source = source
        self._plan = plan
        self._schema = source.get_schema(plan.columns)
        self._coerced_columns: dict[str, nw.Expr] = {}
        self._match_masks: dict[str, nw.Expr] = {}
        """For each join key, the mask of the rows that its lookup join matched."""

        masks_by_alias: dict[str, ColumnMasks] = {}
        for alias, column in plan.columns.items():
            dtype = self._schema[alias]
            if not accepts_dtype(column, dtype):
                raise build_dtype_error(column, dtype, source.role, source.library)
            values, masks = coerce_column(column, nw.col(alias), dtype)
            self._coerced_columns[alias] = values
            masks_by_alias[alias] = masks
        if not plan.validate_rows:
            self._add_columns(flatten_column_masks(masks_by_alias))
            return

        self._add_validation(masks_by_alias, keep_empty_rows=bool(passthrough_names))
        # DuckDB inlines the projections between a join and an aggregation into every aggregate,
        # which takes minutes with many labels. All lookups therefore precede the pre-aggregation.
        for lookup in plan.get_all_lookups():
            self._join_lookup(lookup)
        if plan.pre_aggregation:
            self._apply_pre_aggregation(plan.pre_aggregation)
        for projection in plan.projections:
            self._add_columns(projection(self.columns))
        self._add_unnormalized_id_check()

    def _add_columns(self, columns: ColumnMapping) -> None:
        # The prefix prevents collisions with key aliases. User column names never appear here.
        sql_names = {alias: f"value_{_to_sql_name(alias)}" for alias in columns}
        if columns:
            expressions = {sql_names[alias]: _as_expr(value) for alias, value in columns.items()}
            self.query = self.query.with_columns(**expressions)
        self.columns |= {alias: nw.col(sql_name) for alias, sql_name in sql_names.items()}

    def _add_validation(
        self, masks_by_alias: Mapping[str, ColumnMasks], keep_empty_rows: bool
    ) -> None:
        """Add the masks of the valid and the rejected rows, and the coerced numeric columns."""
        row_masks = compute_row_masks(masks_by_alias, self._plan.columns)
        if not keep_empty_rows:
            self.query = self.query.filter(~_as_expr(row_masks.empty))
        rejected_mask = row_masks.invalid if self._plan.drop_missing else ~row_masks.valid
        self.query = self.query.with_columns(
            **{_VALID_COLUMN: _as_expr(row_masks.valid), _REJECTED_COLUMN: _as_expr(rejected_mask)}
        )
        numeric_columns = {
            alias: self._coerced_columns[alias]
            for alias, column in self._plan.columns.items()
            if column.constraint.predicate
        }
        self._add_columns(numeric_columns)
        self.check_masks[_REJECTED_COLUMN] = nw.col(_REJECTED_COLUMN)

    def _join_lookup(self, lookup: LookupJoin) -> None:
        lookup = lookup._replace(keys=list(map(decode_categories, lookup.keys)))
        for key_index, alias in enumerate(lookup.on):
            if not self._plan.columns[alias].constraint.predicate:
                dtype = self._schema[alias]
                validate_join_dtype(self._source, self._plan, lookup, key_index, dtype)

        prefix = f"join_{len(self.query.columns)}"  # The column count is unique to this join.
        left_keys = {f"{prefix}_{alias}": self._coerced_columns[alias] for alias in lookup.on}
        sql_names = {alias: f"{prefix}_value_{_to_sql_name(alias)}" for alias in lookup.columns}
        indicator_name = f"{prefix}_matched"
        key_count = lookup.keys[0].size
        right_table = {
            name: to_arrow(key.values) for name, key in zip(left_keys, lookup.keys, strict=True)
        }
        for alias, values in lookup.columns.items():
            right_table[sql_names[alias]] = to_arrow(values[:-1])
        right_table[indicator_name] = to_arrow(np.ones(key_count, bool))
        if key_count:
            left_query = self.query.with_columns(**left_keys)
            self.query = self._source.join(left_query, right_table, list(left_keys))
        else:
            self.query = self.query.with_columns(**dict.fromkeys(right_table, nw.lit(None)))

        match_mask = ~nw.col(indicator_name).is_null()
        self._match_masks |= dict.fromkeys(lookup.on, match_mask)
        if lookup.is_inner:
            valid_mask = nw.col(_VALID_COLUMN) & match_mask
            self.query = self.query.with_columns(**{_VALID_COLUMN: valid_mask})
        joined_columns = {}
        for alias, values in lookup.columns.items():
            default = _build_literal(values[-1].item())
            matched_values = nw.when(match_mask).then(nw.col(sql_names[alias]))
            joined_columns[alias] = matched_values.otherwise(default)
        self._add_columns(joined_columns)

    def _apply_pre_aggregation(self, pre_aggregation: PreAggregation) -> None:
        aggregations = dict(pre_aggregation.aggregations(self.columns))
        aggregations[_REJECTED_COLUMN] = aggregate_count(nw.col(_REJECTED_COLUMN))
        # The plan's lookup columns are constant within each group, so `max` passes them through.
        for lookup in self._plan.lookups:
            aggregations |= {alias: aggregate_max(self.columns[alias]) for alias in lookup.columns}
        self.query, aliases = _aggregate_query(self.query, pre_aggregation.keys, aggregations)
        self.columns = {alias: nw.col(_to_sql_name(alias)) for alias in aliases}
        self._match_masks = {}
        self.check_masks[_REJECTED_COLUMN] = nw.col(_REJECTED_COLUMN) > 0

    def _add_unnormalized_id_check(self) -> None:
        """Add the mask of the rows with an unnormalized ID that cannot be detected in memory.

        Unfiltered group-by keys are checked after they are fetched, and matched IDs are checked in
        the keys of their lookup join.
        """
        plan = self._plan
        fetched_aliases: set[str] = set()
        for group_by in plan.group_bys:
            if not group_by.where:
                fetched_aliases.update(key for key in group_by.keys if isinstance(key, str))

        masks = []
        available_aliases = plan.pre_aggregation.keys if plan.pre_aggregation else plan.columns
        for alias in available_aliases:
            is_id = plan.columns[alias].constraint.is_id
            if is_id and is_string_dtype(self._schema[alias]) and alias not in fetched_aliases:
                mask = self._coerced_columns[alias].str.contains(UNNORMALIZED_ID_PATTERN)
                if alias in self._match_masks:
                    mask = nw.when(~self._match_masks[alias]).then(mask)
                masks.append(is_true(mask))
        if masks:
            self.check_masks[_UNNORMALIZED_COLUMN] = reduce_or(masks)


def _build_literal(value: Any) -> nw.Expr:
    if isinstance(value, float):  # DuckDB would parse an untyped float literal as a decimal.
        return nw.lit(None if np.isnan(value) else value, nw.Float64)
    return nw.lit(value)


def _aggregate_query(
    query: Query, keys: Sequence[str], aggregations: Mapping[ColumnAlias, Aggregation]
) -> tuple[Query, list[ColumnAlias]]:
    """Group ``query`` by ``keys``, and return it with the aliases of its aggregate columns.

    Those are the row count ``n``, and one column per aggregation or per pivot index.
    """
    aliases: list[ColumnAlias] = ["n"]
    inputs: dict[str, nw.Expr] = {}
    aggregates = {"n": nw.len()}
    for name, aggregation in aggregations.items():
        is_count = aggregation.function == "count"
        method_name = "sum" if is_count else aggregation.function
        # Sums of floats count exactly, and DuckDB would sum integers in 128 bits.
        value = _as_expr(to_numeric(is_true(aggregation.value) if is_count else aggregation.value))
        values_by_alias = {name: value}
        if aggregation.pivot_index is not None:
            values_by_alias = {
                (name, index): nw.when(_as_expr(aggregation.pivot_index == index)).then(value)
                for index in range(aggregation.pivot_size)
            }
        for alias, expression in values_by_alias.items():
            sql_name = _to_sql_name(alias)
            aliases.append(alias)
            inputs[sql_name] = expression
            aggregates[sql_name] = getattr(nw.col(sql_name), method_name)()

    if keys or inputs:
        query = query.select(*keys, **inputs)
    if keys:
        return query.group_by(keys).agg(**aggregates), aliases
    return query.select(**aggregates), aliases


class _CompiledGroupBy(NamedTuple):
    """One group-by's contribution to the combined query, and its columns in the result."""

    key_expressions: dict[str, nw.Expr]
    """By SQL name. They include the filter's mask."""
    key_columns: dict[str, tuple[str, ColumnSpec | None]]
    """The SQL name and the source column of each key alias. A ``BinKey`` has no source column."""
    aggregations: dict[ColumnAlias, tuple[str, Aggregation]]
    """The SQL name and the aggregation for each alias."""
    filter_name: str | None
    """The SQL name of the key that contains the mask of ``GroupBy.where``."""


def _compile_group_by(plan: QueryPlan, index: int, columns: ColumnMapping) -> _CompiledGroupBy:
    """Translate ``plan.group_bys[index]`` into expressions of the query's numeric ``columns``."""
    group_by = plan.group_bys[index]
    aggregations = {}
    for alias, aggregation in group_by.aggregations(columns).items():
        if plan.can_drop_rows():
            valid_values = nw.when(nw.col(_VALID_COLUMN)).then(_as_expr(aggregation.value))
            aggregation = aggregation._replace(value=valid_values)
        aggregations[alias] = (f"aggregate_{index}_{_to_sql_name(alias)}", aggregation)

    key_expressions = {}
    filter_name = None
    if group_by.where:
        filter_name = f"where_{index}"
        key_expressions[filter_name] = _as_expr(is_true(group_by.where(columns)))

    key_columns: dict[str, tuple[str, ColumnSpec | None]] = {}
    key_aliases = group_by.get_key_aliases()
    for key_index, key in enumerate(group_by.keys):
        if isinstance(key, BinKey):
            column = None
            sql_name = f"bin_{index}_{key_index}"
            expression = _build_bin_index(key, plan.columns[key.alias], columns[key.alias])
        else:
            column = plan.columns[key]
            sql_name = f"key_{index}_{key_index}" if filter_name else key
            expression = _as_expr(columns[key]) if column.constraint.predicate else nw.col(key)
        if filter_name:
            # The key is null in the rows that are filtered out, so those add no groups.
            expression = nw.when(key_expressions[filter_name]).then(expression)
        key_expressions[sql_name] = expression
        key_columns[key_aliases[key_index]] = (sql_name, column)
    return _CompiledGroupBy(key_expressions, key_columns, aggregations, filter_name)


def _build_bin_index(key: BinKey, column: ColumnSpec, values: ColumnExpression) -> nw.Expr:
    valid_mask = _as_expr(column.constraint.is_valid(values))
    bin_index = nw.when(valid_mask).then(_as_expr(key.compute_bin_index(values)))
    return bin_index.otherwise(key.null_bin_index).cast(nw.Int64)


def execute_plan(source: SqlSource, plan: QueryPlan) -> tuple[list[AggregateTable], bool]:
    """Return one table per group-by, and whether any ID may be unnormalized.

    One query groups by the keys of all group-bys. Each table is then aggregated from its result.
    """
    builder = _SqlQueryBuilder(source, plan)
    group_bys = [
        _compile_group_by(plan, index, builder.columns) for index in range(len(plan.group_bys))
    ]
    keys: dict[str, nw.Expr] = {}
    aggregations = {name: aggregate_count(mask) for name, mask in builder.check_masks.items()}
    if plan.can_drop_rows():
        aggregations["n_dropped"] = aggregate_count(~nw.col(_VALID_COLUMN))
    for group_by in group_bys:
        keys.update(group_by.key_expressions)
        aggregations.update(group_by.aggregations.values())

    query = builder.query.with_columns(**keys) if keys else builder.query
    query, _ = _aggregate_query(query, list(keys), aggregations)
    result = source.fetch_result(query)
    if not len(result):
        return [], False
    if _REJECTED_COLUMN in aggregations and _read_aggregate(result, _REJECTED_COLUMN).any():
        raise InvalidRowsError

    tables = [_extract_table(source, result, group_by) for group_by in group_bys]
    if _UNNORMALIZED_COLUMN in aggregations and _read_aggregate(result, _UNNORMALIZED_COLUMN).any():
        return tables, True
    fetched_keys = [key for table in tables for key in table.key_list]
    return tables, any(has_unnormalized_ids(key.values) for key in fetched_keys)


def _read_aggregate(result: EagerSource, name: str, function: AggregateFunction = "count") -> Array:
    """Read a column of ``result``. A null sum, which SQL returns for no values, becomes 0."""
    values = np.asarray(result.get_native_column(name), float)
    if function == "count":
        return np.asarray(np.nan_to_num(values), np.int64)
    return np.where(np.isnan(values), 0.0, values) if function == "sum" else values


def _read_key(
    source: SqlSource, result: EagerSource, sql_name: str, column: ColumnSpec | None
) -> KeyColumn:
    """Read a key of ``result`` with the name and dtype of ``column``, which is None for bins."""
    result_column = (column or ColumnSpec("bin", GROUP))._replace(name=sql_name)
    encoding = result.encode_column(result_column)
    values = encoding.decode(encoding.read_codes(slice(0, len(result))))
    key = result.build_key_column(result_column, values)
    if column is None:
        return KeyColumn("bin", key.values, None, key.categories)
    dtype = source.get_dtype(column.name) or key.dtype
    return KeyColumn(column.name, key.values, dtype, key.categories)


def _extract_table(
    source: SqlSource, result: EagerSource, group_by: _CompiledGroupBy
) -> AggregateTable:
    """Aggregate the combined query's ``result`` by the keys of one group-by."""
    arrays = {"n": _read_aggregate(result, "n")}
    if "n_dropped" in result.get_column_names():
        arrays["n_dropped"] = _read_aggregate(result, "n_dropped")
        arrays["n"] -= arrays["n_dropped"]
    functions: dict[ColumnAlias, AggregateFunction] = dict.fromkeys(arrays, "count")

    for alias, (sql_name, aggregation) in group_by.aggregations.items():
        function = aggregation.function
        functions[alias] = function
        if aggregation.pivot_index is None:
            arrays[alias] = _read_aggregate(result, sql_name, function)
            continue
        pivot_names = [_to_sql_name((sql_name, index)) for index in range(aggregation.pivot_size)]
        arrays[alias] = np.array([_read_aggregate(result, name, function) for name in pivot_names])

    keys = {
        alias: _read_key(source, result, sql_name, column)
        for alias, (sql_name, column) in group_by.key_columns.items()
    }
    table = AggregateTable.from_aggregations(keys, arrays, functions)
    if group_by.filter_name:
        table = table.filter(_read_aggregate(result, group_by.filter_name))
    return merge_tables([table])


def fetch_matching_rows(
    source: SqlSource, plan: QueryPlan, where: RowPredicate, aliases: Sequence[str], limit: int
) -> RowSample:
    """Return the columns ``aliases`` of up to ``limit`` rows that satisfy ``where``."""
    builder = _SqlQueryBuilder(source, plan)
    mask = _as_expr(where(builder.columns))
    if plan.can_drop_rows():
        mask = mask & nw.col(_VALID_COLUMN)
    result = source.fetch_result(builder.query.filter(mask).select(*aliases).head(limit))
    columns = [result.get_native_column(alias).to_pylist() for alias in aliases]
    return RowSample(list(zip(*columns, strict=True)), [])


def append_computed_columns(source: SqlSource, plan: QueryPlan) -> Any:
    """Return the user's lazy frame with the per-row values of the plan's only group-by."""
    passthrough_names = {
        str(name): f"passthrough_{index}" for index, name in enumerate(source.get_column_names())
    }
    builder = _SqlQueryBuilder(source, plan, list(passthrough_names.values()))
    computed_columns = {
        name: nw.when(nw.col(_VALID_COLUMN)).then(_as_expr(aggregation.value))
        for name, aggregation in plan.group_bys[0].aggregations(builder.columns).items()
    }
    output_columns: dict[str, nw.Expr] = {}
    for name, passthrough_name in passthrough_names.items():
        # SQL identifiers are case-insensitive, so the computed "bce" replaces a column "BCE".
        output_name = name.lower() if name.lower() in computed_columns else name
        output_columns[output_name] = nw.col(passthrough_name)
    output_columns.update(computed_columns)
    expressions = [expression.alias(name) for name, expression in output_columns.items()]
    return builder.query.select(expressions).to_native()
