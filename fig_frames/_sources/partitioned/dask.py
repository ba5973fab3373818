"""The source for Dask frames."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._sources.base import EagerSource
from fig_frames._sources.eager import PandasSource
from fig_frames._sources.partitioned.base import (
    MERGE_FAN_IN,
    ColumnFunction,
    PartitionedSource,
    ResultT,
)
from fig_frames._utils.optional_imports import import_optional


class DaskSource(PartitionedSource):
    library = "pandas"
    has_row_order = False

    def __init__(self, frame: Any, role: str) -> None:
        super().__init__(frame, role)
        self._unified_dtypes: dict[Hashable, pd.CategoricalDtype] = {}

    def get_column_names(self) -> Sequence[Hashable]:
        return list(self.frame.columns)

    def get_dtype(self, name: Hashable) -> Any:
        """Return the dtype of the column ``name``.

        Every partition must use the same category codes, so the first call scans a column of
        intervals or of unknown categories.
        """
        dtype = self.frame.dtypes[name]
        has_unknown_categories = dtype == "category" and not self.frame[name].cat.known
        needs_unification = has_unknown_categories or isinstance(dtype, pd.IntervalDtype)
        if needs_unification and name not in self._unified_dtypes:
            dask = import_optional("dask", "dask")
            partitions = self.frame[name].to_delayed()
            tasks = [dask.delayed(_infer_categorical_dtype)(partition) for partition in partitions]
            self._unified_dtypes[name] = _merge_categorical_dtypes(dask.compute(*tasks))
        return self._unified_dtypes.get(name, dtype)

    def _select_columns(self, columns: Collection[ColumnSpec]) -> tuple[Any, dict[Hashable, Any]]:
        """Return a Dask frame of ``columns``, and the dtypes to apply to each of its partitions."""
        dtypes = {column.name: self.get_dtype(column.name) for column in columns}
        unified_dtypes = {name: dtypes[name] for name in dtypes if name in self._unified_dtypes}
        return self.frame[list(dtypes)], unified_dtypes

    def collect(self, columns: Collection[ColumnSpec]) -> EagerSource:
        frame, unified_dtypes = self._select_columns(columns)
        return _create_partition_source(frame.compute(), unified_dtypes, self.role)

    def collect_head(self, column: ColumnSpec, row_count: int) -> EagerSource:
        frame, unified_dtypes = self._select_columns([column])
        head = _get_meta(frame)
        if head.dtypes.iloc[0] == "object":
            # The type of Python objects can be inferred only from their values.
            head = frame.dropna().head(row_count, npartitions=-1, compute=False).compute()
        return _create_partition_source(head, unified_dtypes, self.role)

    def map_reduce(
        self,
        columns: Collection[ColumnSpec],
        map_partition: Callable[[EagerSource], ResultT],
        merge_results: Callable[[list[ResultT]], ResultT],
        partition_by: ColumnSpec | None = None,
    ) -> ResultT:
        delayed = import_optional("dask", "dask").delayed
        role = self.role  # The tasks are pickled, so they must not capture `self`.
        frame, unified_dtypes = self._select_columns(columns)
        if partition_by is not None and frame.npartitions > 1:
            frame = frame.shuffle(partition_by.name, ignore_index=True)

        def process_partition(partition: pd.DataFrame) -> ResultT:
            return map_partition(_create_partition_source(partition, unified_dtypes, role))

        create_task = delayed(process_partition)
        tasks = [create_task(partition) for partition in frame.to_delayed()]
        while len(tasks) > 1:
            tasks = [
                delayed(merge_results)(tasks[start : start + MERGE_FAN_IN])
                for start in range(0, len(tasks), MERGE_FAN_IN)
            ]
        result: ResultT = tasks[0].compute()
        return result

    def with_columns(self, columns: Collection[ColumnSpec], compute_columns: ColumnFunction) -> Any:
        add_columns = partial(_add_columns, compute_columns=compute_columns, role=self.role)
        return self.frame.map_partitions(add_columns, meta=add_columns(_get_meta(self.frame)))


def _get_meta(frame: Any) -> Any:
    """Return an empty pandas frame with the columns and dtypes of the Dask ``frame``."""
    return frame._meta  # noqa: SLF001 (Dask has no public accessor.)


def _infer_categorical_dtype(partition: "pd.Series[Any]") -> Any:
    return partition.astype("category").dtype


def _merge_categorical_dtypes(dtypes: Sequence[pd.CategoricalDtype]) -> pd.CategoricalDtype:
    """Return a dtype that has the categories of all ``dtypes``.

    It is the dtype with the most categories if those of every other are a subsequence of them.
    Otherwise its categories are the sorted union.
    """
    largest_dtype = max(dtypes, key=lambda dtype: len(dtype.categories))
    category_lists = [dtype.categories for dtype in dtypes if len(dtype.categories)]
    indexers = [largest_dtype.categories.get_indexer(categories) for categories in category_lists]
    if all(indexer[0] >= 0 and (indexer[1:] > indexer[:-1]).all() for indexer in indexers):
        return largest_dtype
    all_categories = category_lists[0].append(category_lists[1:])
    return pd.CategoricalDtype(all_categories.unique().sort_values())


def _create_partition_source(
    partition: pd.DataFrame, unified_dtypes: Mapping[Hashable, Any], role: str
) -> PandasSource:
    """Wrap ``partition`` in a source, after recoding its columns to ``unified_dtypes``."""
    for name, dtype in unified_dtypes.items():
        column = partition[name].astype("category")
        column = column.cat.set_categories(dtype.categories, dtype.ordered)
        partition = partition.assign(**{str(name): column})
    source = PandasSource(partition, role)
    source.has_row_order = False
    return source


def _add_columns(partition: pd.DataFrame, compute_columns: ColumnFunction, role: str) -> Any:
    source = PandasSource(partition, role)
    new_columns, null_mask = compute_columns(source)
    return source.with_columns(new_columns, null_mask)
