"""The columns of the results that a formula names, with one value per document."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fig_frames._columnar.result_frame import build_result_frame
from fig_frames._contracts.constraints import FINITE, ColumnSpec
from fig_frames._contracts.exceptions import ContractError, FailureCases
from fig_frames._engine import (
    AggregateTable,
    Aggregation,
    ColumnAlias,
    ColumnMapping,
    GroupBy,
    QueryPlan,
    aggregate_count,
    aggregate_max,
    aggregate_min,
    execute_plan,
)
from fig_frames._items.regression.formula import RegressionFormula
from fig_frames._items.request_query import RequestQuery
from fig_frames._utils.expressions import is_null
from fig_frames._utils.formatting import format_count, format_values

_NUMERIC_DTYPES = {
    "boolean": bool,
    "integer": np.int64,
    "floating": float,
    "mixed-integer-float": float,
    "decimal": float,
}
"""By pandas' inferred type. A narrower dtype could overflow in a term such as ``I(age ** 2)``."""


def read_covariates(
    query: RequestQuery, answers: AggregateTable, continuous_names: Sequence[str]
) -> dict[str, Any]:
    """Return one pandas Series per covariate, for the rows of ``answers``.

    The covariates are the query's ``keep`` keys and ``continuous_names``, which are slow as keys.
    """
    covariates = _aggregate_continuous_columns(query, answers, continuous_names)
    for alias in query.keep_aliases:
        key = answers.keys[alias]
        frame = build_result_frame(query.library, [key], {})
        pandas_frame = frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()
        covariates[str(key.name)] = pandas_frame.iloc[:, 0]

    for name, series in covariates.items():
        null_mask = series.isna().to_numpy()
        if null_mask.any():
            ids = answers.filter(null_mask).get_key_examples("id")
            problem = (
                f"is in `formula`, but is null for {format_count(null_mask.sum(), 'document')}: "
                f"{format_values(ids)}. Fill in the values, or drop those documents from the "
                "results and from truth."
            )
            raise query.source.build_column_error(name, problem, "not_nullable", ids)
    return {
        name: _normalize_dtype(series, query.original_source.get_categories(name))
        for name, series in covariates.items()
    }


def _aggregate_continuous_columns(
    query: RequestQuery, answers: AggregateTable, names: Sequence[str]
) -> dict[str, Any]:
    """Scan the results for each document's value. It is NaN if any of its rows is null."""
    if not names:
        return {}
    key_columns = {alias: query.columns[alias] for alias in (*query.by_aliases, "id")}
    value_columns = {
        f"value_{index}": ColumnSpec(name, FINITE, nullable=True)
        for index, name in enumerate(names)
    }

    def aggregate_ranges(row: ColumnMapping) -> dict[ColumnAlias, Aggregation]:
        aggregations: dict[ColumnAlias, Aggregation] = {}
        for index, alias in enumerate(value_columns):
            aggregations["minimum", index] = aggregate_min(row[alias])
            aggregations["maximum", index] = aggregate_max(row[alias])
            aggregations["null_count", index] = aggregate_count(is_null(row[alias]))
        return aggregations

    plan = QueryPlan(key_columns | value_columns, [GroupBy(list(key_columns), aggregate_ranges)])
    (documents,) = execute_plan(query.original_source, plan)
    for name, is_varying in zip(names, documents["minimum"] < documents["maximum"], strict=True):
        if is_varying.any():
            ids = documents.filter(is_varying).get_key_examples("id")
            failure = FailureCases("one_value_per_document", name, ids, None, query.library)
            raise build_varying_covariate_error(failure)
    values = np.where(documents["null_count"], np.nan, documents["maximum"])
    values = values.take(answers.get_row_indexer(documents), axis=1)
    return dict(zip(names, map(pd.Series, values), strict=True))


def build_varying_covariate_error(failure: FailureCases) -> ContractError:
    return ContractError(
        f"Column {failure.column!r} in `formula` must have one value per document, but has several "
        f"for {format_values(failure.values)}. If it identifies runs, pass it in by= instead. If "
        "it distinguishes documents that share an ID, give each its own ID.",
        failure,
    )


def select_covariate_rows(covariates: Mapping[str, Any], rows: slice) -> dict[str, Any]:
    """Select ``rows``, and drop the categories that they do not have."""
    selected = {}
    for name, series in covariates.items():
        selected[name] = series.iloc[rows].reset_index(drop=True)
        if isinstance(series.dtype, pd.CategoricalDtype):
            selected[name] = selected[name].cat.remove_unused_categories()
    return selected


def _normalize_dtype(series: Any, categories: list[Any] | None) -> Any:
    """Convert strings to categories, in the declared order or else sorted, and widen numbers."""
    inferred_type = pd.api.types.infer_dtype(series)
    if inferred_type in _NUMERIC_DTYPES:
        return series.astype(_NUMERIC_DTYPES[inferred_type])
    if inferred_type == "date":
        return pd.to_datetime(series)
    if inferred_type not in ("string", "categorical"):
        return series
    codes, observed_values = pd.factorize(series)
    categorical = pd.Categorical.from_codes(codes, pd.Index(list(observed_values)))
    return pd.Series(
        categorical.set_categories(categories or sorted(observed_values), ordered=True)
    )


def find_oversized_factor(
    formula: RegressionFormula, covariates: Mapping[str, Any], max_level_count: int
) -> tuple[str, int] | None:
    """Return the name and the level count of a categorical covariate with too many levels."""
    for identifier in formula.identifiers:
        name = formula.restore_names(identifier)
        if name not in covariates:
            continue
        is_categorical = identifier in formula.categorical_identifiers or (
            identifier in formula.untransformed_identifiers
            and covariates[name].dtype.kind not in "biufmM"
        )
        if is_categorical and covariates[name].nunique() > max_level_count:
            return name, covariates[name].nunique()
    return None
