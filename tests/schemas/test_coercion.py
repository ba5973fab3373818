"""``coerce`` never makes an invalid value valid, and never changes a valid one."""

import pandas as pd
import polars as pl
import pytest
from pandera.errors import SchemaDefinitionError, SchemaError, SchemaErrors

import fig_frames as ff
from tests.schemas.fixtures import (
    ITEM_RESULTS,
    MODELS,
    PANDERA,
    RESPONSES,
    SCHEMA_ERRORS,
    configure_schema,
)
from tests.schemas.test_serialization import import_pandera_io, reload_schema
from tests.utils.assertions import assert_raises
from tests.utils.frames import to_dict

FLOAT_OUTCOMES = RESPONSES | {"y": [1.0, 0.0, 1.0, 0.0]}
PARTIAL_CREDIT = RESPONSES | {"y": [1.0, 0.5, 1.0, 0.0]}
FRAME_TYPES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "lazy": pl.LazyFrame}

parametrize_eager_frame = pytest.mark.parametrize(
    "frame_type", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"]
)


@pytest.fixture(params=FRAME_TYPES)
def frame_type(request):
    return FRAME_TYPES[request.param]


@pytest.fixture
def library(frame_type):
    return "pandas" if frame_type is pd.DataFrame else "polars"


def create_coercing_schema(library, name="y", dtype=int, **options):
    return ff.schemas.validation(library).update_column(name, dtype=dtype, coerce=True, **options)


def assert_integer_outcomes(frame, expected):
    actual = to_dict(frame.collect() if isinstance(frame, pl.LazyFrame) else frame)["y"]
    assert actual == expected
    assert {type(value) for value in actual} == {int}


def assert_not_cast(schema, frame, *fragments, **options):
    """Assert that validation fails, with a note that has ``fragments``."""
    with pytest.raises(SCHEMA_ERRORS) as error_info:
        schema.validate(frame, **options)
    (note,) = error_info.value.__notes__
    for fragment in fragments:
        assert fragment in note


@pytest.mark.parametrize("options", [{}, {"lazy": True}, {"head": 1}], ids=str)
@pytest.mark.parametrize("default", [None, 1])
def test_validate_coerce_partial_credit(library, frame_type, default, options):
    schema = create_coercing_schema(library, default=default)

    actual = schema.validate(frame_type(FLOAT_OUTCOMES), **options)

    assert type(actual) is frame_type
    assert_integer_outcomes(actual, [1, 0, 1, 0])
    assert_not_cast(schema, frame_type(PARTIAL_CREDIT), "'y'", "0.5", **options)


def test_validate_coerce_default_fills_nulls(library, frame_type):
    schema = create_coercing_schema(library, default=1)
    dropping_schema = configure_schema(
        create_coercing_schema(library, default=1), drop_invalid_rows=True
    )

    filled = schema.validate(frame_type(RESPONSES | {"y": [None, 0.0, 1.0, 0.0]}))
    remaining = dropping_schema.validate(
        frame_type(RESPONSES | {"y": [None, 0.5, 1.0, 0.0]}), lazy=True
    )

    assert_integer_outcomes(filled, [1, 0, 1, 0])
    assert_integer_outcomes(remaining, [1, 1, 0])


@pytest.mark.filterwarnings("ignore:Downcasting object dtype:FutureWarning")
@pytest.mark.parametrize("coerce", [False, True])
def test_validate_default_object_column(coerce):
    schema = ff.schemas.validation("pandas").update_column("y", dtype=int, default=1, coerce=coerce)
    frame = pd.DataFrame(RESPONSES).assign(y=pd.Series([None, 0.5, 1, 0], dtype=object))

    assert_not_cast(schema, frame, "'y'", "0.5")


@pytest.mark.usefixtures("pandera_backend")
@pytest.mark.parametrize(
    ("level", "pandera_backend"),  # The narwhals backend ignores the parsers of a column.
    [("schema", "native"), ("schema", "narwhals"), ("column", "native")],
    indirect=["pandera_backend"],
)
def test_validate_coerce_after_parser(level):
    schema = create_coercing_schema("pandas")
    if level == "schema":
        schema.parsers = [PANDERA["pandas"].Parser(lambda frame: frame.assign(y=frame["y"] / 100))]
    else:
        schema.columns["y"].parsers = [PANDERA["pandas"].Parser(lambda values: values / 100)]

    actual = schema.validate(pd.DataFrame(RESPONSES | {"y": [100, 0, 100, 0]}))

    assert_integer_outcomes(actual, [1, 0, 1, 0])
    assert_not_cast(schema, pd.DataFrame(RESPONSES | {"y": [100, 50, 100, 0]}), "'y'", "0.5")


