"""The columns of each schema, and the frames that it accepts."""

import math
import os
import subprocess
import sys
from functools import partial

import polars as pl
import pytest
from pandera.errors import SchemaError

import fig_frames as ff
from tests.fig.fixtures import EVAL, TRAIN
from tests.items.fixtures import RESULTS
from tests.schemas.fixtures import LIBRARIES, is_accepted
from tests.utils.assertions import assert_mentions, assert_raises
from tests.utils.frames import CONVERTERS, to_polars

pytestmark = pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")

EVAL_WITH_NULL_ROW = {name: [*values, None] for name, values in EVAL.items()}
COERCIBLE_COLUMNS = {
    "y": ["TRUE", "0", "1", "false"],
    "y_pred": pl.Series([0.5] * 4, dtype=pl.Float32),
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("data", "expected"),
    [
        pytest.param(EVAL, True, id="valid"),
        pytest.param(EVAL_WITH_NULL_ROW, True, id="all_null_row"),
        pytest.param(EVAL | COERCIBLE_COLUMNS, True, id="coercible_dtypes"),
        pytest.param(EVAL | {"y": [1, 0.5, 1, 0]}, False, id="fractional_outcome"),
        pytest.param(EVAL | {"y": [1, -1, 1, 0]}, False, id="negative_outcome"),
        pytest.param(EVAL | {"y_pred": [0.5, math.nan, 0.5, 0.5]}, False, id="nan_prediction"),
        pytest.param(EVAL | {"student_id": ["a", "", "b", "b"]}, False, id="empty_string_id"),
        pytest.param(to_polars(EVAL).clear(), False, id="no_rows"),
        pytest.param(to_polars(EVAL).drop("y"), False, id="missing_column"),
    ],
)
def test_validation_schema_examples(library, data, expected):
    frame = CONVERTERS[library](to_polars(data).rename({"item_id": "question"}))

    schema = ff.schemas.validation(library, item_id="question")

    assert is_accepted(schema.validate, frame) is expected
    assert is_accepted(partial(schema.validate, lazy=True), frame) is expected


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("parameter", ["student_id", "item_id"])
@pytest.mark.parametrize("is_composite", [True, False], ids=["key_part_accepted", "key_rejected"])
def test_validation_schema_boolean_key(library, parameter, is_composite):
    frame = CONVERTERS[library](EVAL | {"is_new": [True, False] * 2})
    options = {parameter: [parameter, "is_new"] if is_composite else "is_new"}

    schema = ff.schemas.validation(library, **options)
    compute_fig_v = partial(ff.validation, train=frame, **options)

    assert is_accepted(schema.validate, frame, SchemaError) is is_composite
    assert is_accepted(compute_fig_v, frame, ff.ContractError) is is_composite


@pytest.mark.parametrize(("y", "expected"), [([1, 0, 1, 0], True), ([1, 0.5, 1, 0], False)])
def test_validation_schema_column_with_two_roles(library, y, expected):
    schema = ff.schemas.validation(library, y_pred="y")

    assert is_accepted(schema.validate, CONVERTERS[library](EVAL | {"y": y})) is expected


def test_train_schema_composite_key_columns():
    schema = ff.schemas.train("pandas", item_id=["a", "b"])

    assert list(schema.columns) == ["a", "b", "y"]


def test_train_schema_unknown_library():
    with assert_raises(ValueError, "library", "'spark'"):
        ff.schemas.train("spark")


def test_confidence_schema_columns():
    schema = ff.schemas.confidence("polars")

    assert list(schema.columns) == ["student_id", "item_id", "y_pred"]


def test_item_results_schema_prob_renorm_replaces_prob():
    schema = ff.schemas.item_results("polars", prob_renorm="share")

    assert "prob" not in schema.columns


def test_item_results_schema_duplicate_label(make_local_frame):
    library = make_local_frame.library
    frame = CONVERTERS[library](RESULTS | {"id": ["d1"] * 6})
    schema = ff.schemas.item_results(library)

    with assert_raises(SchemaError, "'label'", "('d1', 'q')", "by="):
        schema.validate(frame)


def test_validation_pandera_disabled():
    invalid_responses = EVAL | {"y": [1, 0.5, 1, 0]}
    code = f"""
import pandas as pd
import fig_frames as ff
try:
    ff.validation(pd.DataFrame({invalid_responses}), pd.DataFrame({TRAIN}))
except ff.ContractError as error:
    print(error.failure_cases["check"][0], error)
"""
    environment = os.environ | {"PANDERA_VALIDATION_ENABLED": "False"}

    process = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, env=environment
    )

    assert_mentions(process.stdout, "binary_outcome", "'y'")
