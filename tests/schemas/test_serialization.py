"""A schema that was saved and loaded again accepts the same frames as the original."""

import importlib
import pickle
import pickletools
import subprocess
import sys
from functools import cache, partial

import pandas as pd
import pandera.pandas
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandera.errors import SchemaDefinitionError, SchemaError, SchemaErrors

import fig_frames as ff
from tests.fig.fixtures import EVAL
from tests.items.fixtures import RESULTS, build_results
from tests.schemas.fixtures import LIBRARIES, MODELS, is_accepted
from tests.utils.assertions import assert_raises
from tests.utils.frames import CONVERTERS, to_polars
from tests.utils.paths import TEST_DATA_DIRECTORY

FILE_FORMATS = ["json", "yaml", "pickle"]
BINARY_INSTRUMENT = ff.Instrument(["yes", "no"], variants={"yes": ["ja"]})
SCORED_INSTRUMENT = ff.Instrument([1, 2, 3], scores=[1, 2, 3])
RATINGS = build_results([1, 2, 3], [0.1, 0.2, 0.7], [0.5, 0.3, 0.2])
EDGE_CASE_NUMBERS = [None, float("nan"), -1, 0, 0.5, 1, 7]
EDGE_CASE_STRINGS = [None, "", "NA", "TRUE", "0.5", "7", "a ", "d1", "ja", "yes"]

# Each schema's factory, which takes the library, and valid data or the input of a valid report.
CASE_BY_SCHEMA = {
    "train": (partial(ff.schemas.train, item_id=["student_id", "item_id"]), EVAL),
    "composite": (
        partial(ff.schemas.validation, student_id=["student_id", "is_new"]),
        EVAL | {"is_new": [True, False, True, True]},
    ),
    "validation": (ff.schemas.validation, EVAL),
    "confidence": (partial(ff.schemas.confidence, y_pred="y"), EVAL),
    "results": (ff.schemas.item_results, RESULTS | {"top1_prob": [0.9] * 6}),
    "instrument": (
        partial(ff.schemas.item_results, instrument=BINARY_INSTRUMENT, by="run", prob="p"),
        to_polars(RESULTS | {"run": [1] * 6}).rename({"prob": "p"}),
    ),
    "by_item": (partial(ff.schemas.item_results, instrument={"q": SCORED_INSTRUMENT}), RATINGS),
    "endorsement": (partial(ff.schemas.item_report, shape="endorsement"), RESULTS),
    "choice": (partial(ff.schemas.item_report, shape="choice"), RATINGS),
    "scored": (partial(ff.schemas.item_report, shape="scored"), RATINGS),
}
INSTRUMENT_BY_REPORT_SHAPE = {"endorsement": None, "choice": None, "scored": SCORED_INSTRUMENT}
RENAMED_RESULTS = to_polars(RESULTS).rename({"id": "document"})

parametrize_schema = pytest.mark.parametrize("schema_name", CASE_BY_SCHEMA)
parametrize_library = pytest.mark.parametrize("library", LIBRARIES)
parametrize_file_format = pytest.mark.parametrize("file_format", FILE_FORMATS)


@cache
def build_valid_frame(schema_name):
    _, data = CASE_BY_SCHEMA[schema_name]
    frame = to_polars(data)
    if schema_name in INSTRUMENT_BY_REPORT_SHAPE:
        return ff.item_report(frame, INSTRUMENT_BY_REPORT_SHAPE[schema_name], diagnostics=True)
    return frame


def import_pandera_io(library):
    """Import pandera's serialization module for ``library``, or skip the current test."""
    pytest.importorskip("yaml", reason="requires pandera[io]")
    return importlib.import_module(f"pandera.io.{library}_io")


def reload_schema(schema, file_format):
    """Serialize ``schema`` in ``file_format``, and return the deserialized copy."""
    if file_format == "pickle":
        return pickle.loads(pickle.dumps(schema))
    library = "polars" if "polars" in type(schema).__module__ else "pandas"
    pandera_io = import_pandera_io(library)
    serialize = getattr(pandera_io, f"to_{file_format}")
    deserialize = getattr(pandera_io, f"from_{file_format}")
    return deserialize(serialize(schema))


@cache
def create_schema_pair(schema_name, library, file_format):
    """Return the original schema and its reloaded copy."""
    create_schema, _ = CASE_BY_SCHEMA[schema_name]
    schema = create_schema(library)
    return schema, reload_schema(schema, file_format)


