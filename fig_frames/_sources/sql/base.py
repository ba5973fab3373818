"""The base class of the sources whose rows remain in an SQL engine."""

from abc import abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl
import pyarrow as pa
from narwhals.stable.v2.dtypes import DType

from fig_frames._columnar import vectors
from fig_frames._columnar.temporal import to_integer_ticks
from fig_frames._columnar.vectors import WIDE_INTEGER, ArrowArray
from fig_frames._contracts.constraints import AXIS, ColumnSpec
from fig_frames._sources.base import EagerSource, FrameSource
from fig_frames._sources.eager import ArrowSource

Query: TypeAlias = nw.LazyFrame[Any]
IndexedColumns: TypeAlias = Mapping[str, tuple[int, ColumnSpec]]
"""The index in the input frame and the specification of each column, by alias."""

_PASSTHROUGH = AXIS._replace(name="passthrough")
"""A constraint that is not equal to ``AXIS``, so ``select`` keeps temporal dtypes."""


class SqlSource(FrameSource):
    """A frame that is read through narwhals queries. Subclasses implement the SQL dialect."""

    has_row_order = False
    binary_collation_template: ClassVar[str]
    """A format string for SQL that casts a value to a string with binary collation."""
    identifier_quote: ClassVar[str]

    def __init__(self, frame: Any, role: str) -> None:
        super().__init__(frame, role)
        self._column_names: list[str] = frame.columns

    def _escape_identifier(self, identifier: str) -> str:
        """Return ``identifier`` in quotes, as it may be a reserved word of the dialect."""
        quote = self.identifier_quote
        return f"{quote}{identifier.replace(quote, 2 * quote)}{quote}"

    def get_column_names(self) -> Sequence[Hashable]:
        return self._column_names

    def get_dtype(self, name: Hashable) -> Any:
        dtype = self.get_schema({"column_0": ColumnSpec(name, _PASSTHROUGH)})["column_0"]
        if isinstance(dtype, nw.Enum):
            return pl.Enum(dtype.categories)
        return pl.Float32() if dtype == nw.Float32 else None

    def select(
        self, columns: Mapping[str, ColumnSpec], leading_aliases: Sequence[str] = ()
    ) -> Query:
        """Select ``columns`` under their aliases.

        They follow the first ``len(leading_aliases)`` columns of the frame, which are only renamed.
        """
        # Select by index, because the engines parse dots and patterns in names as syntax.
        indexed_columns = {
            alias: (self._column_names.index(str(column.name)), column)
            for alias, column in columns.items()
        }
        query: Query = nw.from_native(self._select_native(indexed_columns, leading_aliases))
        return query

    def get_schema(self, columns: Mapping[str, ColumnSpec]) -> Mapping[str, DType]:
        """Return the dtypes of ``select(columns)``, by alias."""
        return self.select(columns).collect_schema()

    def fetch_result(self, query: Query) -> EagerSource:
        """Execute ``query``, and return its result under the same column names."""
        source = ArrowSource(self._fetch_arrow_table(query.to_native()), self.role)
        source.has_row_order = False
        return source

    def collect(self, columns: Collection[ColumnSpec]) -> EagerSource:
        # Keep temporal dtypes, because one column may later be read under several constraints.
        names = list(dict.fromkeys(str(column.name) for column in columns))
        passthrough_columns = {
            f"column_{index}": ColumnSpec(name, _PASSTHROUGH) for index, name in enumerate(names)
        }
        source = self.fetch_result(self.select(passthrough_columns))
        source.frame = source.frame.rename_columns(names)
        return source

    def collect_head(self, column: ColumnSpec, row_count: int) -> EagerSource:
        # Read no rows, because reading them from a stream would consume them.
        return type(self)(self.frame.limit(0), self.role).collect([column])

    def join(self, query: Query, table: Mapping[str, ArrowArray], on: list[str]) -> Query:
        """Left-join ``table``, which is small enough to broadcast. Null matches null."""
        native_frame = query.to_native()
        sql_types = dict(zip(native_frame.columns, self._get_sql_types(native_frame), strict=True))
        lookup_keys = {}
        conditions = []
        # A lookup key that the column's time unit cannot represent matches no row.
        representable_mask = np.ones(len(table[on[0]]), bool)
        for name in on:
            sql_type = sql_types[name]
            keys = _cast_join_keys(table[name], sql_type)
            identifier = self._escape_identifier(name)
            expression = identifier
            if pa.types.is_temporal(keys.type):
                if sql_type.endswith("_ns"):
                    keys, exact_mask = to_integer_ticks(keys, "ns")
                    expression = f"epoch_ns({identifier})"
                else:
                    keys, exact_mask = to_integer_ticks(keys, "us")
                    expression = self._build_microseconds_sql(identifier, sql_type)
                representable_mask &= exact_mask
            elif vectors.is_string(keys):
                expression = self.binary_collation_template.format(identifier)
            if sql_type in ("float", "double"):
                nan_as_null = f"nullif({identifier}, CAST('NaN' AS {sql_type}))"
                expression = expression.replace(identifier, nan_as_null)
            right_name = f"right_{name}"
            lookup_keys[right_name] = keys
            operator = "IS NOT DISTINCT FROM" if keys.null_count else "="
            conditions.append(f"{expression} {operator} {self._escape_identifier(right_name)}")

        lookup_values = {name: values for name, values in table.items() if name not in on}
        lookup_table = pa.table(lookup_keys | lookup_values)
        if not representable_mask.all():
            lookup_table = lookup_table.filter(representable_mask)
        condition = " AND ".join(conditions)
        joined: Query = nw.from_native(self._join_native(native_frame, lookup_table, condition))
        return joined

    @abstractmethod
    def _get_sql_types(self, native_frame: Any) -> list[str]:
        """Return the engine's name for the type of each column."""

    @abstractmethod
    def _build_microseconds_sql(self, expression: str, sql_type: str) -> str:
        """Return SQL that converts a temporal ``expression`` to microseconds.

        An expression of any other ``sql_type`` is returned unchanged.
        """

    @abstractmethod
    def _select_native(self, columns: IndexedColumns, leading_aliases: Sequence[str]) -> Any:
        """Build the native query of ``select``. Strings in ``columns`` get binary collation."""

    @abstractmethod
    def _fetch_arrow_table(self, native_frame: Any) -> Any:
        """Execute ``native_frame``, and return its rows as an Arrow table."""

    @abstractmethod
    def _join_native(self, native_frame: Any, table: Any, condition: str) -> Any:
        """Left-join the Arrow ``table`` on the SQL expression ``condition``."""


def _cast_join_keys(keys: ArrowArray, sql_type: str) -> ArrowArray:
    """Cast ``keys`` to a dtype that both engines support and compare exactly with ``sql_type``."""
    if pa.types.is_dictionary(keys.type):
        keys = vectors.decode_dictionary(keys)
    # The engines have no common type for the widest integers, or compare them as floats.
    is_wide_integer = keys.type in (pa.uint64(), WIDE_INTEGER) or sql_type.endswith("hugeint")
    if is_wide_integer or vectors.is_string(keys) or vectors.is_all_null(keys):
        return keys.cast(pa.large_string())
    if vectors.is_binary(keys):
        return keys.cast(pa.large_binary())
    if pa.types.is_integer(keys.type):
        return keys.cast(pa.int64())
    return keys.cast(pa.float64()) if pa.types.is_floating(keys.type) else keys
