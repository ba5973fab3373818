"""A brute-force reference implementation of the leave-one-student-out standard error."""

import numpy as np


def compute_jackknife_error(student_ids, estimate, weights=None):
    """Return the jackknife standard error of ``estimate``, and its degrees of freedom.

    ``student_ids`` and ``weights`` have shape (n_rows,). ``estimate`` takes a boolean mask of the
    same shape, which selects the rows to use.
    """
    unique_ids, student_indices = np.unique(student_ids, return_inverse=True)
    full_estimate = estimate(np.ones(len(student_indices), dtype=bool))
    estimates = np.array([estimate(student_ids != student_id) for student_id in unique_ids])
    variance = ((estimates - full_estimate) ** 2).sum() * (1 - 1 / len(unique_ids))
    student_weights = np.bincount(student_indices, weights)
    proportions = student_weights / student_weights.sum()
    degrees_of_freedom = max(1 / (proportions**2).sum() - 1, 1)
    return np.sqrt(variance), degrees_of_freedom
