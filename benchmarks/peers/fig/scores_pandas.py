"""The FIG scores in pandas."""

import numpy as np
import pandas as pd

from benchmarks.peers.fig.formulas import clip_probability, compute_entropy


def _compute_log_loss(p, y):
    return -np.log(np.where(y == 1, p, 1 - p))


def _clip_predictions(responses):
    return clip_probability(responses["y_pred"].to_numpy())


def _count_outcomes(train, keys, sort=False):
    return train.groupby(keys, sort=sort, observed=True)["y"].agg(["sum", "size"])


def _lookup_base_rates(responses, train, item_id="item_id"):
    """Return the base rates, shape (items + 1,), and each response's index into them.

    An unseen item has index -1, which selects the global mean. With indices, the caller can take
    logarithms once per item.
    """
    counts = _count_outcomes(train, item_id)
    item_rates = (counts["sum"] + 2) / (counts["size"] + 4)
    global_mean = counts["sum"].sum() / counts["size"].sum()
    item_keys = responses[item_id]
    if not isinstance(item_id, str):
        item_keys = pd.MultiIndex.from_frame(item_keys)
    return np.append(item_rates, global_mean), item_rates.index.get_indexer(item_keys)


def _sum_scores(responses, **terms):
    """Sum the student-weighted and the pooled score of each loss.

    ``terms`` has ``h_base``, ``unseen`` and the losses, each of shape (responses,).
    """
    rows = pd.DataFrame(terms, responses.index, copy=False).assign(n=1)
    student_sums = rows.groupby(responses["student_id"], observed=True).sum()
    losses = student_sums.drop(columns=["h_base", "n", "unseen"])
    student_weighted_scores = 1 - losses.div(student_sums["h_base"], axis=0).mean()
    pooled_scores = 1 - losses.sum() / student_sums["h_base"].sum()
    return (student_weighted_scores + pooled_scores).sum()


def fit_baseline(responses, train):
    counts = _count_outcomes(train, "item_id", sort=True)
    return counts["sum"].sum() / counts["size"].sum()


def compute_fig_v(responses, train, item_id="item_id"):
    base_rates, item_indices = _lookup_base_rates(responses, train, item_id)
    y = responses["y"].to_numpy()
    base_loss = np.where(
        y == 1, -np.log(base_rates)[item_indices], -np.log(1 - base_rates)[item_indices]
    )
    return _sum_scores(
        responses,
        h_base=compute_entropy(base_rates)[item_indices],
        unseen=item_indices < 0,
        bce_base=base_loss,
        bce=_compute_log_loss(_clip_predictions(responses), y),
    )


def compute_fig_v_with_ece(responses, train):
    inner_edges = np.linspace(0, 1, 11)[1:-1]
    bin_indices = inner_edges.searchsorted(responses["y_pred"].to_numpy(), "right")
    bin_sums = responses[["y", "y_pred"]].groupby(bin_indices).sum()
    ece = (bin_sums["y"] - bin_sums["y_pred"]).abs().sum() / len(responses)
    return compute_fig_v(responses, train) + ece


def compute_fig_v_with_folds(responses):
    def sum_other_folds_by_item(values):
        fold_sums = values.groupby([responses["item_id"], responses["fold"]]).transform("sum")
        return values.groupby(responses["item_id"]).transform("sum") - fold_sums

    def sum_other_folds(values):
        return values.sum() - values.groupby([responses["fold"]]).transform("sum")

    y = responses["y"]
    ones = pd.Series(1, responses.index)
    train_counts = sum_other_folds_by_item(ones)
    global_means = sum_other_folds(y) / sum_other_folds(ones)
    item_rates = (sum_other_folds_by_item(y) + 2) / (train_counts + 4)
    base_rates = item_rates.where(train_counts > 0, global_means)
    return _sum_scores(
        responses,
        h_base=compute_entropy(base_rates),
        unseen=train_counts == 0,
        bce_base=_compute_log_loss(base_rates, y),
        bce=_compute_log_loss(_clip_predictions(responses), y),
    )


def compute_fig_c(responses, train):
    base_rates, item_indices = _lookup_base_rates(responses, train)
    return _sum_scores(
        responses,
        h_base=compute_entropy(base_rates)[item_indices],
        unseen=item_indices < 0,
        h_pred=compute_entropy(_clip_predictions(responses)),
    )


def augment_responses(responses, train):
    base_rates, item_indices = _lookup_base_rates(responses, train)
    p = _clip_predictions(responses)
    augmented = responses.assign(
        p_base=base_rates[item_indices],
        h_base=compute_entropy(base_rates)[item_indices],
        unseen=item_indices < 0,
        h_pred=compute_entropy(p),
        bce=_compute_log_loss(p, responses["y"].to_numpy()),
    )
    return augmented["bce"].sum()
