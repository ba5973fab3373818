"""The column contracts as pandera schemas, for pandas or polars.

The functions return schemas, and the modules ``pandas`` and ``polars`` have the same contracts as
``DataFrameModel`` classes.

They apply the accessors' constraints, so the two accept the same values. pandera checks only the
columns of a LazyFrame, not its values: use ``df.fig.check()`` or ``df.items.check()`` for those.

Importing this module registers its checks with pandera, which needs them to load a saved schema.

Examples
--------
>>> import pandas as pd
>>> schema = train("pandas", y="correct")
>>> schema.validate(pd.DataFrame({"item_id": [7], "correct": [True]})).shape
(1, 2)
"""

from collections.abc import Callable
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, cast, overload

from fig_frames._items.column_contract import AUTO, OptionalColumn, select_column_arguments
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._utils.typing import Library
from fig_frames.schemas import pandas, polars
from fig_frames.schemas._definitions import (
    DESCRIPTION,
    Definition,
    define_item_report,
    define_item_results,
    define_responses,
)

__all__ = ["confidence", "item_report", "item_results", "pandas", "polars", "train", "validation"]

_Parameters = ParamSpec("_Parameters")


class _SchemaFunction(Protocol[_Parameters]):
    """A function whose result type depends on the value of ``library``."""

    @overload
    def __call__(
        self, library: Literal["pandas"], *args: _Parameters.args, **kwargs: _Parameters.kwargs
    ) -> pandas.DataFrameSchema: ...

    @overload
    def __call__(
        self, library: Literal["polars"], *args: _Parameters.args, **kwargs: _Parameters.kwargs
    ) -> polars.DataFrameSchema: ...


def _add_library_overloads(
    function: Callable[Concatenate[Library, _Parameters], Any],
) -> _SchemaFunction[_Parameters]:
    """Return ``function``, typed with one overload per library."""
    return cast("_SchemaFunction[_Parameters]", function)


def _build_schema(library: Library, definition: Definition) -> Any:
    schema_class = pandas.DataFrameSchema if library == "pandas" else polars.DataFrameSchema
    schema = schema_class(
        definition.columns, name=definition.name, description=DESCRIPTION, unique=definition.unique
    )
    schema.checks = definition.build_frame_checks(schema)
    return schema


@_add_library_overloads
def train(
    library: Library,
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str = "y",
    y_pred: ColumnNames = "y_pred",
) -> Any:
    """Return the schema of a train frame: ``item_id`` and ``y``.

    Parameters
    ----------
    library
        ``"pandas"`` or ``"polars"``.
    student_id
        Ignored, so that one set of column names serves every schema.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        The outcome column: 1 for a correct response, and 0 for an incorrect one.
    y_pred
        Ignored, so that one set of column names serves every schema.
    """
    names = {"student_id": student_id, "item_id": item_id, "y": y, "y_pred": y_pred}
    return _build_schema(library, define_responses(library, "train", names))


@_add_library_overloads
def validation(
    library: Library,
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str = "y",
    y_pred: ColumnNames = "y_pred",
) -> Any:
    """Return the schema of an eval frame: ``student_id``, ``item_id``, ``y`` and ``y_pred``.

    Parameters
    ----------
    library
        ``"pandas"`` or ``"polars"``.
    student_id
        The student column, or a list of columns that identify a student together.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        The outcome column: 1 for a correct response, and 0 for an incorrect one.
    y_pred
        The column of predicted probabilities, or a list with one column per model.
    """
    names = {"student_id": student_id, "item_id": item_id, "y": y, "y_pred": y_pred}
    return _build_schema(library, define_responses(library, "validation", names))


@_add_library_overloads
def confidence(
    library: Library,
    *,
    student_id: ColumnNames = "student_id",
    item_id: ColumnNames = "item_id",
    y: str = "y",
    y_pred: ColumnNames = "y_pred",
) -> Any:
    """Return the schema of an eval frame without outcomes.

    Parameters
    ----------
    library
        ``"pandas"`` or ``"polars"``.
    student_id
        The student column, or a list of columns that identify a student together.
    item_id
        The item column, or a list of columns that identify an item together.
    y
        Ignored, so that one set of column names serves every schema.
    y_pred
        The column of predicted probabilities, or a list with one column per model.
    """
    names = {"student_id": student_id, "item_id": item_id, "y": y, "y_pred": y_pred}
    return _build_schema(library, define_responses(library, "confidence", names))


@_add_library_overloads
def item_results(
    library: Library,
    *,
    instrument: Instruments | None = None,
    by: ColumnNames | None = None,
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
) -> Any:
    """Return the schema of the input of ``.items``, for the same options.

    Parameters
    ----------
    library
        ``"pandas"`` or ``"polars"``.
    instrument
        The labels, items, scores and variants: an :class:`Instrument`, or a mapping from each item
        to one.
    by
        A column, or a list of columns, to group by. A document may be in several groups.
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
    """
    names = select_column_arguments(locals())
    return _build_schema(library, define_item_results(library, instrument, by, names))


@_add_library_overloads
def item_report(
    library: Library,
    shape: Literal["endorsement", "choice", "scored"],
    *,
    item: str = "item",
    label: str = "label",
) -> Any:
    """Return the schema of one shape of :func:`fig_frames.item_report`.

    Parameters
    ----------
    library
        ``"pandas"`` or ``"polars"``.
    shape
        ``"endorsement"`` has one row per item, and ``"choice"`` and ``"scored"`` one per label.
    item
        The item column.
    label
        The label column.
    """
    return _build_schema(library, define_item_report(library, shape, item, label))
