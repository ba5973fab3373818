"""The base classes through which the engine reads an input frame."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias, Union

import pandas as pd
import polars as pl
import pyarrow as pa
from narwhals.stable.v2.typing import IntoFrame

from fig_frames._columnar import vectors
from fig_frames._columnar.composite_encoding import CompositeEncoding, encode_composite_key
from fig_frames._columnar.conversion import to_numeric_vector, to_string_array, to_vector
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.key_encoding import EncodedColumn, encode_column
from fig_frames._columnar.vectors import Vector
from fig_frames._contracts.coercion import MixedTypesError, accepts_dtype, build_dtype_error
from fig_frames._contracts.column_resolution import (
    build_missing_columns_error,
    find_matching_columns,
)
from fig_frames._contracts.constraints import CLUSTER, GROUP, SEQUENCE, ColumnConstraint, ColumnSpec
from fig_frames._contracts.exceptions import MAX_FAILURE_CASES, ContractError, FailureCases
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array, Library

Frame: TypeAlias = Union[IntoFrame, "FrameSource"]
"""A pandas, Polars, PyArrow, DuckDB, Dask or PySpark frame, or a narwhals frame of one."""

_LOW_PRECISION_FLOAT_NAMES = ("float32", "float16", "float[")


@cache
def _accepts_native_dtype(constraint: ColumnConstraint, dtype: Any) -> bool:
    return accepts_dtype(ColumnSpec(None, constraint), vectors.to_narwhals_dtype(dtype))


class FrameSource(ABC):
    """An input frame and its ``role``, such as "train", by which messages refer to it."""

    library: Library = "polars"
    """The library of the result frames."""
    has_row_order = True
    null_hint = 'Fill the null values, or pass missing="drop" to exclude those rows.'
    is_narwhals = False
    """Whether the user passed ``frame`` inside a narwhals frame."""
    was_nonempty = False
    """Whether an earlier scan returned rows. If so, a deterministic query returns rows again."""
    reserved_names: Collection[Hashable] = ()
    """The column names that other parameters use, which an error must not suggest."""
    required_columns: Mapping[str, ColumnSpec] = {}
    """All columns that the API call validates, by alias. An error about one covers the others."""

    def __init__(self, frame: Any, role: str) -> None:
        self.frame = frame
        self.role = role

    @abstractmethod
    def get_column_names(self) -> Sequence[Hashable]: ...

    @abstractmethod
    def get_dtype(self, name: Hashable) -> Any:
        """Return the pandas or Polars dtype of the key column ``name`` in results, or None."""

    @abstractmethod
    def collect(self, columns: Collection[ColumnSpec]) -> "EagerSource":
        """Return an in-memory source that has at least ``columns``."""

    @abstractmethod
    def collect_head(self, column: ColumnSpec, row_count: int) -> "EagerSource":
        """Return an in-memory source that has the dtype of ``column``.

        It includes the first ``row_count`` rows only if they are cheap to read.
        """

    def is_low_precision_float(self, name: Hashable) -> bool:
        """Return whether the column ``name`` has a float dtype of fewer than 64 bits."""
        dtype_name = str(self.get_dtype(name)).lower()
        return any(float_name in dtype_name for float_name in _LOW_PRECISION_FLOAT_NAMES)

    def is_exhausted(self) -> bool:
        """Return whether the frame is a stream that an earlier scan has consumed."""
        return False

    def has_column(self, name: Hashable) -> bool:
        return bool(find_matching_columns(name, self.get_column_names()))

    def get_index_names(self) -> Sequence[Hashable]:
        """Return the names of the levels of a pandas index, which are never read as columns."""
        return []

    def has_column_or_index_level(self, name: Hashable) -> bool:
        """Return whether to resolve an optional column that affects the result.

        ``resolve_column`` raises for an index level, which would otherwise be ignored.
        """
        return self.has_column(name) or name in self.get_index_names()

    def require_columns(self, names_by_parameter: Mapping[str, object]) -> None:
        """Raise one error for all missing columns. Each value is a name, a list of names, or None.

        A value of another type is skipped, because ``resolve_column`` rejects it.
        """
        requested = [
            (parameter, name)
            for parameter, names in names_by_parameter.items()
            for name in (names if isinstance(names, list | tuple) else [names])
            if isinstance(name, str | int)
        ]
        self.reserved_names = [*self.reserved_names, *(name for _, name in requested)]
        missing = [(parameter, name) for parameter, name in requested if not self.has_column(name)]
        if missing:
            raise build_missing_columns_error(
                missing,
                self.get_column_names(),
                self.role,
                self.library,
                self.get_index_names(),
                self.reserved_names,
            )

    def resolve_column(
        self, name: Hashable, parameter: str, constraint: ColumnConstraint
    ) -> ColumnSpec:
        """Return the specification of the column ``name``, which was passed as ``parameter``."""
        if not isinstance(name, str | int):
            hint = " To score several models, use summary()." if parameter == "y_pred" else ""
            raise ValueError(
                f"`{parameter}` must be a column name; got a {type(name).__name__}.{hint}"
            )
        matching_names = find_matching_columns(name, self.get_column_names())
        if not matching_names:
            self.require_columns({parameter: name})
        if len(matching_names) > 1:
            message = (
                f"The {self.role} frame has {len(matching_names)} columns that match {name!r}: "
                f"{format_values(matching_names)}. Rename or drop all but one."
            )
            raise self.build_error(message, "column_in_dataframe", None, [name])
        return ColumnSpec(matching_names[0], constraint, nullable=constraint == GROUP)

    def build_error(
        self, message: str, check: str, name: Hashable = None, values: Sequence[object] = ()
    ) -> ContractError:
        """Build an error whose ``failure_cases`` has ``check``, ``name`` and leading ``values``."""
        failure_cases = FailureCases(check, name, values[:MAX_FAILURE_CASES], None, self.library)
        return ContractError(message, failure_cases)

    def build_column_error(
        self, name: Hashable, problem: str, check: str, values: Sequence[object] = ()
    ) -> ContractError:
        """Build an error for the column ``name``. ``problem`` ends the sentence and adds a hint."""
        message = f"Column {name!r} of the {self.role} frame {problem}"
        return self.build_error(message, check, name, values)

    def get_categories(self, name: Hashable, ordered: bool = False) -> list[Any] | None:
        """Return the categories of a pandas categorical or a Polars enum, and otherwise None.

        If ``ordered`` is true, an unordered pandas categorical also gives None.
        """
        dtype = self.get_dtype(name)
        is_categorical = isinstance(dtype, pd.CategoricalDtype) and (dtype.ordered or not ordered)
        return dtype.categories.to_list() if is_categorical or isinstance(dtype, pl.Enum) else None


class EagerSource(FrameSource):
    """An in-memory frame. It caches vectors and encodings for the duration of one API call."""

    def __init__(self, frame: Any, role: str) -> None:
        super().__init__(frame, role)
        self._native_column_cache: dict[Hashable, Any] = {}
        self._vector_cache: dict[Hashable, Vector] = {}
        self._stringified_names: set[Hashable] = set()
        """The columns that have no Arrow dtype, and were read as strings."""
        self._encoding_cache: dict[tuple[Hashable, str], EncodedColumn] = {}
        self._composite_cache_entry: tuple[list[Any], CompositeEncoding] | None = None

    @abstractmethod
    def _find_column(self, name: Hashable) -> Any:
        """Return the native column ``name``, or None unless exactly one column has that name."""

    def __len__(self) -> int:
        return len(self.frame)

    def collect(self, columns: Collection[ColumnSpec]) -> "EagerSource":
        return self

    def collect_head(self, column: ColumnSpec, row_count: int) -> "EagerSource":
        return self

    def has_column(self, name: Hashable) -> bool:
        is_exact_match = type(name) is str and self.get_native_column(name) is not None
        return is_exact_match or super().has_column(name)

    def resolve_column(
        self, name: Hashable, parameter: str, constraint: ColumnConstraint
    ) -> ColumnSpec:
        if type(name) is str and self.get_native_column(name) is not None:
            return ColumnSpec(name, constraint, nullable=constraint == GROUP)
        return super().resolve_column(name, parameter, constraint)

    def get_native_column(self, name: Hashable) -> Any:
        if name not in self._native_column_cache:
            self._native_column_cache[name] = self._find_column(name)
        return self._native_column_cache[name]

    def get_dtype(self, name: Hashable) -> Any:
        return self.get_native_column(name).dtype

    def _get_category_encoding(self, column: ColumnSpec) -> tuple[Vector, Any] | None:
        """Return the codes and categories of a column that does not sort by its Arrow values."""
        return None

    def read_vector(self, column: ColumnSpec) -> Vector:
        """Return the values of ``column``, or raise if its constraint rejects their dtype."""
        constraint = column.constraint
        if constraint in (GROUP, CLUSTER):
            category_encoding = self._get_category_encoding(column)
            if category_encoding is not None:
                return category_encoding[0]
        native_column = self.get_native_column(column.name)
        vector = self._vector_cache.get(column.name)
        if vector is None:
            try:
                vector = to_vector(native_column)
            except MixedTypesError as error:
                # 1 and "1" are the same number or label, but may be different IDs or groups.
                if constraint.is_id or constraint in (GROUP, SEQUENCE):
                    raise build_dtype_error(column, error, self.role, self.library) from None
                self._stringified_names.add(column.name)
                return to_string_array(native_column)
            self._vector_cache[column.name] = vector
        native_dtype = vectors.get_native_dtype(vector)
        if constraint == SEQUENCE or _accepts_native_dtype(constraint, native_dtype):
            return vector
        if vectors.is_all_null(vector):
            return pa.nulls(len(vector), pa.float64())  # type: ignore[no-any-return]
        raise build_dtype_error(column, vectors.get_narwhals_dtype(vector), self.role, self.library)

    def read_numeric(self, column: ColumnSpec) -> Vector:
        return to_numeric_vector(self.read_vector(column), column)

    def encode_column(self, column: ColumnSpec, is_sorted: bool = False) -> EncodedColumn:
        """Encode ``column``. If ``is_sorted`` is true, the codes sort in the values' order."""
        cache_key = (column.name, column.constraint.name)
        if cache_key not in self._encoding_cache:
            read_values = self.read_numeric if column.constraint.predicate else self.read_vector
            self._encoding_cache[cache_key] = encode_column(read_values(column), column)
        if is_sorted:
            self._encoding_cache[cache_key] = self._encoding_cache[cache_key].sort_codes()
        return self._encoding_cache[cache_key]

    def encode_composite_key(
        self, columns: Sequence[EncodedColumn], dense_limit: int | None
    ) -> CompositeEncoding:
        """Encode the combinations of ``columns``.

        The last encoding that required a scan is cached, because the next query plan often joins
        on the same keys.
        """
        cache_key = [dense_limit, *(column.read_codes for column in columns)]
        if self._composite_cache_entry is not None:
            cached_key, cached_encoding = self._composite_cache_entry
            if cached_key == cache_key:
                return cached_encoding
        encoding = encode_composite_key(columns, len(self), dense_limit)
        if len(columns) > 1:
            dense_cardinality = math.prod(column.cardinality for column in columns)
            if encoding.cardinality < dense_cardinality:
                self._composite_cache_entry = (cache_key, encoding)
        return encoding

    def build_key_column(
        self, column: ColumnSpec, values: Vector, codes: Array | None = None
    ) -> KeyColumn:
        """Build a key column from ``values``, with the dtype and the categories of ``column``."""
        categories = None
        if column.constraint in (GROUP, CLUSTER):
            category_encoding = self._get_category_encoding(column)
            if category_encoding is not None:
                categories = category_encoding[1]
        elif column.name in self._stringified_names:
            return KeyColumn(column.name, values, codes=codes)
        return KeyColumn(column.name, values, self.get_dtype(column.name), categories, codes)

    def get_values_at(self, column: ColumnSpec, row_indices: list[int]) -> list[Any]:
        """Return the uncoerced Python values of ``column`` at ``row_indices``, for a message."""
        vector = self.read_vector(column)
        return [
            self.build_key_column(column, vector[index : index + 1]).to_list()[0]
            for index in row_indices
        ]

    def get_row_labels(self, row_indices: list[int]) -> list[Any]:
        """Return the labels by which a message identifies the rows at ``row_indices``."""
        return row_indices

    def with_columns(
        self, columns: Mapping[str, Array], null_mask: Array | None, copy: bool = True
    ) -> Any:
        """Return a new native frame with ``columns`` added, null where ``null_mask`` is true.

        Unless ``copy`` is true, it may share writable memory with the input.
        """
        raise TypeError("Columns can be added only to a frame; got separate arrays.")