@pytest.mark.parametrize(
    ("name", "dtype", "values", "fragment"),
    [
        pytest.param("y_pred", int, [0.75, 0.0, 1.0, 0.0], "0.75", id="valid_probability"),
        pytest.param("item_id", int, [7.5, 8.0, 7.0, 8.0], "7.5", id="fractional_id"),
        pytest.param("y", bool, [float("nan"), 0.0, 1.0, 0.0], "nan", id="nan_to_true"),
    ],
)
def test_validate_coerce_changed_value(library, frame_type, name, dtype, values, fragment):
    schema = create_coercing_schema(library, name, dtype)

    assert_not_cast(schema, frame_type(RESPONSES | {name: values}), repr(name), fragment)


def test_validate_coerce_item_results(library, frame_type):
    schema = ff.schemas.item_results(library).update_column("call_ok", dtype=bool, coerce=True)

    assert_not_cast(schema, frame_type(ITEM_RESULTS | {"call_ok": [0.5] * 4}), "'call_ok'", "0.5")


def test_validate_coerce_schema_dtype(library, frame_type):
    schema = configure_schema(ff.schemas.train(library), dtype=int, coerce=True)

    actual = schema.validate(frame_type({"item_id": [7, 8], "y": [1.0, 0.0]}))

    assert_integer_outcomes(actual, [1, 0])
    assert_not_cast(schema, frame_type({"item_id": [7, 8], "y": [1.0, 0.5]}), "'y'", "0.5")


@parametrize_eager_frame
def test_validate_coerce_regex_column(library, frame_type):
    column = PANDERA[library].Column(int, coerce=True, regex=True)
    schema = ff.schemas.validation(library).add_columns({"^(y|group)$": column})

    assert_not_cast(schema, frame_type(PARTIAL_CREDIT), "'y'", "0.5")


def test_validate_coerce_added_column(library, frame_type):
    schema = create_coercing_schema(library).update_column("y_pred", dtype=float, default=0.25)
    schema.add_missing_columns = True
    data = {name: PARTIAL_CREDIT[name] for name in ("student_id", "item_id", "y")}

    assert_not_cast(schema, frame_type(data), "'y'", "0.5")


def test_validate_coerce_lazy_frame_same_dtype_not_scanned():
    batches = []

    def record_batch(batch):
        batches.append(batch)
        return batch

    frame = pl.LazyFrame(RESPONSES).map_batches(record_batch)

    actual = create_coercing_schema("polars").validate(frame)

    assert not batches
    assert_integer_outcomes(actual, [1, 0, 1, 0])


@pytest.mark.parametrize("file_format", ["json", "yaml"])
def test_load_schema_coerce(library, frame_type, file_format):
    import_pandera_io(library)

    class Log(MODELS[library].ValidationModel):
        y: int
        group: str

        class Config:
            coerce = True

    text = getattr(Log.to_schema(), f"to_{file_format}")()
    schema = getattr(MODELS[library].DataFrameSchema, f"from_{file_format}")(text)
    pandera_schema = getattr(PANDERA[library].DataFrameSchema, f"from_{file_format}")(text)

    assert_integer_outcomes(schema.validate(frame_type(FLOAT_OUTCOMES)), [1, 0, 1, 0])
    assert_not_cast(schema, frame_type(PARTIAL_CREDIT), "'y'", "0.5")
    assert_integer_outcomes(pandera_schema.validate(frame_type(RESPONSES)), [1, 0, 1, 0])
    with assert_raises(SchemaError, "'y'"):
        pandera_schema.validate(frame_type(PARTIAL_CREDIT))


@parametrize_eager_frame
@pytest.mark.parametrize(
    ("create_schema", "data", "name"),
    [
        pytest.param(ff.schemas.validation, PARTIAL_CREDIT, "y", id="responses"),
        pytest.param(ff.schemas.item_results, ITEM_RESULTS, "prob", id="item_results"),
    ],
)
def test_validate_coerce_pandera_class(library, frame_type, create_schema, data, name):
    schema = reload_schema(create_schema(library), "json")
    schema = schema.update_column(name, dtype=int, coerce=True)

    with assert_raises(SchemaDefinitionError, "coerce", repr(name), "from_json"):
        schema.validate(frame_type(data), lazy=True)


def test_validate_default_pandera_class():
    schema = reload_schema(ff.schemas.validation("pandas"), "json")
    frame = pd.DataFrame(RESPONSES | {"y": ["1", "0"] * 2})

    with assert_raises(SchemaDefinitionError, "default", "'y'", "from_json"):
        schema.update_column("y", dtype=int, default=1).validate(frame)


def test_validate_coerce_duplicate_column():
    frame = pd.DataFrame(PARTIAL_CREDIT)[["student_id", "item_id", "y", "y", "y_pred"]]

    with pytest.raises(SchemaErrors):
        create_coercing_schema("pandas").validate(frame, lazy=True)
