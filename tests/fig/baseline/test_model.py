"""Construction of a ``Baseline``, its table, and the matching of its item keys."""

import pickle

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, FIG_V, TRAIN, compute_entropy
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_raises,
    assert_warns,
    to_approx,
)
from tests.utils.frames import to_dict, to_polars

COUNTS = {"item_id": [7, 8], "n_total": [5, 3], "n_correct": [5, 1]}
# Both keys concatenate to "111", so only their separate columns distinguish them.
COMPOSITE_TRAIN = {"unit": ["1"] * 5 + ["11"] * 3, "step": ["11"] * 5 + ["1"] * 3, "y": TRAIN["y"]}
COMPOSITE_EVAL = EVAL | {"unit": ["1", "11"] * 2, "step": ["11", "1"] * 2}


def assert_example_baseline(baseline, eval_frame):
    """Assert that ``baseline`` is equivalent to the default baseline of ``TRAIN``."""
    assert eval_frame.fig.validation(baseline).fig_v == to_approx(FIG_V, 1e-6)
    assert len(baseline) == 2


def test_baseline_table_and_attributes(make_frame):
    baseline = ff.baseline(make_frame(TRAIN), alpha=1, beta=3)
    base_rates = [6 / 9, 2 / 7]
    expected = COUNTS | {
        "p_base": base_rates,
        "h_base": [compute_entropy(base_rate) for base_rate in base_rates],
        "alpha": [1, 1],
        "beta": [3, 3],
    }

    actual = baseline.to_frame()

    assert list(actual.columns) == list(expected)
    assert type(actual).__module__.startswith(make_frame.library)
    assert_columns(actual, expected)
    assert baseline.global_mean == 0.75
    assert baseline.alpha == 1
    assert baseline.beta == 3
    assert "2 items" in repr(baseline)


def test_baseline_from_accessor(make_local_frame):
    baseline = make_local_frame(TRAIN).fig.baseline()
    assert_example_baseline(baseline, make_local_frame(EVAL))


def test_baseline_pickle_round_trip(make_local_frame):
    baseline = make_local_frame(TRAIN).fig.baseline()
    restored = pickle.loads(pickle.dumps(baseline))
    assert_example_baseline(restored, make_local_frame(EVAL))


def test_from_arrays_example(make_local_frame):
    baseline = ff.Baseline.from_arrays(TRAIN["y"], TRAIN["item_id"])
    assert_example_baseline(baseline, make_local_frame(EVAL))


@pytest.mark.parametrize(
    ("counts", "options"),
    [
        pytest.param(COUNTS, {}, id="default_prior"),
        pytest.param(COUNTS | {"alpha": [9, 9]}, {"alpha": 2}, id="alpha_overrides_column"),
        pytest.param(
            {"item_id": [9, 8, 7], "n_total": [0, 3, 5], "n_correct": [0, 1, 5]},
            {},
            id="unsorted_with_zero_count",
        ),
    ],
)
def test_from_counts_example(make_local_frame, counts, options):
    baseline = ff.Baseline.from_counts(make_local_frame(counts), **options)
    assert_example_baseline(baseline, make_local_frame(EVAL))


def test_from_counts_round_trip_without_shrinkage(make_frame):
    baseline = ff.baseline(make_frame(TRAIN), use_shrinkage=False)
    counts = make_frame(to_dict(baseline.to_frame()))
    restored = ff.Baseline.from_counts(counts)

    actual = ff.validation(make_frame(EVAL), restored).fig_v
    expected = ff.validation(make_frame(EVAL), baseline).fig_v

    assert actual == to_approx(expected)
    assert actual != to_approx(FIG_V, 1e-6)


@pytest.mark.parametrize(
    ("overrides", "check", "fragments"),
    [
        pytest.param({"item_id": [7, 7]}, "counts", ["item_id", "7"], id="duplicate_item"),
        pytest.param(
            {"n_correct": [6, 1]}, "counts", ["n_correct", "n_total", "7"], id="correct_above_total"
        ),
        pytest.param({"n_total": [5.5, 3]}, "count", ["'n_total'", "5.5"], id="fractional_count"),
        pytest.param(
            {"n_total": [0, 0], "n_correct": [0, 0]},
            "counts",
            ["n_total", "2 items"],
            id="all_counts_zero",
        ),
        pytest.param({"alpha": [1, 2]}, "counts", ["alpha", "1 item", "8"], id="varying_alpha"),
        pytest.param({"beta": [-1, -1]}, "pseudo_count", ["'beta'", "-1"], id="negative_beta"),
    ],
)
def test_from_counts_invalid_counts(make_local_frame, overrides, check, fragments):
    counts = make_local_frame(COUNTS | overrides)
    with assert_contract_error(check, *fragments):
        ff.Baseline.from_counts(counts)


