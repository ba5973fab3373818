"""The leaked mass of each item, which is the probability outside its labels, and its warning."""

import logging
from typing import NamedTuple

import numpy as np

from fig_frames._contracts.exceptions import LeakedMassWarning, emit_warning
from fig_frames._engine import AggregateTable
from fig_frames._utils.arithmetic import divide_or_nan
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array

_LOGGER = logging.getLogger("fig_frames")
_MAX_MEAN_LEAKED_MASS = 0.5
_MAX_LOGGED_ITEMS = 10


class LeakedMass(NamedTuple):
    """The leaked mass per group and item. It is NaN where no request succeeded."""

    mean: Array
    maximum: Array


def summarize_leaked_mass(totals: AggregateTable) -> LeakedMass:
    success_counts = totals["n_ok"]
    return LeakedMass(
        mean=divide_or_nan(totals["leaked_mass_sum"], success_counts),
        maximum=np.where(success_counts > 0, totals["leaked_mass_max"], np.nan),
    )


def log_leaked_mass(totals: AggregateTable, leaked_mass: LeakedMass) -> None:
    """Log the items with the highest mean leaked mass."""
    if not _LOGGER.isEnabledFor(logging.INFO):
        return
    row_count = min(_MAX_LOGGED_ITEMS, np.count_nonzero(~np.isnan(leaked_mass.mean)))
    rows = np.argsort(-leaked_mass.mean)[:row_count]
    entries = [
        f"{item!r} mean {leaked_mass.mean[row]:.3f}, max {leaked_mass.maximum[row]:.3f}"
        for item, row in zip(totals.take(rows).get_key_examples(), rows, strict=True)
    ]
    _LOGGER.info(
        "Leaked mass, the probability outside the labels: %s.", "; ".join(entries) or "unknown"
    )


def warn_if_leaked_mass_high(totals: AggregateTable, leaked_mass: LeakedMass) -> None:
    rows = np.flatnonzero(leaked_mass.mean > _MAX_MEAN_LEAKED_MASS)
    if rows.size:
        emit_warning(
            f"The mean probability outside the labels exceeds {_MAX_MEAN_LEAKED_MASS} for "
            f"{format_count(len(rows), 'item')}: "
            f"{format_values(totals.take(rows).get_key_examples())}. Check the prompt and the chat "
            'template, and see inspect_cases(which="leaked"). Under a grammar or a JSON schema, '
            "the server may list the probabilities from before that constraint: name the labels "
            "and the format in the prompt too.",
            LeakedMassWarning,
        )
