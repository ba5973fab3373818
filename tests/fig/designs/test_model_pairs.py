"""Pairwise model comparisons: the list of pairs, p-values and the range of the bounds."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from fig_frames._fig.api import compare
from tests.fig.designs.fixtures import METRICS
from tests.utils.assertions import (
    assert_contract_error,
    assert_frames_equal,
    assert_raises,
    to_approx,
)
from tests.utils.frames import to_dict, to_rows

pytestmark = pytest.mark.filterwarnings("ignore::fig_frames.ComparisonWarning")

TRAIN, EVAL = ff.datasets.simulate_responses(80, mean_length=20, library="polars")
MODELS = ["pred_item", "y_pred", "p_true"]
COLUMN_SUFFIXES = ["", "_pooled", *(f"_{metric}" for metric in METRICS)]
SMALL_GROUPS = EVAL.with_columns(group=pl.col("student_id") % 6 * 10 + pl.col("position") % 8)


def test_compare_against_list_yields_each_pair_once(make_frame):
    options = {"by": "skill", "metrics": ["brier"]}
    references = [*MODELS, "baseline"]
    pairs = list(combinations(references, 2))

    table = ff.compare(make_frame(EVAL), TRAIN, y_pred=MODELS, against=references, **options)

    for index, (model, against) in enumerate(pairs):
        expected = EVAL.fig.compare(TRAIN, y_pred=model, against=against, **options)
        assert_frames_equal(table[index :: len(pairs)], expected)


def test_compare_invariant_to_pair_batch_size(monkeypatch):
    options = {"y_pred": MODELS, "against": MODELS, "n_boot": 50}
    expected = EVAL.fig.compare(TRAIN, **options)
    monkeypatch.setattr(compare, "_MAX_CELLS_PER_BATCH", 50)
    actual = EVAL.fig.compare(TRAIN, **options)
    assert_frames_equal(actual, expected)


@pytest.mark.parametrize(
    ("options", "fragments"),
    [
        pytest.param({"against": ["y_pred"]}, ["against", "baseline"], id="against_same_model"),
        pytest.param({"adjust": "bonferroni"}, ["adjust", "'holm'"], id="unknown_adjustment"),
    ],
)
def test_compare_invalid_options(options, fragments):
    with assert_raises(ValueError, *fragments):
        EVAL.fig.compare(TRAIN, **options)


def assert_holm_adjusted(table, suffix=""):
    """Assert that the p-values are followed by a column with statsmodels' Holm adjustment."""
    multitest = pytest.importorskip("statsmodels.stats.multitest")
    column_names = list(table.columns)
    assert column_names.index(f"p_adjusted{suffix}") == column_names.index(f"p_value{suffix}") + 1

    columns = to_dict(table)
    p_values = np.array(columns[f"p_value{suffix}"], dtype=float)
    actual = np.array(columns[f"p_adjusted{suffix}"], dtype=float)
    is_null = np.isnan(p_values)
    expected = multitest.multipletests(p_values[~is_null], method="holm")[1]
    np.testing.assert_array_equal(np.isnan(actual), is_null)
    assert actual[~is_null] == to_approx(expected)


def test_compare_holm_matches_statsmodels(make_local_frame):
    frame = make_local_frame(SMALL_GROUPS)
    table = frame.fig.compare(TRAIN, y_pred=MODELS, by="group", metrics="auc", adjust="holm")
    assert None in to_dict(table)["p_value_auc"]
    for suffix in ("", "_pooled", "_auc"):
        assert_holm_adjusted(table, suffix)


def test_compare_groups_holm_matches_statsmodels(make_local_frame):
    table = make_local_frame(SMALL_GROUPS).fig.compare_groups(group="skill", adjust="holm")
    assert_holm_adjusted(table)


@pytest.mark.parametrize("ci", [0.5, 0.8, 0.95, 0.999])
def test_compare_p_value_consistent_with_interval(ci):
    models = [*MODELS, "pred_overconfident"]
    table = SMALL_GROUPS.fig.compare(
        TRAIN, y_pred=models, against=["baseline", "y_pred"], by="group", metrics=METRICS, ci=ci
    )
    for suffix in COLUMN_SUFFIXES:
        excludes_zero = (table[f"diff{suffix}_low"] > 0) | (table[f"diff{suffix}_high"] < 0)
        is_significant = table[f"p_value{suffix}"] < 1 - ci
        assert is_significant.fill_null(False).equals(excludes_zero.fill_null(False)), suffix


