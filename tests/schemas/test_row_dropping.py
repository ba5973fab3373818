"""``drop_invalid_rows`` returns exactly the valid rows, or raises."""

import pandas as pd
import pandera.pandas
import polars as pl
import pytest
from pandera.errors import SchemaDefinitionError, SchemaErrors

import fig_frames as ff
from tests.items.fixtures import build_results
from tests.schemas.fixtures import MODELS, PANDERA, RESPONSES, configure_schema
from tests.schemas.test_serialization import reload_schema
from tests.utils.assertions import assert_columns, assert_raises
from tests.utils.frames import CONVERTERS, to_dict

pytestmark = pytest.mark.usefixtures("pandera_backend")

NUMBERED_RESPONSES = RESPONSES | {"row": [0, 1, 2, 3]}
RESULTS = build_results(["yes", "no"], [0.7, 0.2], [0.4, 0.5], [0.1, 0.6])
AMBIGUOUS_IDS = {"student_id": ["ann", "ann ", "bo", "bo"]}


def drop_rows(schema, frame):
    return configure_schema(schema, drop_invalid_rows=True).validate(frame, lazy=True)


def build_frame(library, data):
    """Build a frame, whose index labels are all equal in pandas."""
    frame = CONVERTERS[library](data)
    return frame.set_axis(["a"] * len(frame)) if library == "pandas" else frame


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        pytest.param({}, [0, 1, 2, 3], id="valid"),
        pytest.param({"y": [1, 7, 1, 0]}, [0, 2, 3], id="invalid_outcome"),
        pytest.param({"y": ["1", "0", "x", "NA"]}, [0, 1], id="strings"),
        pytest.param({"y": [1, 7, 1, 0], "y_pred": [0.5, 0.5, 0.5, None]}, [0, 2], id="two"),
        pytest.param({"student_id": ["a", " ", "b", "b"]}, [0, 2, 3], id="blank_id"),
    ],
)
def test_drop_invalid_rows_responses(library, columns, expected):
    frame = build_frame(library, NUMBERED_RESPONSES | columns)

    actual = drop_rows(ff.schemas.validation(library), frame)

    assert_columns(actual, {"row": expected})


def test_drop_invalid_rows_keeps_index_labels():
    frame = pd.DataFrame(RESPONSES | {"y": [1, 7, 1, 0]}, index=list("aabb"))

    actual = drop_rows(ff.schemas.validation("pandas"), frame)

    pd.testing.assert_frame_equal(actual, frame.iloc[[0, 2, 3]])


def test_drop_invalid_rows_lazy_frame():
    frame = pl.LazyFrame(NUMBERED_RESPONSES | {"y": [1, 7, 1, 0]})

    actual = drop_rows(ff.schemas.validation("polars"), frame)

    assert_columns(actual.collect(), {"row": [0, 2, 3]})


@pytest.mark.parametrize(
    ("data", "fragment"),
    [
        pytest.param(RESPONSES | AMBIGUOUS_IDS, "'ann '", id="ambiguous_ids"),
        pytest.param(RESPONSES | AMBIGUOUS_IDS | {"y": [1, 0, 1, 7]}, "'ann '", id="both"),
        pytest.param(RESPONSES | {"y": [7] * 4}, "binary_outcome", id="no_valid_row"),
        pytest.param({"item_id": [7], "y": [1], "y_pred": [0.5]}, "student_id", id="no_column"),
    ],
)
def test_drop_invalid_rows_invalid_remainder(library, data, fragment):
    with assert_raises(SchemaErrors, fragment):
        drop_rows(ff.schemas.validation(library), build_frame(library, data))


def test_drop_invalid_rows_requires_lazy(library):
    schema = configure_schema(ff.schemas.validation(library), drop_invalid_rows=True)

    with assert_raises(SchemaDefinitionError, "drop_invalid_rows", "lazy"):
        schema.validate(CONVERTERS[library](RESPONSES))


@pytest.mark.parametrize(
    "columns",
    [
        pytest.param({"prob": [0.7, 0.2, 0.99, 0.99, 0.1, 0.6]}, id="total_above_one"),
        pytest.param({"prob": [0.7, 0.2, 7.0, 0.5, 0.1, 0.6]}, id="invalid_probability"),
        pytest.param({"prob": [0.7, 0.2, None, 0.5, 0.1, 0.6]}, id="partly_null"),
        pytest.param({"label": ["yes", "no", "no", "no", "yes", "no"]}, id="duplicate_label"),
        pytest.param({"label": ["yes", "no", None, "no", "yes", "no"]}, id="null_label"),
        pytest.param({"call_ok": [True, True, False, False, True, True]}, id="failed_status"),
    ],
)
def test_drop_invalid_rows_whole_request(library, columns):
    actual = drop_rows(ff.schemas.item_results(library), build_frame(library, RESULTS | columns))

    assert_columns(actual, {"id": [0, 0, 2, 2]})


