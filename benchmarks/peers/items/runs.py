"""``compare_runs`` in pandas and Polars, for the runs "A" and "B"."""

import pandas as pd
import polars as pl

from benchmarks.peers.items.intervals import CRITICAL_VALUE
from benchmarks.peers.items.requests import PROBABILITY, REQUEST_KEYS


def _compute_comparison_columns(request_count, only_b_count, only_a_count, yes_count):
    """Return the columns of ``compare_runs``.

    ``only_a_count`` and ``only_b_count`` count the requests in which only that run answers "yes".
    ``yes_count`` is the total over both runs.
    """
    only_b_rate = (only_b_count + 1) / (request_count + 2)
    only_a_rate = (only_a_count + 1) / (request_count + 2)
    center = only_b_rate - only_a_rate
    variance = (only_b_rate + only_a_rate - center**2) / (request_count + 2)
    half_width = CRITICAL_VALUE * variance**0.5
    disagreement_count = only_b_count + only_a_count
    no_count = 2 * request_count - yes_count
    return {
        "diff": (only_b_count - only_a_count) / request_count,
        "diff_low": center - half_width,
        "diff_high": center + half_width,
        "agreement": 1 - disagreement_count / request_count,
        "alpha": 1 - (2 * request_count - 1) * disagreement_count / (yes_count * no_count),
    }


def compare_runs_pandas(results):
    wide = results.pivot(index=REQUEST_KEYS, columns=["run", "label"], values="prob").dropna()
    is_yes_a = wide["A", "yes"] > wide["A", "no"]
    is_yes_b = wide["B", "yes"] > wide["B", "no"]
    indicators = pd.DataFrame(
        {
            "request_count": 1,
            "only_b_count": is_yes_b & ~is_yes_a,
            "only_a_count": is_yes_a & ~is_yes_b,
            "yes_count": 1 * is_yes_a + is_yes_b,
        }
    )
    counts = indicators.groupby("item").sum()
    return pd.DataFrame(_compute_comparison_columns(**counts))["alpha"].sum()


def compare_runs_polars(results):
    probabilities = [
        pl.when(run=run, label=label).then(PROBABILITY).max().alias(f"{run}_{label}")
        for run in ("A", "B")
        for label in ("yes", "no")
    ]
    is_yes_a = pl.col("A_yes") > pl.col("A_no")
    is_yes_b = pl.col("B_yes") > pl.col("B_no")
    aggregations = {
        "request_count": pl.len(),
        "only_b_count": (is_yes_b & ~is_yes_a).sum(),
        "only_a_count": (is_yes_a & ~is_yes_b).sum(),
        "yes_count": is_yes_a.sum() + is_yes_b.sum(),
    }
    requests = results.lazy().group_by(REQUEST_KEYS).agg(probabilities).drop_nulls()
    counts = requests.group_by("item").agg(**aggregations)
    float_counts = {name: pl.col(name).cast(float) for name in aggregations}
    table = counts.select("item", **_compute_comparison_columns(**float_counts))
    return table.collect()["alpha"].sum()
