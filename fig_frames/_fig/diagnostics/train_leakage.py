"""Detection of base rates that were fitted on the scored responses."""

import math

import numpy as np

from fig_frames._contracts.exceptions import LeakageWarning, emit_warning
from fig_frames._engine import AggregateTable
from fig_frames._fig.baseline.rate_table import BaseRateTable
from fig_frames._fig.design.runs import add_run_names, get_run, get_run_mask, select_run
from fig_frames._fig.formulas import compute_item_columns
from fig_frames._utils.typing import Array

_MIN_ROW_COUNT = 30
"""In a smaller frame, equal totals are not treated as evidence of equal responses."""


def warn_train_contains_eval(runs: AggregateTable) -> None:
    message = (
        "The train frame contains responses of the eval frame, so the base rates are fitted on "
        "the scored outcomes, and the model's score is underestimated. Pass separate "
        "responses as `train`, or pass folds= or past=. The folds must be those that the model "
        "was fitted with: even an uninformative model that was fitted on the scored outcomes "
        "outperforms out-of-fold base rates. If the model was fitted on none of these outcomes, "
        'folds="student_id" is sufficient.'
    )
    emit_warning(add_run_names(message, runs), LeakageWarning)


def find_runs_equal_to_train(
    rate_table: BaseRateTable, runs: AggregateTable, train_row_counts: Array | int, eps: float
) -> AggregateTable | None:
    """Return the ``runs`` whose totals indicate that eval has the train responses, or None."""
    run_mask = runs["n"] == train_row_counts
    if "bce_base" not in runs or not np.count_nonzero(run_mask):
        return None
    for index in np.flatnonzero(run_mask):
        run_mask[index] = _has_train_totals(rate_table, get_run(runs, index), eps)
    return runs.filter(run_mask) if run_mask.any() else None


def _has_train_totals(rate_table: BaseRateTable, run: AggregateTable, eps: float) -> bool:
    """Return whether ``h_base`` and ``bce_base`` of ``run`` follow from its train counts."""
    train_counts = select_run(rate_table.train_counts, run)
    p_base = rate_table.p_base[:-1][get_run_mask(rate_table.cells, run)]
    if run.sum_column("n") < _MIN_ROW_COUNT or len(train_counts) != len(p_base):
        return False
    item_columns = compute_item_columns(p_base, eps)
    extra_losses = item_columns["extra_loss_if_incorrect"]
    total_counts = train_counts["n"]
    incorrect_counts = total_counts - train_counts["n_correct"]
    expected_totals = {
        "h_base": total_counts @ item_columns["h_base"],
        "bce_base": total_counts @ item_columns["loss_if_correct"]
        + incorrect_counts @ extra_losses,
    }
    # Equal base rates make the totals uninformative: at 0.5, they do not depend on the outcomes.
    has_distinct_rates = bool(np.ptp(extra_losses) > 0)
    return has_distinct_rates and all(
        math.isclose(run[name].sum(), expected_total, rel_tol=1e-11)
        for name, expected_total in expected_totals.items()
    )
