"""``check_item_results``: validation of a frame of item results."""

from fig_frames._engine import GroupBy
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.request_query import RequestQuery
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.dispatch import FrameT
from fig_frames._sources.entry_points import shorten_traceback


@shorten_traceback
def check_item_results(
    frame: FrameT,
    instrument: Instruments | None = None,
    *,
    by: ColumnNames | None = None,
    id: str = "id",
    item: str = "item",
    label: str = "label",
    prob: OptionalColumn = AUTO,
    prob_renorm: OptionalColumn = AUTO,
    prob_other: OptionalColumn = AUTO,
    top1_token: OptionalColumn = AUTO,
    top1_prob: OptionalColumn = AUTO,
    error: OptionalColumn = AUTO,
    call_ok: OptionalColumn = AUTO,
) -> FrameT:
    """Validate a frame of item results against its contract, and return it unchanged.

    A lazy frame is validated immediately. The parameters are those of :func:`item_report`.

    Parameters
    ----------
    frame
        The results: one row per document, item and label.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    by
        A column, or a list of columns, to group by. A document may be in several groups.
    id
        The document column.
    item
        The item column.
    label
        The label column.
    prob
        The column of each label's probability among all tokens.
    prob_renorm
        The column of probabilities that total 1 over the labels, used with ``prob_other`` if there
        is no ``prob``.
    prob_other
        The column of the probability outside the labels.
    top1_token
        The column of the most probable token.
    top1_prob
        The column of that token's probability.
    error
        The column of a failed request's error message.
    call_ok
        The column of whether a request succeeded. An optional column defaults to the name of its
        parameter, if the frame has it. None ignores it.
    """
    columns = select_column_arguments(locals())
    query = RequestQuery(frame, instrument, columns, by)
    query.compute_aggregates(GroupBy(["item"]), token_lookup=query.token_lookup)
    return frame
