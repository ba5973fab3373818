"""Resolution of the parameters that accept one or more column names."""

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

from fig_frames._contracts.constraints import GROUP, ID, KEY_PART, ColumnConstraint, ColumnSpec
from fig_frames._contracts.parameter_validation import (
    parse_column_names,
    parse_optional_column_names,
)
from fig_frames._sources.base import FrameSource

ColumnNames: TypeAlias = str | Sequence[str]


def resolve_columns(
    source: FrameSource, names: Any, parameter: str, constraint: ColumnConstraint, alias_prefix: str
) -> dict[str, ColumnSpec]:
    """Resolve any number of ``names``, under the aliases ``f"{alias_prefix}_{index}"``."""
    name_list = [names] if type(names) is str else parse_optional_column_names(parameter, names)
    return {
        f"{alias_prefix}_{index}": source.resolve_column(name, parameter, constraint)
        for index, name in enumerate(name_list)
    }


def resolve_key_columns(
    source: FrameSource, names: Any, parameter: str, alias_prefix: str
) -> dict[str, ColumnSpec]:
    """Resolve the columns that identify a student or an item. ``names=None`` gives no columns."""
    if names is None:
        return {}
    is_composite = type(names) is not str and len(parse_column_names(parameter, names)) > 1
    constraint = KEY_PART if is_composite else ID
    return resolve_columns(source, names, parameter, constraint, alias_prefix)


def parse_group_names(by: ColumnNames | None) -> list[Hashable]:
    return parse_optional_column_names("by", by)


def resolve_group_columns(source: FrameSource, by: ColumnNames | None) -> dict[str, ColumnSpec]:
    return {} if by is None else resolve_columns(source, by, "by", GROUP, "by")
