"""Warnings about model comparisons that may be misleading."""

from collections.abc import Hashable, Sequence

import numpy as np

from fig_frames._contracts.exceptions import ComparisonWarning, emit_warning
from fig_frames._engine import AggregateTable
from fig_frames._utils.formatting import format_count, format_values


def get_model_aliases(table: AggregateTable, by_aliases: Sequence[str]) -> list[str]:
    """Return the alias of the ``by`` column that names the models of long-format input, if any."""
    return [alias for alias in by_aliases if table.keys[alias].name == "model"]


def warn_if_row_counts_differ(
    table: AggregateTable, by_aliases: Sequence[str], pooled_aliases: Sequence[str] = ()
) -> None:
    """Warn if the models of ``by="model"`` have unequal row counts, overall or in any group."""
    model_aliases = get_model_aliases(table, by_aliases)
    if not model_aliases:
        return
    other_aliases = [
        alias for alias in [*by_aliases, *pooled_aliases] if alias not in model_aliases
    ]
    for group_aliases in ([], other_aliases):
        counts = table.select("n").aggregate_by(*group_aliases, *model_aliases)
        row_counts = counts["n"]
        group_indices = counts.get_group_indices(*group_aliases)
        is_same_group = group_indices[1:] == group_indices[:-1]
        mismatch_indices = np.flatnonzero((row_counts[1:] != row_counts[:-1]) & is_same_group)
        if not len(mismatch_indices):
            continue
        pair = counts.take(mismatch_indices[0] + np.arange(2))
        first_model, second_model = pair.get_key_examples(*model_aliases)
        group_clause = ""
        if group_aliases:
            group_clause = f" in the group {format_values(pair.get_key_examples(*group_aliases))}"
        emit_warning(
            f"The models have different row counts{group_clause}: {first_model!r} has "
            f"{pair['n'][0]:,} and {second_model!r} has {pair['n'][1]:,}. Scores on different rows "
            "are not comparable. Keep only the rows that all models share, or use one prediction "
            'column per model and pass y_pred=[...] with missing="drop".',
            ComparisonWarning,
        )
        return


def warn_if_weightings_disagree(table: AggregateTable, default_model_name: Hashable) -> None:
    """Warn if the intervals of ``diff`` and ``diff_pooled`` are on opposite sides of 0.

    The message uses ``default_model_name`` if ``table`` has no column ``model``.
    """
    conflicts = table.filter(
        ((table["diff_low"] > 0) & (table["diff_pooled_high"] < 0))
        | ((table["diff_high"] < 0) & (table["diff_pooled_low"] > 0))
    )
    if not len(conflicts):
        return
    model_name = conflicts["model"][0] if "model" in conflicts else default_model_name
    group_clause = ""
    if conflicts.keys:
        group_clause = f" in the group {format_values(conflicts.get_key_examples()[:1])}"
    other_rows_note = ""
    if len(conflicts) > 1:
        other_rows_note = f" This also occurs in {format_count(len(conflicts) - 1, 'other row')}."
    emit_warning(
        f"For {model_name!r} against {conflicts['against'][0]!r}{group_clause}, diff is "
        f"{conflicts['diff'][0]:+.3g} but diff_pooled is {conflicts['diff_pooled'][0]:+.3g}, and "
        f"both intervals exclude 0.{other_rows_note} If a student's response count depends on "
        "their outcomes, as when practice stops at mastery, the student-weighted diff can favor "
        "the wrong model, so use diff_pooled. Otherwise, one model is better for students with "
        "few responses, and the other for students with many.",
        ComparisonWarning,
    )
