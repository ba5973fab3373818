"""The column contracts of the train and eval frames."""

from collections.abc import Hashable
from typing import Any, Literal, TypeAlias

from fig_frames._contracts.constraints import ID, KEY_PART, OUTCOME, PROBABILITY, ColumnConstraint
from fig_frames._contracts.parameter_validation import parse_column_names, validate_choice

Missing: TypeAlias = Literal["raise", "drop"]

CONSTRAINTS = {"student_id": ID, "item_id": ID, "y": OUTCOME, "y_pred": PROBABILITY}
KEYWORDS_BY_KIND = {
    "train": ("item_id", "y"),
    "validation": ("student_id", "item_id", "y", "y_pred"),
    "confidence": ("student_id", "item_id", "y_pred"),
}


def build_contract(
    kind: str, names_by_keyword: dict[str, Any]
) -> list[tuple[Hashable, str, ColumnConstraint]]:
    """Return ``(column name, keyword, constraint)`` for each column that ``kind`` requires.

    A keyword that is not in ``names_by_keyword`` is its own column name.
    """
    kind = validate_choice("kind", kind, KEYWORDS_BY_KIND)
    contract = []
    for keyword in KEYWORDS_BY_KIND[kind]:
        column_names = parse_column_names(keyword, names_by_keyword.get(keyword, keyword))
        constraint = CONSTRAINTS[keyword]
        if constraint == ID and len(column_names) > 1:
            constraint = KEY_PART
        contract += [(name, keyword, constraint) for name in column_names]
    return contract
