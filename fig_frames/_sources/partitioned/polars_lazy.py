"""The source for Polars lazy frames."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Collection, Hashable
from functools import cache
from typing import Any

import polars as pl
import pyarrow as pa

from fig_frames._columnar.vectors import to_polars
from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._sources.base import EagerSource
from fig_frames._sources.eager import PolarsSource
from fig_frames._sources.partitioned.base import (
    MERGE_FAN_IN,
    ColumnFunction,
    PartitionedSource,
    ResultT,
)

FORK_PROBE_TIMEOUT_SECONDS = 5.0
_IMPORTING_PROCESS_ID = os.getpid()


@cache
def _can_run_polars_query(process_id: int) -> bool:
    """Return whether a query completes in the current process, whose ID is the cache key.

    A fork copies Polars' thread pool without its threads, and every query then deadlocks.
    """
    if process_id == _IMPORTING_PROCESS_ID and multiprocessing.parent_process() is None:
        return True
    probe_query = pl.LazyFrame({"key": [1]}).group_by("key").len()
    probe_thread = threading.Thread(target=probe_query.collect, daemon=True)
    probe_thread.start()
    probe_thread.join(FORK_PROBE_TIMEOUT_SECONDS)
    return not probe_thread.is_alive()


class PolarsLazySource(PartitionedSource):
    """A Polars LazyFrame, read in batches.

    Polars' own streaming group-by would keep most rows in memory.
    """

    batch_cell_count = 1 << 24
    """The size of a batch, as its row count times its column count."""
    supports_batches = tuple(map(int, pl.__version__.split(".")[:2])) >= (1, 38)
    """In earlier versions, ``collect_batches`` stops without an error if the query fails."""

    def __init__(self, frame: pl.LazyFrame, role: str) -> None:
        if not _can_run_polars_query(os.getpid()):
            raise RuntimeError(
                "Polars cannot run a query in this process, which was forked after Polars had "
                'started its threads. Start workers with multiprocessing.get_context("spawn").'
            )
        # Clone the frame, because older Polars versions cannot read its schema in two threads.
        super().__init__(frame.clone(), role)
        self._schema = self.frame.collect_schema()

    def get_column_names(self) -> list[str]:
        return list(self._schema)

    def get_dtype(self, name: Hashable) -> Any:
        return self._schema[name]

    def _build_selector(self, columns: Collection[ColumnSpec]) -> pl.Expr:
        # Select by index, because Polars interprets some names as patterns.
        selected_names = {str(column.name) for column in columns}
        all_names = self.get_column_names()
        return pl.nth([index for index, name in enumerate(all_names) if name in selected_names])

    def collect(self, columns: Collection[ColumnSpec]) -> EagerSource:
        return PolarsSource(self.frame.select(self._build_selector(columns)).collect(), self.role)

    def collect_head(self, column: ColumnSpec, row_count: int) -> EagerSource:
        return PolarsLazySource(self.frame.head(row_count), self.role).collect([column])

    def map_reduce(
        self,
        columns: Collection[ColumnSpec],
        map_partition: Callable[[EagerSource], ResultT],
        merge_results: Callable[[list[ResultT]], ResultT],
        partition_by: ColumnSpec | None = None,
    ) -> ResultT:
        # Polars marks `collect_batches` as unstable, so a release may remove it.
        can_stream = self.supports_batches and hasattr(self.frame, "collect_batches")
        if partition_by is not None or not can_stream:
            return map_partition(self.collect(columns))
        query = self.frame.select(self._build_selector(columns))
        batch_row_count = max(self.batch_cell_count // len(columns), 1)
        results = []
        row_offset = 0
        for batch in query.collect_batches(chunk_size=batch_row_count):
            results.append(map_partition(_BatchSource(batch, self.role, row_offset)))
            row_offset += len(batch)
            if len(results) == MERGE_FAN_IN:
                results = [merge_results(results)]
        if not results:
            return map_partition(PolarsSource(query.clear().collect(), self.role))
        return merge_results(results)

    def with_columns(self, columns: Collection[ColumnSpec], compute_columns: ColumnFunction) -> Any:
        role = self.role

        def compute_struct(input_struct: pl.Series) -> pl.Series:
            new_columns, null_mask = compute_columns(
                PolarsSource(input_struct.struct.unnest(), role)
            )
            fields = [
                to_polars(pa.array(values, mask=null_mask), name)
                for name, values in new_columns.items()
            ]
            return pl.DataFrame(fields).to_struct()

        input_schema = {column.name: self.get_dtype(column.name) for column in columns}
        empty_frame = pl.DataFrame(schema=input_schema)  # type: ignore[arg-type]
        output_dtype = compute_struct(empty_frame.to_struct()).dtype
        output_struct = pl.struct(self._build_selector(columns)).map_batches(
            compute_struct, output_dtype, is_elementwise=True
        )
        return self.frame.with_columns(output_struct.struct.unnest())


class _BatchSource(PolarsSource):
    """One batch of a lazy frame, whose row labels are row indices in the complete frame."""

    def __init__(self, frame: pl.DataFrame, role: str, row_offset: int) -> None:
        super().__init__(frame, role)
        self._row_offset = row_offset

    def get_row_labels(self, row_indices: list[int]) -> list[Any]:
        return [self._row_offset + index for index in row_indices]
