"""``by_call``: the model's answer to each request."""

from functools import partial

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._engine import Aggregation, ColumnMapping, GroupBy
from fig_frames._items.aggregations import (
    build_passthrough_aggregations,
    build_score_constants,
    compute_expected_score,
    compute_leaked_mass_or_null,
    compute_margin,
)
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.request_expressions import renormalize_weight
from fig_frames._items.request_query import RequestQuery
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import returns_frame


@returns_frame
def by_call(
    frame: Frame,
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
) -> ResultFrame:
    """Return the winning label of each request, and the model's confidence in it.

    The parameters are those of :func:`item_report`.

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

    Returns
    -------
    DataFrame
        ``id``, ``item``, ``winner``, ``prob_winner`` and ``margin`` (both renormalized),
        ``expected_score`` (if the instrument has scores), ``prob_other`` and ``failed``.
        A request in which no label appeared has no winner.

    Examples
    --------
    >>> import pandas as pd
    >>> results = pd.DataFrame({"id": 1, "item": "q", "label": ["yes", "no"], "prob": [0.6, 0.2]})
    >>> results.items.by_call().round(2)
       id item winner  prob_winner  margin  prob_other  failed
    0   1    q    yes         0.75     0.5         0.2   False
    """
    columns = select_column_arguments(locals())
    query = RequestQuery(frame, instrument, columns, by)
    codebook = query.codebook
    has_scores = any(encoder.scores for encoder in codebook.encoders)
    (answers,) = query.compute_aggregates(
        GroupBy(query.get_request_aliases(), partial(_aggregate_answer, has_scores=has_scores)),
        item_constants=build_score_constants(codebook) if has_scores else None,
        projections=query.winner_projections,
    )
    answers = answers.with_columns(
        winner=codebook.decode_winners(answers), failed=np.isnan(answers["prob_other"])
    )
    score_names = ["expected_score"] if has_scores else []
    return answers.to_result_frame(
        query.library, ["winner", "prob_winner", "margin", *score_names, "prob_other", "failed"]
    )


def _aggregate_answer(request: ColumnMapping, has_scores: bool) -> dict[str, Aggregation]:
    values = {
        "winner": request["winner"],
        "prob_winner": renormalize_weight(request, request["max_weight"]),
        "margin": compute_margin(request),
    }
    if has_scores:
        values["expected_score"] = compute_expected_score(request)
    values["prob_other"] = compute_leaked_mass_or_null(request)
    return build_passthrough_aggregations(**values)
