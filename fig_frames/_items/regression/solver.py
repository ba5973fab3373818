"""Linear and logistic regression with weights that may be negative, and its sandwich variance.

Each document has one row for each value of the item. The coefficients solve::

    sum(weight * predictors * (outcome - mean(predictors @ coefficients))) = 0
"""

from typing import NamedTuple

import numpy as np

from fig_frames._items.regression.design_matrix import Design
from fig_frames._stats.estimators import Estimate
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.typing import Array

_MAX_ITERATIONS = 200
_STEP_TOLERANCE = 1e-5
"""The error after a Newton step is about the square of that step."""
_RANK_TOLERANCE = 1e-9
_MIN_EIGENVALUE = 1e-10
"""Of the Hessian per document, for orthonormal predictors."""


class Solution(NamedTuple):
    coefficients: Array
    """Shape (n_terms,)."""
    residuals: Array
    """Shape (n_values, n_documents)."""
    sensitivities: Array
    """The predictors times the inverse Hessian, with shape (n_terms, n_values, n_documents)."""


def find_dependent_term(predictors: Array) -> int | None:
    """Return the index of the first column that is a linear combination of earlier columns.

    ``predictors`` has shape (n_rows, n_terms).
    """
    triangle = np.linalg.qr(predictors, mode="r")
    pivots = np.zeros(predictors.shape[1])
    pivots[: len(triangle)] = np.abs(np.diagonal(triangle))
    is_dependent = pivots <= _RANK_TOLERANCE * np.linalg.norm(triangle, axis=0)
    return int(is_dependent.argmax()) if is_dependent.any() else None


class ScoreEquations:
    """The equations of one design, whose predictors must have full rank."""

    def __init__(self, design: Design, is_logistic: bool) -> None:
        self._design = design
        self._is_logistic = is_logistic
        rows = design.predictors.reshape(-1, len(design.terms))
        # In an orthonormal basis, the tolerances do not depend on the predictors' units.
        self._triangle = np.linalg.qr(rows, mode="r") / np.sqrt(len(rows))
        self._basis = np.linalg.inv(self._triangle)
        self._columns = self._basis.T @ rows.T
        """The orthonormal predictors, with shape (n_terms, n_rows)."""

    def solve_coefficients(self, weights: Array) -> Array | None:
        """Solve by Newton's method, or return None if the loss has no finite minimum.

        ``weights`` has shape (n_values, n_documents), and the coefficients have shape (n_terms,).
        """
        row_weights = self._to_rows(weights)
        outcome_totals = self._columns @ self._to_rows(weights * self._design.outcomes)
        coefficients = np.zeros(len(self._basis))
        step = np.zeros_like(coefficients)
        max_score_norm = np.inf
        for _ in range(_MAX_ITERATIONS):
            means = self._compute_means(coefficients + step)
            score = outcome_totals - self._columns @ (row_weights * means)
            score_norm = float(np.linalg.norm(score))
            if score_norm > max_score_norm:
                step = step / 2
                continue
            max_score_norm = score_norm
            coefficients = coefficients + step
            hessian = self._compute_hessian(row_weights, means)
            if np.linalg.eigvalsh(hessian)[0] < _MIN_EIGENVALUE:
                return None
            step = np.linalg.solve(hessian, score)
            if not self._is_logistic or np.abs(step).max() < _STEP_TOLERANCE:
                return np.asarray(self._basis @ (coefficients + step))
        return None

    def build_solution(self, weights: Array, coefficients: Array) -> Solution:
        """Compute the residuals and the sensitivities at the solution ``coefficients``."""
        value_count, document_count, term_count = self._design.predictors.shape
        means = self._compute_means(self._triangle @ coefficients)
        hessian = self._compute_hessian(self._to_rows(weights), means)
        sensitivities = self._basis @ np.linalg.inv(hessian * document_count) @ self._columns
        return Solution(
            coefficients,
            self._design.outcomes - means.reshape(value_count, document_count),
            sensitivities.reshape(term_count, value_count, document_count),
        )

    def _to_rows(self, values: Array) -> Array:
        """Convert shape (n_values, n_documents) to (n_rows,), and divide by the document count."""
        # If the predictors do not contain the item, a document's rows are equal, and are merged.
        merged_values = values.sum(axis=0) if len(self._design.predictors) == 1 else values.ravel()
        return np.asarray(merged_values / values.shape[1])

    def _compute_means(self, orthonormal_coefficients: Array) -> Array:
        predictions = orthonormal_coefficients @ self._columns
        return np.asarray(
            0.5 + 0.5 * np.tanh(predictions / 2) if self._is_logistic else predictions
        )

    def _compute_hessian(self, row_weights: Array, means: Array) -> Array:
        curvatures = row_weights * means * (1 - means) if self._is_logistic else row_weights
        return np.asarray((self._columns * curvatures) @ self._columns.T)


def estimate_coefficients(
    solution: Solution,
    weights: Array,
    unit_indices: Array,
    coded_indices: Array,
    inverse_probabilities: Array,
) -> Estimate:
    """Add the sandwich variance and its degrees of freedom to the coefficients.

    Parameters
    ----------
    weights
        The corrected values, with shape (n_values, n_documents).
    unit_indices
        The sampling unit of each document, with shape (n_documents,).
    coded_indices, inverse_probabilities
        The index of each coded document, and the number of documents that it represents.
    """
    sensitivities = solution.sensitivities
    influences = (sensitivities * (weights * solution.residuals)).sum(axis=1)
    squares = np.array([np.bincount(unit_indices, influence) for influence in influences]) ** 2

    # As in `prevalence`, the sample may have missed a rare error of the model. The variance gains
    # half an error in the coded document that would move the coefficient most.
    label_influences = sensitivities[..., coded_indices] * solution.residuals[:, coded_indices]
    uncoded_counts = np.maximum(inverse_probabilities - 1, 0)
    missed_errors = (np.ptp(label_influences, axis=1) * uncoded_counts).max(axis=1)
    missed_variances = missed_errors**2 / 2
    variances = squares.sum(axis=1) + missed_variances

    # Satterthwaite's approximation, from the dispersion of the units' contributions.
    dispersions = squares.var(axis=1) * squares.shape[1] + missed_variances**2
    coded_count = len(coded_indices)
    unit_count = len(np.unique(unit_indices[coded_indices]))
    degrees_of_freedom = np.fmin(divide_or_nan(2 * variances**2, dispersions), unit_count - 1)
    correction = unit_count / (unit_count - 1) * (coded_count - 1) / (coded_count - len(variances))
    return Estimate(
        solution.coefficients, degrees_of_freedom, extra_variance=variances * correction
    )