@st.composite
def mutate_frame(draw, frame):
    """Draw a copy of a polars frame with one mutation. Some mutations leave it valid."""
    name = draw(st.sampled_from(frame.columns))
    structural_mutations = [
        frame.drop(name),
        frame.clear(2),
        pl.concat([frame, frame.clear(1)]),
        pl.concat([frame, frame.head(1)]),
    ]
    # Half of the indices change the structure, and the other half replace one value.
    mutation_count = len(structural_mutations)
    mutation_index = draw(st.integers(0, 2 * mutation_count - 1))
    if mutation_index < mutation_count:
        return structural_mutations[mutation_index]

    if mutation_index == mutation_count or not frame[name].dtype.is_numeric():
        values = frame[name].cast(pl.String).to_list()
        replacement = draw(st.sampled_from(EDGE_CASE_STRINGS))
    else:
        values = frame[name].to_list()
        replacement = draw(st.sampled_from(EDGE_CASE_NUMBERS))
    row_index = draw(st.integers(0, len(values) - 1))
    values[row_index] = replacement
    return frame.with_columns(pl.Series(name, values, strict=False))


@pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")
@parametrize_file_format
@parametrize_library
@parametrize_schema
def test_reloaded_schema_matches_original(schema_name, library, file_format):
    original_schema, reloaded_schema = create_schema_pair(schema_name, library, file_format)
    valid_frame = build_valid_frame(schema_name)
    outcomes = set()

    @settings(max_examples=20)
    @given(mutate_frame(valid_frame).map(CONVERTERS[library]))
    def assert_same_outcome(frame):
        expected = is_accepted(original_schema.validate, frame)
        outcomes.add(expected)
        assert is_accepted(reloaded_schema.validate, frame) == expected

    assert is_accepted(reloaded_schema.validate, CONVERTERS[library](valid_frame))
    assert_same_outcome()
    assert False in outcomes


@pytest.fixture
def renamed_train_schema(library, file_format):
    schema = ff.schemas.train(library).rename_columns({"y": "correct"})
    return reload_schema(schema, file_format)


@pytest.fixture
def renamed_results_schema(library, file_format):
    schema = ff.schemas.item_results(library, instrument=BINARY_INSTRUMENT)
    return reload_schema(schema.rename_columns({"id": "document"}), file_format)


@parametrize_file_format
@parametrize_library
def test_renamed_train_schema_valid_rows(renamed_train_schema, library):
    frame = CONVERTERS[library]({"item_id": [7, 8, None], "correct": ["1", "0", "NA"]})

    assert len(renamed_train_schema.validate(frame)) == 3


@parametrize_file_format
@parametrize_library
@pytest.mark.parametrize(
    ("outcomes", "check"),
    [
        pytest.param([1, 7], "binary_outcome", id="invalid_outcome"),
        pytest.param([1, None], "not_nullable", id="null_outcome"),
    ],
)
def test_renamed_train_schema_invalid_rows(renamed_train_schema, library, outcomes, check):
    frame = CONVERTERS[library]({"item_id": [7, 8], "correct": outcomes})

    with assert_raises(SchemaError, check):
        renamed_train_schema.validate(frame)


@parametrize_file_format
@parametrize_library
def test_renamed_results_schema_valid_rows(renamed_results_schema, library):
    frame = CONVERTERS[library](RENAMED_RESULTS)

    assert len(renamed_results_schema.validate(frame)) == 6


@parametrize_file_format
@parametrize_library
@pytest.mark.parametrize(
    ("column", "fragments"),
    [
        pytest.param(pl.lit(1).alias("document"), ["(1, 'q')", "by="], id="duplicate_label"),
        pytest.param(pl.col("label").replace("no", "maybe"), ["'maybe'"], id="unknown_label"),
    ],
)
def test_renamed_results_schema_invalid_rows(renamed_results_schema, library, column, fragments):
    frame = CONVERTERS[library](RENAMED_RESULTS.with_columns(column))

    with assert_raises(SchemaError, *fragments):
        renamed_results_schema.validate(frame)


def test_rename_columns_after_reload():
    # The frame-level checks of a loaded schema keep the saved names, and must not pass silently.
    schema = reload_schema(ff.schemas.train("pandas"), "json").rename_columns({"y": "correct"})
    frame = CONVERTERS["pandas"]({"item_id": [7, 8], "correct": [1, None]})

    with assert_raises(SchemaError, "ContractError", "'y'", "renam"):
        schema.validate(frame)