def test_compare_negative_diff_p_value_inverts_upper_bound():
    """Against the base rates the interval is asymmetric, and its upper side is the longer one."""
    responses = EVAL.with_columns(y_pred=0.5 + (pl.col("student_id") % 3 - 1) * 0.1)
    row = to_rows(responses.fig.compare(TRAIN))[0]
    assert row["diff"] < 0

    boundary_row = to_rows(responses.fig.compare(TRAIN, ci=1 - row["p_value"]))[0]
    assert boundary_row["diff_high"] == to_approx(0.0)


@pytest.mark.parametrize("n_boot", [None, 50])
def test_summary_bounds_clipped_to_score_range(n_boot):
    table = SMALL_GROUPS.fig.summary(
        TRAIN, y_pred="pred_overconfident", by="group", metrics=METRICS, n_boot=n_boot
    )
    for score in ("fig_v", "fig_v_pooled", "fig_c"):
        assert table[f"{score}_high"].max() == 1, score


@pytest.mark.parametrize("n_boot", [None, 50])
def test_compare_bounds_clipped_to_score_range(n_boot):
    options = {"by": "group", "metrics": METRICS, "n_boot": n_boot}
    scores = SMALL_GROUPS.fig.summary(TRAIN, with_baseline=True, **options)
    model_scores = scores[::2]
    baseline_scores = scores[1::2]

    table = SMALL_GROUPS.fig.compare(TRAIN, **options)

    for diff, score in [("diff", "fig_v"), ("diff_pooled", "fig_v_pooled"), ("diff_auc", "auc")]:
        model_upper_bounds = baseline_scores[score] + table[f"{diff}_high"]
        baseline_upper_bounds = model_scores[score] - table[f"{diff}_low"]
        assert model_upper_bounds.max() == to_approx(1.0), score
        assert baseline_upper_bounds.max() <= 1 + 1e-12, score
    for loss in ("log_loss", "brier", "rmse"):
        model_lower_bounds = baseline_scores[loss] + table[f"diff_{loss}_low"]
        assert model_lower_bounds.min() == to_approx(0.0), loss


def test_compare_against_base_rates_with_other_prior():
    """A column that is close to the base rates gets their asymmetric interval."""
    base_rates = EVAL.fig.augment(TRAIN, alpha=1.8, beta=1.8)["p_base"]
    responses = EVAL.with_columns(base_rate=base_rates)
    students = responses.fig.by_student(TRAIN, y_pred="base_rate")
    mean_absolute_gain = (students["fig_v"] - students["fig_v_baseline"]).abs().mean()
    assert 0.001 < mean_absolute_gain < 0.01

    row = to_rows(responses.fig.compare(TRAIN, against="base_rate"))[0]

    upper_margin = row["diff_high"] - row["diff"]
    lower_margin = row["diff"] - row["diff_low"]
    assert upper_margin > 1.5 * lower_margin


def test_validation_gain_matches_compare():
    result = EVAL.fig.validation(TRAIN)
    expected = to_rows(EVAL.fig.compare(TRAIN))[0]
    assert result.gain == to_approx(expected["diff"])
    assert result.gain_pooled == to_approx(expected["diff_pooled"])


def test_validation_repr_gain():
    result = EVAL.fig.validation(TRAIN)
    gain_line = repr(result).splitlines()[3]
    assert gain_line.split() == ["gain", f"{result.gain:.4f}", f"{result.gain_pooled:.4f}"]


def test_check_hundreds_of_models_in_one_query(duckdb_engine):
    predictions = {f"p{index}": pl.col("y_pred") for index in range(220)}
    predictions["p219"] = pl.lit(2.0)
    relation = duckdb_engine.from_arrow(EVAL.with_columns(**predictions).to_arrow())
    with assert_contract_error("probability", "'p219'", "eval"):
        ff.check(relation, y_pred=list(predictions))
