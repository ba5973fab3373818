"""``inspect_cases``: example requests of each item, for manual review."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.parameter_validation import (
    validate_choice,
    validate_integer,
    validate_seed,
)
from fig_frames._engine import AggregateTable, Aggregation, ColumnMapping, GroupBy, LookupJoin
from fig_frames._items.aggregations import (
    ENDORSEMENT_THRESHOLD,
    aggregate_successes,
    build_passthrough_aggregations,
    compute_leaked_mass_or_null,
    compute_margin,
    compute_target_probability,
)
from fig_frames._items.auxiliary_frames import create_string_key, join_documents
from fig_frames._items.codebook import Codebook, to_python_values
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.exclusion_warnings import warn_if_many_failed
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.top_k import select_smallest_per_group
from fig_frames._labels.instrument import Instruments
from fig_frames._labels.tokens import format_label
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import returns_frame
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array

_SORT_KEY_DECIMALS = 12
"""Sort keys that differ only by rounding error are ties, which are ordered by document ID."""


@returns_frame
def inspect_cases(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    items: object | Sequence[object] = None,
    which: Literal["endorsed", "uncertain", "leaked"] = "endorsed",
    target: object = None,
    n: int = 6,
    docs: Frame | None = None,
    seed: int | None = 0,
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
    """Select example requests of each item, so that you can read their documents.

    Parameters
    ----------
    frame
        The results: one row per document, item and label.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    items
        An item, or a list of them. By default, all.
    which
        ``"endorsed"`` samples the requests that chose ``target``, ``"uncertain"`` takes those with
        the smallest margin, and ``"leaked"`` those with the most probability outside the labels.
    target
        The label that counts as endorsement, or a mapping from each item to one. By default it is
        the instrument's first label, or the affirmative one.
    n, seed
        The number of requests per item, and the random seed of the sample.
    docs
        A frame with one row per ``id``, whose other columns are added.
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
        ``id``, ``item``, ``winner``, ``prob_renorm`` (of ``target``), ``margin`` (between the two
        most probable labels, renormalized), ``prob_other`` and ``top1_token``, and then the columns
        of ``docs``.

    Examples
    --------
    >>> from fig_frames.datasets import load_coded_documents
    >>> example = load_coded_documents("endorsement")
    >>> cases = example.results.items.inspect_cases(items="food", n=2, docs=example.documents)
    >>> cases.shape
    (2, 11)
    """
    columns = select_column_arguments(locals())
    validate_choice("which", which, ("endorsed", "uncertain", "leaked"))
    n = validate_integer("n", n, 1)
    seed = validate_seed(seed)
    query = RequestQuery(frame, instrument, columns, by)
    codebook = query.codebook
    item_mask = _build_item_mask(codebook, items)
    target_codes = codebook.resolve_targets(target)
    tokens, token_lookup = _encode_tokens(query)

    # The requests are sorted by document, so ties and samples do not depend on the row order.
    requests, item_totals = query.compute_aggregates(
        GroupBy(query.get_request_aliases(), _aggregate_case),
        GroupBy(query.item_key_aliases, aggregate_successes),
        item_constants={"target": target_codes},
        token_lookup=token_lookup,
        projections=query.winner_projections,
    )
    warn_if_many_failed(item_totals)

    # The smallest sort keys are selected, and NaN excludes a request.
    item_indices = codebook.get_item_indices(requests.keys["item"])
    if which == "endorsed":
        is_endorsed = _is_endorsed(query, requests, item_indices, target_codes)
        sort_keys = np.where(is_endorsed, np.random.default_rng(seed).random(len(requests)), np.nan)
    elif which == "uncertain":
        sort_keys = requests["margin"].round(_SORT_KEY_DECIMALS)
    else:
        sort_keys = (-requests["prob_other"]).round(_SORT_KEY_DECIMALS)
    sort_keys[~item_mask.take(item_indices)] = np.nan
    group_indices = requests.get_group_indices(*query.by_aliases) * len(item_mask) + item_indices
    selected_rows = select_smallest_per_group(group_indices, sort_keys, n)
    requests = requests.take(selected_rows)
    if which == "endorsed":
        # A random sample has no ranking, so it is sorted by document.
        requests = requests.sort(group_indices[selected_rows], selected_rows)

    token_codes = requests.get_column_or_null("token_code")
    requests = requests.with_columns(
        winner=codebook.decode_winners(requests),
        top1_token=create_string_key("", tokens).take_or_null(token_codes),
    )
    result = requests.to_result_frame(
        query.library, ["winner", "prob_renorm", "margin", "prob_other", "top1_token"]
    )
    return result if docs is None else join_documents(result, requests, query.by_aliases, docs)


def _build_item_mask(codebook: Codebook, items: Any) -> Array:
    """Return whether each item of ``codebook`` is in ``items``. None selects every item."""
    if items is None:
        return np.ones(len(codebook.item_names), bool)
    requested_items = items if pd.api.types.is_list_like(items) else [items]
    requested_names = list(map(format_label, requested_items))
    unknown_names = sorted(set(requested_names).difference(codebook.item_names))
    if unknown_names:
        raise ValueError(
            f"`items` has unknown items: {format_values(unknown_names)}. The items are "
            f"{format_values(codebook.item_names, 10)}."
        )
    return np.isin(codebook.item_names, requested_names)


def _encode_tokens(query: RequestQuery) -> tuple[list[str], LookupJoin | None]:
    """Return the values of ``top1_token``, and a join that adds their index as ``token_code``."""
    lookup = query.token_lookup
    if lookup is None:
        return [], None
    tokens = list(map(format_label, to_python_values(lookup.keys[-1])))
    token_codes = np.append(np.arange(len(tokens)), np.nan)
    return tokens, lookup._replace(columns={"token_code": token_codes})


def _aggregate_case(request: ColumnMapping) -> dict[str, Aggregation]:
    return build_passthrough_aggregations(
        prob_renorm=compute_target_probability(request),
        margin=compute_margin(request),
        prob_other=compute_leaked_mass_or_null(request),
        **{alias: request[alias] for alias in ("winner", "token_code") if alias in request},
    )


def _is_endorsed(
    query: RequestQuery, requests: AggregateTable, item_indices: Array, target_codes: list[int]
) -> Array:
    """Return whether each request endorses its item's target.

    With two labels a tie endorses, as in ``item_report``. With more, the target must be the winner.
    """
    is_binary = [len(encoder) == 2 for encoder in query.codebook.encoders]
    return np.where(
        np.take(is_binary, item_indices),
        requests["prob_renorm"] >= query.tolerance.adjust_threshold(ENDORSEMENT_THRESHOLD),
        requests["winner"] == np.take(target_codes, item_indices),
    )
