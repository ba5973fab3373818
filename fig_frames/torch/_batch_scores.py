"""Per-student sums and scores of one batch, computed on the batch's device."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fig_frames._columnar.key_column import KeyColumn
from fig_frames._contracts.constraints import OUTCOME
from fig_frames._contracts.exceptions import MAX_FAILURE_CASES
from fig_frames._engine import AggregateTable
from fig_frames._fig.baseline.model import Baseline, build_rate_table
from fig_frames._utils.typing import Array
from fig_frames.torch._batch import Batch, TensorLike, get_compute_dtype, to_numpy
from fig_frames.torch._device_baseline import get_device_baseline
from fig_frames.torch._position_losses import (
    compute_logit_losses,
    compute_logit_terms,
    compute_probability_losses,
    compute_probability_terms,
)

NO_ITEM = torch.iinfo(torch.int64).min


def get_sum_aliases(baseline: Baseline, is_logits: bool) -> list[str]:
    """Return the aliases of ``compute_student_sums`` for FIG-V. ``FigV`` stores them."""
    aliases = ["h_base", "h_pred", "bce", "n", "n_unseen"]
    if build_rate_table(baseline).has_degenerate_rates:
        aliases.append("n_certain")
    return [*aliases, *(["n_no_probability", "n_not_zero"] if is_logits else ["n_extreme"])]


def build_student_table(student_ids: Any, aliases: Sequence[str], sums: Array) -> AggregateTable:
    """Build a table from ``sums``, of shape (n_aliases, n_students), without empty students."""
    arrays = {
        alias: values.astype(np.int64 if alias.startswith("n") else float)
        for alias, values in zip(aliases, sums, strict=True)
    }
    keys = {"student": KeyColumn("student_id", student_ids)}
    return AggregateTable(keys, arrays, dict.fromkeys(arrays, "sum")).drop_empty_groups()


class BatchScores:
    """FIG-V of one batch, or FIG-C if ``y`` is None.

    Attributes
    ----------
    students
        The assignment of positions to students, which also defines the *parts* of the batch.
    device_item_ids
        The item IDs as an integer tensor, or None if they were looked up on the host.
    """

    def __init__(
        self,
        batch: Batch,
        y: TensorLike | None,
        item_ids: TensorLike,
        student_ids: TensorLike | None,
        baseline: Baseline,
        eps: float,
    ) -> None:
        self.batch = batch
        self.baseline = baseline
        self.eps = eps
        self.y = None if y is None else batch.validate_numeric("y_eval", y, OUTCOME)
        device_baseline = get_device_baseline(baseline, eps, batch.device, batch.compute_dtype)
        self._device_baseline = device_baseline
        self._item_ids = item_ids
        self._item_slots, self.device_item_ids = batch.find_item_slots(item_ids, device_baseline)
        self.students = batch.group_by_student(student_ids)
        self._mask_weights = None if batch.mask is None else batch.mask.to(batch.compute_dtype)
        self._sum_dtype = get_compute_dtype(batch.device)
        position_entropies = self._gather_items(device_baseline.base_entropy)
        self._base_entropies = self._sum_unmasked(position_entropies)
        batch.raise_if_invalid()

    def _gather_items(self, item_column: Tensor) -> Tensor:
        """Return each position's element of a column of the baseline, in the batch's shape."""
        return item_column.index_select(0, self._item_slots).view(self.batch.shape)

    def _sum_unmasked(self, values: Tensor) -> Tensor:
        """Sum finite ``values`` from the batch's shape to (n_parts,), without masked positions."""
        if self._mask_weights is not None:
            values = values * self._mask_weights
        return self.students.sum_positions(values)

    def _apply_mask(self, condition: Tensor) -> Tensor:
        return condition if self.batch.mask is None else condition & self.batch.mask

    def _count_positions(self, condition: Tensor) -> Tensor:
        """Count the True values from the batch's shape to (n_parts,)."""
        return self.students.sum_positions(condition, self.batch.compute_dtype)

    def sum_by_student(self, values: Tensor) -> Tensor:
        """Sum shape (..., n_parts) to (..., n_students)."""
        return self.students.sum_parts(values, self._sum_dtype)

    def compute_base_entropy_sums(self) -> tuple[Tensor, Tensor]:
        """Return each student's base entropy, and whether their score is defined.

        It is defined if they have an unmasked position with a base rate inside (0, 1).
        """
        entropy_sums = self.sum_by_student(self._base_entropies)
        is_degenerate = self._device_baseline.is_degenerate
        if is_degenerate is None:
            # Every unmasked position adds a positive entropy.
            return entropy_sums, entropy_sums > 0
        counts = self._count_positions(self._apply_mask(self._gather_items(~is_degenerate)))
        return entropy_sums, self.sum_by_student(counts) > 0

    def compute_part_losses(self) -> Tensor:
        """Return the cross-entropy, or for FIG-C the entropy, with shape (n_parts,)."""
        if self.batch.is_logits:
            return self._sum_unmasked(compute_logit_losses(self.batch.y_pred, self.y))
        return self._sum_unmasked(compute_probability_losses(self.batch.y_pred, self.y, self.eps))

    def compute_loss(self, part_losses: Tensor) -> Tensor:
        """Return minus the mean of the defined scores, or 0 if there are none."""
        entropy_sums, is_defined = self.compute_base_entropy_sums()
        # The weights need no gradient, which keeps these operations out of the backward pass.
        weights = (entropy_sums * is_defined.sum()).reciprocal_().where(is_defined, 0)
        part_weights = self.students.broadcast_values(weights.to(part_losses.dtype))
        return (part_losses * part_weights).sum() - is_defined.any().to(part_losses.dtype)

    @torch.no_grad()
    def compute_student_sums(self) -> tuple[list[str], Tensor]:
        """Return the aliases of the query engine's aggregates, and those by student.

        The tensor has shape (n_aliases, n_students). The order is that of ``get_sum_aliases``.
        """
        batch = self.batch
        if batch.is_logits:
            terms = compute_logit_terms(batch.y_pred, self.y)
        else:
            terms = compute_probability_terms(batch.y_pred, self.y, self.eps)
        sums = {"h_base": self._base_entropies}
        sums |= {alias: self._sum_unmasked(values) for alias, values in terms.items()}
        sums |= self._compute_counts()
        return list(sums), self.sum_by_student(torch.stack(list(sums.values())))

    def to_aggregate_table(self) -> AggregateTable:
        """Copy ``compute_student_sums`` to the host."""
        aliases, sums = self.compute_student_sums()
        student_ids = self.students.ids
        if student_ids is None:
            student_ids = np.arange(sums.shape[1])
        elif isinstance(student_ids, Tensor):
            student_ids = to_numpy(student_ids)
        return build_student_table(student_ids, aliases, to_numpy(sums))

    def _compute_counts(self) -> dict[str, Tensor]:
        """Return the count columns, each with shape (n_parts,), by alias."""
        y_pred = self.batch.y_pred
        weights = torch.ones_like(y_pred) if self._mask_weights is None else self._mask_weights
        counts = {
            "n": self.students.sum_positions(weights),
            "n_unseen": self._count_positions(self._unseen_mask),
        }
        is_degenerate = self._device_baseline.is_degenerate
        if is_degenerate is not None:
            is_certain = self._apply_mask(self._gather_items(is_degenerate))
            counts["n_certain"] = self._count_positions(is_certain)
        if self.batch.is_logits:
            # These two count parts, because only whether they are 0 matters. A masked logit is 0.
            logits = y_pred.reshape(len(counts["n"]), -1)
            lowest = logits.amin(dim=1)
            highest = logits.amax(dim=1)
            counts["n_no_probability"] = (lowest < 0) | (highest > 1)
            counts["n_not_zero"] = lowest.logical_or(highest)
        elif self.y is not None:
            is_extreme = (y_pred - (1.0 - self.y)).abs_() <= self.eps
            counts["n_extreme"] = self._count_positions(self._apply_mask(is_extreme))
        return counts

    @cached_property
    def _unseen_mask(self) -> Tensor:
        """True at the unmasked positions whose item is not in the baseline."""
        return self._apply_mask(self._gather_items(self._device_baseline.is_unseen))

    def get_unseen_examples(self) -> list[Any]:
        """Return the first ``MAX_FAILURE_CASES`` distinct item IDs that are not in the baseline."""
        is_unseen = self.batch.select_unmasked(self._unseen_mask)
        unseen_ids = self.batch.select_unmasked(self._item_ids)[is_unseen]
        return list(dict.fromkeys(unseen_ids.tolist()))[:MAX_FAILURE_CASES]

    def sample_unseen_items(self) -> Tensor:
        """Return the largest unseen item ID of each row, or ``NO_ITEM``, without a device read."""
        assert self.device_item_ids is not None
        unseen_ids = torch.where(self._unseen_mask, self.device_item_ids, NO_ITEM)
        return unseen_ids.amax(dim=1) if self.students.is_per_row else unseen_ids.reshape(-1)
