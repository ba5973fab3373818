"""Simulated students, whose true probabilities are known."""

from typing import Generic, Literal, NamedTuple, overload

import numpy as np
import pandas as pd
import polars as pl

from fig_frames._columnar.result_frame import ResultFrame, TableT, build_result_frame
from fig_frames._contracts.parameter_validation import (
    validate_choice,
    validate_float,
    validate_integer,
    validate_seed,
)
from fig_frames._sources.entry_points import shorten_traceback
from fig_frames._utils.typing import Array, Library

_WEEK_COUNT = 8
_LEARNING_GAIN = 0.6
"""The increase in a student's ability from their first response to their last, in logits."""


class Responses(NamedTuple, Generic[TableT]):
    """The two frames that :func:`simulate_responses` returns."""

    train: TableT
    eval: TableT


def _apply_sigmoid(logits: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-logits)))


def _sum_earlier_rows(values: Array, first_row_indices: Array) -> Array:
    """Sum ``values`` over the same student's earlier rows. Both arrays have shape (n_rows,)."""
    exclusive_cumsum = values.cumsum() - values
    return np.asarray(exclusive_cumsum - exclusive_cumsum[first_row_indices])


@overload
def simulate_responses(
    n_students: int = ...,
    n_items: int = ...,
    *,
    n_skills: int = ...,
    mean_length: int = ...,
    eval_share: float = ...,
    seed: int | None = ...,
    library: Literal["pandas"] = ...,
) -> Responses[pd.DataFrame]: ...


@overload
def simulate_responses(
    n_students: int = ...,
    n_items: int = ...,
    *,
    n_skills: int = ...,
    mean_length: int = ...,
    eval_share: float = ...,
    seed: int | None = ...,
    library: Literal["polars"],
) -> Responses[pl.DataFrame]: ...


@overload
def simulate_responses(
    n_students: int = ...,
    n_items: int = ...,
    *,
    n_skills: int = ...,
    mean_length: int = ...,
    eval_share: float = ...,
    seed: int | None = ...,
    library: Library,
) -> Responses[ResultFrame]: ...


@shorten_traceback
def simulate_responses(
    n_students: int = 300,
    n_items: int = 60,
    *,
    n_skills: int = 4,
    mean_length: int = 40,
    eval_share: float = 0.3,
    seed: int | None = 0,
    library: Library = "pandas",
) -> Responses[ResultFrame]:
    """Simulate students of different ability who learn as they answer, and split them in two.

    Parameters
    ----------
    n_students, n_items, n_skills
        The counts, in train and eval together.
    mean_length
        The mean number of responses per student. Lengths vary widely.
    eval_share
        The proportion of the students that is in the eval frame.
    seed, library
        The seed, and ``"pandas"`` or ``"polars"``.

    Returns
    -------
    train, eval
        Both have ``student_id``, ``item_id``, ``skill``, ``week``, ``position`` and ``y``, in time
        order. Eval adds the true probability, ``p_true``, and three models: ``y_pred`` tracks
        each student from their earlier responses, ``pred_overconfident`` doubles its logits, and
        ``pred_item`` uses only the item.

    Examples
    --------
    >>> train, responses = simulate_responses(n_students=10, seed=1)
    >>> train["student_id"].nunique(), responses["student_id"].nunique()
    (7, 3)
    """
    n_students = validate_integer("n_students", n_students, 2)
    n_items = validate_integer("n_items", n_items, 1)
    n_skills = validate_integer("n_skills", n_skills, 1)
    mean_length = validate_integer("mean_length", mean_length, 1)
    eval_share = validate_float("eval_share", eval_share, 0, 1, "()")
    validate_choice("library", library, ("pandas", "polars"))
    rng = np.random.default_rng(validate_seed(seed))

    lengths = 1 + rng.poisson(rng.gamma(3, (mean_length - 1) / 3, n_students))
    student_ids = np.arange(n_students).repeat(lengths)
    row_count = len(student_ids)
    first_row_indices = (lengths.cumsum() - lengths)[student_ids]
    positions = np.arange(row_count) - first_row_indices
    progress = positions / lengths[student_ids]

    item_ids = rng.integers(n_items, size=row_count)
    skills = item_ids % n_skills
    easiness = rng.normal(0.4, 1, n_items)[item_ids]
    general_ability = rng.normal(0, 1, (n_students, 1))
    ability = general_ability + rng.normal(0, 0.4, (n_students, n_skills))
    learning = _LEARNING_GAIN * (progress - 0.5)
    p_true = _apply_sigmoid(easiness + ability[student_ids, skills] + learning)
    y = (rng.random(row_count) < p_true).astype(np.int64)

    # Marginalizing over ability shrinks an item's logit. The tracking model then estimates ability
    # by one Newton step from a standard normal prior, on the student's earlier responses only.
    p_item = _apply_sigmoid(0.82 * easiness)
    gradient = _sum_earlier_rows(y - p_item, first_row_indices)
    curvature = 1 + _sum_earlier_rows(p_item * (1 - p_item), first_row_indices)
    tracking_logits = 0.9 * easiness + gradient / curvature

    train_columns = {
        "student_id": student_ids,
        "item_id": item_ids,
        "skill": skills,
        "week": 1 + (progress * _WEEK_COUNT).astype(np.int64),
        "position": positions,
        "y": y,
    }
    eval_columns = train_columns | {
        "y_pred": _apply_sigmoid(tracking_logits),
        "pred_overconfident": _apply_sigmoid(2 * tracking_logits),
        "pred_item": p_item,
        "p_true": p_true,
    }
    eval_student_count = min(max(round(n_students * eval_share), 1), n_students - 1)
    is_eval = student_ids >= n_students - eval_student_count
    return Responses(
        _build_frame(train_columns, ~is_eval, library), _build_frame(eval_columns, is_eval, library)
    )


def _build_frame(columns: dict[str, Array], row_mask: Array, library: Library) -> ResultFrame:
    selected_columns = {name: values[row_mask] for name, values in columns.items()}
    return build_result_frame(library, [], selected_columns)