def test_baseline_attribute_assignment():
    baseline = pd.DataFrame(TRAIN).fig.baseline()
    with assert_raises(AttributeError, "Baseline", "immutable"):
        baseline.alpha = 1


def test_to_frame_returns_copy():
    baseline = pd.DataFrame(TRAIN).fig.baseline()
    table = baseline.to_frame()
    table.iloc[:, :3] = 0
    assert_columns(baseline.to_frame(), COUNTS)


@pytest.mark.parametrize(
    ("parameter", "value"), [("alpha", 2.0), ("beta", 1), ("use_shrinkage", True)]
)
def test_validation_prior_option_with_fitted_baseline(parameter, value):
    baseline = ff.baseline(to_polars(TRAIN))
    with assert_contract_error("contract", parameter, "Baseline"):
        ff.validation(to_polars(EVAL), baseline, **{parameter: value})


def test_baseline_composite_item_key(make_frame):
    baseline = ff.baseline(make_frame(COMPOSITE_TRAIN), item_id=["unit", "step"])
    eval_frame = make_frame(COMPOSITE_EVAL)

    reordered_key_result = ff.validation(eval_frame, baseline, item_id=["step", "unit"])
    assert reordered_key_result.fig_v == to_approx(FIG_V, 1e-6)

    item_table = ff.by_item(eval_frame, baseline, item_id=["unit", "step"])
    assert_columns(item_table, {"unit": ["1", "11"], "n_train": [5, 3]})


def test_validation_item_key_length_mismatch(make_frame):
    baseline = ff.baseline(to_polars(COMPOSITE_TRAIN), item_id=["unit", "step"])
    with assert_contract_error("contract", "'unit', 'step'", "'item_id'", "train"):
        ff.validation(make_frame(COMPOSITE_EVAL), baseline)


def test_validation_mixed_backends(make_frame, make_local_frame):
    local_train_result = ff.validation(make_frame(EVAL), make_local_frame(TRAIN))
    local_eval_result = ff.validation(make_local_frame(EVAL), make_frame(TRAIN))
    assert local_train_result.fig_v == to_approx(FIG_V, 1e-6)
    assert local_eval_result.fig_v == to_approx(FIG_V, 1e-6)


def test_by_item_ids_outside_common_dtype_range(make_local_frame):
    # A cast to Int8 would wrap 2**64 - 1 to -1, and 263 to 7.
    train_ids = pl.Series([7, 8, 2**64 - 1, 263], dtype=pl.UInt64)
    eval_ids = pl.Series([7, 8, -1, 7], dtype=pl.Int8)
    eval_frame = make_local_frame(EVAL | {"item_id": eval_ids})
    train = make_local_frame({"item_id": train_ids, "y": [1, 0, 1, 0]})

    with assert_warns(ff.UnseenItemsWarning, "eval", "-1"):
        actual = eval_frame.fig.by_item(train)

    assert to_dict(actual)["n_train"] == [0, 1, 1]


def test_from_counts_shrink_to_mean_replaces_zero_prior(make_local_frame):
    train = to_polars({"item_id": [7, 7, 8, 8], "y": [1, 1, 1, 0]})
    counts = make_local_frame(train.fig.baseline(use_shrinkage=False).to_frame())

    actual = ff.Baseline.from_counts(counts, shrink_to="mean")

    assert (actual.alpha, actual.beta) == (3, 1)


@pytest.mark.parametrize(("fitted_name", "name"), [("item_id", "skill"), ("skill", "item_id")])
def test_validation_baseline_of_other_item_column(make_local_frame, fitted_name, name):
    columns = {"student_id": [1, 1], "item_id": [7, 8], "skill": [8, 7], "y": [1, 0]}
    frame = make_local_frame(columns | {"y_pred": [0.6, 0.4]})
    baseline = ff.baseline(frame, item_id=fitted_name)

    with assert_contract_error("same_item_key", repr(fitted_name), repr(name), "train_item_id"):
        ff.validation(frame, baseline, item_id=name)

    actual = ff.augment(frame, baseline, item_id=name, train_item_id=fitted_name)
    assert to_dict(actual)["p_base"] == [0.4, 0.6]
