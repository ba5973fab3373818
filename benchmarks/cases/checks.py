"""Cases of ``check`` and of the schemas. pandera skips the values of a lazy frame."""

from functools import partial

import pandas as pd
import pandera.pandas
import pandera.polars
import polars as pl
from pandera.typing import DataFrame as PandasFrame
from pandera.typing.polars import DataFrame as PolarsFrame

import fig_frames as ff
import fig_frames.schemas.pandas as pandas_models
import fig_frames.schemas.polars as polars_models
from benchmarks.cases.case import Case
from benchmarks.data import (
    generate_eval_log,
    generate_log_with_seeds,
    generate_minimal_results,
)
from benchmarks.peers import checks

_LIBRARIES = {pd.DataFrame: "pandas", pl.DataFrame: "polars"}
_DESIGN = {"replicate": "seed", "dataset": "dataset"}


def _generate_log_with_design(row_count):
    responses, _ = generate_log_with_seeds(row_count)
    return [responses.with_columns(dataset=pl.col("student_id") % 4)]


def _build_schema_runner(create_schema):
    """Return a function that validates a frame. The schemas are created outside the timed code."""
    schemas = {frame_type: create_schema(library) for frame_type, library in _LIBRARIES.items()}
    return lambda frame: len(schemas[type(frame)].validate(frame)) == len(frame)


@pandera.pandas.check_types
def _count_pandas_rows(responses: PandasFrame[pandas_models.ValidationModel]) -> int:
    return len(responses)


@pandera.polars.check_types
def _count_polars_rows(responses: PolarsFrame[polars_models.ValidationModel]) -> int:
    return len(responses)


def _run_check_types(responses):
    if isinstance(responses, pl.DataFrame):
        return _count_polars_rows(responses.clone()) == len(responses)
    # pandera marks a frame as valid, and would skip the next call on the same object.
    return _count_pandas_rows(responses.copy(deep=False)) == len(responses)


CASES = [
    Case(
        "check",
        generate_eval_log,
        lambda responses: responses.fig.check() is responses,
        checks.are_responses_valid_pandas,
        checks.are_responses_valid_polars,
    ),
    Case(
        "check, seeds and data sets",
        _generate_log_with_design,
        lambda responses: responses.fig.check(**_DESIGN) is responses,
        partial(checks.are_responses_valid_pandas, design=_DESIGN.values()),
        partial(checks.are_responses_valid_polars, design=_DESIGN.values()),
    ),
    Case(
        "schemas.validation",
        generate_eval_log,
        _build_schema_runner(ff.schemas.validation),
        checks.are_columns_valid_pandas,
        checks.are_columns_valid_polars,
        supports_lazy=False,
    ),
    Case(
        "schemas, ValidationModel under check_types",
        generate_eval_log,
        _run_check_types,
        checks.are_columns_valid_pandas,
        checks.are_columns_valid_polars,
        supports_lazy=False,
    ),
    Case(
        "schemas.item_results",
        generate_minimal_results,
        _build_schema_runner(ff.schemas.item_results),
        None,
        checks.are_results_valid_polars,
        supports_lazy=False,
    ),
]
