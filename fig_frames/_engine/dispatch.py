"""The interface of an executor, and the choice of one for each type of source."""

from collections.abc import Sequence
from typing import Any, Protocol

from fig_frames._engine import numpy_executor, partitioned_executor, sql_executor
from fig_frames._engine.aggregate_table import AggregateTable
from fig_frames._engine.plan import QueryPlan, RowPredicate, RowSample
from fig_frames._sources.base import EagerSource, FrameSource
from fig_frames._sources.partitioned import PartitionedSource


class Executor(Protocol):
    """The functions that each executor module implements."""

    def execute_plan(self, source: Any, plan: QueryPlan) -> tuple[list[AggregateTable], bool]:
        """Return one table per group-by, and whether any ID may be unnormalized.

        The list may be empty if ``source`` has no rows. Invalid rows raise ``InvalidRowsError``.
        """

    def fetch_matching_rows(
        self, source: Any, plan: QueryPlan, where: RowPredicate, aliases: Sequence[str], limit: int
    ) -> RowSample:
        """Return the columns ``aliases`` of the first ``limit`` rows that satisfy ``where``."""

    def append_computed_columns(self, source: Any, plan: QueryPlan) -> Any:
        """Return the user's frame with the per-row values of the plan's only group-by.

        The new columns are null in dropped and empty rows.
        """


def get_executor(source: FrameSource) -> Executor:
    if isinstance(source, EagerSource):
        return numpy_executor
    if isinstance(source, PartitionedSource):
        return partitioned_executor
    return sql_executor
