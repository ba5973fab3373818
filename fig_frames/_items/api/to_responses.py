"""``to_responses``: the conversion of requests to responses that ``.fig`` can score."""

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame, to_nullable_integers
from fig_frames._engine import Aggregation, ColumnMapping, GroupBy
from fig_frames._items.aggregations import (
    build_passthrough_aggregations,
    compute_target_probability,
)
from fig_frames._items.codebook import Codebook
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.truth.matcher import TruthMatcher, select_result_keywords
from fig_frames._items.truth.parser import parse_truth_frame
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import returns_frame
from fig_frames._utils.formatting import format_values

_RESPONSE_KEY_NAMES = {"id": "student_id", "item": "item_id"}


@returns_frame
def to_responses(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    truth: Frame,
    target: object = None,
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
    truth_id: str | None = None,
    truth_item: str | None = None,
    truth_label: str | None = None,
    truth_coder: OptionalColumn = AUTO,
    truth_prob: OptionalColumn = AUTO,
) -> ResultFrame:
    """Convert requests to responses, so that ``.fig`` can score them against known labels.

    Parameters
    ----------
    frame
        The results: one row per document, item and label.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    truth
        One row per ``id`` and ``item``, with the known ``label``, as in :func:`validate_sample`.
    target
        The label that counts as 1. It is required for an item with more than two labels.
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
    truth_id
        The document column of ``truth``, if its name differs from the results'.
    truth_item
        The item column of ``truth``, if its name differs from the results'.
    truth_label
        The label column of ``truth``, if its name differs from the results'.
    truth_coder
        The coder column of ``truth``: by default ``"coder"``, if it exists.
    truth_prob
        The column of inclusion probabilities in ``truth``: by default ``"sample_prob"``, if it
        exists.

    Returns
    -------
    DataFrame
        One row per request: ``student_id`` (the document), ``item_id``, ``y_pred`` (the
        renormalized probability of ``target``) and ``y`` (1 where the known label is ``target``).
        A request that failed, or that has no label or no truth, has nulls. With several coders,
        a request has a row for each of its labels, and ``coder`` comes after ``item_id``.

    Examples
    --------
    >>> from fig_frames.datasets import load_coded_documents
    >>> example = load_coded_documents("endorsement")
    >>> example.results.items.to_responses(truth=example.truth).head(2).round(2)
      student_id   item_id  y_pred  y
    0        s01      food    0.93  1
    1        s01  positive    0.89  1
    """
    columns = select_column_arguments(locals())
    query = RequestQuery(frame, instrument, select_result_keywords(columns), by)
    _validate_multiclass_targets(query.codebook, target)
    truth_matcher = TruthMatcher(parse_truth_frame(truth, query, columns), query)
    target_codes = query.codebook.resolve_targets(target)
    answers, item_totals = query.compute_aggregates(
        GroupBy(query.get_request_aliases(), _aggregate_prediction),
        GroupBy(query.item_key_aliases),
        item_constants={"target": target_codes},
        lookups=[truth_matcher.lookup],
    )
    labels, _ = truth_matcher.match_labels(answers.filter(answers["is_coded"] == 1), item_totals)
    is_target = labels["label"] == np.take(target_codes, labels["item_index"])
    responses = answers.join_one_to_many(labels.select().with_columns(y=is_target.astype(float)))
    keys = {
        alias: key.rename(_RESPONSE_KEY_NAMES.get(alias, key.name))
        for alias, key in responses.keys.items()
    }
    outcomes = to_nullable_integers(query.library, responses["y"])
    responses = responses.with_keys(keys).with_columns(y=outcomes)
    return responses.to_result_frame(query.library, ["y_pred", "y"])


def _validate_multiclass_targets(codebook: Codebook, target: object) -> None:
    """Raise if an item with more than two labels has no explicit target."""
    item_targets = codebook.get_requested_targets(target)
    for item_name, encoder, item_target in zip(
        codebook.item_names, codebook.encoders, item_targets, strict=True
    ):
        if item_target is None and len(encoder) > 2:
            raise ValueError(
                f"Item {item_name!r} has {len(encoder)} labels, but a response is binary. Pass "
                f"`target` to select which of {format_values(encoder.labels)} counts as 1."
            )


def _aggregate_prediction(request: ColumnMapping) -> dict[str, Aggregation]:
    return build_passthrough_aggregations(
        y_pred=compute_target_probability(request), is_coded=request["is_coded"]
    )
