"""``strict``, ``coerce``, ``lazy``, equality, ``example``, and lazy frames."""

import copy
import sys
from functools import partial

import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from pandera.errors import SchemaDefinitionError, SchemaError, SchemaErrors

import fig_frames as ff
from tests.items.fixtures import RESULTS
from tests.schemas.fixtures import MODELS, PANDERA, RESPONSES, SCHEMA_ERRORS, configure_schema
from tests.schemas.test_serialization import CASE_BY_SCHEMA, import_pandera_io
from tests.utils.assertions import assert_columns, assert_raises
from tests.utils.frames import CONVERTERS, to_dict

KEYS = {name: RESULTS[name] for name in ("id", "item", "label")}
RENORMALIZED = KEYS | {"prob_renorm": [0.5] * 6, "prob_other": [0.25] * 6}
RUNS = RESULTS | {"id": ["d1"] * 6, "prompt": ["a", "a", "b", "b", "c", "c"]}
YES_NO = ff.Instrument(["yes", "no"])


@pytest.mark.usefixtures("pandera_backend")
@pytest.mark.parametrize("strict", [True, "filter"])
@pytest.mark.parametrize(
    ("options", "data"),
    [
        pytest.param({"by": "prompt"}, RUNS, id="by"),
        pytest.param({}, RENORMALIZED, id="renormalized"),
        pytest.param({"prob_renorm": "prob_renorm"}, RENORMALIZED, id="named_renormalized"),
        pytest.param({}, RESULTS | RENORMALIZED, id="both_probabilities"),
    ],
)
def test_item_results_strict(library, strict, options, data):
    schema = configure_schema(ff.schemas.item_results(library, **options), strict=strict)
    extended_frame = CONVERTERS[library](data | {"note": [1] * 6})

    assert to_dict(schema.validate(CONVERTERS[library](data))) == data
    if strict == "filter":
        assert to_dict(schema.validate(extended_frame)) == data
    else:
        with assert_raises(SCHEMA_ERRORS, "note"):
            schema.validate(extended_frame)


def test_item_results_renamed_by_column(library):
    schema = ff.schemas.item_results(library, by="run").rename_columns({"run": "prompt"})

    assert to_dict(schema.validate(CONVERTERS[library](RUNS))) == RUNS


@pytest.mark.usefixtures("pandera_backend")
@pytest.mark.parametrize(
    ("options", "data", "name"),
    [
        ({}, KEYS, "prob"),
        ({"by": "prompt"}, RESULTS, "prompt"),
        ({}, KEYS | {"prob_renorm": [0.5] * 6}, "prob_other"),
        ({"prob_renorm": "share"}, RENORMALIZED, "share"),
    ],
)
def test_item_results_lazy_frame_missing_column(options, data, name):
    with assert_raises(SchemaError, f"'{name}'"):
        ff.schemas.item_results("polars", **options).validate(pl.LazyFrame(data))


@pytest.mark.parametrize("data", [RESULTS, RENORMALIZED], ids=["prob", "prob_renorm"])
def test_item_results_lazy_frame_valid(data):
    actual = ff.schemas.item_results("polars").validate(pl.LazyFrame(data))

    assert to_dict(actual.collect()) == data


@pytest.mark.usefixtures("pandera_backend")
def test_validate_lazy_reports_all_failures(library):
    columns = {"student_id": ["a", "a ", "b", "b"], "y": [1, 7, 1, 0], "y_pred": [2.0] * 3 + [None]}

    with pytest.raises(SchemaErrors) as error_info:
        ff.schemas.validation(library).validate(CONVERTERS[library](RESPONSES | columns), lazy=True)

    actual = {error.check.error for error in error_info.value.schema_errors}
    assert actual == {"identifier", "binary_outcome", "probability", "not_nullable"}


@pytest.mark.parametrize("file_format", [None, "json", "yaml"])
def test_validate_coerce(library, file_format):
    schema = ff.schemas.validation(library).add_columns({"group": PANDERA[library].Column(str)})
    schema.coerce = True
    if file_format is not None:
        import_pandera_io(library)
        text = getattr(schema, f"to_{file_format}")()
        schema = getattr(schema, f"from_{file_format}")(text)

    actual = schema.validate(CONVERTERS[library](RESPONSES))

    assert to_dict(actual) == RESPONSES | {"group": ["1", "2", "1", "1"]}


@pytest.mark.parametrize(("dtype", "value"), [(int, 0.5), (bool, 7.0), (bool, None)])
def test_validate_coerce_invalid_outcome(library, dtype, value):
    schema = ff.schemas.validation(library).update_column("y", dtype=dtype, coerce=True)
    valid_frame = CONVERTERS[library](RESPONSES | {"y": [1.0, 0.0, 1.0, 0.0]})

    assert type(to_dict(schema.validate(valid_frame))["y"][0]) is dtype
    with assert_raises(SchemaErrors, "not_nullable" if value is None else "binary_outcome"):
        schema.validate(CONVERTERS[library](RESPONSES | {"y": [1.0, value, 1.0, 0.0]}), lazy=True)


