"""``fit_regression`` with a binary item as the outcome, in Polars and NumPy."""

import numpy as np
import polars as pl
from scipy.special import expit, stdtr, stdtrit

from benchmarks.checksums import sum_float_columns
from benchmarks.peers.items.prevalence import compute_corrected_values_polars

ITEM = "question_1"
COVARIATES = ("length", "is_reply")
_STEP_TOLERANCE = 1e-5


def _solve_coefficients(predictors, outcomes, is_logistic):
    """Solve by Newton's method. ``predictors`` has shape (terms, documents)."""
    coefficients = np.zeros(len(predictors))
    while True:
        means, hessian = _evaluate_model(predictors, coefficients, is_logistic)
        step = np.linalg.solve(hessian, predictors @ (outcomes - means))
        coefficients += step
        if not is_logistic or abs(step).max() < _STEP_TOLERANCE:
            return coefficients


def _evaluate_model(predictors, coefficients, is_logistic):
    """Return the fitted means, with shape (documents,), and the Hessian."""
    linear_predictions = coefficients @ predictors
    if not is_logistic:
        return linear_predictions, predictors @ predictors.T
    means = expit(linear_predictions)
    return means, (predictors * (means * (1 - means))) @ predictors.T


def fit_corrected_regression(results, truth, is_logistic):
    requests = compute_corrected_values_polars(results.lazy().filter(item=ITEM), truth, COVARIATES)
    documents = requests.select(*COVARIATES, "value", "p", is_coded=pl.col("y").is_not_null())
    *covariates, outcomes, p, is_coded = map(pl.Series.to_numpy, documents.collect())
    predictors = np.array([np.ones(len(p)), *covariates])
    coefficients = _solve_coefficients(predictors, outcomes, is_logistic)
    has_winner = p != 0.5
    model_coefficients = _solve_coefficients(
        predictors[:, has_winner], p[has_winner] > 0.5, is_logistic
    )

    means, hessian = _evaluate_model(predictors, coefficients, is_logistic)
    sensitivities = np.linalg.inv(hessian) @ predictors
    squares = (sensitivities * (outcomes - means)) ** 2
    coded_count = is_coded.sum()
    missed_errors = abs(sensitivities[:, is_coded]).max(axis=1) * (len(p) / coded_count - 1)
    missed_variances = missed_errors**2 / 2
    variances = squares.sum(axis=1) + missed_variances
    dispersions = squares.var(axis=1) * len(p) + missed_variances**2
    degrees_of_freedom = np.minimum(2 * variances**2 / dispersions, coded_count - 1)
    standard_errors = np.sqrt(variances * coded_count / (coded_count - len(predictors)))
    half_widths = stdtrit(degrees_of_freedom, 0.975) * standard_errors
    columns = {
        "term": ["Intercept", *COVARIATES],
        "estimate": coefficients,
        "std_error": standard_errors,
        "low": coefficients - half_widths,
        "high": coefficients + half_widths,
        "p_value": 2 * stdtr(degrees_of_freedom, -abs(coefficients / standard_errors)),
        "estimate_model": model_coefficients,
    }
    return sum_float_columns(pl.DataFrame(columns))
