"""The students of one batch, and reductions over each one's positions."""

from typing import Any, NamedTuple

import torch
from torch import Tensor


class StudentGroups(NamedTuple):
    """The assignment of a batch's rows or positions to students."""

    codes: Tensor | None
    """The student index of each row, or of each position. None if each row is one student."""
    ids: Any
    """The ID of each student index, as a tensor or on the host. An index may have no position."""
    is_per_row: bool

    @classmethod
    def from_integer_ids(cls, ids: Tensor, is_per_row: bool) -> "StudentGroups":
        """Factorize the 1-D tensor ``ids`` on its device.

        There are as many indices as IDs, because a shape that depended on the number of distinct
        IDs would make the host wait for the device.
        """
        sorted_ids = ids.sort().values
        return cls(torch.searchsorted(sorted_ids, ids.contiguous()), sorted_ids, is_per_row)

    def sum_positions(self, values: Tensor, dtype: torch.dtype | None = None) -> Tensor:
        """Reduce the batch's shape to (n_parts,). A part, a row or position, has one student."""
        if self.is_per_row:
            return values.sum(dim=1, dtype=dtype)
        return values.reshape(-1).to(dtype or values.dtype)

    def sum_parts(self, values: Tensor, index_dtype: torch.dtype) -> Tensor:
        """Sum shape (..., n_parts) to (..., n_students).

        Sums by index are sequential, so they accumulate in the wider ``index_dtype``.
        """
        if self.codes is None:
            return values
        sums = values.new_zeros((*values.shape[:-1], len(self.ids)), dtype=index_dtype)
        return sums.index_add_(-1, self.codes, values.to(index_dtype))

    def broadcast_values(self, values: Tensor) -> Tensor:
        """Convert shape (n_students,) to (n_parts,)."""
        return values if self.codes is None else values.index_select(0, self.codes)