def test_validate_coerce_strings_to_bool(library):
    schema = ff.schemas.train(library).update_column("y", dtype=bool, coerce=True)

    with assert_raises(SCHEMA_ERRORS, "'y'"):
        schema.validate(CONVERTERS[library]({"item_id": [7, 8], "y": ["0", "FALSE"]}))


@pytest.mark.parametrize(
    "options",
    [
        {"instrument": ff.Instrument(["a", "b"])},
        {"instrument": None},
        {"instrument": {"q": YES_NO}},
        {"by": "prompt"},
        {"by": "item"},
        {"error": None},
    ],
    ids=str,
)
def test_schema_equality(library, options):
    create_schema = partial(ff.schemas.item_results, library, instrument=YES_NO)

    assert create_schema(**options) == create_schema(**options)
    assert create_schema(**options) == copy.deepcopy(create_schema(**options))
    assert create_schema(**options) != create_schema()


@pytest.mark.parametrize("schema_name", CASE_BY_SCHEMA)
def test_strategy_valid_frames(schema_name):
    create_schema, _ = CASE_BY_SCHEMA[schema_name]
    schema = create_schema("pandas")

    @settings(max_examples=3, suppress_health_check=list(HealthCheck))
    @given(schema.strategy(size=5))
    def assert_valid(frame):
        assert len(schema.validate(frame)) == 5

    assert_valid()


def test_example_model():
    class Log(MODELS["pandas"].TrainModel):
        y: bool = PANDERA["pandas"].Field(alias="correct")
        seconds: int = PANDERA["pandas"].Field(ge=100)

    frame = Log.example(size=3)

    assert len(frame.fig.check("train", y="correct")) == 3
    assert frame["seconds"].min() >= 100


def test_example_polars():
    with assert_raises(NotImplementedError, "polars"):
        ff.schemas.train("polars").example(size=3)


@pytest.fixture
def partition_frame(dask_engine):
    """Return a function that builds a Dask frame with one partition per slice of rows."""
    import dask.dataframe as dd

    def build_frame(data, *slices):
        frame = pd.DataFrame(data)
        return dd.concat([dd.from_pandas(frame.iloc[rows], npartitions=1) for rows in slices])

    return build_frame


@pytest.mark.dask
@pytest.mark.parametrize(
    ("create_schema", "data"),
    [(ff.schemas.validation, RESPONSES), (ff.schemas.item_results, RENORMALIZED)],
    ids=["responses", "split_request"],
)
def test_validate_dask_empty_partition(partition_frame, create_schema, data):
    frame = partition_frame(data, slice(1), slice(0), slice(1, None))

    assert to_dict(create_schema("pandas").validate(frame).compute()) == data


@pytest.mark.dask
@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize(
    ("create_schema", "data", "slices", "fragment"),
    [
        (ff.schemas.validation, RESPONSES | {"y": [1, 0, 1, 7]}, [slice(2), slice(2, 4)], "7"),
        (ff.schemas.validation, RESPONSES, [slice(0), slice(0)], "empty"),
        (ff.schemas.train, RESPONSES | {"item_id": ["a", "a "] * 2}, [[0], [1]], "'a '"),
        (ff.schemas.item_results, RESULTS, [slice(2), slice(2)], "('d1', 'q')"),
    ],
    ids=["invalid_outcome", "no_rows", "ambiguous_ids", "duplicate_request"],
)
def test_validate_dask_invalid_frame(partition_frame, create_schema, data, slices, fragment, lazy):
    with assert_raises(SchemaErrors if lazy else SchemaError, fragment):
        create_schema("pandas").validate(partition_frame(data, *slices), lazy=lazy).compute()


@pytest.mark.dask
def test_validate_dask_drop_invalid_rows(partition_frame):
    responses = partition_frame(RESPONSES | {"y": [7, 7, 1, 0]}, slice(2), slice(2, 4))
    schema = configure_schema(ff.schemas.validation("pandas"), drop_invalid_rows=True)
    results_schema = configure_schema(ff.schemas.item_results("pandas"), drop_invalid_rows=True)

    assert_columns(schema.validate(responses, lazy=True).compute(), {"y": [1, 0]})
    with assert_raises(SchemaDefinitionError, "drop_invalid_rows", "Dask"):
        results_schema.validate(partition_frame(RESULTS, slice(6)), lazy=True)


@pytest.mark.dask
def test_validate_dask_strict_and_coerce(partition_frame):
    frame = partition_frame(RESPONSES, slice(2), slice(2, 4))
    schema = ff.schemas.train("pandas").update_column("y", dtype=bool)

    actual = configure_schema(schema, strict="filter", coerce=True).validate(frame)

    assert actual.dtypes["y"] == "bool"
    assert to_dict(actual.compute()) == {"item_id": [7, 8, 7, 8], "y": [True, False, True, False]}


def test_example_names_missing_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "hypothesis", None)

    with assert_raises(ImportError, ".[strategies]"):
        ff.schemas.train("pandas").example()
