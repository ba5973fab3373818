"""Schemas that 0.3.0 saved as JSON, YAML and pickles."""

import pandas as pd
import pandera.pandas
import polars as pl
import pytest
from pandera.errors import SchemaError

import fig_frames.schemas  # noqa: F401 (registers the checks that the files name)
from tests.releases.fixtures import STORED_DIRECTORY, copy_by_pickle, load_pickle
from tests.utils.assertions import assert_raises

RESPONSES = {"student_id": [1, 2], "item_id": [7, 8], "correct": [1, 0], "y_pred": [0.8, 0.3]}
RESULTS = {"id": [1, 1, 2, 2], "item": ["q"] * 4, "label": ["Yes", "No"] * 2, "prob": [0.5] * 4}
LIBRARY_BY_FILE = {
    "schema_0.3.0.json": pd,
    "schema_0.3.0.yaml": pd,
    "schema_0.3.0.pickle": pd,
    "schema_polars_0.3.0.pickle": pl,
}


def load_schema(file_name):
    path = STORED_DIRECTORY / file_name
    if path.suffix == ".pickle":
        return load_pickle(file_name)
    pytest.importorskip("yaml", reason="requires pandera[io]")
    if path.suffix == ".json":
        return pandera.pandas.DataFrameSchema.from_json(path)
    return pandera.pandas.DataFrameSchema.from_yaml(path)


@pytest.mark.parametrize("file_name", LIBRARY_BY_FILE)
def test_stored_validation_schema_valid_rows(file_name):
    frame = LIBRARY_BY_FILE[file_name].DataFrame(RESPONSES)
    schema = load_schema(file_name)

    assert schema.validate(frame).equals(frame)
    assert copy_by_pickle(schema).validate(frame).equals(frame)
    assert list(schema.columns) == list(RESPONSES)
    assert "correct" in repr(schema)


@pytest.mark.parametrize(
    "file_name",
    [
        "schema_0.3.0.json",
        "schema_0.3.0.yaml",
        "schema_0.3.0.pickle",
        "schema_polars_0.3.0.pickle",
    ],
)
@pytest.mark.parametrize(
    ("columns", "check"),
    [
        pytest.param({"correct": [1, 7]}, "binary_outcome", id="invalid_outcome"),
        pytest.param({"y_pred": [0.5, 1.5]}, "probability", id="invalid_probability"),
        pytest.param({"correct": [1, None]}, "not_nullable", id="null_outcome"),
    ],
)
def test_stored_validation_schema_invalid_rows(file_name, columns, check):
    frame = LIBRARY_BY_FILE[file_name].DataFrame(RESPONSES | columns)
    schema = load_schema(file_name)

    with assert_raises(SchemaError, check):
        schema.validate(frame)


@pytest.mark.parametrize("file_name", LIBRARY_BY_FILE)
def test_stored_validation_schema_empty_frame(file_name):
    frame = LIBRARY_BY_FILE[file_name].DataFrame(RESPONSES).head(0)
    schema = load_schema(file_name)

    with assert_raises(SchemaError, "not_empty"):
        schema.validate(frame)


def test_pickled_validation_schema_rename_columns(load_object):
    frame = pd.DataFrame(RESPONSES | {"correct": [1, None]}).rename(columns={"correct": "y"})

    schema = load_object("schema_0.3.0.pickle").rename_columns({"correct": "y"})

    with assert_raises(SchemaError, "not_nullable"):
        schema.validate(frame)


def test_pickled_item_results_schema_valid_rows(load_object):
    frame = pd.DataFrame(RESULTS)
    schema = load_object("schema_item_results_0.3.0.pickle")

    assert schema.validate(frame).equals(frame)
    assert "item_results" in repr(schema)


@pytest.mark.parametrize(
    ("columns", "fragment"),
    [
        pytest.param({"label": ["Yes", "maybe"] * 2}, "'maybe'", id="label_not_in_instrument"),
        pytest.param({"id": ["d1"] * 4}, "('d1', 'q')", id="duplicate_label"),
        pytest.param({"prob": [0.5, 0.5, 0.5, 7]}, "probability", id="invalid_probability"),
    ],
)
def test_pickled_item_results_schema_invalid_rows(load_object, columns, fragment):
    frame = pd.DataFrame(RESULTS | columns)
    schema = load_object("schema_item_results_0.3.0.pickle")

    with assert_raises(SchemaError, fragment):
        schema.validate(frame)
