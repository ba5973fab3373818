"""``fit_regression``: a regression on the coders' label, corrected with a human-coded sample."""

from itertools import pairwise
from typing import Literal

import numpy as np

from fig_frames._columnar.result_frame import ResultFrame
from fig_frames._contracts.check_codes import CheckCodes, parse_ignore_checks
from fig_frames._contracts.exceptions import ContractError
from fig_frames._contracts.parameter_validation import validate_choice, validate_confidence_level
from fig_frames._engine import AggregateTable
from fig_frames._engine.materialization import is_continuous
from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._items.request_query import RequestQuery
from fig_frames._items.truth.coded_sample import CodedSample, join_truth
from fig_frames._items.truth.matcher import select_result_keywords
from fig_frames._items.truth.regression_estimator import compute_corrected_values, fit_correction
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.base import Frame
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._sources.dispatch import create_source
from fig_frames._sources.entry_points import returns_frame


@returns_frame
def fit_regression(
    frame: Frame,
    formula: str,
    instrument: Instruments | None = None,
    *,
    truth: Frame,
    family: Literal["gaussian", "binomial"] = "gaussian",
    target: object = None,
    by: ColumnNames | None = None,
    cluster: str | None = None,
    ci: float = 0.95,
    ignore_checks: CheckCodes = (),
    id: str = "id",
    item: str = "item",
    label: str = "label",
    prob: OptionalColumn = AUTO,
    prob_renorm: OptionalColumn = AUTO,
    prob_other: OptionalColumn = AUTO,
    top1_token: OptionalColumn = AUTO,
    top1_prob: OptionalColumn = AUTO,
    error: OptionalColumn = AUTO,
    call_ok: OptionalColumn = AUTO,
    truth_id: str | None = None,
    truth_item: str | None = None,
    truth_label: str | None = None,
    truth_coder: OptionalColumn = AUTO,
    truth_prob: OptionalColumn = AUTO,
) -> ResultFrame:
    """Estimate the regression that the coders' labels of all documents would give.

    Each document enters once for each value of the item, weighted by its corrected value for that
    label. The standard errors are robust, and include the uncertainty of the correction. It
    requires the extra ``regression``.

    Parameters
    ----------
    frame
        The results: one row per document, item and label.
    formula
        A formula in formulaic's syntax, such as ``"positive ~ source + log(length)"``. It names one
        item, as the outcome or in the predictors, and columns of the results that have one value
        per document. Put backticks around a name that is not a Python identifier. A formula is
        evaluated as Python code, so do not take it from an untrusted source.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    truth
        The coded sample, as in :func:`prevalence`.
    family
        ``"gaussian"`` fits a linear regression, and ``"binomial"`` a logistic one.
    target
        The label for which the item is 1. It is 0 for the others. Without a target, an item with
        two labels uses its default target. Any other item is its score, or else a category.
    by
        A column, or a list of columns, to group by. Each group gets its own regression.
    cluster
        The column of the authors or threads that were sampled. They replace documents as the units
        of the intervals.
    ci
        The confidence level of the intervals.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.
    id
        The document column.
    item
        The item column.
    label
        The label column.
    prob
        The column of each label's probability among all tokens.
    prob_renorm
        The column of probabilities that total 1 over the labels, used with ``prob_other`` if there
        is no ``prob``.
    prob_other
        The column of the probability outside the labels.
    top1_token
        The column of the most probable token.
    top1_prob
        The column of that token's probability.
    error
        The column of a failed request's error message.
    call_ok
        The column of whether a request succeeded. An optional column defaults to the name of its
        parameter, if the frame has it. None ignores it.
    truth_id
        The document column of ``truth``, if its name differs from the results'.
    truth_item
        The item column of ``truth``, if its name differs from the results'.
    truth_label
        The label column of ``truth``, if its name differs from the results'.
    truth_coder
        The coder column of ``truth``: by default ``"coder"``, if it exists.
    truth_prob
        The column of inclusion probabilities in ``truth``: by default ``"sample_prob"``, if it
        exists.

    Returns
    -------
    DataFrame
        One row per coefficient: ``term``, ``estimate``, ``std_error``, ``low``, ``high``,
        ``p_value`` and ``estimate_model``. The last is the uncorrected coefficient from the model's
        winners, or null if that regression has no solution.

    Raises
    ------
    ContractError
        If a covariate is null or varies within a document, the terms are collinear, the coded
        documents do not determine a term or are not a random sample, or the fit does not converge.

    Examples
    --------
    >>> from fig_frames.datasets import load_coded_documents
    >>> example = load_coded_documents("endorsement")
    >>> results = example.results.merge(example.documents[["id", "text"]])
    >>> truth = results.items.coding_sample(n=100)[["id", "item"]].merge(example.truth)
    >>> formula = "positive ~ {text.str.len()}"
    >>> results.items.fit_regression(formula, truth=truth, family="binomial")["term"].tolist()
    ['Intercept', 'text.str.len()']
    """
    columns = select_column_arguments(locals())
    # These are imported on first use, which shortens the package's import.
    from fig_frames._items.regression.corrected_fit import CorrectedRegression
    from fig_frames._items.regression.covariates import (
        build_varying_covariate_error,
        read_covariates,
        select_covariate_rows,
    )
    from fig_frames._items.regression.formula import RegressionFormula
    from fig_frames._items.regression.item_variable import resolve_item

    ignored_checks = parse_ignore_checks(ignore_checks)
    is_logistic = validate_choice("family", family, ("gaussian", "binomial")) == "binomial"
    level = validate_confidence_level(ci)
    parsed_formula = RegressionFormula(formula)
    source = create_source(frame, "results")
    column_names = source.get_column_names()
    covariate_names = [name for name in parsed_formula.get_names() if name in column_names]
    continuous_names = [name for name in covariate_names if is_continuous(source, name)]
    key_names = [name for name in covariate_names if name not in continuous_names]
    query = RequestQuery(
        source, instrument, select_result_keywords(columns), by, keep=key_names, cluster=cluster
    )
    item_variable = resolve_item(parsed_formula, query, covariate_names, target)
    try:
        sample = join_truth(query, truth, columns, all_answers=True, ignored_checks=ignored_checks)
    except ContractError as error:
        # That error names the parameter `keep`, which this function does not have.
        if error.failure.check == "one_value_per_document" and error.failure.column in key_names:
            raise build_varying_covariate_error(error.failure) from None
        raise

    answers = _build_answer_table(sample, item_variable.item_index)
    covariates = read_covariates(query, answers, continuous_names)
    group_offsets = answers.get_group_offsets(*query.by_aliases)
    group_columns = []
    for start, stop in pairwise([*group_offsets, len(answers)]):
        regression = CorrectedRegression(
            query,
            parsed_formula,
            item_variable,
            answers.take(np.arange(start, stop), is_sorted=True),
            select_covariate_rows(covariates, slice(start, stop)),
        )
        group_columns.append(regression.compute_columns(is_logistic, level))

    term_counts = [len(group["term"]) for group in group_columns]
    table = answers.select().select_keys(*query.by_aliases).take(group_offsets.repeat(term_counts))
    result_columns = {
        name: np.concatenate([group[name] for group in group_columns]) for name in group_columns[0]
    }
    return table.with_columns(**result_columns).to_result_frame(query.library)


def _build_answer_table(sample: CodedSample, item_index: int) -> AggregateTable:
    """Select the answers of one item, with the columns that ``CorrectedRegression`` reads."""
    fit = fit_correction(sample)
    is_selected = sample.query.codebook.get_item_indices(sample.answers.keys["item"]) == item_index
    answers = sample.answers.select("winner", "p").filter(is_selected)
    coded = sample.coded.filter(is_selected[sample.coded["answer_index"]])
    coded_indices = np.flatnonzero(is_selected).searchsorted(coded["answer_index"])
    coded = coded.with_columns(answer_index=coded_indices)
    y = np.zeros_like(answers["p"])
    y[:, coded_indices] = coded["y"]
    weights = np.zeros(len(answers))
    weights[coded_indices] = coded["weight"]
    corrected = compute_corrected_values(sample._replace(answers=answers, coded=coded), fit)
    return answers.select("winner").with_columns(corrected=corrected, y=y, weight=weights)
