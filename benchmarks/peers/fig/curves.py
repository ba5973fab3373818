"""``curve`` in pandas and Polars. ``x="step"`` is discrete, and any other ``x`` is binned."""

import numpy as np
import polars as pl
from scipy.special import stdtrit

from benchmarks.peers.fig.formulas import clip_probability, compute_cross_entropy, compute_entropy

_BIN_COUNT = 20


def _compute_quantile_edges(values):
    """Return the lower edge of every bin except the first."""
    return np.sort(values)[np.arange(1, _BIN_COUNT) * len(values) // _BIN_COUNT]


def _summarize_bins(sums):
    """Compute every statistic and bound of the table, and return its checksum.

    ``sums`` maps column names to arrays with one element per bin and student, sorted by bin.
    """
    bin_offsets = np.flatnonzero(np.diff(sums["bin"], prepend=-1))
    student_counts = np.diff(bin_offsets, append=len(sums["bin"]))
    base_entropy = sums["h_base"]
    ones = np.ones(len(base_entropy))

    def sum_by_bin(values):
        return np.add.reduceat(values, bin_offsets)

    table = {
        "n": sum_by_bin(sums["n"]),
        "n_unseen": sum_by_bin(sums["unseen"]),
        "fig_v_baseline": 1 - sum_by_bin(sums["bce_base"] / base_entropy) / student_counts,
        "fig_v_pooled_baseline": 1 - sum_by_bin(sums["bce_base"]) / sum_by_bin(base_entropy),
        "fig_c_pooled": 1 - sum_by_bin(sums["h_pred"]) / sum_by_bin(base_entropy),
    }
    ratios = {
        "gain_pooled": (sums["bce_base"] - sums["bce"], base_entropy),
        "fig_v": (1 - sums["bce"] / base_entropy, ones),
        "fig_v_pooled": (base_entropy - sums["bce"], base_entropy),
        "fig_c": (1 - sums["h_pred"] / base_entropy, ones),
    }
    for name, (numerators, denominators) in ratios.items():
        bin_denominators = sum_by_bin(denominators)
        estimates = sum_by_bin(numerators) / bin_denominators
        residuals = numerators - estimates.repeat(student_counts) * denominators
        influences = residuals / (bin_denominators.repeat(student_counts) - denominators)
        standard_errors = np.sqrt(sum_by_bin(influences**2) * (1 - 1 / student_counts))
        effective_sizes = bin_denominators**2 / sum_by_bin(denominators**2)
        degrees_of_freedom = np.clip(effective_sizes - 1, 1, student_counts - 1)
        half_widths = stdtrit(degrees_of_freedom, 0.975) * standard_errors
        # Only the interval of the gain is asymmetric.
        asymmetry = 1.96 * np.sqrt(2 / (degrees_of_freedom + 1)) * (name == "gain_pooled")
        table[name] = estimates
        table[f"{name}_low"] = estimates - half_widths
        table[f"{name}_high"] = estimates + half_widths * (asymmetry + np.hypot(1, asymmetry))
    return table["gain_pooled_low"].sum()


def compute_curve_pandas(responses, train, x):
    counts = train.groupby("item_id")["y"].agg(["sum", "size"])
    item_rates = responses["item_id"].map((counts["sum"] + 2) / (counts["size"] + 4))
    base_rates = item_rates.fillna(train["y"].mean())
    p = clip_probability(responses["y_pred"])
    y = responses["y"]
    x_values = responses[x].to_numpy()
    if x == "step":
        bin_indices = x_values
    else:
        bin_indices = _compute_quantile_edges(x_values).searchsorted(x_values, "right")
    rows = responses[["student_id"]].assign(
        bin=bin_indices,
        h_base=compute_entropy(base_rates),
        bce_base=compute_cross_entropy(base_rates, y),
        bce=compute_cross_entropy(p, y),
        h_pred=compute_entropy(p),
        unseen=item_rates.isna(),
        n=1,
    )
    sums = rows.groupby(["bin", "student_id"], as_index=False).sum()
    return _summarize_bins({name: sums[name].to_numpy() for name in sums.columns})


def compute_curve_polars(responses, train, x):
    y = pl.col("y")
    p = clip_probability(pl.col("y_pred"))
    base_rate = pl.col("p_base")
    item_rates = train.lazy().group_by("item_id").agg(p_base=(y.sum() + 2) / (pl.len() + 4))
    global_mean = train.lazy().select(y.mean()).collect().item()
    if x == "step":
        bin_index = pl.col(x)
    else:
        edges = _compute_quantile_edges(responses.lazy().select(x).collect()[x].to_numpy())
        bin_index = pl.lit(pl.Series(edges)).search_sorted(pl.col(x), "right").cast(pl.Int64)
    sums = (
        responses.lazy()
        .join(item_rates, on="item_id", how="left")
        .with_columns(base_rate.fill_null(global_mean), unseen=base_rate.is_null(), bin=bin_index)
        .with_columns(
            h_base=compute_entropy(base_rate, pl.Expr.log),
            bce_base=compute_cross_entropy(base_rate, y, pl.Expr.log),
            bce=compute_cross_entropy(p, y, pl.Expr.log),
            h_pred=compute_entropy(p, pl.Expr.log),
        )
        .group_by("bin", "student_id")
        .agg(pl.col("h_base", "bce_base", "bce", "h_pred", "unseen").sum(), n=pl.len())
        .sort("bin")
        .collect()
    )
    return _summarize_bins({name: sums[name].to_numpy() for name in sums.columns})
