"""The tables of ``.fig``. An ``Aggregator`` reduces the rows, and NumPy computes the statistics."""

from itertools import combinations

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import entr, stdtr, stdtrit

from benchmarks.peers.fig.intervals import (
    DatasetEstimator,
    GroupedEstimator,
    RatioEstimate,
    ReplicateEstimator,
)

_GAIN_SKEWNESS = 8**0.5
_BASELINE_TOLERANCE = 0.01
_CORRELATION_TERMS = ("pred", "squared_pred", "pred_times_base", "squared_base")


def _get_metric_terms(metrics):
    """Return the terms that ``metrics`` require in addition to ``bce``."""
    terms = {"brier" if metric == "rmse" else metric for metric in metrics}
    correlation_terms = _CORRELATION_TERMS if "base_correlation" in metrics else ()
    return [*sorted(terms & {"auc", "accuracy", "brier"}), *correlation_terms]


def _create_estimator(sums, by=(), cluster=None, replicate=None, dataset=None):
    """Return the estimator of a design. At most one of the options may be set."""
    if replicate:
        return ReplicateEstimator(sums[replicate])
    if dataset:
        return DatasetEstimator(sums[dataset])
    return GroupedEstimator.from_sums(sums, by, cluster)


def _interleave_tables(tables):
    """Combine dicts of equally long arrays: the first row of each, then the second, and so on."""
    columns = {}
    for name in tables[0]:
        columns[name] = np.stack([table[name] for table in tables], axis=1).ravel()
    return columns


def _compute_score_columns(estimator, sums, model):
    base_entropy = sums["h_base"]
    loss = sums[f"bce_{model}"]
    entropy = sums[f"h_{model}"]
    ones = np.ones(len(base_entropy))
    estimates = {
        "fig_v": estimator.estimate_ratio(1 - loss / base_entropy, ones),
        "fig_v_pooled": estimator.estimate_ratio(base_entropy - loss, base_entropy),
        "fig_c": estimator.estimate_ratio(1 - entropy / base_entropy, ones),
    }
    columns = {}
    for name, estimate in estimates.items():
        columns |= estimator.compute_t_interval(name, estimate)
    group_entropy = estimator.sum_by_group(base_entropy)
    base_loss_ratios = estimator.sum_by_group(sums["bce_base"] / base_entropy)
    scores = {
        "fig_c_pooled": 1 - estimator.sum_by_group(entropy) / group_entropy,
        "fig_v_baseline": 1 - base_loss_ratios / estimator.group_sizes,
        "fig_v_pooled_baseline": 1 - estimator.sum_by_group(sums["bce_base"]) / group_entropy,
    }
    columns |= {name: estimator.compute_row_means(values) for name, values in scores.items()}
    if isinstance(estimator, ReplicateEstimator):
        columns["fig_v_sd"] = estimates["fig_v"].value.std(ddof=1, keepdims=True)
    return columns | _compute_gain_columns(estimator, sums, model, columns)


def _estimate_differences(estimator, loss_reduction, base_entropy):
    """Return the student-weighted and the pooled difference, by the suffix of their columns."""
    ones = np.ones(len(base_entropy))
    return {
        "": estimator.estimate_ratio(loss_reduction / base_entropy, ones),
        "_pooled": estimator.estimate_ratio(loss_reduction, base_entropy),
    }


def _compute_gain_columns(estimator, sums, model, scores):
    """Return the gains. Their bounds end where the model or the base rates would be perfect."""
    loss_reduction = sums["bce_base"] - sums[f"bce_{model}"]
    tolerances = _BASELINE_TOLERANCE * estimator.sum_by_group(sums["h_base"])
    skewness = _GAIN_SKEWNESS * (estimator.sum_by_group(abs(loss_reduction)) > tolerances)
    columns = {}
    for suffix, gain in _estimate_differences(estimator, loss_reduction, sums["h_base"]).items():
        interval = estimator.compute_t_interval(f"gain{suffix}", gain, student_skewness=skewness)
        limits = (scores[f"fig_v{suffix}"] - 1, 1 - scores[f"fig_v{suffix}_baseline"])
        columns |= {name: values.clip(*limits) for name, values in interval.items()}
    return columns


def _estimate_base_correlation(sums, model):
    """Estimate the correlation of predictions and base rates in one group, by the delta method."""
    n = sums["n"]
    x, xx, xy, yy = (sums[f"{term}_{model}"] for term in _CORRELATION_TERMS)
    y = sums["p_base"]
    mean_x = x.sum() / n.sum()
    mean_y = y.sum() / n.sum()
    squares_x = xx - 2 * mean_x * x + n * mean_x**2
    squares_y = yy - 2 * mean_y * y + n * mean_y**2
    products = xy - mean_x * y - mean_y * x + n * mean_x * mean_y
    products /= np.sqrt(squares_x.sum() * squares_y.sum())
    correlation = products.sum(keepdims=True)
    squares = squares_x / squares_x.sum() + squares_y / squares_y.sum()
    return RatioEstimate(correlation, n.sum() * (products - correlation * squares / 2), n)


