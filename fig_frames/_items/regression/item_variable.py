"""The item of a formula, and the values that its labels have in the regression."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fig_frames._items.regression.formula import RegressionFormula
from fig_frames._items.request_query import RequestQuery
from fig_frames._labels.label_encoder import LabelEncoder
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Array


class ItemVariable(NamedTuple):
    """The item of a formula."""

    name: str
    item_index: int
    values: Any
    """The distinct values that it has in the formula, as a NumPy array or a pandas Categorical."""
    label_mask: Array
    """Whether each label has each value, with shape (n_values, max_label_count)."""


def resolve_item(
    formula: RegressionFormula, query: RequestQuery, column_names: list[str], target: object
) -> ItemVariable:
    """Find the one item that ``formula`` names. ``column_names`` are the columns that it names."""
    codebook = query.codebook
    items = [name for name in formula.get_names() if name in codebook.item_names]
    unknown_names = formula.find_unknown_names([*items, *column_names])
    if unknown_names:
        message = (
            f"`formula` names {format_values(unknown_names)}, but the items are "
            f"{format_values(codebook.item_names, 10)}, and the columns of the results are "
            f"{format_values(query.original_source.get_column_names(), 20)}. Join each covariate "
            "to the results, and put backticks around a name that is not a Python identifier."
        )
        raise query.source.build_error(message, "column_in_dataframe", None, unknown_names)
    if len(items) != 1:
        raise ValueError(
            f"`formula` must name exactly one of the items {format_values(codebook.item_names, 10)}"
            f"; got {len(items)} in {formula.text!r}."
        )
    (name,) = items
    if name in column_names:
        raise ValueError(
            f"{name!r} in `formula` is both an item and a column of the results. Rename or drop "
            "the column."
        )

    item_index = codebook.item_names.index(name)
    item_target = codebook.get_requested_targets(target)[item_index]
    values, value_indices = _encode_labels(codebook.encoders[item_index], item_target)
    label_mask = np.zeros((len(values), codebook.max_label_count))
    label_mask[value_indices, np.arange(len(value_indices))] = 1
    return ItemVariable(name, item_index, values, label_mask)


def _encode_labels(encoder: LabelEncoder, target: object) -> tuple[Any, Array]:
    """Return the item's distinct values, and the index in them of each label code."""
    if target is not None or (len(encoder) == 2 and encoder.has_default_target):
        is_target = np.arange(len(encoder)) == encoder.resolve_target(target)
        return np.arange(2), is_target.astype(np.intp)
    if encoder.scores:
        scores, value_indices = np.unique(encoder.scores, return_inverse=True)
        is_integral = all(score.is_integer() for score in encoder.scores)
        return scores.astype(np.int64) if is_integral else scores, value_indices
    codes = encoder.get_declared_order()
    labels = [encoder.labels[code] for code in codes]
    return pd.Categorical(labels, labels, ordered=True), np.argsort(codes)
