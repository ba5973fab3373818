"""The scatter-add of values by index, which releases the GIL on large input."""

from typing import Any

import numpy as np

from fig_frames._utils import parallel
from fig_frames._utils.typing import Array

_MAX_TOTALS_PER_VALUE = 2
"""SciPy returns one sum per element of ``totals``, which costs more than it saves above this."""


class ScatterAdder:
    """Computes ``np.add.at`` without holding the GIL. Each thread needs its own instance.

    SciPy sums the duplicate entries of a sparse matrix when it converts the matrix to an array,
    and releases the GIL meanwhile. A matrix with one row therefore computes a scatter-add.
    """

    def __init__(self) -> None:
        self._matrices_by_size: dict[int, Any] = {}
        self._ones = np.ones(0, np.int64)

    def add_values(self, totals: Array, indices: Array, values: Array | None = None) -> None:
        """Add ``values[i]``, or 1 without ``values``, to ``totals[indices[i]]`` for each ``i``.

        ``totals`` has shape (size,), and the others have shape (value_count,). Every index must be
        in ``range(size)``, which SciPy does not check.
        """
        value_count = len(indices)
        if values is not None:
            values = values.astype(totals.dtype, copy=False)
        is_small = value_count < parallel.MIN_ROWS_PER_THREAD
        if is_small or len(totals) > _MAX_TOTALS_PER_VALUE * value_count:
            np.add.at(totals, indices, 1 if values is None else values)
            return
        if values is None:
            if len(self._ones) < value_count:
                self._ones = np.ones(value_count, np.int64)
            values = self._ones[:value_count]

        matrix = self._get_matrix(len(totals))
        matrix.data = values
        matrix.indices = indices
        matrix.indptr = np.array([0, value_count], indices.dtype)
        totals += matrix.toarray()[0]

    def _get_matrix(self, size: int) -> Any:
        """Return a reusable matrix of shape (1, size). Its constructor holds the GIL for long."""
        if size not in self._matrices_by_size:
            # Only large input pays for this import, which takes 90 ms.
            from scipy.sparse import csr_array

            self._matrices_by_size[size] = csr_array((1, size))
        return self._matrices_by_size[size]
