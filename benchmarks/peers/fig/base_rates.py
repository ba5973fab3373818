"""Base rates in Polars, and FIG-V with those of ``within=``, ``shrink_to=`` and ``past=``."""

import numpy as np
import polars as pl
from scipy.special import betaln

from benchmarks.data import DATASET_COUNT
from benchmarks.peers.fig.scores_polars import (
    BASE_ENTROPY,
    COUNT,
    FIG_V_COLUMNS,
    Y,
    build_base_rate_columns,
    count_outcomes,
    join_base_rates,
    score_joined_rows,
)

_RATE_COLUMNS = ("p_base", "h_base")
_PRIOR_STRENGTHS = np.geomspace(1, 1_000, 61)


def _derive_columns(base_rates, columns):
    """Replace the column ``p_base`` with ``columns``."""
    expressions = build_base_rate_columns(pl.col("p_base"), columns)
    return base_rates.lazy().select(pl.exclude("p_base"), **expressions)


def _join_group_rates(responses, train, columns):
    """Join the rates of each ``dataset``. An item that it lacks gets the data set's mean."""
    # One integer key is far faster to group and join by than two.
    key = (pl.col("item_id") * DATASET_COUNT + pl.col("dataset")).alias("key")
    counts = count_outcomes(train.lazy().with_columns(key), "key")
    item_rates = _derive_columns(counts.select("key", p_base=(Y + 2) / (COUNT + 4)), columns)
    group_means = counts.group_by(pl.col("key") % DATASET_COUNT).agg(p_base=Y.sum() / COUNT.sum())
    fallbacks = _derive_columns(group_means.sort("key"), columns).collect()
    filled_columns = [
        pl.col(name).fill_null(pl.lit(fallbacks[name]).gather(pl.col("dataset")))
        for name in columns
    ]
    rows = responses.lazy().with_columns(key).join(item_rates, on="key", how="left")
    return rows.with_columns(*filled_columns, unseen=BASE_ENTROPY.is_null())


def join_item_rates(responses, train):
    return join_base_rates(responses, count_outcomes(train, "item_id"), _RATE_COLUMNS)


def join_dataset_rates(responses, train):
    return _join_group_rates(responses, train, _RATE_COLUMNS)


def compute_fig_v_within_groups(responses, train):
    return score_joined_rows(_join_group_rates(responses, train, FIG_V_COLUMNS))


def _score_shrunk_to_mean(responses, counts, strength):
    item_rate = (Y + strength * Y.sum() / COUNT.sum()) / (COUNT + strength)
    return score_joined_rows(join_base_rates(responses, counts, FIG_V_COLUMNS, item_rate))


def compute_fig_v_shrunk_to_mean(responses, train):
    return _score_shrunk_to_mean(responses, count_outcomes(train, "item_id"), 4)


def compute_fig_v_with_empirical_prior(responses, train):
    counts = count_outcomes(train, "item_id")
    # Items with equal counts have equal likelihoods.
    distinct_counts = counts.group_by("y", "len").len("item_count")
    correct, total, item_counts = distinct_counts.to_numpy().T
    global_mean = (correct @ item_counts) / (total @ item_counts)
    alpha = _PRIOR_STRENGTHS[:, None] * global_mean
    beta = _PRIOR_STRENGTHS[:, None] - alpha
    log_likelihoods = betaln(correct + alpha, total - correct + beta) - betaln(alpha, beta)
    strength = _PRIOR_STRENGTHS[(log_likelihoods @ item_counts).argmax()]
    return _score_shrunk_to_mean(responses, counts, strength)


def compute_fig_v_from_past_days(responses):
    counts = count_outcomes(responses, "item_id", "day").sort("day")
    daily_counts = counts.group_by("day").agg(Y.sum(), COUNT.sum()).sort("day")
    past_mean = (Y.cum_sum() / COUNT.cum_sum()).shift()
    past_means = daily_counts.select("day", past_mean=past_mean).drop_nulls()
    past_counts = counts.with_columns(
        column.cum_sum().over("item_id") - column for column in (Y, COUNT)
    )
    base_rate = pl.when(COUNT > 0).then((Y + 2) / (COUNT + 4)).otherwise("past_mean")
    base_rates = past_counts.join(past_means, on="day").select(
        "item_id", "day", p_base=base_rate, unseen=COUNT == 0
    )
    rows = responses.lazy().join(_derive_columns(base_rates, FIG_V_COLUMNS), on=["item_id", "day"])
    return score_joined_rows(rows)
