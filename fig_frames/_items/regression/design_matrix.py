"""The outcomes and the design matrices of a formula, for each possible value of its item."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fig_frames._items.regression.formula import RegressionFormula
from fig_frames._utils.formatting import format_values
from fig_frames._utils.optional_imports import import_optional
from fig_frames._utils.typing import Array


class Design(NamedTuple):
    """Both sides of a formula. The first axis has length 1 on a side without the item."""

    terms: list[str]
    outcomes: Array
    """Shape (n_values, n_documents)."""
    predictors: Array
    """Shape (n_values, n_documents, n_terms)."""


def build_design(
    formula: RegressionFormula, covariates: Mapping[str, Any], item: str, values: Any, size: int
) -> Design:
    """Evaluate ``formula`` on ``size`` documents, once for each of the item's ``values``.

    ``covariates`` has one pandas Series per name, and ``values`` is a NumPy or pandas array.
    """
    for name in map(formula.restore_names, formula.untransformed_identifiers):
        if name in covariates and covariates[name].dtype.kind in "mM":
            raise ValueError(
                f"{name!r} in `formula` contains dates or durations. Convert it to a number, or "
                "wrap it in C() for one coefficient per value."
            )

    def build_frame(value_indices: Array) -> pd.DataFrame:
        columns = {**covariates, item: values.take(value_indices)}
        identifiers = {
            identifier: columns[formula.restore_names(identifier)]
            for identifier in formula.identifiers
            if formula.restore_names(identifier) in columns
        }
        return pd.DataFrame(identifiers, copy=False)

    sides = [
        _evaluate_side(formula, side, item, build_frame, len(values), size)
        for side in (formula.outcome, formula.predictors)
    ]
    (outcome_names, outcomes), (terms, predictors) = sides
    if len(outcome_names) != 1:
        raise ValueError(
            f"The outcome of `formula` must be one numeric column; got "
            f"{format_values(outcome_names)}. For an item, pass the label that counts as 1 as "
            "`target`. For a column, write a comparison, such as I(column == 'value')."
        )
    if np.ptp(outcomes) == 0:
        raise ValueError(
            f"The outcome {outcome_names[0]!r} of `formula` is {outcomes.flat[0]:g} for every "
            f"document and label. In the formula, {item!r} has the values "
            f"{format_values(values.tolist())}."
        )
    return Design(terms, outcomes[..., 0], predictors)


def _evaluate_side(
    formula: RegressionFormula,
    side: Any,
    item: str,
    build_frame: Callable[[Array], pd.DataFrame],
    value_count: int,
    size: int,
) -> tuple[list[str], Array]:
    """Return the column names of ``side``, and an array of shape (n_values, size, n_columns)."""
    # This frame has every value of the item, so formulaic learns all of its categories. It has each
    # document once, so a transform such as `scale` learns the corpus's statistics.
    mixed_indices = np.arange(size) % value_count
    spec, mixed_matrix = _evaluate_matrix(formula, side, build_frame(mixed_indices))
    names = [formula.restore_names(name) for name in spec.column_names]
    if not formula.is_name_in_side(item, side):
        return names, mixed_matrix[None]

    matrices = np.empty((value_count, *mixed_matrix.shape))
    for value_index in range(value_count):
        frame = build_frame(np.full(size, value_index))
        matrices[value_index] = _evaluate_matrix(formula, spec, frame)[1]
    is_stateful = any(formula.is_name_in_expression(item, call) for call in spec.transform_state)
    if is_stateful or not np.allclose(matrices[mixed_indices, np.arange(size)], mixed_matrix):
        raise ValueError(
            f"`formula` transforms {item!r} with a statistic of all documents, as center() and "
            f"scale() do: {formula.text!r}. That statistic is unknown, because only a sample is "
            "coded. Use a constant instead, as in I(item - 0.5)."
        )
    return names, matrices


def _evaluate_matrix(
    formula: RegressionFormula, side: Any, frame: pd.DataFrame
) -> tuple[Any, Array]:
    """Return formulaic's model spec of ``side``, and its matrix of shape (n_rows, n_columns)."""
    formulaic = import_optional("formulaic", "regression")
    try:
        with np.errstate(all="ignore"):
            matrix = side.get_model_matrix(frame, context={}, na_action="ignore", output="pandas")
    except (formulaic.errors.FormulaicError, TypeError) as error:
        cause = formula.restore_names(str(error))
        raise ValueError(f"`formula` cannot be evaluated: {formula.text!r}. {cause}") from None

    invalid_names = [name for name, dtype in matrix.dtypes.items() if dtype.kind not in "biuf"]
    if not invalid_names:
        numbers = matrix.to_numpy(float)
        invalid_names = list(matrix.columns[~np.isfinite(numbers).all(axis=0)])
    if invalid_names:
        raise ValueError(
            "The terms of `formula` must be finite numbers for every document; got other values in "
            f"{format_values(list(map(formula.restore_names, invalid_names)))}. Check for the "
            "logarithm of 0, and for infinite values."
        )
    return matrix.model_spec, numbers
