"""Errors and warnings for eval items that do not occur in train."""

import polars as pl
import pytest

import fig_frames as ff
from tests.fig import fixtures
from tests.fig.diagnostics.fixtures import BASELINE, EVAL, TRAIN
from tests.utils.assertions import assert_contract_error, assert_warns, to_approx
from tests.utils.frames import to_polars

ITEM_ID = pl.col("item_id")
ITEM_STRING = ITEM_ID.cast(pl.String)
UNSEEN_EVAL = EVAL.with_columns(ITEM_ID + 1000)


def test_validation_all_items_unseen(make_frame):
    with assert_contract_error("items_in_train", "60 items", "1000", "allow_unseen=True"):
        ff.validation(make_frame(UNSEEN_EVAL), BASELINE)


def test_validation_allow_unseen(make_frame):
    with assert_warns(ff.UnseenItemsWarning, "100%"):
        result = ff.validation(make_frame(UNSEEN_EVAL), BASELINE, allow_unseen=True)
    assert round(result.fig_v, 3) == 0.175


def test_array_validation_all_items_unseen():
    """The array functions follow the specification, which scores unseen items without an error."""
    eval_columns = UNSEEN_EVAL.select("y_pred", "y", "item_id", "student_id")
    with assert_warns(ff.UnseenItemsWarning, "100%"):
        actual = ff.fractional_information_gain_validation(
            *eval_columns, TRAIN["y"], TRAIN["item_id"]
        )
    assert round(actual["fig_v"], 3) == 0.175


@pytest.mark.parametrize(
    ("train_id", "variant_id"),
    [
        pytest.param("q" + ITEM_STRING, "Q" + ITEM_STRING, id="letter_case"),
        pytest.param(ITEM_STRING, ITEM_STRING.str.zfill(3), id="zero_padded_eval"),
        pytest.param("q" + ITEM_STRING.str.zfill(3), "q" + ITEM_STRING, id="zero_padded_train"),
        pytest.param(ITEM_STRING, ITEM_STRING + ".0", id="decimal_suffix"),
    ],
)
@pytest.mark.parametrize("function", [ff.validation, ff.augment, ff.by_item])
def test_unseen_items_with_different_format(make_local_frame, function, train_id, variant_id):
    eval_id = pl.when(ITEM_ID < 12).then(variant_id).otherwise(train_id)
    eval_frame = make_local_frame(EVAL.with_columns(item_id=eval_id))
    train = TRAIN.with_columns(item_id=train_id)
    with assert_contract_error("items_in_train", "697", "case", '".0"'):
        function(eval_frame, train)


def test_validation_allow_unseen_zero_padded_ids(make_frame):
    eval_frame = make_frame(fixtures.EVAL | {"item_id": ["7", "8"] * 2})
    train = make_frame(fixtures.TRAIN | {"item_id": ["007"] * 5 + ["008"] * 3})

    with assert_warns(ff.UnseenItemsWarning, "'7'", "'8'", "'007', '008'"):
        result = ff.validation(eval_frame, train, allow_unseen=True)

    assert result.fig_v == to_approx(0.288027, 1e-6)
    assert result.n_unseen == 4


@pytest.mark.parametrize("item_id", [ITEM_ID, "1." + ITEM_STRING], ids=["integer", "dotted_string"])
def test_validation_new_items_warning(make_local_frame, item_id):
    train = TRAIN.filter(ITEM_ID >= 20).with_columns(item_id=item_id)
    eval_frame = make_local_frame(EVAL.with_columns(item_id=item_id))
    with assert_warns(ff.UnseenItemsWarning, "34%", "mean"):
        eval_frame.fig.validation(train)


def test_validation_ten_percent_unseen_no_warning(make_local_frame):
    columns = {name: values * 5 for name, values in fixtures.EVAL.items()}
    columns["item_id"][:2] = [99, 99]
    result = ff.validation(make_local_frame(columns), to_polars(fixtures.TRAIN))
    assert result.n_unseen == 2


def split_item_id(responses, quotient_column, remainder_column):
    """Add two columns that together identify the item."""
    quotient = (ITEM_ID // 8).alias(quotient_column)
    remainder = (ITEM_ID % 8).alias(remainder_column)
    return responses.with_columns(quotient, remainder)


@pytest.mark.parametrize(
    ("eval_columns", "item_id"),
    [
        pytest.param(("A", "b"), ["b", "a"], id="case_insensitive_names"),
        pytest.param(("a", "c"), ["c", "a"], id="one_common_name"),
        pytest.param(("x", "z"), ["x", "z"], id="no_common_name"),
    ],
)
def test_validation_composite_key_column_matching(make_frame, eval_columns, item_id):
    baseline = split_item_id(TRAIN, "a", "b").fig.baseline(item_id=["a", "b"])
    eval_frame = make_frame(split_item_id(EVAL, *eval_columns))
    result = ff.validation(eval_frame, baseline, item_id=item_id)
    assert round(result.fig_v, 3) == 0.088
