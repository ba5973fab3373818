"""The design checks of the functions that need no item column for their result."""

from fig_frames._contracts.parameter_validation import parse_column_names
from fig_frames._fig.design.completeness import validate_replicate_students
from fig_frames._fig.response_query import ResponseColumnNames, ResponseQuery
from fig_frames._sources.column_selection import ColumnNames


def check_design_if_keys_exist(query: ResponseQuery, column_names: ResponseColumnNames) -> None:
    """Run ``check_design`` with the student and item keys of ``column_names`` that the frame has.

    It uses a query of its own, so that a null in those columns changes no result of ``query``.
    """

    def select_if_present(keyword: str, names: ColumnNames | None) -> ColumnNames | None:
        is_present = names is not None and all(
            map(query.source.has_column, parse_column_names(keyword, names))
        )
        return names if is_present else None

    column_names = column_names._replace(
        student_id=select_if_present("student_id", column_names.student_id),
        item_id=select_if_present("item_id", column_names.item_id),
    )
    keyed_query = ResponseQuery(
        query.source,
        column_names,
        eps=query.eps,
        drop_missing=True,
        ignored_checks=query.ignored_checks,
        parameter_names=query.parameter_names,
    )
    keyed_query.check_design()
    validate_replicate_students(keyed_query)
