"""The result dict of the score functions, and their warnings."""

from typing import Any

import torch

from fig_frames._contracts.constraints import OUTCOME, PROBABILITY, ColumnSpec
from fig_frames._contracts.exceptions import ContractError, FigWarning, emit_warning
from fig_frames._engine import AggregateTable, QueryPlan
from fig_frames._fig.baseline.model import get_item_counts
from fig_frames._fig.diagnostics.predictions import (
    warn_if_predictions_suspicious,
    warn_if_score_implausible,
)
from fig_frames._fig.diagnostics.unseen_items import warn_if_many_unseen
from fig_frames._fig.fig_scores import warn_if_undefined
from fig_frames._fig.formulas import compute_fig
from fig_frames._sources.arrays import ArraySource
from fig_frames.torch._batch_scores import BatchScores


def build_result(scores: BatchScores, score_name: str) -> dict[str, Any]:
    """Emit the warnings for ``scores``, and return the result dict.

    ``score_name`` is "fig_v" or "fig_c", and is the prefix of the scores' keys.
    """
    table = scores.to_aggregate_table()
    if not len(table):
        raise ContractError("`mask` must be True at one position or more; got all False.")
    entropy_sums, is_defined = scores.compute_base_entropy_sums()
    part_losses = scores.compute_part_losses()
    mean_score = -scores.compute_loss(part_losses)
    _emit_warnings(scores, table, mean_score.item(), len(table) - int(is_defined.sum()))

    # Undefined students contribute to the pooled score, but get no gradient.
    loss_sums = scores.sum_by_student(part_losses)
    loss_sums = torch.where(is_defined, loss_sums, loss_sums.detach())
    pooled_score = compute_fig(loss_sums.sum(), entropy_sums.sum())
    pooled_score = torch.where(is_defined.any(), pooled_score, torch.nan)
    mean_score = torch.where(is_defined.any(), mean_score, torch.nan)
    has_responses = entropy_sums > 0
    student_scores = compute_fig(loss_sums, torch.where(is_defined, entropy_sums, 1.0))
    student_scores = torch.where(is_defined, student_scores, torch.nan)[has_responses]

    student_ids: Any = table.get_key_values("student")
    if student_ids.dtype != object:
        student_ids = torch.tensor(student_ids, device=is_defined.device)
    dtype = scores.batch.result_dtype
    return {
        f"{score_name}_pooled": pooled_score.to(dtype),
        score_name: mean_score.to(dtype),
        f"{score_name}_by_student": student_scores.to(dtype),
        "student_ids": student_ids,
    }


def warn_if_logits_are_probabilities(table: AggregateTable, parameter_name: str) -> None:
    """Warn if all logits are in [0, 1], unless all are 0, as an untrained model's may be."""
    if table.sum_column("n_not_zero") and not table.sum_column("n_no_probability"):
        emit_warning(
            f"logits=True, but every value of {parameter_name!r} is between 0 and 1, which "
            "suggests probabilities. If the model's last layer is a sigmoid, pass logits=False.",
            FigWarning,
        )


def _emit_warnings(
    scores: BatchScores, table: AggregateTable, mean_score: float, undefined_count: int
) -> None:
    """Run the diagnostics on ``scores`` and on ``table``, its per-student aggregate table."""
    batch = scores.batch
    warn_if_many_unseen(
        table.sum_column("n_unseen"),
        table.sum_column("n"),
        get_item_counts(scores.baseline),
        scores.get_unseen_examples,
    )
    warn_if_undefined(undefined_count, "student")
    warn_if_logits_are_probabilities(table, "y_pred_eval")

    arrays = {"y_pred_eval": batch.compute_unmasked_probabilities()}
    columns = {"y_pred_0": ColumnSpec("y_pred_eval", PROBABILITY)}
    if scores.y is not None:
        warn_if_score_implausible([mean_score], ["y_pred_eval"])
        arrays["y_eval"] = batch.select_unmasked(scores.y)
        columns["y"] = ColumnSpec("y_eval", OUTCOME)
    source = ArraySource(arrays, "eval")
    warn_if_predictions_suspicious(
        source, QueryPlan(columns), table.aggregate_by(), scores.baseline.global_mean, scores.eps
    )
