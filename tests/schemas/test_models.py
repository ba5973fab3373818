"""The ``DataFrameModel`` classes, and their agreement with the functions and the accessors."""

from functools import partial
from typing import Any

import pandera.typing
import pandera.typing.polars
import polars as pl
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from pandera.errors import SchemaError

import fig_frames as ff
from tests.fig.fixtures import EVAL
from tests.items.fixtures import RESULTS
from tests.schemas.fixtures import MODELS, PANDERA, is_accepted
from tests.schemas.test_serialization import FILE_FORMATS, mutate_frame, reload_schema
from tests.utils.assertions import assert_raises
from tests.utils.frames import CONVERTERS, to_dict, to_polars

FRAME_ANNOTATIONS = {"pandas": pandera.typing.DataFrame, "polars": pandera.typing.polars.DataFrame}
FULL_RESULTS = RESULTS | {"top1_token": ["yes"] * 6, "top1_prob": [0.9] * 6, "call_ok": [1] * 6}
RENORMALIZED = to_polars(RESULTS).select(
    "id", "item", "label", prob_renorm=pl.lit(0.5), prob_other=pl.lit(0.25)
)
YES_NO = ff.Instrument(["yes", "no"])

# The name of the schema function, the name of the model, the accessor's check, and valid data.
CASES = {
    "train": ("train", "TrainModel", partial(ff.check, kind="train"), EVAL),
    "validation": ("validation", "ValidationModel", ff.check, EVAL),
    "confidence": ("confidence", "ConfidenceModel", partial(ff.check, kind="confidence"), EVAL),
    "results": ("item_results", "ItemResultsModel", ff.check_item_results, FULL_RESULTS),
    "renormalized": ("item_results", "ItemResultsModel", ff.check_item_results, RENORMALIZED),
}


@pytest.mark.usefixtures("pandera_backend")
@pytest.mark.parametrize("case", CASES)
def test_model_matches_function_and_accessor(library, case):
    function_name, model_name, check_frame, data = CASES[case]
    schema = getattr(ff.schemas, function_name)(library)
    model = getattr(MODELS[library], model_name)
    valid_frame = to_polars(data)
    outcomes = set()

    @seed(32)
    @settings(max_examples=25)
    @given(st.just(valid_frame) | mutate_frame(valid_frame), st.booleans())
    def assert_same_outcome(polars_frame, lazy):
        frame = CONVERTERS[library](polars_frame)
        expected = is_accepted(check_frame, frame, ff.ContractError)
        outcomes.add(expected)
        assert is_accepted(partial(schema.validate, lazy=lazy), frame) == expected
        assert is_accepted(partial(model.validate, lazy=lazy), frame) == expected

    assert_same_outcome()
    assert outcomes == {True, False}


@pytest.mark.parametrize("case", CASES)
def test_model_matches_accessor_lazy_frame_columns(case):
    function_name, model_name, check_frame, data = CASES[case]
    schema = getattr(ff.schemas, function_name)("polars")
    model = getattr(ff.schemas.polars, model_name)

    for name in to_polars(data).columns:
        frame = to_polars(data).lazy().drop(name)
        expected = is_accepted(check_frame, frame, ff.ContractError)
        assert is_accepted(schema.validate, frame) == expected, name
        assert is_accepted(model.validate, frame) == expected, name


@pytest.mark.parametrize("case", CASES)
def test_model_columns_equal_function_columns(library, case):
    function_name, model_name, _, _ = CASES[case]
    expected = getattr(ff.schemas, function_name)(library)

    actual = getattr(MODELS[library], model_name).to_schema()

    assert actual.columns == expected.columns
    assert actual.checks == expected.checks


@pytest.mark.usefixtures("pandera_backend")
def test_check_types_model(library):
    annotation = FRAME_ANNOTATIONS[library][MODELS[library].ValidationModel]

    @PANDERA[library].check_types
    def replace_outcomes(frame: annotation, outcomes: list) -> annotation:
        return CONVERTERS[library](to_dict(frame) | {"y": outcomes})

    assert to_dict(replace_outcomes(CONVERTERS[library](EVAL), [0] * 4))["y"] == [0] * 4
    with assert_raises(SchemaError, "binary_outcome"):
        replace_outcomes(CONVERTERS[library](EVAL), [7] * 4)
    with assert_raises(SchemaError, "probability"):
        replace_outcomes(CONVERTERS[library](EVAL | {"y_pred": [2.0] * 4}), [0] * 4)


@pytest.mark.parametrize("file_format", [None, *FILE_FORMATS])
@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        pytest.param({}, True, id="valid"),
        pytest.param({"correct": [1, 7]}, False, id="invalid_outcome"),
        pytest.param({"correct": [1, None]}, False, id="null_outcome"),
        pytest.param({"question": ["a", "a "]}, False, id="ambiguous_ids"),
        pytest.param({"seconds": [1, -1]}, False, id="invalid_added_column"),
    ],
)
def test_model_subclass_columns(library, file_format, columns, expected):
    field = PANDERA[library].Field

    class Log(MODELS[library].TrainModel):
        item_id: str = field(alias="question")
        y: Any = field(alias="correct")

    class TimedLog(Log):
        seconds: int = field(ge=0)

    schema = TimedLog.to_schema()
    if file_format is not None:
        schema = reload_schema(schema, file_format)
    data = {"question": ["a", "b"], "correct": [1, 0], "seconds": [1, 2]} | columns

    assert list(schema.columns) == list(data)
    assert is_accepted(schema.validate, CONVERTERS[library](data)) is expected


@pytest.mark.parametrize("file_format", FILE_FORMATS)
def test_item_results_model_class_keywords(library, file_format):
    class Runs(MODELS[library].ItemResultsModel, instrument=YES_NO, by="prompt"):
        id: str = PANDERA[library].Field(alias="document")

    class StrictRuns(Runs):
        class Config:
            strict = True

    schema = reload_schema(StrictRuns.to_schema(), file_format)
    runs = to_polars(RESULTS).rename({"id": "prompt"}).with_columns(document=pl.lit("d1"))

    assert len(schema.validate(CONVERTERS[library](runs))) == 6
    with assert_raises(SchemaError, "'maybe'"):
        schema.validate(CONVERTERS[library](runs.with_columns(label=pl.lit("maybe"))))


@pytest.mark.parametrize(("options", "expected"), [({}, True), ({"nullable": False}, False)])
def test_model_redeclared_field_nullable(library, options, expected):
    class Results(MODELS[library].ItemResultsModel):
        prob: float = PANDERA[library].Field(alias="p", **options)

    data = to_polars(RESULTS | {"prob": [None, None] + [0.5] * 4}).rename({"prob": "p"})

    assert is_accepted(Results.validate, CONVERTERS[library](data)) is expected


def test_model_two_contracts(library):
    class Log(MODELS[library].TrainModel, MODELS[library].ConfidenceModel):
        pass

    with assert_raises(TypeError, "Log", "'confidence'", "'train'"):
        Log.to_schema()
