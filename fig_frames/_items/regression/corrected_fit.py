"""The corrected regression of one group of documents, and the checks that it is identified."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine import AggregateTable
from fig_frames._items.regression.covariates import find_oversized_factor
from fig_frames._items.regression.design_matrix import Design, build_design
from fig_frames._items.regression.formula import RegressionFormula
from fig_frames._items.regression.item_variable import ItemVariable
from fig_frames._items.regression.solver import (
    ScoreEquations,
    estimate_coefficients,
    find_dependent_term,
)
from fig_frames._items.request_query import RequestQuery
from fig_frames._stats.inference import compute_interval
from fig_frames._utils.formatting import format_count
from fig_frames._utils.typing import Array


class CorrectedRegression:
    """The regression on ``answers``, which has one row per document of one group and item.

    Its columns are ``winner``, ``corrected`` and ``y`` with shape (n_labels, n_documents), and
    ``weight``, which totals 1 and is 0 for a document that was not coded.
    """

    def __init__(
        self,
        query: RequestQuery,
        formula: RegressionFormula,
        item: ItemVariable,
        answers: AggregateTable,
        covariates: Mapping[str, Any],
    ) -> None:
        self._covariates = covariates
        self._query = query
        self._formula = formula
        self._item = item
        self._answers = answers
        self._coded_indices = np.flatnonzero(answers["weight"])
        self._unit_indices = np.arange(len(answers))
        if query.cluster_aliases:
            self._unit_indices = answers.get_group_indices(*query.cluster_aliases)

    def compute_columns(self, is_logistic: bool, level: float) -> dict[str, Array]:
        """Fit the regression, and return the result's columns, each with shape (n_terms,)."""
        answers = self._answers
        label_mask = self._item.label_mask
        design = self._build_design()
        self._validate_identified(design)
        if is_logistic and not 0 <= design.outcomes.min() <= design.outcomes.max() <= 1:
            raise ValueError(
                f"With family='binomial', the outcome of {self._formula.text!r} must be from 0 to "
                f"1; got {design.outcomes.min():g} to {design.outcomes.max():g}. Pass `target`, or "
                "write a comparison, such as I(outcome > 3)."
            )

        weights = label_mask @ answers["corrected"]
        equations = ScoreEquations(design, is_logistic)
        coefficients = equations.solve_coefficients(weights)
        if coefficients is None:
            raise self._build_convergence_error(design, is_logistic)
        solution = equations.build_solution(weights, coefficients)
        inverse_probabilities = len(answers) * answers["weight"][self._coded_indices]
        estimate = estimate_coefficients(
            solution, weights, self._unit_indices, self._coded_indices, inverse_probabilities
        )
        interval = compute_interval(estimate, level, with_p_value=True)
        assert interval.p_value is not None

        is_winner = answers["winner"] == np.arange(label_mask.shape[1])[:, None]
        model_coefficients = equations.solve_coefficients(label_mask @ is_winner)
        if model_coefficients is None:
            model_coefficients = np.full(len(design.terms), np.nan)
        return {
            "term": np.array(design.terms, object),
            "estimate": estimate.value,
            "std_error": np.sqrt(estimate.compute_variance()),
            "low": interval.low,
            "high": interval.high,
            "p_value": interval.p_value,
            "estimate_model": model_coefficients,
        }

    def _build_design(self) -> Design:
        item = self._item
        coded_count = len(self._coded_indices)
        unit_count = len(np.unique(self._unit_indices[self._coded_indices]))
        if unit_count < 2:
            unit_name = "cluster" if self._query.cluster_aliases else "document"
            problem = f"truth has labels of {item.name!r} for {format_count(unit_count, unit_name)}"
            raise self._build_error(problem, "Code more.", "enough_coded", [item.name])

        covariates = self._covariates
        # Check this first, because a column of free text would give a matrix of quadratic size.
        oversized_factor = find_oversized_factor(self._formula, covariates, coded_count)
        if oversized_factor is not None:
            name, level_count = oversized_factor
            problem = (
                f"{name!r} has {level_count:,} categories, but only {coded_count:,} documents are "
                "coded"
            )
            hint = "If it contains numbers, cast it to a numeric dtype. Otherwise merge categories."
            raise self._build_error(problem, hint, "enough_coded", [name])
        return build_design(self._formula, covariates, item.name, item.values, len(self._answers))

    def _validate_identified(self, design: Design) -> None:
        """Require full rank among the coded documents, or a term would rest on the model alone."""
        coded_count = len(self._coded_indices)
        term_count = len(design.terms)
        if coded_count <= term_count:
            problem = f"it has {term_count:,} terms, but only {coded_count:,} documents are coded"
            hint = "Remove terms, or code more documents."
            raise self._build_error(problem, hint, "enough_coded", design.terms)

        coded_predictors = design.predictors[:, self._coded_indices]
        if len(coded_predictors) > 1:
            is_observed = self._item.label_mask @ self._answers["y"][:, self._coded_indices] > 0
            coded_predictors = coded_predictors[is_observed]
        coded_term_index = find_dependent_term(coded_predictors.reshape(-1, term_count))
        if coded_term_index is None:
            return
        term_index = find_dependent_term(design.predictors.reshape(-1, term_count))
        term = design.terms[coded_term_index if term_index is None else term_index]
        problem = f"the term {term!r} is constant, or collinear with the terms before it"
        if term_index is not None:
            raise self._build_error(problem, "Remove it.", "collinear_terms", [term])
        problem += f", among the {coded_count:,} coded documents"
        hint = "If a category has no coded document, merge it with another, or code more documents."
        raise self._build_error(problem, hint, "enough_coded", [term])

    def _build_convergence_error(self, design: Design, is_logistic: bool) -> ContractError:
        problem = "the fit does not converge, because "
        if is_logistic:
            problem += "the predictors separate the outcome's values, or "
        problem += (
            f"the corrected count of a label of {self._item.name!r} is 0 or less in a category"
        )
        hint = "Merge rare categories or labels, remove terms, or code more documents."
        return self._build_error(problem, hint, "convergence", design.terms)

    def _build_error(
        self, problem: str, hint: str, check: str, values: Sequence[str]
    ) -> ContractError:
        group = ""
        if self._query.by_aliases:
            group = f" in the group {self._answers.get_key_examples(*self._query.by_aliases)[0]!r}"
        message = f"`formula` {self._formula.text!r} cannot be fitted{group}: {problem}. {hint}"
        return self._query.source.build_error(message, check, None, values)
