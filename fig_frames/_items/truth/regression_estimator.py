"""The regression estimator, which corrects the model's values by the coded sample.

With ``w`` the documents' weights, ``N`` the corpus size, and the means and the slope weighted over
the coded documents::

    fitted    = sample_mean_y + slope * (p - sample_mean_p)
    corrected = fitted + N * w * (y - fitted)
    influence = slope * (p - corpus_mean_p) / N + w * (y - fitted) / (1 - w)

``w`` is 0 for a document that was not coded. The rate is the mean of ``corrected``.
"""

import numpy as np

from fig_frames._contracts.exceptions import TruthWarning, emit_warning
from fig_frames._engine import AggregateTable
from fig_frames._items.exclusion_warnings import warn_if_many_failed
from fig_frames._items.truth.balance_tests import validate_random_sample
from fig_frames._items.truth.coded_sample import CodedSample
from fig_frames._stats.estimators import Estimate
from fig_frames._stats.prediction_powered import compute_prediction_weight, inflate_variance
from fig_frames._stats.sampling_units import RatioDenominator, SamplingUnits
from fig_frames._utils.formatting import format_count, format_values
from fig_frames._utils.typing import Array

_WEIGHT_TOLERANCE = 1e-9


def fit_correction(sample: CodedSample) -> AggregateTable:
    """Fit one regression for each group and item with coded documents. Its labels share a slope."""
    warn_if_many_failed(sample.corpus, "requests failed, so only the coded sample represents them")
    validate_random_sample(sample)
    _warn_if_label_never_coded(sample)

    weights = sample.coded["weight"]
    y = sample.coded["y"]
    p = sample.coded["p"]
    moments = sample.coded.select("n").with_additive_columns(
        y=weights * y, p=weights * p, y_times_p=weights * y * p, p_squared=weights * p * p
    )
    moments = moments.aggregate_by(*sample.query.item_key_aliases)
    covariance = (moments["y_times_p"] - moments["y"] * moments["p"]).sum(axis=0)
    variance = (moments["p_squared"] - moments["p"] * moments["p"]).sum(axis=0)
    corpus = moments.select().join(sample.corpus)
    return moments.select().with_columns(
        sample_mean_y=moments["y"],
        sample_mean_p=moments["p"],
        slope=compute_prediction_weight(covariance, variance, moments["n"], corpus["n"]),
        corpus_size=corpus["n"],
        corpus_mean_p=corpus["p"] / corpus["n"],
        p_squared=corpus["p_squared"],
        n_coded=moments["n"],
    )


def _compute_fitted_values(fit: AggregateTable, p: Array) -> Array:
    return np.asarray(fit["sample_mean_y"] + fit["slope"] * (p - fit["sample_mean_p"]))


def _compute_weighted_residuals(sample: CodedSample, fit: AggregateTable) -> Array:
    """Compute ``w * (y - fitted)``, with shape (n_labels, n_coded_requests)."""
    coded = sample.coded
    fitted_values = _compute_fitted_values(coded.select().join(fit), coded["p"])
    return np.asarray(coded["weight"] * (coded["y"] - fitted_values))


def compute_corrected_values(sample: CodedSample, fit: AggregateTable) -> Array:
    """Compute ``corrected``, with shape (n_labels, n_answers).

    It is NaN in a group that has no coded documents.
    """
    answers = sample.answers
    answer_fits = answers.select().join(fit.select("sample_mean_y", "sample_mean_p", "slope"))
    values = _compute_fitted_values(answer_fits, answers["p"])
    corpus_sizes = sample.coded.select().join(fit)["corpus_size"]
    residuals = _compute_weighted_residuals(sample, fit)
    values[:, sample.coded["answer_index"]] += corpus_sizes * residuals
    return values


