"""Plots of each item's rates: the model's own, and those corrected with a coded sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from fig_frames._contracts.check_codes import CheckCodes
from fig_frames._contracts.parameter_validation import validate_confidence_level
from fig_frames._items.api.prevalence import prevalence as compute_prevalence_table
from fig_frames._items.api.report import item_report
from fig_frames._items.column_contract import AUTO, OptionalColumn
from fig_frames._labels.instrument import Instruments, validate_instruments
from fig_frames._labels.label_encoder import LabelEncoder
from fig_frames._labels.tokens import format_label
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames.plot._rate_layouts import RateTable, draw_rates
from fig_frames.plot._tables import resolve_column_names, select_options
from fig_frames.plot._text import format_percent

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@shorten_traceback
def report(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    target: object = None,
    order: Literal["declared", "size"] = "declared",
    diagnostics: bool = False,
    ci: float = 0.95,
    by: ColumnNames | None = None,
    cluster: str | None = None,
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
    ax: Axes | None = None,
) -> Axes:
    """Plot each item's endorsement rate, or the proportion that each label won, with intervals.

    It draws the table of :func:`fig_frames.item_report`, with one color per group. A ``by`` column
    with three or more distinct numbers or dates becomes the x-axis.

    Parameters
    ----------
    frame
        One row per document, item and label, as returned by :func:`fig_frames.from_logprobs`.
    instrument
        Declares the order of labels and items, the scores and the label variants. If the items have
        different labels, pass a mapping from each item to its instrument.
    target
        With two labels, the label that counts as endorsement. By default it is the instrument's
        first, or else the affirmative of yes/no, y/n, true/false or 1/0.
    order
        With more labels, ``"size"`` lists each item's most frequent winner first.
    diagnostics
        As in :func:`fig_frames.item_report`. The plot does not draw the diagnostics.
    ci
        The confidence level of the intervals.
    by
        A column, or a list of them, to group by. A document may be in several groups.
    cluster
        The column of authors, threads or outlets that were sampled. They become the sampling units
        of the intervals. The point estimates do not change.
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
    ax
        The axes to draw on, which several panels subdivide. By default, a new figure is created.

    Returns
    -------
    Axes
        The first panel. Any others follow it in ``ax.figure.axes``.
    """
    options = select_options(item_report, locals())
    validate_confidence_level(ci)  # The table would accept None, and omit the intervals.
    table = item_report(frame, instrument, **options)
    is_binary = "endorse_renorm" in table.columns
    verb = "endorsed" if is_binary else "won"
    (item_column,) = resolve_column_names(frame, "item", item)
    (label_column,) = resolve_column_names(frame, "label", label)
    rates = RateTable(
        table=table,
        rows=np.arange(len(table)),
        by_columns=resolve_column_names(frame, "by", by),
        item_column=item_column,
        label_column=None if is_binary else label_column,
        value_column="endorse_renorm" if is_binary else "share_won",
        title=f"Share of documents {verb}, with {format_percent(ci)} interval",
    )
    return draw_rates(rates, ax)


@shorten_traceback
def prevalence(
    frame: Frame,
    instrument: Instruments | None = None,
    *,
    truth: Frame,
    target: object = None,
    value: Literal["rate", "score"] = "rate",
    by: ColumnNames | None = None,
    cluster: str | None = None,
    ci: float = 0.95,
    ignore_checks: CheckCodes = (),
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
    ax: Axes | None = None,
) -> Axes:
    """Plot the corrected rates with their intervals, and the model's own rates as hollow markers.

    It draws the table of :func:`fig_frames.prevalence`, with one color per group. A ``by`` column
    with three or more distinct numbers or dates becomes the x-axis.

    Parameters
    ----------
    frame
        The results: one row per document, item and label.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    truth
        The coders' labels for a random sample, such as a filled-in
        :func:`fig_frames.coding_sample`. See :func:`fig_frames.validate_sample` for its columns.
        Several coders are averaged. If documents had unequal sampling probabilities, its column
        ``sample_prob`` must contain them.
    target
        The only label to draw, or a mapping from each item to one. By default, an item with two
        labels shows its affirmative label, and any other item shows all labels.
    value
        ``"score"`` returns the corrected mean of the instrument's scores instead of the rates.
    by
        A column, or a list of columns, to group by. A document may be in several groups.
    cluster
        The column of the authors or threads that were sampled. They replace documents as the units
        of the intervals.
    ci
        The confidence level of the interval.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.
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
    ax
        The axes to draw on, which several panels subdivide. By default, a new figure is created.

    Returns
    -------
    Axes
        The first panel. Any others follow it in ``ax.figure.axes``.
    """
    options = select_options(compute_prevalence_table, locals())
    table = compute_prevalence_table(frame, instrument, **options)
    (item_column,) = resolve_column_names(frame, "item", item)
    (label_column,) = resolve_column_names(frame, "label", label)
    is_score = value == "score"
    if is_score:
        rows = np.arange(len(table))
        has_several_labels = False
        quantity = "mean score"
    else:
        items = [format_label(name) for name in table[item_column].to_list()]
        labels = table[label_column].to_list()
        rows = np.flatnonzero(_compute_target_mask(items, labels, instrument, target))
        label_names = {format_label(labels[row]) for row in rows}
        has_several_labels = len(label_names) > 1
        quantity = "share of documents" if has_several_labels else f'share of "{label_names.pop()}"'
    rates = RateTable(
        table=table,
        rows=rows,
        by_columns=resolve_column_names(frame, "by", by),
        item_column=item_column,
        label_column=label_column if has_several_labels else None,
        value_column="mean" if is_score else "rate",
        title=f"Corrected {quantity}, with {format_percent(ci)} interval",
    )
    return draw_rates(rates, ax)


def _compute_target_mask(
    items: Sequence[str], labels: list[Any], instrument: Instruments | None, target: object
) -> list[bool]:
    """Return whether each row's label is its item's target, or the item has no target."""
    instruments = None if instrument is None else validate_instruments(instrument)
    item_names = dict.fromkeys(items)
    if isinstance(target, dict):
        targets_by_item = {format_label(item): label for item, label in target.items()}
    else:
        targets_by_item = dict.fromkeys(item_names, target)
    encoders = {}
    target_codes = {}
    for item in item_names:
        item_instrument = instruments[item] if isinstance(instruments, dict) else instruments
        if item_instrument is None:
            encoder = LabelEncoder(labels, False, None)
        else:
            encoder = LabelEncoder(item_instrument.labels, True, item_instrument)
        encoders[item] = encoder
        item_target = targets_by_item.get(item)
        if item_target is not None or (len(encoder) == 2 and encoder.has_default_target):
            target_codes[item] = encoder.resolve_target(item_target)
    return [
        item not in target_codes or encoders[item].encode_label(label) == target_codes[item]
        for item, label in zip(items, labels, strict=True)
    ]
