"""Tests of the jackknife and bootstrap intervals of ``summary`` and ``compare``."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import fig_frames as ff
from benchmarks.simulation.student_samples import compute_coverage, resample_students
from fig_frames._stats import bootstrap
from tests.fig.fixtures import EVAL, TRAIN
from tests.fig.jackknife import compute_jackknife_error
from tests.utils.assertions import assert_frames_equal, assert_warns, to_approx
from tests.utils.frames import to_polars, to_rows

STUDY_COUNT = 400
LOSS_METRICS = ["log_loss", "brier", "rmse"]
METRICS = ["auc", "accuracy", *LOSS_METRICS]
BOOTSTRAP_OPTIONS = {"by": "skill", "n_boot": 200, "y_pred": ["y_pred", "p_true"]}
SIMULATED_TRAIN, RESPONSES = ff.datasets.simulate_responses(100, library="polars")
# One response per student. The last prediction makes the scores left-skewed.
SKEWED_RESPONSES = to_polars(
    {
        "student_id": range(12),
        "item_id": [8] * 12,
        "y": [1] * 12,
        "y_pred": np.append(np.linspace(0.6, 0.9, 11), 0.001),
    }
)


@pytest.fixture(scope="module")
def population():
    """Return responses and their baseline. The top 10% of students have about 40% of the rows."""
    train, responses = ff.datasets.simulate_responses(
        1_500, mean_length=100, eval_share=0.8, library="polars"
    )
    student_ids = responses["student_id"].to_numpy()
    max_lengths = 2 + np.random.default_rng(0).lognormal(2.0, 1.3, student_ids.max() + 1)
    responses = responses.filter(responses["position"].to_numpy() < max_lengths[student_ids])
    row_counts = responses["student_id"].value_counts()["count"].sort(descending=True)
    assert row_counts[: len(row_counts) // 10].sum() > 0.35 * len(responses)
    return responses, ff.baseline(train)


@pytest.fixture(scope="module")
def bootstrap_example():
    """Return train, the responses, and their summary with ``BOOTSTRAP_OPTIONS``."""
    train, responses = ff.datasets.simulate_responses(library="polars")
    return train, responses, responses.fig.summary(train, **BOOTSTRAP_OPTIONS)


def compute_rmse(outcomes, predictions):
    return metrics.brier_score_loss(outcomes, predictions) ** 0.5


def compute_ratio_interval(numerators, denominators, level):
    """Compute the jackknife t interval of a ratio of sums over the rows of ``RESPONSES``.

    Both arrays have shape (n_rows,). Return the interval, and the p-value for a ratio of zero.
    """
    standard_error, degrees_of_freedom = compute_jackknife_error(
        RESPONSES["student_id"].to_numpy(),
        lambda mask: numerators[mask].sum() / denominators[mask].sum(),
        denominators,
    )
    ratio = numerators.sum() / denominators.sum()
    interval = stats.t.interval(level, degrees_of_freedom, ratio, standard_error)
    return interval, 2 * stats.t.sf(ratio / standard_error, degrees_of_freedom)


def compute_jackknife_width(estimate):
    """Compute the width of the 95% jackknife interval of ``estimate`` on ``RESPONSES``."""
    student_ids = RESPONSES["student_id"].to_numpy()
    standard_error, degrees_of_freedom = compute_jackknife_error(student_ids, estimate)
    return 2 * stats.t.ppf(0.975, degrees_of_freedom) * standard_error


def get_interval(row, name):
    return row[f"{name}_low"], row[f"{name}_high"]


def compute_interval_width(row, name):
    return row[f"{name}_high"] - row[f"{name}_low"]


@pytest.mark.filterwarnings("ignore::fig_frames.ComparisonWarning")
@pytest.mark.parametrize(("student_count", "n_boot"), [(10, None), (10, 200), (40, None)])
def test_interval_coverage_matches_level(population, student_count, n_boot):
    responses, baseline = population
    studies = resample_students(responses, student_count, STUDY_COUNT, np.random.default_rng(1))

    coverage = compute_coverage(responses, studies, baseline, ["pred_overconfident"], n_boot)

    assert len(coverage) >= 15
    assert 0.93 <= np.mean(list(coverage.values())) <= 0.97
    assert min(coverage.values()) >= 0.88, coverage


@pytest.mark.parametrize("n_boot", [None, 200])
def test_compare_coverage_against_base_rates_with_few_students(population, n_boot):
    responses, baseline = population
    responses = responses.with_columns(base=ff.augment(responses, baseline)["p_base"])
    studies = resample_students(responses, 10, STUDY_COUNT, np.random.default_rng(1))

    coverage = compute_coverage(responses, studies, baseline, ["base"], n_boot)

    gain_coverage = {name: value for name, value in coverage.items() if "against base" in name}
    assert len(gain_coverage) == 7
    assert min(gain_coverage.values()) >= 0.93, gain_coverage


def test_compare_against_baseline_adjusts_only_upper_bound_for_skew(make_frame):
    by_student = RESPONSES.fig.by_student(SIMULATED_TRAIN)
    gains = (by_student["fig_v"] - by_student["fig_v_baseline"]).to_numpy()
    t_test = stats.ttest_1samp(gains, 0)
    t_interval = t_test.confidence_interval()

    (row,) = to_rows(ff.compare(make_frame(RESPONSES), SIMULATED_TRAIN))

    assert row["diff_low"] == to_approx(t_interval.low)
    assert row["p_value"] == to_approx(t_test.pvalue)
    # The factor solves a score equation, in which the variance grows with the mean.
    factor = (row["diff_high"] - row["diff"]) / (t_interval.high - row["diff"])
    skewness = stats.chi2(1).stats("s")
    critical_value = stats.norm.ppf(0.975)
    assert factor**2 == to_approx(1 + skewness * critical_value * factor / len(gains) ** 0.5)


def test_compare_treats_rounded_base_rates_as_baseline():
    base_rates = RESPONSES.fig.augment(SIMULATED_TRAIN)["p_base"]
    responses = RESPONSES.with_columns(base=base_rates.round(4))
    options = {"metrics": ["log_loss", "brier"], "by": "skill"}
    expected = responses.fig.compare(SIMULATED_TRAIN, **options)

    actual = responses.fig.compare(SIMULATED_TRAIN, against="base", **options)
    swapped = responses.fig.compare(SIMULATED_TRAIN, y_pred="base", against="y_pred", **options)

    for name in ("diff", "diff_pooled", "diff_log_loss", "diff_brier"):
        for side, opposite_side in (("low", "high"), ("high", "low")):
            expected_bounds = pytest.approx(expected[f"{name}_{side}"].to_numpy(), abs=1e-3)
            assert actual[f"{name}_{side}"].to_numpy() == expected_bounds
            assert -swapped[f"{name}_{opposite_side}"].to_numpy() == expected_bounds
    lower_margins = abs(actual["diff_brier_low"] - actual["diff_brier"])
    upper_margins = abs(actual["diff_brier_high"] - actual["diff_brier"])
    assert (lower_margins > upper_margins).all()


def test_summary_pooled_intervals_match_jackknife(make_frame):
    augmented = RESPONSES.fig.augment(SIMULATED_TRAIN)
    base_entropies = augmented["h_base"].to_numpy()
    log_losses = augmented["bce"].to_numpy()
    squared_errors = (augmented["y"] - augmented["y_pred"]).to_numpy() ** 2
    unit_weights = np.ones(len(augmented))

    table = ff.summary(make_frame(RESPONSES), SIMULATED_TRAIN, metrics=LOSS_METRICS, ci=0.9)

    (row,) = to_rows(table)
    for name, numerators, denominators in (
        ("log_loss", log_losses, unit_weights),
        ("brier", squared_errors, unit_weights),
        ("fig_v_pooled", base_entropies - log_losses, base_entropies),
    ):
        expected, _ = compute_ratio_interval(numerators, denominators, 0.9)
        assert get_interval(row, name) == to_approx(expected)
    assert row["rmse_low"] == to_approx(row["brier_low"] ** 0.5)


def test_compare_pooled_interval_matches_jackknife(make_frame):
    model = RESPONSES.fig.augment(SIMULATED_TRAIN)
    reference = RESPONSES.fig.augment(SIMULATED_TRAIN, y_pred="pred_item")
    loss_differences = (reference["bce"] - model["bce"]).to_numpy()
    expected_interval, expected_p_value = compute_ratio_interval(
        loss_differences, model["h_base"].to_numpy(), 0.9
    )

    table = ff.compare(make_frame(RESPONSES), SIMULATED_TRAIN, against="pred_item", ci=0.9)

    (row,) = to_rows(table)
    assert row["diff_pooled"] == to_approx(loss_differences.sum() / model["h_base"].sum())
    assert get_interval(row, "diff_pooled") == to_approx(expected_interval)
    assert row["p_value_pooled"] == to_approx(expected_p_value)


@pytest.mark.parametrize(
    ("metric", "compute_metric"), [("auc", metrics.roc_auc_score), ("rmse", compute_rmse)]
)
def test_nonlinear_metric_intervals_approximate_jackknife(metric, compute_metric):
    outcomes = RESPONSES["y"].to_numpy()

    def estimate_metric(mask, model="y_pred"):
        return compute_metric(outcomes[mask], RESPONSES[model].to_numpy()[mask])

    def estimate_difference(mask):
        return estimate_metric(mask) - estimate_metric(mask, "pred_item")

    summary = RESPONSES.fig.summary(SIMULATED_TRAIN, metrics=metric)
    comparison = RESPONSES.fig.compare(SIMULATED_TRAIN, against="pred_item", metrics=metric)

    metric_width = compute_interval_width(to_rows(summary)[0], metric)
    difference_width = compute_interval_width(to_rows(comparison)[0], f"diff_{metric}")
    assert metric_width == pytest.approx(compute_jackknife_width(estimate_metric), rel=0.05)
    assert difference_width == pytest.approx(compute_jackknife_width(estimate_difference), rel=0.05)


@pytest.mark.parametrize("suffix", ["", "_pooled", "_log_loss", "_brier", "_rmse"])
def test_compare_p_value_consistent_with_interval(suffix):
    """At the confidence level ``1 - p_value``, one bound of the interval is zero."""
    options = {"against": "pred_overconfident", "metrics": LOSS_METRICS}
    p_value = RESPONSES.fig.compare(SIMULATED_TRAIN, **options)[f"p_value{suffix}"].item()

    (row,) = to_rows(RESPONSES.fig.compare(SIMULATED_TRAIN, ci=1 - p_value, **options))

    low, high = get_interval(row, f"diff{suffix}")
    assert min(abs(low), abs(high)) < 1e-8


def test_summary_bootstrap_invariant_to_row_order(make_frame, bootstrap_example):
    train, responses, expected = bootstrap_example

    actual = ff.summary(make_frame(responses.reverse()), train, **BOOTSTRAP_OPTIONS)

    assert_frames_equal(actual, expected)


def test_summary_bootstrap_independent_of_other_models(bootstrap_example):
    train, responses, two_model_summary = bootstrap_example
    options = BOOTSTRAP_OPTIONS | {"y_pred": "p_true"}

    actual = responses.fig.summary(train, **options)

    assert_frames_equal(actual, two_model_summary.filter(model="p_true"))


def test_summary_bootstrap_depends_on_seed(bootstrap_example):
    train, responses, default_seed_summary = bootstrap_example

    actual = responses.fig.summary(train, seed=1, **BOOTSTRAP_OPTIONS)

    assert (actual["fig_v_low"] != default_seed_summary["fig_v_low"]).all()


def test_summary_bootstrap_has_jackknife_width_and_percentile_asymmetry():
    train = to_polars(TRAIN)
    (jackknife_row,) = to_rows(SKEWED_RESPONSES.fig.summary(train, ci=0.8))
    expected_width = compute_interval_width(jackknife_row, "fig_v")
    scores = SKEWED_RESPONSES.fig.validation(train).fig_v_by_student
    resampled_means = np.random.default_rng(5).choice(scores, (20_000, 12)).mean(axis=1)
    low, high = np.quantile(resampled_means, [0.1, 0.9])
    expected_lower_fraction = (scores.mean() - low) / (high - low)

    (row,) = to_rows(SKEWED_RESPONSES.fig.summary(train, n_boot=20_000, ci=0.8))

    assert compute_interval_width(row, "fig_v") == to_approx(expected_width)
    lower_fraction = (row["fig_v"] - row["fig_v_low"]) / expected_width
    assert lower_fraction == pytest.approx(expected_lower_fraction, abs=0.02)


def test_summary_bootstrap_single_resample_equals_jackknife():
    expected = SKEWED_RESPONSES.fig.summary(to_polars(TRAIN), ci=0.8)

    actual = SKEWED_RESPONSES.fig.summary(to_polars(TRAIN), n_boot=1, ci=0.8)

    assert_frames_equal(actual, expected)


def test_summary_bootstrap_independent_of_batch_size(monkeypatch):
    options = {"by": "skill", "n_boot": 50, "metrics": METRICS}
    expected = RESPONSES.fig.summary(SIMULATED_TRAIN, **options)
    monkeypatch.setattr(bootstrap, "_MAX_ESTIMATES_PER_BATCH", 150)

    all_groups = RESPONSES.fig.summary(SIMULATED_TRAIN, **options)
    single_group = RESPONSES.filter(skill=2).fig.summary(SIMULATED_TRAIN, **options)

    assert_frames_equal(all_groups, expected)
    assert_frames_equal(single_group, expected[2])


@pytest.mark.parametrize("n_boot", [None, 50])
def test_summary_intervals_within_metric_range(n_boot):
    responses = to_polars(EVAL | {"y_pred": [0.99, 0.01, 0.3, 0.4]})

    (row,) = to_rows(responses.fig.summary(to_polars(TRAIN), metrics=METRICS, n_boot=n_boot))

    for metric in METRICS:
        low, high = get_interval(row, metric)
        assert 0 <= low < row[metric] < high
        if metric != "log_loss":
            assert high <= 1


def test_summary_auc_no_interval_if_class_has_single_student():
    responses = to_polars(EVAL | {"y": [1, 1, 1, 0]})

    (row,) = to_rows(responses.fig.summary(to_polars(TRAIN), metrics="auc"))

    assert row["auc"] == to_approx(2 / 3)
    assert get_interval(row, "auc") == (None, None)


@pytest.mark.parametrize("n_boot", [None, 400])
def test_summary_intervals_exclude_undefined_students(make_local_frame, n_boot):
    # Without shrinkage, item 7 has a base rate of 1, so FIG is undefined for students 1 and 4.
    responses = to_polars(
        {
            "student_id": [1, 2, 3, 4, 5],
            "item_id": [7, 8, 8, 7, 8],
            "y": [1] * 5,
            "y_pred": [0.9, 0.6, 0.7, 0.9, 0.6],
            "group": [0, 0, 0, 1, 1],
        }
    )
    options = {"use_shrinkage": False, "n_boot": n_boot}
    defined_responses = responses.filter(group=0, item_id=8)
    (expected,) = to_rows(defined_responses.fig.summary(to_polars(TRAIN), **options))

    with assert_warns(ff.UndefinedFigWarning, "2 students"):
        table = make_local_frame(responses).fig.summary(to_polars(TRAIN), by="group", **options)

    first_group, second_group = to_rows(table)
    assert first_group["n_undefined"] == 1
    assert first_group["n_students"] == 3
    for name in ("fig_v", "fig_v_low", "fig_v_high"):
        assert first_group[name] == to_approx(expected[name])
    assert first_group["fig_v_pooled_low"] > -10
    # One defined student is too few for an interval.
    for name in ("fig_v_low", "fig_v_pooled_high", "fig_c_low"):
        assert second_group[name] is None
