"""Resolution of column names, and the hints for a column that is missing."""

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.fixtures import EVAL, FIG_V, TRAIN
from tests.utils.assertions import assert_contract_error, to_approx
from tests.utils.frames import to_polars


def test_validation_names_ignore_case_and_whitespace(make_frame):
    names = ["Student_ID", " item_id ", "Y", "Y_Pred"]
    eval_frame = make_frame(dict(zip(names, EVAL.values(), strict=True)))

    result = ff.validation(eval_frame, make_frame(TRAIN))

    assert result.fig_v == to_approx(FIG_V, 1e-6)
    assert result.by_student.columns[0] == "Student_ID"


def test_validation_names_with_backend_syntax(make_frame):
    names = {"student_id": "^s.*$", "item_id": "item.id", "y": "select", "y_pred": 'p "1"'}
    eval_frame = make_frame({names[parameter]: values for parameter, values in EVAL.items()})
    train = make_frame(TRAIN)
    result = ff.validation(eval_frame, train, train_item_id="item_id", train_y="y", **names)
    assert result.fig_v == to_approx(FIG_V, 1e-6)


def test_validation_missing_column_suggests_closest_match(make_frame):
    eval_frame = make_frame(to_polars(EVAL).rename({"y_pred": "ypred"}))
    fragments = ["eval", "'y_pred'", "'student_id', 'item_id', 'y', 'ypred'"]

    with assert_contract_error("column_in_dataframe", *fragments) as error_info:
        ff.validation(eval_frame, to_polars(TRAIN))

    # The name occurs in the list of available columns, and again as the suggestion.
    assert str(error_info.value).count("'ypred'") == 2


@pytest.mark.parametrize(
    ("eval_frame", "options", "similar_column"),
    [
        pytest.param(
            to_polars(EVAL).rename({"y_pred": "h_pred"}), {}, "h_pred", id="augment_output"
        ),
        pytest.param(to_polars(EVAL).drop("item_id"), {}, "student_id", id="student_column"),
        pytest.param(to_polars(EVAL), {"y": "y_true"}, "y_pred", id="prediction_column"),
    ],
)
def test_validation_missing_column_skips_other_roles(eval_frame, options, similar_column):
    with assert_contract_error("column_in_dataframe", "eval") as error_info:
        eval_frame.fig.validation(to_polars(TRAIN).fig.baseline(), **options)

    # The name occurs in the list of available columns only, and not as a suggestion.
    assert str(error_info.value).count(repr(similar_column)) == 1


@pytest.mark.parametrize(
    ("eval_frame", "fragments"),
    [
        pytest.param(
            pd.DataFrame({"student_id;item_id;y;y_pred": ["a;7;1;0.8"]}),
            ["separator", "';'"],
            id="wrong_separator",
        ),
        pytest.param(
            pd.DataFrame({"Export": ["x"], "Unnamed: 1": [1]}), ["header"], id="lines_above_header"
        ),
        pytest.param(pd.DataFrame(EVAL).set_index("student_id"), ["reset_index"], id="in_index"),
        pytest.param(
            pd.DataFrame(EVAL).assign(copy=1).rename(columns={"copy": "student_id"}),
            ["2 columns", "'student_id'"],
            id="duplicate_name",
        ),
        pytest.param(
            pl.DataFrame(EVAL | {"Y": [1] * 4}).rename({"y": " y"}),
            ["2 columns", "' y'", "'Y'"],
            id="ambiguous_name",
        ),
    ],
)
def test_validation_unresolved_column_hint(eval_frame, fragments):
    with assert_contract_error("column_in_dataframe", "eval", *fragments):
        ff.validation(eval_frame, to_polars(TRAIN))