def estimate_rates(sample: CodedSample, fit: AggregateTable) -> Estimate:
    """Estimate the rates, with shape (n_labels, n_fits). The rates of an item total 1."""
    item_aliases = sample.query.item_key_aliases
    cluster_aliases = sample.query.cluster_aliases
    coded = sample.coded.select("n").with_additive_columns(
        weight=sample.coded["weight"], residual=_compute_weighted_residuals(sample, fit)
    )
    # The sampling units are the clusters, or else the coded documents.
    if cluster_aliases:
        cluster_totals = coded.aggregate_by(*item_aliases, *cluster_aliases)
        table = sample.clusters.select("n", "p").join(cluster_totals.select("weight", "residual"))
    else:
        table = coded.with_columns(p=sample.coded["p"])
    table = table.join(fit)
    table = table.filter(table["corpus_size"] > 0)
    units = SamplingUnits(table, item_aliases, cluster_aliases or ["id"])

    centered_p = table["p"] - table["n"] * table["corpus_mean_p"]
    other_weights = np.where(1 - table["weight"] > _WEIGHT_TOLERANCE, 1 - table["weight"], 1)
    corpus_influence = table["slope"] * centered_p / table["corpus_size"]
    influence = corpus_influence + table["residual"] / other_weights

    degrees_of_freedom: Array | float = np.inf
    uncoded_variance: Array | float = 0.0
    if cluster_aliases:
        degrees_of_freedom = RatioDenominator(units, table["weight"]).degrees_of_freedom
    else:
        # The uncoded documents are not in memory, but their sum of squares is known.
        corpus_squares = fit["p_squared"] - fit["corpus_size"] * fit["corpus_mean_p"] ** 2
        uncoded_squares = np.maximum(corpus_squares - units.sum_values(centered_p**2), 0)
        uncoded_variance = (fit["slope"] / fit["corpus_size"]) ** 2 * uncoded_squares

    rates = _compute_rates(sample, fit)
    estimate = Estimate(rates, degrees_of_freedom, units, influence, uncoded_variance)
    max_weights = np.maximum.reduceat(coded["weight"], coded.get_group_offsets(*item_aliases))
    return inflate_variance(estimate, max_weights)


def _compute_rates(sample: CodedSample, fit: AggregateTable) -> Array:
    """Clip the regression estimates to [0, 1], and renormalize those that are proportions."""
    rates = _compute_fitted_values(fit, fit["corpus_mean_p"])
    _warn_if_clipped(sample, fit, rates)
    rates = rates.clip(0, None)
    item_indices = sample.query.codebook.get_item_indices(fit.keys["item"])
    totals = np.where(np.take(sample.uses_scores, item_indices), 1, rates.sum(axis=0))
    return np.asarray((rates / totals).clip(0, 1))


def _warn_if_clipped(sample: CodedSample, fit: AggregateTable, rates: Array) -> None:
    """Warn of an estimate outside [0, 1], if the coded documents exclude that limit."""
    coded_rates = fit["sample_mean_y"]
    is_too_low = (rates < -_WEIGHT_TOLERANCE) & (coded_rates > 0)
    is_too_high = (rates > 1 + _WEIGHT_TOLERANCE) & (coded_rates < 1 - _WEIGHT_TOLERANCE)
    if not (is_too_low | is_too_high).any():
        return
    codebook = sample.query.codebook
    table = codebook.sort_by_item(fit.select().with_columns(low=is_too_low, high=is_too_high))
    uses_scores = np.take(sample.uses_scores, table["item_index"])
    scores = table.filter(uses_scores & (table["low"][0] | table["high"][0]))
    labels = codebook.unpivot_labels(table.filter(~uses_scores))
    examples = [*scores.get_key_examples(), *labels.filter(labels["low"]).get_key_examples()]
    if examples:
        emit_warning(
            f"The corrected estimate of {format_values(examples)} is outside the possible range, "
            "and is clipped to a limit that the coded documents contradict. Report the interval "
            "instead, or code more documents.",
            TruthWarning,
        )


def _warn_if_label_never_coded(sample: CodedSample) -> None:
    """Warn per item. A label that only some groups lack is ordinary, and has an upper bound."""
    codebook = sample.query.codebook
    totals = sample.coded.select().with_additive_columns(y=sample.coded["y"]).aggregate_by("item")
    if np.count_nonzero(totals["y"]) == totals["y"].size:
        return
    totals = codebook.unpivot_labels(codebook.sort_by_item(totals))
    uses_scores = np.take(sample.uses_scores, totals["item_index"])
    uncoded_labels = totals.filter((totals["y"] == 0) & ~uses_scores)
    if len(uncoded_labels):
        emit_warning(
            f"No coded document has {format_count(len(uncoded_labels), 'label')}: "
            f"{format_values(uncoded_labels.get_key_examples())}. The corpus may still contain "
            "some, so report the upper bound, or code more documents.",
            TruthWarning,
        )
