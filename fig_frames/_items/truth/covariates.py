"""The columns of the results that group the documents, and the strata among them."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from fig_frames._contracts.constraints import GROUP, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine import AggregateTable, GroupBy, PreAggregation, QueryPlan, execute_plan
from fig_frames._engine.materialization import is_continuous
from fig_frames._items.auxiliary_frames import find_similar_header
from fig_frames._items.truth.blanks import count_rows
from fig_frames._items.truth.coded_sample import CodedSample, is_coded_request
from fig_frames._items.truth.matcher import SAMPLE_PROB_RELATIVE_TOLERANCE
from fig_frames._items.truth.shared_columns import list_unused_result_names

_MIN_DOCUMENTS_PER_VALUE = 3
_MAX_STRATUM_COLUMNS = 3
_MAX_STRATUM_CANDIDATES = 12


class CovariateCounts(NamedTuple):
    """The distribution of one or more columns of the results, whose keys are ``aliases``."""

    aliases: list[str]
    corpus: AggregateTable
    """The number ``n`` of requests, by group, item and value."""
    coded: AggregateTable
    """The coded requests with their value, ``weight`` and any ``sample_prob``."""


def find_covariates(sample: CodedSample) -> list[ColumnSpec]:
    """Find the unused columns of the results that have few distinct values in some coded group."""
    candidate_names = list_unused_result_names(sample.query)
    while candidate_names:
        try:
            return _select_low_cardinality_columns(sample, candidate_names)
        except ContractError as error:
            if error.failure.column not in candidate_names:
                raise
            # The column cannot be a group key, as when it contains lists.
            candidate_names.remove(error.failure.column)
    return []


def _select_low_cardinality_columns(
    sample: CodedSample, names: Sequence[Hashable]
) -> list[ColumnSpec]:
    source = sample.query.original_source
    columns = [ColumnSpec(name, GROUP, True) for name in names if not is_continuous(source, name)]
    if not columns:
        return []
    aliases = sample.query.item_key_aliases
    key_columns = {alias: sample.query.columns[alias] for alias in (*aliases, "id")}
    covariates = build_covariate_aliases(columns)
    group_bys = [GroupBy([*aliases, alias], where=is_coded_request) for alias in covariates]
    plan = QueryPlan(key_columns | covariates, group_bys, lookups=[sample.lookup])
    value_tables = execute_plan(source, plan)
    max_cardinality = len(sample.coded.select_distinct("id")) / _MIN_DOCUMENTS_PER_VALUE
    items = sample.coded.select("n").aggregate_by(*aliases)
    selected_columns = []
    for (alias, column), values in zip(covariates.items(), value_tables, strict=True):
        cardinalities = count_rows(values, items)
        has_value = count_rows(values.filter(~values.keys[alias].is_null()), items) > 0
        has_few_values = has_value & (cardinalities * _MIN_DOCUMENTS_PER_VALUE <= items["n"])
        if has_few_values.any() or len(values.select_distinct(alias)) <= max_cardinality:
            selected_columns.append(column)
    return selected_columns


def build_covariate_aliases(columns: Sequence[ColumnSpec]) -> dict[str, ColumnSpec]:
    return {f"covariate_{index}": column for index, column in enumerate(columns)}


def count_covariate_values(sample: CodedSample, columns: Sequence[ColumnSpec]) -> CovariateCounts:
    """Scan the results for the joint distribution of ``columns``."""
    query = sample.query
    covariates = build_covariate_aliases(columns)
    aliases = [*query.item_key_aliases, *covariates]
    request_aliases = ["id", *reversed(aliases)]
    key_columns = {alias: query.columns[alias] for alias in (*query.item_key_aliases, "id")}
    plan = QueryPlan(
        key_columns | covariates,
        [GroupBy(aliases), GroupBy(request_aliases, where=is_coded_request)],
        pre_aggregation=PreAggregation(request_aliases, lambda row: {}),
        lookups=[sample.lookup],
    )
    corpus, requests = execute_plan(query.original_source, plan)
    names = [name for name in ("weight", "sample_prob") if name in sample.coded]
    coded = sample.coded.select(*names).select_keys(*key_columns)
    # The lookup also selects a request that is coded only in another group.
    requests = requests.filter(requests.is_in(coded))
    return CovariateCounts(list(covariates), corpus, requests.join(coded))


def find_strata(sample: CodedSample, covariates: Sequence[ColumnSpec]) -> list[ColumnSpec] | None:
    """Find the ``covariates`` that ``truth`` has too, and whose values determine ``sample_prob``.

    Of several such combinations, this is the one with the fewest strata. The result is empty if
    ``sample_prob`` is constant in each group and item, and None if no combination determines it.
    """
    item_aliases = sample.query.item_key_aliases
    if _count_strata(sample.coded, item_aliases) is not None:
        return []
    candidates = [
        column
        for column in covariates
        if find_similar_header(column.name, sample.truth.unused_names) is not None
    ]
    if not candidates:
        return None
    column_by_alias = build_covariate_aliases(candidates[:_MAX_STRATUM_CANDIDATES])
    coded = count_covariate_values(sample, list(column_by_alias.values())).coded
    best_columns = None
    min_stratum_count = len(coded)
    for column_count in range(1, _MAX_STRATUM_COLUMNS + 1):
        for aliases in combinations(column_by_alias, column_count):
            stratum_count = _count_strata(coded, [*item_aliases, *aliases])
            if stratum_count is not None and stratum_count < min_stratum_count:
                best_columns = [column_by_alias[alias] for alias in aliases]
                min_stratum_count = stratum_count
    return best_columns


def _count_strata(coded: AggregateTable, aliases: Sequence[str]) -> int | None:
    """Count the groups by ``aliases``, or return None if ``sample_prob`` varies within one."""
    probabilities = coded["sample_prob"]
    stratum_indices = coded.get_group_indices(*aliases)
    means = np.bincount(stratum_indices, probabilities) / np.bincount(stratum_indices)
    is_constant = np.allclose(
        probabilities, means.take(stratum_indices), SAMPLE_PROB_RELATIVE_TOLERANCE, 0
    )
    return len(means) if is_constant else None
