"""Every dtype and value gives the correct result or a ``ContractError``, and the schemas agree."""

import math
from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fig_frames as ff
from tests.schemas.fixtures import SUITES, is_accepted
from tests.utils.assertions import assert_mentions, to_approx
from tests.utils.frames import to_dict, to_polars

pytestmark = pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")

NUMERIC_DTYPES = [
    "int8",
    "uint8",
    "uint64",
    "float16",
    "float32",
    "longdouble",
    ">f8",
    "Int16",
    "UInt64",
    "Float32",
    "Sparse[float]",
    "int32[pyarrow]",
    "double[pyarrow]",
]
PANDAS_DTYPES = [
    *NUMERIC_DTYPES,
    object,
    "category",
    "string",
    pd.ArrowDtype(pa.string()),
    pd.ArrowDtype(pa.decimal128(9, 3)),
    pd.ArrowDtype(pa.dictionary(pa.int8(), pa.int64())),
    "boolean",
    "complex128",
    "datetime64[ns]",
]
POLARS_DTYPES = [
    pl.Int8,
    pl.UInt8,
    pl.UInt64,
    pl.Int128,
    pl.Float32,
    pl.Decimal(9, 3),
    pl.Boolean,
    pl.String,
    pl.Categorical,
    pl.Date,
    pl.Binary,
    pl.List(pl.Float64),
    pl.Object,
]
EDGE_CASE_VALUES = [
    None,
    math.nan,
    pd.NA,
    math.inf,
    -1,
    0.5,
    2,
    2**63,
    2**70,
    True,
    "",
    " ",
    "1",
    "0,5",
    "x",
    "\ud800",
    b"1",
    Decimal(1),
    Decimal("NaN"),
    Fraction(1, 2),
    date(2026, 1, 1),
    (1,),
    {"a": 1},
]


def get_computed_columns(table, input_names):
    """Return the columns of ``table`` as a dict, without the keys and the input columns."""
    excluded_names = {*input_names, "student_id", "item_id", "winner"}
    return {name: values for name, values in to_dict(table).items() if name not in excluded_names}


def assert_schema_matches_check(suite, frame):
    library = "pandas" if isinstance(frame, pd.DataFrame) else "polars"
    expected = is_accepted(suite.check_frame, frame, ff.ContractError)
    actual = is_accepted(suite.create_schema(library).validate, frame)
    assert actual == expected


def cast_column(data, name, dtype):
    """Build a frame of the library of ``dtype``, with the column ``name`` cast to ``dtype``."""
    if dtype is pl.Object:
        return to_polars(data | {name: pl.Series(data[name], dtype=dtype)})
    if any(dtype is polars_dtype for polars_dtype in POLARS_DTYPES):
        intermediate_dtype = pl.String if dtype in (pl.Categorical, pl.Binary) else dtype
        return to_polars(data).cast({name: intermediate_dtype}).cast({name: dtype})
    return pd.DataFrame(data).astype({name: dtype})


def cast_column_losslessly(data, name, dtype):
    """Return the result of ``cast_column``, or None if ``dtype`` cannot represent the values."""
    if name in ("label", "top1_token") and str(dtype).lower() in ("boolean", "complex128"):
        # Labels are compared as strings, and these dtypes format the values differently.
        return None
    try:
        frame = cast_column(data, name, dtype)
    except (TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError):
        return None
    for cast_value, value in zip(frame[name].to_list(), data[name], strict=True):
        if isinstance(cast_value, int | np.integer) and cast_value != value:
            return None
    return frame


def is_excluded_by_contract(name, dtype):
    """Return whether the column ``name`` may raise a ``ContractError`` if it has ``dtype``."""
    dtype_name = str(dtype).lower()
    if dtype_name.startswith(("complex", "list")):
        return True
    if dtype_name.startswith("date"):
        return name != "group"
    if dtype_name == "binary":
        return name not in ("student_id", "group")
    if dtype_name == "boolean":
        return name.endswith(("id", "item"))
    # The IDs of the baseline and of `truth` are integers, which strings cannot match.
    is_string = dtype_name.startswith(("string", "categorical"))
    return is_string and name in ("item_id", "id", "item")


def assert_results_unchanged(suite, frame, expected_tables, name, dtype):
    """Assert that each function returns its expected table, or raises a permitted error."""
    for function, expected in zip(suite.functions, expected_tables, strict=True):
        try:
            actual = function(frame)
        except ff.ContractError:
            assert is_excluded_by_contract(name, dtype), name
        else:
            assert get_computed_columns(actual, suite.data) == to_approx(expected), name


@pytest.fixture(scope="module", params=SUITES)
def suite(request):
    return SUITES[request.param]


@pytest.fixture(scope="module")
def expected_tables(suite):
    """Return the computed columns of each function, for the default dtypes."""
    frame = to_polars(suite.data)
    return [get_computed_columns(function(frame), suite.data) for function in suite.functions]


@pytest.mark.parametrize("dtype", [*PANDAS_DTYPES, *POLARS_DTYPES], ids=str)
def test_public_functions_column_dtype(suite, expected_tables, dtype):
    for name in suite.data:
        frame = cast_column_losslessly(suite.data, name, dtype)
        if frame is None:
            continue
        assert_schema_matches_check(suite, frame)
        assert_results_unchanged(suite, frame, expected_tables, name, dtype)
        if isinstance(frame, pl.DataFrame) and dtype is not pl.Object:
            assert_results_unchanged(suite, frame.lazy(), expected_tables, name, dtype)


@settings(max_examples=150)
@given(data=st.data())
def test_public_functions_edge_case_values(suite, data):
    name = data.draw(st.sampled_from(list(suite.data)))
    edge_cases = st.sampled_from(EDGE_CASE_VALUES)
    values = [data.draw(st.just(value) | edge_cases) for value in suite.data[name]]
    function = data.draw(st.sampled_from(suite.functions))
    frame = pd.DataFrame(suite.data | {name: pd.Series(values, dtype=object)})

    assert_schema_matches_check(suite, frame)
    # No error of another library may propagate.
    try:
        function(frame)
    except ff.ContractError:
        pass
    except ValueError as error:
        # The drawn labels may have no default target.
        assert_mentions(error, "target")
