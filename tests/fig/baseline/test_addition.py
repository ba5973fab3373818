"""Addition of baselines that were fitted on separate partitions."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.utils.assertions import assert_columns, assert_contract_error, assert_frames_equal

TRAIN = ff.datasets.simulate_responses(library="polars").train


@pytest.mark.parametrize(
    "item_id", [pl.col("item_id"), pl.format("q{}", "item_id")], ids=["integer", "string"]
)
def test_add_matches_fit_on_all_rows(make_local_frame, item_id):
    train = TRAIN.with_columns(item_id=item_id).head(400)
    partitions = [train[offset::13] for offset in range(13)]
    baselines = [ff.baseline(make_local_frame(partition), alpha=1) for partition in partitions]
    expected = ff.baseline(make_local_frame(train), alpha=1)

    assert_frames_equal(sum(baselines).to_frame(), expected.to_frame())
    regrouped_sum = baselines[0] + sum(baselines[1:])
    assert regrouped_sum.global_mean == expected.global_mean


def test_add_composite_keys_with_different_order_and_dtypes():
    left_train = pd.DataFrame({"a": pd.Categorical(["x"]), "b": np.int8(1), "y": 1})
    right_train = pl.DataFrame({"a": ["x", "z"], "b": [1, 300], "y": [0, 1]})
    left = ff.baseline(left_train, item_id=["a", "b"])
    right = ff.baseline(right_train, item_id=["b", "a"])

    actual = (left + right).to_frame()

    assert_columns(actual, {"a": ["x", "z"], "b": [1, 300], "n_total": [2, 1]})


@pytest.mark.parametrize(
    ("train", "options", "check", "fragments"),
    [
        pytest.param(TRAIN, {"alpha": 1}, "contract", ["alpha=2", "alpha=1"], id="prior"),
        pytest.param(
            TRAIN.cast({"item_id": pl.String}), {}, "same_id_type", ["'item_id'"], id="id_dtype"
        ),
        pytest.param(
            TRAIN,
            {"item_id": ["item_id", "skill"]},
            "contract",
            ["'item_id', 'skill'"],
            id="key_length",
        ),
    ],
)
def test_add_incompatible_baseline(train, options, check, fragments):
    left = ff.baseline(TRAIN)
    right = ff.baseline(train, **options)
    with assert_contract_error(check, *fragments):
        left + right


def test_add_nonzero_integer():
    with pytest.raises(TypeError, match="unsupported operand"):
        ff.baseline(TRAIN) + 1


@pytest.fixture(scope="module", params=[2, 13], ids="{}_partitions".format)
def summed_table(request):
    """Return the sum of several baseline tables, including their alpha and beta columns."""
    partition_count = request.param
    partitions = [TRAIN[offset::partition_count] for offset in range(partition_count)]
    tables = [ff.baseline(partition).to_frame() for partition in partitions]
    return pl.concat(tables).group_by("item_id").sum()


def test_from_counts_summed_priors(make_local_frame, summed_table):
    with assert_contract_error("counts", "alpha", "beta", "+"):
        ff.Baseline.from_counts(make_local_frame(summed_table))


def test_from_counts_summed_priors_overridden(make_local_frame, summed_table):
    actual = ff.Baseline.from_counts(make_local_frame(summed_table), alpha=2, beta=2).to_frame()
    expected = ff.baseline(TRAIN).to_frame()
    assert_columns(actual, {"p_base": expected["p_base"]})