@pytest.mark.parametrize("file_format", ["json", "pickle"])
@parametrize_library
@parametrize_schema
def test_schema_pickle_public_modules(schema_name, library, file_format):
    _, schema = create_schema_pair(schema_name, library, file_format)

    # In protocol 2, the argument of each GLOBAL opcode is a module and an attribute.
    operations = pickletools.genops(pickle.dumps(schema, protocol=2))

    modules = {argument.split()[0] for opcode, argument, _ in operations if opcode.name == "GLOBAL"}
    package_modules = {module for module in modules if "fig_frames" in module}
    assert any(module.startswith("pandera") for module in modules)
    assert package_modules <= {"fig_frames.schemas.checks"}


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        pytest.param([1, 0], True, id="valid"),
        pytest.param([1, 7], False, id="invalid_outcome"),
        pytest.param([1, None], False, id="null_outcome"),
        pytest.param([], False, id="no_rows"),
    ],
)
def test_from_json_stored_file(outcomes, expected):
    import_pandera_io("pandas")
    frame = pd.DataFrame({"item_id": [7] * len(outcomes), "y": outcomes})

    schema = pandera.pandas.DataFrameSchema.from_json(TEST_DATA_DIRECTORY / "schema.json")

    assert is_accepted(schema.validate, frame) is expected


def test_from_json_requires_registered_checks(tmp_path):
    import_pandera_io("pandas")
    path = tmp_path / "schema.json"
    invalid_responses = EVAL | {"y": [1, 7, 1, 0]}
    code = f"""
import pandas as pd
import pandera.pandas as pa
try:
    pa.DataFrameSchema.from_json({str(path)!r})
except AttributeError:
    print("unregistered")
import fig_frames.schemas
pa.DataFrameSchema.from_json({str(path)!r}).validate(pd.DataFrame({invalid_responses}))
"""

    ff.schemas.validation("pandas").to_json(path)
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)

    assert "import fig_frames.schemas" in path.read_text()
    assert process.stdout.split() == ["unregistered"]
    assert "binary_outcome" in process.stderr.rpartition("SchemaError: Column")[2]


def load_schema(schema, library, file_format="json"):
    """Serialize ``schema``, and load it as an instance of the package's class."""
    import_pandera_io(library)
    text = getattr(schema, f"to_{file_format}")()
    return getattr(MODELS[library].DataFrameSchema, f"from_{file_format}")(text)


@pytest.mark.parametrize("file_format", ["json", "yaml"])
@parametrize_library
@parametrize_schema
def test_load_schema_check_arguments(schema_name, library, file_format):
    create_schema, _ = CASE_BY_SCHEMA[schema_name]
    schema = create_schema(library)

    actual = load_schema(schema, library, file_format)

    assert type(actual) is type(schema)
    assert actual.checks == schema.checks
    assert is_accepted(actual.validate, CONVERTERS[library](build_valid_frame(schema_name)))


@parametrize_library
def test_load_schema_rename_columns(library):
    schema = load_schema(ff.schemas.train(library), library).rename_columns({"y": "correct"})

    with assert_raises(SchemaError, "not_nullable"):
        schema.validate(CONVERTERS[library]({"item_id": [7, 8], "correct": [1, None]}))


def test_load_schema_drop_invalid_rows_lazy_frame():
    schema = load_schema(ff.schemas.train("polars"), "polars")
    schema.drop_invalid_rows = True

    actual = schema.validate(pl.LazyFrame({"item_id": [7, 8], "y": [1, 7]}), lazy=True)

    assert actual.collect().rows() == [(7, 1)]


def test_load_schema_lazy_frame_missing_prob():
    schema = load_schema(ff.schemas.item_results("polars"), "polars")

    with assert_raises(SchemaError, "'prob'"):
        schema.validate(pl.LazyFrame(RESULTS).drop("prob"))


def test_from_json_column_renamed_in_file():
    import_pandera_io("pandas")
    text = ff.schemas.train("pandas").to_json().replace('"y":', '"correct":')

    with assert_raises(SchemaDefinitionError, "'y'"):
        MODELS["pandas"].DataFrameSchema.from_json(text)


@pytest.mark.parametrize("file_format", ["json", "yaml"])
def test_load_schema_stored_file_coerce(file_format):
    import_pandera_io("pandas")
    load_file = getattr(MODELS["pandas"].DataFrameSchema, f"from_{file_format}")
    schema = load_file(TEST_DATA_DIRECTORY / "stored" / f"schema_0.3.0.{file_format}")
    schema = schema.update_column("correct", dtype=int, coerce=True)
    frame = pd.DataFrame({"student_id": 1, "item_id": [7, 8], "correct": [1, 0.5], "y_pred": 0.5})

    assert schema.validate(frame.head(1))["correct"].dtype == int
    with assert_raises(SchemaErrors, "binary_outcome", "0.5"):
        schema.validate(frame, lazy=True)