def _compute_metric_columns(estimator, sums, metric, model):
    if metric == "base_correlation":
        return estimator.compute_t_interval(metric, _estimate_base_correlation(sums, model))
    estimate = estimator.estimate_metric(sums, metric, model)
    if metric == "accuracy":
        return estimator.compute_wilson_interval(metric, estimate)
    columns = estimator.compute_t_interval(metric, estimate)
    if metric == "rmse":
        return {name: np.sqrt(values) for name, values in columns.items()}
    return columns


def _compute_miscalibration(aggregator, responses, sums, model):
    """Return the loss that isotonic recalibration removes, relative to the base entropy."""
    counts = aggregator.sum_by_prediction(responses, model)
    calibrated = isotonic_regression(counts["y"] / counts["n"], weights=counts["n"]).x.clip(0, 1)
    calibrated_loss = (counts["n"] * (entr(calibrated) + entr(1 - calibrated))).sum()
    return (sums[f"bce_{model}"].sum() - calibrated_loss) / sums["h_base"].sum()


def summarize_models(aggregator, responses, train=None, *, y_pred, by=(), metrics=(), **design):
    """Build ``summary``. ``design`` has ``cluster``, ``replicate`` or ``dataset``, or none."""
    keys = [*by, *design.values(), "student_id"]
    terms = ["bce", "h", *_get_metric_terms(metrics)]
    sums = aggregator.sum_terms(
        responses, train, keys, y_pred, terms, with_base_rate="base_correlation" in metrics
    )
    estimator = _create_estimator(sums, by, **design)
    tables = []
    for model in y_pred:
        columns = _compute_score_columns(estimator, sums, model)
        for metric in metrics:
            if metric == "ece":
                columns[metric] = np.array([aggregator.compute_ece(responses, model)])
            elif metric == "miscalibration":
                miscalibration = _compute_miscalibration(aggregator, responses, sums, model)
                columns[metric] = np.array([miscalibration])
            else:
                columns |= _compute_metric_columns(estimator, sums, metric, model)
        row_counts = estimator.sum_by_group(sums["n"]) if by else sums["n"].sum(keepdims=True)
        columns["n"] = row_counts.astype(int)
        tables.append(columns)
    return aggregator.create_frame(_interleave_tables(tables))


def _compute_difference_columns(estimator, sums, model, against):
    loss_reduction = sums[f"bce_{against}"] - sums[f"bce_{model}"]
    differences = _estimate_differences(estimator, loss_reduction, sums["h_base"])
    columns = {}
    for suffix, difference in differences.items():
        columns |= estimator.compute_t_interval(f"diff{suffix}", difference, with_p_value=True)
    columns["win_rate"] = np.array([(np.sign(loss_reduction).mean() + 1) / 2])
    return columns


def _take_square_root(estimate):
    """Return the square root of ``estimate``, with residuals from the delta method."""
    root = np.sqrt(estimate.value)
    return RatioEstimate(root, estimate.residuals / (2 * root), estimate.denominators)


def compare_models(aggregator, responses, train, against, metrics=(), **design):
    """Build the table of ``compare``. ``design`` may have ``replicate``."""
    keys = [*design.values(), "student_id"]
    terms = ["bce", *_get_metric_terms(metrics)]
    sums = aggregator.sum_terms(
        responses, train, keys, ["y_pred", against], terms, with_base_loss=False
    )
    estimator = _create_estimator(sums, **design)
    columns = _compute_difference_columns(estimator, sums, "y_pred", against)
    for metric in metrics:
        left = estimator.estimate_metric(sums, metric, "y_pred")
        right = estimator.estimate_metric(sums, metric, against)
        if metric == "rmse":
            left = _take_square_root(left)
            right = _take_square_root(right)
        difference = RatioEstimate(
            left.value - right.value, left.residuals - right.residuals, left.denominators
        )
        columns |= estimator.compute_t_interval(f"diff_{metric}", difference, with_p_value=True)
    return aggregator.create_frame(columns)


def _adjust_holm(p_values):
    scaled_p_values = np.sort(p_values) * np.arange(len(p_values), 0, -1)
    ranks = p_values.argsort().argsort()
    return np.maximum.accumulate(scaled_p_values).clip(0, 1)[ranks]


