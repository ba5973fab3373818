"""The base rates under ``replicate`` and ``dataset``, against a separate call for each group."""

import polars as pl
import pytest

import fig_frames as ff
from tests.fig.baseline.fixtures import IGNORED_WARNINGS, generate_responses
from tests.utils.assertions import assert_columns, assert_contract_error, assert_raises

pytestmark = pytest.mark.filterwarnings(*IGNORED_WARNINGS)

EVAL = generate_responses(0)
TRAIN = generate_responses(1)


@pytest.mark.parametrize("keyword", ["replicate", "dataset"])
@pytest.mark.parametrize(
    ("train", "options"),
    [
        pytest.param(TRAIN, {"shrink_to": "mean"}, id="train"),
        pytest.param(TRAIN, {"shrink_to": "empirical"}, id="empirical"),
        pytest.param(None, {"folds": "student_id"}, id="folds"),
        pytest.param(None, {"past": "day", "shrink_to": "mean"}, id="past"),
    ],
)
def test_summary_fits_base_rates_per_declared_group(make_frame, keyword, train, options):
    expected = [
        ff.summary(
            EVAL.filter(group=group),
            None if train is None else train.filter(group=group),
            **options,
        )["fig_v"].item()
        for group in range(3)
    ]
    train_frame = None if train is None else make_frame(train)

    actual = ff.summary(make_frame(EVAL), train_frame, by="group", **{keyword: "group"}, **options)

    assert_columns(actual, {"fig_v": expected})


def test_summary_replicates_share_train_without_replicate_column():
    train = TRAIN.drop("group")

    actual = ff.summary(EVAL, train, by="group", replicate="group")

    assert_columns(actual, {"fig_v": ff.summary(EVAL, train, by="group")["fig_v"]})


def test_summary_dataset_requires_train_column():
    with assert_contract_error("column_in_dataframe", "group", "dataset"):
        ff.summary(EVAL, TRAIN.drop("group"), dataset="group")


def test_summary_dataset_rejects_fitted_baseline():
    with assert_raises(ff.ContractError, "dataset", "Baseline"):
        ff.summary(EVAL, ff.baseline(TRAIN), dataset="group")


@pytest.mark.parametrize("keyword", ["replicate", "dataset"])
def test_summary_declared_column_rejects_null_in_train(keyword):
    train = TRAIN.with_columns(group=pl.when(pl.col("row_index") > 0).then("group"))

    with assert_raises(ff.ContractError, "group", "train"):
        ff.summary(EVAL, train, **{keyword: "group"})
