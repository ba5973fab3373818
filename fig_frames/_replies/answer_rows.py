"""The validated and encoded rows of the frame that ``from_labels`` reads."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from fig_frames._columnar.composite_encoding import CompositeEncoding, encode_composite_key
from fig_frames._columnar.key_column import KeyColumn
from fig_frames._columnar.key_encoding import EncodedColumn
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._engine import GroupBy, QueryPlan, execute_plan
from fig_frames._replies.runs.partitions import (
    KeepColumn,
    Partition,
    RowCodes,
    find_partitions,
)
from fig_frames._sources.base import EagerSource
from fig_frames._utils.typing import Array

_NULL_KEY_HINT = "Every answer needs a document and an item. Fill in the values, or drop the rows."
# Composite keys skip compaction while the number of possible combinations is within these limits.
_DENSE_CODES_PER_ROW = 4
_MIN_DENSE_CODES = 2_048


class AnswerRows:
    """The validated rows of the answers frame, excluding those that are entirely null.

    All arrays and row indices refer to the remaining rows.
    """

    def __init__(
        self,
        source: EagerSource,
        columns: list[ColumnSpec],
        key_columns: list[ColumnSpec],
        has_row_order: bool,
    ) -> None:
        self._source = source
        self._key_columns = key_columns
        self._has_row_order = has_row_order
        if len(source):
            # The plan has no aggregations: it is executed only to validate the rows.
            aliases = {f"column_{index}": column for index, column in enumerate(columns)}
            execute_plan(source, QueryPlan(aliases, [GroupBy([])], null_hint=_NULL_KEY_HINT))
        # After validation, an ID is null only if the entire row is.
        self._row_selection: slice | Array = slice(None)
        encoded_ids = source.encode_column(key_columns[0])
        if encoded_ids.null_code is not None:
            self._row_selection = self._read_codes(encoded_ids) != encoded_ids.null_code

    def _read_codes(self, encoding: EncodedColumn | CompositeEncoding) -> Array:
        return np.asarray(encoding.read_codes(slice(0, len(self._source)))[self._row_selection])

    def get_null_mask(self, column: ColumnSpec) -> Array:
        """Return whether each value is null. Unlike elsewhere, a blank string is not."""
        values = np.asarray(self._source.get_native_column(column.name))
        return np.asarray(pd.isna(values)[self._row_selection])

    def read_floats(self, column: ColumnSpec) -> Array:
        return np.asarray(self._source.read_numeric(column), float)[self._row_selection]

    def encode_columns(
        self, columns: Sequence[ColumnSpec], is_sorted: bool = False
    ) -> tuple[Array, int]:
        """Return the code of each row's values in ``columns``, and the number of possible codes.

        If ``is_sorted``, the codes sort as the values do.
        """
        encoded_columns = [self._source.encode_column(column) for column in columns]
        if is_sorted:
            encoded_columns = [encoded_column.sort_codes() for encoded_column in encoded_columns]
        row_count = len(self._source)
        dense_limit = max(_DENSE_CODES_PER_ROW * row_count, _MIN_DENSE_CODES)
        encoding = encode_composite_key(encoded_columns, row_count, dense_limit)
        return self._read_codes(encoding), encoding.cardinality

    def encode_requests(self) -> tuple[Array | None, Array]:
        """Return the request code of each row, and the index of one row of each request.

        Requests are numbered by first appearance or, in an unordered frame, in key order. The codes
        are None if they would equal the row indices.
        """
        needs_sorting = not self._has_row_order
        codes, cardinality = self.encode_columns(self._key_columns, needs_sorting)
        row_count = len(codes)
        is_present = np.zeros(cardinality, bool)
        is_present[codes] = True
        if self._has_row_order and np.count_nonzero(is_present) == row_count:
            return None, np.arange(row_count)
        first_rows = np.full(cardinality, row_count)
        np.minimum.at(first_rows, codes, np.arange(row_count))
        row_indices = first_rows[is_present]
        if self._has_row_order:
            row_indices.sort()
        request_by_code = np.empty(cardinality, np.intp)
        request_by_code[codes.take(row_indices)] = np.arange(len(row_indices))
        return request_by_code.take(codes), row_indices

    def find_partitions(
        self, key_columns: list[ColumnSpec], keep_columns: list[ColumnSpec]
    ) -> list[Partition]:
        """Return the partitions of the rows into runs and groups."""

        def encode_column(column: ColumnSpec) -> RowCodes:
            return RowCodes(*self.encode_columns([column]))

        def get_values(column: ColumnSpec, row_indices: Array) -> list[Any]:
            return self.take_values(column, row_indices).to_list()

        return find_partitions(
            list(map(encode_column, key_columns)),
            [
                KeepColumn(column.name, encode_column(column), partial(get_values, column))
                for column in keep_columns
            ],
        )

    def take_values(self, column: ColumnSpec, row_indices: Array) -> KeyColumn:
        encoded_column = self._source.encode_column(column)
        codes = self._read_codes(encoded_column)[row_indices]
        if encoded_column.string_values is None:
            return self._source.build_key_column(column, encoded_column.decode(codes))
        return self._source.build_key_column(column, encoded_column.string_values, codes)
