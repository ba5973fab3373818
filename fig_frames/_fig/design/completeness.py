"""Checks that every replicate and data set of a declared design has scored rows."""

import numpy as np

from fig_frames._engine import AggregateTable
from fig_frames._fig.design.cells import get_pooled_aliases
from fig_frames._fig.design.runs import format_key
from fig_frames._fig.diagnostics.model_comparison import get_model_aliases
from fig_frames._fig.diagnostics.renumbered_students import validate_stable_student_ids
from fig_frames._fig.diagnostics.repeated_responses import REPEATED_RESPONSES
from fig_frames._fig.response_query import ResponseQuery
from fig_frames._utils.formatting import format_values


def validate_design_complete(query: ResponseQuery, row_counts: AggregateTable) -> None:
    """Raise unless all models have the same replicates and data sets, and two or more replicates.

    The replicates must also use the same student IDs. ``row_counts`` has ``n``, and keys that
    include those of ``by`` and of the design.
    """
    design_aliases = [*query.dataset_aliases, *query.replicate_aliases]
    if not design_aliases:
        return
    cells = row_counts.select("n").aggregate_by(*design_aliases).drop_null_keys()
    _validate_cells_scored(query, cells)
    _validate_models_complete(query, row_counts.select("n").drop_empty_groups())
    if query.replicate_aliases:
        _validate_replicate_count(query, cells.drop_empty_groups())
        validate_replicate_students(query)


def validate_replicate_students(query: ResponseQuery) -> None:
    """Raise if the replicates that a result averages have the same students under other IDs."""
    if REPEATED_RESPONSES in query.ignored_checks:
        return
    for alias in set(query.replicate_aliases).intersection(get_pooled_aliases(query)):
        validate_stable_student_ids(query.build_counter(), query.dataset_aliases, alias)


def _validate_cells_scored(query: ResponseQuery, cells: AggregateTable) -> None:
    empty_cells = cells.filter(cells["n"] == 0)
    if len(empty_cells) and not set(cells.keys) <= set(query.by_aliases):
        raise query.source.build_error(
            f"Every row of {format_key(empty_cells)} was dropped, so the mean would omit "
            "it. A model may have no predictions there. Add them, or remove those rows from the "
            "frame.",
            "complete_design",
            values=empty_cells.get_key_examples(),
        )


def _validate_models_complete(query: ResponseQuery, row_counts: AggregateTable) -> None:
    """Raise if a model of long-format input lacks a cell that another has.

    A model may lack a whole data set if the result does not average over data sets.
    """
    model_aliases = get_model_aliases(row_counts, query.by_aliases)
    design_aliases = [*query.dataset_aliases, *query.replicate_aliases]
    if not model_aliases or model_aliases[0] in design_aliases:
        return
    outer_aliases = [alias for alias in query.dataset_aliases if alias in query.by_aliases]
    models = row_counts.select_distinct(*outer_aliases, *model_aliases)
    expected = models.join_one_to_many(row_counts.select_distinct(*design_aliases))
    missing = expected.filter(~expected.is_in(row_counts.select_distinct(*expected.keys)))
    if len(missing):
        raise query.source.build_error(
            f"The frame has no scored rows for {format_key(missing)}, but it has for "
            "another model, so their means would not be comparable. Add that run, or remove it for "
            "every model.",
            "complete_design",
            values=missing.get_key_examples(),
        )


def _validate_replicate_count(query: ResponseQuery, cells: AggregateTable) -> None:
    dataset_indices = cells.get_group_indices(*query.dataset_aliases)
    single_cells = cells.filter(np.bincount(dataset_indices)[dataset_indices] == 1)
    if len(single_cells):
        names = format_values([query.columns[alias].name for alias in query.replicate_aliases])
        scope = "one of the data sets" if query.dataset_aliases else "the frame"
        raise query.source.build_error(
            f"The variance between replicates requires at least 2, but {scope} has only "
            f"{format_key(single_cells)}. Pass the rows of every value of {names}, or "
            "omit `replicate`.",
            "complete_design",
            values=single_cells.get_key_examples(),
        )
