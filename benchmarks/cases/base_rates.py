"""Cases of ``validation`` with the options that change how the base rates are fitted."""

from functools import partial

import numpy as np
import polars as pl

from benchmarks.cases.case import Case
from benchmarks.checksums import sum_fig_v_scores
from benchmarks.data import generate_log_with_datasets, generate_response_log
from benchmarks.peers.fig import base_rates, scores_polars

_FIRST_EPOCH_DAY = 19_800


def _generate_log_with_days(row_count):
    """Return responses in chronological order, which span at most one year."""
    responses, _ = generate_response_log(row_count)
    day_count = min(row_count // 50, 365)
    epoch_days = _FIRST_EPOCH_DAY + np.arange(row_count) * day_count // row_count
    return [responses.with_columns(day=pl.Series(epoch_days).cast(pl.Date))]


def _generate_log_with_train_students(row_count, id_offset):
    """Return a train frame with students, which is checked for eval rows. The peer skips that."""
    responses, train = generate_response_log(row_count)
    student_ids = responses["student_id"].sample(len(train), with_replacement=True, seed=0)
    return responses, train.with_columns(student_ids + id_offset * (student_ids.max() + 1))


def _create_case(name, build_inputs, run_polars_peer, **options):
    def run_validation(responses, train=None):
        return sum_fig_v_scores(responses.fig.validation(train, **options))

    return Case(name, build_inputs, run_validation, None, run_polars_peer)


CASES = [
    _create_case(
        "validation, other students in train",
        partial(_generate_log_with_train_students, id_offset=1),
        scores_polars.compute_fig_v,
    ),
    _create_case(
        "validation, the same students in train",
        partial(_generate_log_with_train_students, id_offset=0),
        scores_polars.compute_fig_v,
    ),
    _create_case(
        "validation, within four groups",
        generate_log_with_datasets,
        base_rates.compute_fig_v_within_groups,
        within="dataset",
    ),
    _create_case(
        "validation, past days",
        _generate_log_with_days,
        base_rates.compute_fig_v_from_past_days,
        past="day",
    ),
    _create_case(
        "validation, shrunk to the mean",
        generate_response_log,
        base_rates.compute_fig_v_shrunk_to_mean,
        shrink_to="mean",
    ),
    _create_case(
        "validation, empirical prior",
        generate_response_log,
        base_rates.compute_fig_v_with_empirical_prior,
        shrink_to="empirical",
    ),
]
