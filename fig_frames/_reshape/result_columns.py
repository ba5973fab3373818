"""The result columns that ``from_sequences`` and ``from_wide`` have in common."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from fig_frames._columnar.result_frame import to_nullable_integers
from fig_frames._columnar.vectors import is_integer
from fig_frames._contracts.constraints import OUTCOME
from fig_frames._utils.typing import Array, Library


def validate_result_column_names(extra_names: Sequence[Hashable]) -> None:
    """Raise if ``extra_names`` has a duplicate, or the name of a column that every result has."""
    names = ["student_id", "item_id", "y", *extra_names]
    for name in extra_names:
        if names.count(name) > 1:
            raise ValueError(
                f"The result would have two columns named {name!r}. Rename it in the input."
            )


def build_outcome_column(outcomes: Array, library: Library) -> Any:
    """Build the result's ``y``, which is an integer column if each outcome is 0, 1 or null.

    Partial credit is returned unchanged, for the user to threshold.
    """
    if is_integer(outcomes):
        return outcomes.astype(np.int64, copy=False)
    binary_mask = OUTCOME.is_valid(outcomes)
    if binary_mask.all():
        return outcomes.astype(np.int64)
    if (binary_mask | np.isnan(outcomes)).all():
        return to_nullable_integers(library, outcomes)
    return outcomes
