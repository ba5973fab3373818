"""The base class of the sources that are loaded one partition at a time."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeAlias, TypeVar

from fig_frames._contracts.constraints import ColumnSpec
from fig_frames._sources.base import EagerSource, FrameSource
from fig_frames._utils.typing import Array

ResultT = TypeVar("ResultT")
ColumnFunction: TypeAlias = Callable[[EagerSource], tuple[Mapping[str, Array], Array]]
"""Returns the columns to add to a partition, and a mask of the rows in which they are null."""

MERGE_FAN_IN = 8
"""The maximum number of partial results that ``map_reduce`` merges in one call."""


class PartitionedSource(FrameSource):
    """A lazy frame whose partitions are processed as separate in-memory sources."""

    @abstractmethod
    def map_reduce(
        self,
        columns: Collection[ColumnSpec],
        map_partition: Callable[[EagerSource], ResultT],
        merge_results: Callable[[list[ResultT]], ResultT],
        partition_by: ColumnSpec | None = None,
    ) -> ResultT:
        """Apply ``map_partition`` to ``columns`` of each partition, and merge the results in order.

        Rows with equal values in the column ``partition_by`` are in the same partition.
        """

    @abstractmethod
    def with_columns(self, columns: Collection[ColumnSpec], compute_columns: ColumnFunction) -> Any:
        """Return the native lazy frame, with new columns that are computed from ``columns``."""
