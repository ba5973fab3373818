"""The column contract of a frame of item results."""

from collections.abc import Hashable, Mapping, Sequence
from enum import Enum
from typing import Any, TypeAlias

from fig_frames._contracts.column_resolution import find_matching_columns
from fig_frames._contracts.constraints import BOOLEAN, ID, LABEL, TOKEN_PROBABILITY, ColumnSpec
from fig_frames._contracts.exceptions import ContractError
from fig_frames._sources.base import FrameSource


class Auto(Enum):
    """The default of an optional column, which is read if the frame has it under its usual name."""

    AUTO = "auto"

    def __repr__(self) -> str:
        return "<auto>"


AUTO = Auto.AUTO
OptionalColumn: TypeAlias = str | Auto | None

KEY_COLUMNS = ("id", "item", "label")
CONSTRAINTS = {
    "id": ID,
    "item": ID,
    "label": LABEL,
    "prob": TOKEN_PROBABILITY,
    "prob_renorm": TOKEN_PROBABILITY,
    "prob_other": TOKEN_PROBABILITY,
    "top1_token": LABEL,
    "top1_prob": TOKEN_PROBABILITY,
    "error": LABEL,
    "call_ok": BOOLEAN,
}
_COLUMN_DEFAULTS: dict[str, OptionalColumn] = {
    **{keyword: keyword if keyword in KEY_COLUMNS else AUTO for keyword in CONSTRAINTS},
    **dict.fromkeys(("truth_id", "truth_item", "truth_label")),
    **dict.fromkeys(("truth_coder", "truth_prob"), AUTO),
}
_OPTIONAL_COLUMNS = ("top1_token", "top1_prob", "error", "call_ok")
_RESPONSE_COLUMNS = ("student_id", "item_id", "user_id", "y_pred", "correct")


def select_column_arguments(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the column names that the user passed, from a public function's ``locals()``."""
    return {
        keyword: arguments[keyword]
        for keyword, default in _COLUMN_DEFAULTS.items()
        if keyword in arguments and not _is_default(arguments[keyword], default)
    }


def _is_default(name: object, default: object) -> bool:
    return type(name) is type(default) and name == default


def is_renormalized_requested(column_names: Mapping[str, Any]) -> bool:
    """Return whether the caller named a ``prob_renorm`` column and no ``prob`` column."""
    return column_names.get("prob_renorm") is not None and column_names.get("prob") is None


def resolve_result_columns(
    source: FrameSource, column_names: Mapping[str, Any], key_names: Mapping[str, object] = {}
) -> dict[str, ColumnSpec]:
    """Resolve the columns to read, by keyword.

    An optional column is required if ``column_names`` names it. ``key_names`` has the values of
    parameters such as ``by``, so that one error lists all missing columns.
    """
    available_names = source.get_column_names()

    def has_column(keyword: str) -> bool:
        if keyword in column_names:
            return column_names[keyword] is not None
        return bool(find_matching_columns(keyword, available_names))

    is_renormalized = is_renormalized_requested(column_names) or (
        not has_column("prob") and has_column("prob_renorm")
    )
    probability_keywords = ("prob_renorm", "prob_other") if is_renormalized else ("prob",)
    keywords = (*KEY_COLUMNS, *probability_keywords, *filter(has_column, _OPTIONAL_COLUMNS))
    columns = {}
    try:
        source.require_columns(
            {**{keyword: column_names.get(keyword, keyword) for keyword in keywords}, **key_names}
        )
        for keyword in keywords:
            name = column_names.get(keyword, keyword)
            column = source.resolve_column(name, keyword, CONSTRAINTS[keyword])
            columns[keyword] = column._replace(nullable=keyword not in KEY_COLUMNS)
    except ContractError as error:
        if has_column("prob") or is_renormalized or "prob" in column_names:
            raise
        raise _build_missing_probabilities_error(error, available_names) from None
    return columns


def _build_missing_probabilities_error(
    error: ContractError, available_names: Sequence[Hashable]
) -> ContractError:
    """Extend ``error`` with the function to use for a frame that has no probability column."""
    if any(find_matching_columns(name, available_names) for name in _RESPONSE_COLUMNS):
        message = (
            "The frame appears to contain student responses, but `.items` requires a model's label "
            f"probabilities. For a table per item, use df.fig.by_item(train). {error}"
        )
    else:
        message = (
            f"{error} If the frame contains the model's labels without probabilities, convert it "
            "with ff.from_labels() first."
        )
    return ContractError(message, error.failure)