def test_drop_invalid_rows_renormalized(library):
    data = RESULTS | {"prob_renorm": [0.5, 0.5, 0.2, 0.2, 0.5, 0.5], "prob_other": [0.1] * 6}
    del data["prob"]

    actual = drop_rows(ff.schemas.item_results(library), build_frame(library, data))

    assert_columns(actual, {"id": [0, 0, 2, 2]})


def test_drop_invalid_rows_keeps_other_groups(library):
    data = RESULTS | {
        "id": [0] * 6,
        "prompt": ["a", "a", "b", "b", None, None],
        "prob": [0.7, 0.2, 0.99, 0.99, None, None],
    }

    actual = drop_rows(ff.schemas.item_results(library, by="prompt"), build_frame(library, data))

    assert_columns(actual, {"prompt": ["a", "a", None, None]})


def test_drop_invalid_rows_request_without_id(library):
    frame = build_frame(library, RESULTS | {"id": [0, 0, 1, None, 2, 2]})

    with assert_raises(SchemaErrors, "'id'"):
        drop_rows(ff.schemas.item_results(library), frame)


def test_drop_invalid_rows_added_column(library):
    pa = PANDERA[library]
    schema = ff.schemas.item_results(library).add_columns(
        {"seconds": pa.Column(int, pa.Check.ge(0))}
    )
    frame = build_frame(library, RESULTS | {"seconds": [1, 1, -1, 1, 1, 1]})

    assert_columns(drop_rows(schema, frame), {"id": [0, 0, 2, 2]})


def test_drop_invalid_rows_column_option(library):
    schema = ff.schemas.validation(library)
    schema.columns["y"].drop_invalid_rows = True
    data = NUMBERED_RESPONSES | {"y": [1, 7, 1, 0]}

    assert_columns(schema.validate(build_frame(library, data), lazy=True), {"row": [0, 2, 3]})
    with assert_raises(SchemaErrors, "probability"):
        schema.validate(build_frame(library, data | {"y_pred": [2.0, 0.5, 0.5, 0.5]}), lazy=True)


def test_drop_invalid_rows_model_with_coercion(library, pandera_backend):
    class Log(MODELS[library].ValidationModel):
        y: int

        class Config:
            coerce = True
            drop_invalid_rows = True

    frame = build_frame(library, NUMBERED_RESPONSES | {"y": [1.0, 0.5, None, 0.0]})
    if library == "polars" and pandera_backend == "narwhals":
        frame = frame.with_columns(y=pl.Series([1, 7, None, 0]))  # That backend does not coerce.

    assert_columns(Log.validate(frame, lazy=True), {"row": [0, 3], "y": [1, 0]})


def test_drop_invalid_rows_parses_once():
    schema = ff.schemas.validation("pandas")
    schema.parsers = [pandera.pandas.Parser(lambda frame: frame.assign(y_pred=frame.y_pred / 100))]
    frame = pd.DataFrame(RESPONSES | {"y_pred": [50, 700, 25, 75]})

    assert_columns(drop_rows(schema, frame), {"y_pred": [0.5, 0.25, 0.75]})


def test_drop_invalid_rows_loaded_schema(library, pandera_backend):
    schema = reload_schema(ff.schemas.validation(library), "json")
    frame = CONVERTERS[library](NUMBERED_RESPONSES | {"y": [1, 7, None, 0]})

    if pandera_backend == "native":
        assert to_dict(drop_rows(schema, frame))["row"] == [0, 3]
    else:
        with assert_raises(SchemaDefinitionError, "drop_invalid_rows", "'y'"):
            drop_rows(schema, frame)


@pytest.mark.parametrize(
    ("create_schema", "data"),
    [
        pytest.param(ff.schemas.validation, RESPONSES | AMBIGUOUS_IDS, id="ambiguous_ids"),
        pytest.param(ff.schemas.validation, RESPONSES | {"y": [7] * 4}, id="no_valid_row"),
        pytest.param(ff.schemas.item_results, RESULTS | {"prob": [0.99] * 2 + [0.5] * 4}, id="sum"),
    ],
)
def test_drop_invalid_rows_loaded_schema_raises(library, create_schema, data):
    schema = reload_schema(create_schema(library), "json")

    with assert_raises(SchemaDefinitionError, "drop_invalid_rows"):
        drop_rows(schema, CONVERTERS[library](data))


def test_drop_invalid_rows_loaded_schema_duplicate_index():
    schema = reload_schema(ff.schemas.validation("pandas"), "json")

    with assert_raises(SchemaDefinitionError, "drop_invalid_rows", "'y'"):
        drop_rows(schema, build_frame("pandas", RESPONSES | {"y": [1, 7, 1, 0]}))
