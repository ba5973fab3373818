"""Elementwise operations whose syntax differs between NumPy, torch and narwhals.

Constraints and formulas use only these functions and Python's operators, so that each is written
once for all backends. In NumPy, NaN represents null. A comparison with null is false in NumPy and
null in SQL, so apply ``is_true`` to a comparison before negating it.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_, or_
from typing import Any, cast

import narwhals.stable.v2 as nw
import numpy as np

from fig_frames._utils.typing import Array, ColumnExpression, ExpressionT

_MAX_EDGES_FOR_LINEAR_SEARCH = 64


def _apply_unary(column: ExpressionT, ufunc: np.ufunc, method_name: str) -> ExpressionT:
    result = ufunc(column) if isinstance(column, np.ndarray) else getattr(column, method_name)()
    return cast("ExpressionT", result)


def log(column: ExpressionT) -> ExpressionT:
    return _apply_unary(column, np.log, "log")


def absolute(column: ExpressionT) -> ExpressionT:
    return _apply_unary(column, np.abs, "abs")


def floor(column: ExpressionT) -> ExpressionT:
    return _apply_unary(column, np.floor, "floor")


def is_null(column: ExpressionT) -> ExpressionT:
    return _apply_unary(column, np.isnan, "is_null")


def to_numeric(mask: ColumnExpression) -> ColumnExpression:
    """Convert a mask to 0 or 1, since SQL engines have no arithmetic on booleans."""
    return mask.cast(nw.Float64) if isinstance(mask, nw.Expr) else mask


def is_true(mask: ColumnExpression) -> ColumnExpression:
    """Replace the nulls of a mask with False."""
    return mask.fill_null(False) if isinstance(mask, nw.Expr) else mask


def fill_null(column: ColumnExpression, value: float) -> ColumnExpression:
    if isinstance(column, nw.Expr):
        return column.fill_null(value)
    return where(is_null(column), value, column)


def where(mask: ColumnExpression, then: Any, otherwise: Any = None) -> ColumnExpression:
    """Select ``then`` where ``mask`` is true, and elsewhere ``otherwise``, which may be null."""
    if isinstance(mask, nw.Expr):
        expression = nw.when(mask).then(then)
        return expression if otherwise is None else expression.otherwise(otherwise)
    mask_array = np.asarray(mask)
    if isinstance(otherwise, np.ndarray) and not np.count_nonzero(mask_array):
        return otherwise
    return np.where(mask_array, then, np.nan if otherwise is None else otherwise)


def _reduce_horizontal(
    columns: Sequence[Any], ufunc: np.ufunc, narwhals_function: Any
) -> ColumnExpression:
    if isinstance(columns[0], nw.Expr):
        return cast("ColumnExpression", narwhals_function(columns))
    return cast("ColumnExpression", reduce(ufunc, columns))


def compute_row_max(columns: Sequence[ColumnExpression]) -> ColumnExpression:
    """Compute the maximum of ``columns`` in each row, skipping nulls."""
    return _reduce_horizontal(columns, np.fmax, nw.max_horizontal)


def compute_row_sum(columns: Sequence[ColumnExpression]) -> ColumnExpression:
    """Compute the sum of ``columns`` in each row. They must not contain nulls."""
    # Adding 0.0 converts a NumPy mask to floats, for which `add` is not a logical or.
    return _reduce_horizontal([columns[0] + 0.0, *columns[1:]], np.add, nw.sum_horizontal)


def select_by_index(
    indices: ColumnExpression | int, columns: Sequence[ColumnExpression]
) -> ColumnExpression:
    """Select ``columns[indices[i]][i]`` in each row ``i``. The columns must not contain nulls."""
    if isinstance(indices, int):
        return columns[indices]
    return compute_row_sum(
        [column * to_numeric(indices == index) for index, column in enumerate(columns)]
    )


def find_bin_indices(column: ColumnExpression, inner_edges: Array) -> ColumnExpression:
    """Count the sorted ``inner_edges`` that are less than or equal to each value."""
    if isinstance(column, nw.Expr):
        # The product makes the result a column even if there are no edges.
        return column * 0.0 + _build_binary_search(column, inner_edges.tolist(), 0)
    values = np.asarray(column)
    if len(inner_edges) > _MAX_EDGES_FOR_LINEAR_SEARCH:
        return np.asarray(inner_edges.searchsorted(values, "right"))
    # Unlike a binary search, comparisons have no branch to mispredict.
    bin_indices = np.zeros(len(values), np.uint8)
    for edge in inner_edges:
        bin_indices += (values >= edge).view(np.uint8)
    return bin_indices.astype(np.intp)


def _build_binary_search(
    column: ColumnExpression, edges: list[float], first_bin_index: int
) -> ColumnExpression | float:
    """Build a balanced tree of conditions, since SQL engines limit an expression's depth."""
    if not edges:
        return float(first_bin_index)
    middle = len(edges) // 2
    upper_branch = _build_binary_search(column, edges[middle + 1 :], first_bin_index + middle + 1)
    lower_branch = _build_binary_search(column, edges[:middle], first_bin_index)
    return where(column >= edges[middle], upper_branch, lower_branch)


def _reduce_balanced(
    operator: Callable[[Any, Any], Any], masks: Sequence[ExpressionT]
) -> ExpressionT:
    """Reduce as a balanced tree. A chain of 200 models' masks exceeds a query's depth limit."""
    middle = len(masks) // 2
    if middle == 0:
        return masks[0]
    left = _reduce_balanced(operator, masks[:middle])
    right = _reduce_balanced(operator, masks[middle:])
    return cast("ExpressionT", operator(left, right))


def reduce_and(masks: Sequence[ExpressionT]) -> ExpressionT:
    return _reduce_balanced(and_, masks)


def reduce_or(masks: Sequence[ExpressionT]) -> ExpressionT:
    return _reduce_balanced(or_, masks)
