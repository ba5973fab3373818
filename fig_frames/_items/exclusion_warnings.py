"""Warnings for result tables that exclude many requests without reporting their count."""

import numpy as np

from fig_frames._contracts.exceptions import ReplyWarning, emit_warning
from fig_frames._engine import AggregateTable
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array

_MIN_EXCLUDED_COUNT = 10
_MIN_EXCLUDED_PROPORTION = 0.1


def warn_if_many_excluded(
    table: AggregateTable, excluded_counts: Array, request_counts: Array, description: str
) -> None:
    """Warn if at least half of an item's requests are excluded, or at least 10% and at least 10.

    Both arrays have one element per row of ``table``. ``description`` completes the clause
    "3 of 5 ..." in the message.
    """
    thresholds = np.minimum(
        request_counts / 2,
        np.maximum(_MIN_EXCLUDED_COUNT, request_counts * _MIN_EXCLUDED_PROPORTION),
    )
    is_affected = (excluded_counts >= thresholds) & (excluded_counts > 0)
    if not is_affected.any():
        return

    affected_items = table.filter(is_affected)
    first_row = is_affected.argmax()
    first_keys = " and ".join(
        f"{key.name} {affected_items.get_key_examples(alias)[0]!r}"
        for alias, key in affected_items.keys.items()
    )
    message = (
        f"For {first_keys}, {excluded_counts[first_row]:,} of {request_counts[first_row]:,} "
        f"{description}."
    )
    if len(affected_items) > 1:
        other_count = format_count(len(affected_items) - 1, "other item")
        other_keys = format_values(affected_items.get_key_examples()[1:])
        message += f" This also affects {other_count}: {other_keys}."
    emit_warning(
        f"{message} These requests may differ systematically from the others, so retry them if "
        "possible. by_call() lists them.",
        ReplyWarning,
    )


def warn_if_many_failed(
    item_totals: AggregateTable, description: str = "requests failed and are excluded"
) -> None:
    """Warn if many requests of an item failed, according to the columns ``n`` and ``n_ok``."""
    request_counts = item_totals["n"]
    failed_counts = request_counts - item_totals["n_ok"]
    warn_if_many_excluded(item_totals, failed_counts, request_counts, description)
