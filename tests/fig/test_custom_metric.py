"""The example in docs/development.md: a metric whose denominator depends on the model."""

import importlib
import re
from unittest import mock

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import fig_frames as ff
from fig_frames._fig.aggregations import MODEL_AGGREGATIONS
from fig_frames._fig.metric_registry import METRICS
from tests.fig.jackknife import compute_jackknife_error
from tests.utils.assertions import to_approx
from tests.utils.frames import to_dict, to_rows
from tests.utils.paths import PROJECT_ROOT
from tests.utils.selection import get_cluster_backend

TRAIN, RESPONSES = ff.datasets.simulate_responses(100, library="polars")
RESPONSES = RESPONSES.with_columns(
    cautious=pl.col("p_true") ** 3, track=pl.col("student_id") % 2, school=pl.col("student_id") % 7
)
MODELS = ["y_pred", "cautious"]


@pytest.fixture(autouse=True)
def _register_documented_metric():
    page = (PROJECT_ROOT / "docs" / "development.md").read_text("utf-8")
    (code,) = re.findall(r"^```py\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    with mock.patch.dict(METRICS), mock.patch.dict(MODEL_AGGREGATIONS):
        exec(code, {})
        yield


@pytest.fixture(autouse=True)
def _run_dask_in_process(request):
    """Keep Dask's tasks in this process, because its workers do not have the patched metrics."""
    if get_cluster_backend(request.node) != "dask":
        yield
        return
    request.getfixturevalue("dask_engine")
    with importlib.import_module("dask").config.set(scheduler="synchronous"):
        yield


def get_f1_terms(model):
    """Return each row's contribution to the numerator and to the denominator of F1."""
    y = RESPONSES["y"].to_numpy()
    is_predicted = RESPONSES[model].to_numpy() >= 0.5
    return 2.0 * y * is_predicted, 1.0 * y + is_predicted


def compute_f1(model, row_mask):
    numerators, denominators = get_f1_terms(model)
    return numerators[row_mask].sum() / denominators[row_mask].sum()


@pytest.mark.parametrize("unit", ["student_id", "school"])
def test_summary_f1(make_frame, unit):
    cluster = "school" if unit == "school" else None

    table = ff.summary(make_frame(RESPONSES), TRAIN, y_pred=MODELS, metrics="f1", cluster=cluster)

    for model, row in zip(MODELS, to_rows(table), strict=True):
        expected = f1_score(RESPONSES["y"], RESPONSES[model] >= 0.5)
        error, degrees_of_freedom = compute_jackknife_error(
            RESPONSES[unit].to_numpy(),
            lambda row_mask, model=model: compute_f1(model, row_mask),
            get_f1_terms(model)[1],
        )
        expected_bounds = stats.t.interval(0.95, degrees_of_freedom, expected, error)
        assert row["f1"] == to_approx(expected)
        assert (row["f1_low"], row["f1_high"]) == to_approx(expected_bounds)


def test_compare_f1(make_frame):
    student_ids = RESPONSES["student_id"].to_numpy()

    def compute_difference(row_mask):
        return compute_f1("y_pred", row_mask) - compute_f1("cautious", row_mask)

    (row,) = to_rows(ff.compare(make_frame(RESPONSES), TRAIN, against="cautious", metrics="f1"))

    (error, first_freedom), (_, second_freedom) = (
        compute_jackknife_error(student_ids, compute_difference, get_f1_terms(model)[1])
        for model in MODELS
    )
    expected = compute_difference(student_ids >= 0)
    expected_bounds = stats.t.interval(0.95, min(first_freedom, second_freedom), expected, error)
    assert row["diff_f1"] == to_approx(expected)
    assert (row["diff_f1_low"], row["diff_f1_high"]) == to_approx(expected_bounds)


@pytest.mark.parametrize(
    ("function", "options"),
    [
        pytest.param(ff.summary, {"train": TRAIN, "n_boot": 200, "by": "track"}, id="summary"),
        pytest.param(ff.compare, {"train": TRAIN, "n_boot": 200, "by": "track"}, id="compare"),
        pytest.param(ff.compare_groups, {"group": "track"}, id="compare_groups"),
    ],
)
def test_f1_independent_of_other_models(function, options):
    table = function(RESPONSES, y_pred=MODELS, metrics="f1", **options)

    for model in MODELS:
        expected = function(RESPONSES, y_pred=[model], metrics="f1", **options)
        assert to_dict(table.filter(model=model)) == to_approx(to_dict(expected))


def test_compare_f1_bootstrap_resamples_both_denominators():
    student_indices = np.unique(RESPONSES["student_id"], return_inverse=True)[1]
    student_count = student_indices.max() + 1
    resamples = np.random.default_rng(0).integers(student_count, size=(100_000, student_count))
    f1_samples = []
    for model in MODELS:
        numerators, denominators = (
            np.bincount(student_indices, terms) for terms in get_f1_terms(model)
        )
        f1_samples.append(numerators[resamples].sum(axis=1) / denominators[resamples].sum(axis=1))
    low, high = np.quantile(f1_samples[0] - f1_samples[1], [0.025, 0.975])

    options = {"metrics": "f1", "n_boot": 100_000}
    (row,) = to_rows(ff.compare(RESPONSES, TRAIN, against="cautious", **options))
    (swapped,) = to_rows(
        ff.compare(RESPONSES, TRAIN, y_pred="cautious", against="y_pred", **options)
    )

    actual = (row["diff_f1"] - row["diff_f1_low"]) / (row["diff_f1_high"] - row["diff_f1_low"])
    assert actual == pytest.approx((row["diff_f1"] - low) / (high - low), abs=0.006)
    assert swapped["diff_f1_low"] == to_approx(-row["diff_f1_high"])


def test_plot_models_f1():
    ax = ff.plot.models(RESPONSES, TRAIN, y_pred=MODELS, metrics=["f1"])

    assert ax.figure.axes[1].get_xlabel().startswith("F1")