def compare_all_pairs(aggregator, responses, train, y_pred):
    sums = aggregator.sum_terms(
        responses, train, ["student_id"], y_pred, ["bce"], with_base_loss=False
    )
    estimator = GroupedEstimator.from_sums(sums)
    tables = [
        _compute_difference_columns(estimator, sums, model, against)
        for model, against in combinations(y_pred, 2)
    ]
    columns = _interleave_tables(tables)
    for name in ("p_diff", "p_diff_pooled"):
        columns[f"{name}_holm"] = _adjust_holm(columns[name])
    return aggregator.create_frame(columns)


def compare_groups(aggregator, responses, group):
    """Compare bias and AUC between two disjoint groups of students, the first being the larger."""
    sums = aggregator.sum_by_group_and_student(responses, group)
    estimator = GroupedEstimator.from_sums(sums, by=[group])
    positives = sums["y"].astype(float)
    negatives = sums["n"] - positives
    positive_totals = estimator.sum_by_group(positives)[estimator.group_indices]
    negative_totals = estimator.sum_by_group(negatives)[estimator.group_indices]
    auc = estimator.estimate_auc(
        sums["auc"], positives, negatives, positive_totals, negative_totals
    )
    bias = estimator.estimate_ratio(sums["y_pred"] - positives, sums["n"])
    tables = []
    for estimate in (bias, auc):
        standard_errors, degrees_of_freedom = estimator.compute_standard_error(estimate)
        gap = np.diff(estimate.value)
        gap_standard_error = np.hypot(*standard_errors)
        half_width = stdtrit(degrees_of_freedom.min(), 0.975) * gap_standard_error
        tables.append(
            {
                "value": estimate.value[1:],
                "value_against": estimate.value[:1],
                "gap": gap,
                "gap_low": gap - half_width,
                "gap_high": gap + half_width,
                "p_value": 2 * stdtr(degrees_of_freedom.min(), -abs(gap / gap_standard_error)),
            }
        )
    return aggregator.create_frame(_interleave_tables(tables))


def compute_calibration(aggregator, responses, strategy):
    edges = np.linspace(0, 1, 11)
    inner_edges = None
    if strategy == "quantile":
        edges = np.quantile(responses["y_pred"].to_numpy(), edges)
        inner_edges = edges[1:-1]
    sums = aggregator.sum_by_bin_and_student(responses, inner_edges)
    estimator = GroupedEstimator.from_sums(sums, by=["bin"])
    observed_rate = estimator.estimate_ratio(sums["y"], sums["n"])
    statistics = estimator.compute_wilson_interval("observed", observed_rate)
    row_counts = estimator.sum_by_group(sums["n"])
    statistics["mean_pred"] = estimator.sum_by_group(sums["y_pred"]) / row_counts

    nonempty_bins = np.unique(sums["bin"])
    columns = {"bin_low": edges[:-1], "bin_high": edges[1:]}
    for name, values in statistics.items():
        columns[name] = np.full(10, np.nan)
        columns[name][nonempty_bins] = values
    return aggregator.create_frame(columns)


def _compute_scores_by_key(sums, key, model):
    return {
        key: sums[key],
        "model": np.full(len(sums["n"]), model),
        "n": sums["n"],
        "fig_v": 1 - sums[f"bce_{model}"] / sums["h_base"],
        "fig_v_baseline": 1 - sums["bce_base"] / sums["h_base"],
        "fig_c": 1 - sums[f"h_{model}"] / sums["h_base"],
    }


def score_students(aggregator, responses, train, y_pred, metrics=()):
    """Build the table of ``by_student``. ``metrics`` may have ``"accuracy"`` and ``"brier"``."""
    sums = aggregator.sum_terms(responses, train, ["student_id"], y_pred, ["bce", "h", *metrics])
    tables = []
    for model in y_pred:
        metric_columns = {metric: sums[f"{metric}_{model}"] / sums["n"] for metric in metrics}
        tables.append(_compute_scores_by_key(sums, "student_id", model) | metric_columns)
    return aggregator.create_frame(_interleave_tables(tables))


def score_items(aggregator, responses, train, y_pred):
    terms = ["bce", "h", "pred", "brier", "variance", "squared_pearson_residual"]
    sums = aggregator.sum_terms(responses, train, ["item_id"], y_pred, terms, with_base_rate=True)
    row_counts = sums["n"]
    tables = []
    for model in y_pred:
        item_statistics = {
            "p_base": sums["p_base"] / row_counts,
            "observed": sums["y"] / row_counts,
            "mean_pred": sums[f"pred_{model}"] / row_counts,
            "infit": sums[f"brier_{model}"] / sums[f"variance_{model}"],
            "outfit": sums[f"squared_pearson_residual_{model}"] / row_counts,
        }
        tables.append(_compute_scores_by_key(sums, "item_id", model) | item_statistics)
    return aggregator.create_frame(_interleave_tables(tables))
