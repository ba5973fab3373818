"""The row-level aggregations of ``peers.fig.tables``, with one implementation per library.

The ``sum_*`` methods return a dict of NumPy arrays with one element per key. ``n`` is the number of
responses, and ``y`` the number of correct ones.
"""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd
import polars as pl

from benchmarks.peers.fig.base_rates import join_item_rates
from benchmarks.peers.fig.formulas import clip_probability, compute_entropy


def _build_term_functions(y, p, base_rate, log):
    """Return one model's per-row terms as functions, so that only those requested are computed."""
    clipped = clip_probability(p)
    return {
        "bce": lambda: -log((clipped + y - 1).abs()),
        "h": lambda: compute_entropy(clipped, log),
        "accuracy": lambda: (p >= 0.5) == (y == 1),
        "brier": lambda: (p - y) ** 2,
        "pred": lambda: p,
        "squared_pred": lambda: p * p,
        "pred_times_base": lambda: p * base_rate,
        "squared_base": lambda: base_rate * base_rate,
        "variance": lambda: clipped * (1 - clipped),
        "squared_pearson_residual": lambda: (clipped - y) ** 2 / (clipped * (1 - clipped)),
    }


def _to_arrays(frame):
    return {name: frame[name].to_numpy() for name in frame.columns}


class Aggregator(ABC):
    @abstractmethod
    def create_frame(self, columns):
        """Convert a dict of arrays to a frame of this library."""

    @abstractmethod
    def sum_terms(
        self, responses, train, keys, models, terms, with_base_loss=True, with_base_rate=False
    ):
        """Sum ``h_base`` and each ``{term}_{model}`` by ``keys``, in sorted order.

        The two options add the sums ``bce_base`` and ``p_base``.
        """

    @abstractmethod
    def sum_by_group_and_student(self, responses, group):
        """Sum ``y_pred``, and as ``auc`` the signed rank differences within each ``group``."""

    @abstractmethod
    def sum_by_bin_and_student(self, responses, inner_edges):
        """Sum ``y_pred`` by its bin. ``inner_edges=None`` selects ten bins of equal width."""

    @abstractmethod
    def sum_by_prediction(self, responses, model):
        """Count the responses for each distinct prediction, in ascending order."""

    @abstractmethod
    def compute_ece(self, responses, model):
        """Return the expected calibration error over ten bins of equal width."""


class PandasAggregator(Aggregator):
    def create_frame(self, columns):
        return pd.DataFrame(columns)

    def sum_terms(
        self, responses, train, keys, models, terms, with_base_loss=True, with_base_rate=False
    ):
        counts = train.groupby("item_id")["y"].agg(["sum", "size"])
        item_rates = (counts["sum"] + 2) / (counts["size"] + 4)
        y = responses["y"]
        base_rate = responses["item_id"].map(item_rates).fillna(train["y"].mean())
        columns = {key: responses[key] for key in keys}
        if with_base_rate:
            columns["p_base"] = base_rate
        columns |= {"n": 1, "y": y, "h_base": compute_entropy(base_rate)}
        if with_base_loss:
            columns["bce_base"] = -np.log((base_rate + y - 1).abs())
        for model in models:
            p = responses[model]
            term_functions = _build_term_functions(y, p, base_rate, np.log)
            term_functions["auc"] = lambda p=p: (p.rank() - p.groupby(y).rank()) * (2 * y - 1)
            columns |= {f"{term}_{model}": term_functions[term]() for term in terms}
        return _to_arrays(pd.DataFrame(columns, copy=False).groupby(keys, as_index=False).sum())

    def sum_by_group_and_student(self, responses, group):
        group_ranks = responses.groupby(group)["y_pred"].rank()
        outcome_ranks = responses.groupby([group, "y"])["y_pred"].rank()
        rows = responses[[group, "student_id", "y", "y_pred"]].assign(
            n=1, auc=(group_ranks - outcome_ranks) * (2 * responses["y"] - 1)
        )
        return _to_arrays(rows.groupby([group, "student_id"], as_index=False).sum())

    def sum_by_bin_and_student(self, responses, inner_edges):
        p = responses["y_pred"]
        if inner_edges is None:
            bin_indices = (p * 10).astype(int).clip(0, 9)
        else:
            bin_indices = inner_edges.searchsorted(p, "right")
        rows = responses[["student_id", "y", "y_pred"]].assign(bin=bin_indices, n=1)
        return _to_arrays(rows.groupby(["bin", "student_id"], as_index=False).sum())

    def sum_by_prediction(self, responses, model):
        counts = responses.groupby(model)["y"].agg(["size", "sum"])
        return {"n": counts["size"].to_numpy(), "y": counts["sum"].to_numpy()}

    def compute_ece(self, responses, model):
        p = responses[model]
        bin_indices = (p * 10).astype(int).clip(0, 9)
        bin_errors = (p - responses["y"]).groupby(bin_indices).sum()
        return bin_errors.abs().sum() / len(p)


class PolarsAggregator(Aggregator):
    """``join_base_rates`` maps eval and train to lazy eval rows with ``p_base`` and ``h_base``."""

    def __init__(self, join_base_rates=join_item_rates):
        self._join_base_rates = join_base_rates

    def create_frame(self, columns):
        return pl.DataFrame(columns)

    def sum_terms(
        self, responses, train, keys, models, terms, with_base_loss=True, with_base_rate=False
    ):
        y = pl.col("y")
        base_rate = pl.col("p_base")
        columns = {"y": y, "h_base": pl.col("h_base")}
        if with_base_rate:
            columns["p_base"] = base_rate
        if with_base_loss:
            columns["bce_base"] = -(base_rate + y - 1).abs().log()
        for model in models:
            p = pl.col(model)
            term_functions = _build_term_functions(y, p, base_rate, pl.Expr.log)
            term_functions["auc"] = lambda p=p: (p.rank() - p.rank().over(y)) * (2 * y - 1)
            columns |= {f"{term}_{model}": term_functions[term]() for term in terms}
        rows = self._join_base_rates(responses, train).select(*keys, **columns)
        sums = rows.group_by(keys).agg(pl.all().sum(), n=pl.len().cast(pl.Int64))
        return _to_arrays(sums.sort(keys).collect())

    def sum_by_group_and_student(self, responses, group):
        p = pl.col("y_pred")
        rank_difference = p.rank().over(group) - p.rank().over(group, "y")
        sums = (
            responses.lazy()
            .with_columns(auc=rank_difference * (2 * pl.col("y") - 1))
            .group_by(group, "student_id")
            .agg(pl.col("y", "y_pred", "auc").sum(), n=pl.len())
        )
        return _to_arrays(sums.collect())

    def sum_by_bin_and_student(self, responses, inner_edges):
        p = pl.col("y_pred")
        if inner_edges is None:
            bin_index = (p * 10).cast(pl.Int64).clip(0, 9)
        else:
            bin_index = pl.sum_horizontal(p >= edge for edge in inner_edges)
        groups = responses.lazy().group_by("student_id", bin=bin_index)
        return _to_arrays(groups.agg(pl.col("y", "y_pred").sum(), n=pl.len()).collect())

    def sum_by_prediction(self, responses, model):
        counts = responses.group_by(model).agg(n=pl.len(), y=pl.col("y").sum())
        return _to_arrays(counts.sort(model).drop(model))

    def compute_ece(self, responses, model):
        p = pl.col(model)
        bin_index = (p * 10).cast(pl.Int64).clip(0, 9)
        bin_errors = responses.group_by(bin=bin_index).agg((p - pl.col("y")).sum())
        return bin_errors[model].abs().sum() / len(responses)
