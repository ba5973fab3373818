"""Valid input in dtypes and encodings other than the canonical ones."""

from decimal import Decimal

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, FIG_V, TRAIN
from tests.utils.assertions import to_approx
from tests.utils.frames import to_polars

FIRST_THREE_ROWS_FIG_V = 0.278744


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        pytest.param({"item_id": [7.0, 8.0, 7.0, 8.0]}, FIG_V, id="float_items"),
        pytest.param({"item_id": [Decimal(7), Decimal(8)] * 2}, FIG_V, id="decimal_items"),
        pytest.param({"y": [True, False, True, False]}, FIG_V, id="boolean_outcomes"),
        pytest.param({"y": ["TRUE", "FALSE", " true", "0"]}, FIG_V, id="string_outcomes"),
        pytest.param({"y_pred": ["0.8", " .3 ", "6E-1", "+0.40"]}, FIG_V, id="string_predictions"),
        pytest.param({"y": [1, 1, 0, 0]}, -0.176892, id="constant_outcome_per_student"),
        pytest.param({"student_id": ["07", "07", "07", "7"]}, 0.313006, id="zero_padded_ids"),
        pytest.param({"student_id": [2**62] * 2 + [2**62 + 1] * 2}, FIG_V, id="large_integer_ids"),
        pytest.param({"student_id": [-0.0, 0.0, -3.0, -3.0]}, FIG_V, id="signed_zero_ids"),
        pytest.param({"student_id": ["a", "a", "A", "A"]}, FIG_V, id="case_sensitive_ids"),
        pytest.param(
            {"p_base": [9] * 4, "n": [9] * 4, "key_0": [9] * 4, "bin": [9] * 4},
            FIG_V,
            id="internal_column_names",
        ),
    ],
)
def test_validation_accepted_input(score_example, overrides, expected):
    result = score_example(overrides)
    assert result.fig_v == to_approx(expected, 1e-6)
    assert result.n_students == 2
    assert result.n == 4


def test_validation_ignores_enum_order_and_unused_categories(make_frame):
    item_id = pl.col("item_id").cast(pl.String)
    train = to_polars(TRAIN).with_columns(item_id.cast(pl.Enum(["7", "8"])))
    eval_frame = to_polars(EVAL).head(3).with_columns(item_id.cast(pl.Enum(["9", "8", "7"])))
    result = ff.validation(make_frame(eval_frame), make_frame(train))
    assert result.fig_v == to_approx(FIRST_THREE_ROWS_FIG_V, 1e-6)


@pytest.mark.parametrize(
    "categories", [[8, 7], [8.0, 7.5, 7.0], [8, "unused", 7]], ids=["integer", "float", "mixed"]
)
def test_validation_pandas_numeric_categories(categories):
    train = pd.DataFrame(TRAIN).astype({"item_id": pd.CategoricalDtype([7, 8])})
    eval_frame = pd.DataFrame(EVAL).head(3).astype({"item_id": pd.CategoricalDtype(categories)})
    result = eval_frame.fig.validation(train)
    assert result.fig_v == to_approx(FIRST_THREE_ROWS_FIG_V, 1e-6)
