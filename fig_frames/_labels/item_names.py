"""Detection of item names that are probably the same item, typed in different ways."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable

from fig_frames._contracts.exceptions import ContractError, FailureCases
from fig_frames._labels.tokens import normalize_text
from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Library


def validate_distinct_items(
    names: Iterable[str], declared_names: Collection[str], column_name: Hashable, library: Library
) -> None:
    """Raise if some of ``names`` differ only in their typing, unless all of those are declared."""
    variants_by_name = defaultdict(list)
    for name in names:
        variants_by_name[normalize_text(name).strip().rstrip(" .。")].append(name)
    for variants in variants_by_name.values():
        if len(variants) > 1 and not all(name in declared_names for name in variants):
            raise ContractError(
                f"The items {format_values(variants)} of column {column_name!r} differ only in "
                "case, spacing, character width or a trailing period. Use one string for each "
                "item. If they are different items, declare them with Instrument(items=[...]).",
                FailureCases("distinct_ids", column_name, variants, None, library),
            )
