"""The train frame of a query, and its resolved columns."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from fig_frames._contracts.constraints import OUTCOME, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._fig.options import FigOptions
from fig_frames._fig.response_query import ResponseQuery
from fig_frames._sources.base import Frame, FrameSource
from fig_frames._sources.column_selection import resolve_key_columns
from fig_frames._sources.dispatch import create_source


class TrainInput(NamedTuple):
    """The train frame and its resolved columns."""

    source: FrameSource
    item_columns: Mapping[str, ColumnSpec]
    y: ColumnSpec
    covers_eval_rows: bool
    """Whether train is the eval frame, and its counts include every row that is scored."""

    @classmethod
    def from_frame(
        cls, train: Frame | None, query: ResponseQuery, options: FigOptions, item_id: Any, y: str
    ) -> "TrainInput":
        """Resolve the columns of ``train``, or of the eval frame if ``train`` is None.

        ``options.train_item_id`` and ``options.train_y`` override ``item_id`` and ``y``.
        """
        source = query.source if train is None else create_source(train, "train")
        train_item_id = item_id if options.train_item_id is None else options.train_item_id
        train_y = y if options.train_y is None else options.train_y
        source.require_columns({"train_item_id": train_item_id, "train_y": train_y})
        item_columns = resolve_key_columns(source, train_item_id, "train_item_id", "item")
        if len(item_columns) != len(query.item_aliases):
            raise ContractError(
                f"The item key is {train_item_id!r} in train, but {item_id!r} in eval. "
                "Pass the same number of columns in item_id= as the train key has."
            )
        outcome_column = source.resolve_column(train_y, "train_y", OUTCOME)
        uses_eval_columns = (
            train is None and options.train_item_id is None and options.train_y is None
        )
        # A query that reads no outcomes scores the rows that train drops for a null outcome.
        counts_scored_rows = query.has_outcomes or not query.drop_missing
        return cls(source, item_columns, outcome_column, uses_eval_columns and counts_scored_rows)
