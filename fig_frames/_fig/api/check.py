"""Validation of a frame of responses, without computing a score."""

from collections import defaultdict
from typing import Literal

from fig_frames._contracts.check_codes import CheckCodes, parse_ignore_checks
from fig_frames._contracts.constraints import GROUP
from fig_frames._contracts.parameter_validation import parse_missing
from fig_frames._engine import GroupBy, QueryPlan, execute_plan
from fig_frames._fig.column_contract import KEYWORDS_BY_KIND, Missing, build_contract
from fig_frames._fig.diagnostics.repeated_responses import (
    REPEATED_RESPONSES,
    validate_distinct_responses,
)
from fig_frames._fig.diagnostics.response_counter import ResponseCounter
from fig_frames._sources.column_selection import ColumnNames, resolve_group_columns
from fig_frames._sources.dispatch import FrameT, create_source
from fig_frames._sources.entry_points import shorten_traceback


@shorten_traceback
def check(
    frame: FrameT,
    kind: Literal["validation", "train", "confidence"] = "validation",
    *,
    missing: Missing = "raise",
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str = "y",
    y_pred: ColumnNames = "y_pred",
    by: ColumnNames | None = None,
    replicate: str | None = None,
    dataset: str | None = None,
    past: str | None = None,
    ignore_checks: CheckCodes = (),
) -> FrameT:
    """Validate a frame against its contract, and return it unchanged.

    A lazy frame is validated immediately. A ``"validation"`` frame must also pass the design check
    ``repeated_responses``, for which the last five parameters declare the study's design.

    Parameters
    ----------
    frame
        The responses, one per row.
    kind
        ``"validation"`` requires all four columns, ``"confidence"`` all but ``y``, and ``"train"``
        only ``item_id`` and ``y``.
    missing
        ``"raise"`` rejects rows with a null value, and ``"drop"`` accepts them.
    student_id
        The student column, or a list of columns that identify a student together.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        The outcome column: 1 for a correct response, and 0 for an incorrect one.
    y_pred
        The column of predicted probabilities, or a list with one column per model.
    by
        A column, or a list of columns, whose groups may repeat a response, such as the model.
    replicate
        The column of seeds, or of repetitions of cross-validation.
    dataset
        The column of data sets, each of which has its own student and item IDs.
    past
        The column of times. Rows at different times are different responses.
    ignore_checks
        The codes of the design checks to skip. The error of each check names its code.

    Raises
    ------
    ContractError
        If a column is missing or violates its constraint, or if responses are repeated.

    Examples
    --------
    >>> import pandas as pd
    >>> train = pd.DataFrame({"item_id": [7, 8], "y": [1, 0.5]})
    >>> train.fig.check("train")
    Traceback (most recent call last):
    ...
    fig_frames.ContractError: Column 'y' of the train frame must contain 0 or 1; ...
    """
    parameter_names = frozenset(locals())
    ignored_checks = parse_ignore_checks(ignore_checks)
    drop_missing = parse_missing(missing)
    names = {"student_id": student_id, "item_id": item_id, "y": y, "y_pred": y_pred}
    contract = build_contract(kind, names)
    source = create_source(frame, "train" if kind == "train" else "eval")
    design_names = {"replicate": replicate, "dataset": dataset, "past": past}
    contract_names = {keyword: names[keyword] for keyword in KEYWORDS_BY_KIND[kind]}
    source.require_columns({**contract_names, "by": by, **design_names})

    design_columns = resolve_group_columns(source, by)
    for keyword, design_name in design_names.items():
        if design_name is not None:
            column = source.resolve_column(design_name, keyword, GROUP)
            design_columns[keyword] = column._replace(nullable=False)
    columns = {}
    aliases_by_keyword = defaultdict(list)
    for index, (name, keyword, constraint) in enumerate(contract):
        alias = "y" if keyword == "y" and "y" not in columns else f"column_{index}"
        aliases_by_keyword[keyword].append(alias)
        columns[alias] = source.resolve_column(name, keyword, constraint)
    columns |= design_columns

    checks_repeats = kind == "validation" and REPEATED_RESPONSES not in ignored_checks
    student_aliases = aliases_by_keyword["student_id"] if checks_repeats else []
    dataset_aliases = [] if dataset is None else ["dataset"]
    group_by = GroupBy([*dataset_aliases, *student_aliases])
    (students,) = execute_plan(source, QueryPlan(columns, [group_by], drop_missing))
    if checks_repeats:
        item_aliases = aliases_by_keyword["item_id"]
        run_aliases = [
            alias
            for alias, column in design_columns.items()
            if alias in ("replicate", "dataset") or column.name == "model"
        ]
        counter = ResponseCounter(
            source,
            columns,
            drop_missing,
            student_aliases,
            item_aliases,
            parameter_names,
            run_aliases,
            dataset_aliases,
            students,
        )
        group_aliases = [alias for alias in design_columns if alias != "past"]
        validate_distinct_responses(counter, group_aliases, [] if past is None else ["past"])
    return frame
