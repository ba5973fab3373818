"""A script that mypy and pyright must accept. ``check_types.py`` checks it."""

from typing import Any, assert_type

import pandas as pd
import pandera.pandas as pa
import pandera.polars as pa_polars
import pandera.typing.polars as polars_typing
import polars as pl
from pandera.typing import DataFrame, Series

import fig_frames as ff
from fig_frames.schemas.pandas import ValidationModel
from fig_frames.schemas.polars import ItemResultsModel


class Log(ValidationModel):
    y: Series[int] = pa.Field(alias="correct")
    seconds: Series[float]


class Runs(ItemResultsModel, instrument=ff.Instrument(["yes", "no"]), by="prompt"):
    id: Any = pa_polars.Field(alias="document")
    prob: float


@pa.check_types
def prepare_log(frame: pd.DataFrame) -> DataFrame[Log]:
    return Log.validate(frame)


def validate_frames(pandas_frame: pd.DataFrame, polars_frame: pl.DataFrame) -> None:
    assert_type(ff.schemas.train("pandas", y="correct").validate(pandas_frame), pd.DataFrame)
    assert_type(ff.schemas.validation("polars").validate(polars_frame), pl.DataFrame)
    assert_type(ff.schemas.item_results("polars").validate(polars_frame.lazy()), pl.LazyFrame)
    assert_type(ff.schemas.item_report("pandas", "choice"), ff.schemas.pandas.DataFrameSchema)
    assert_type(Runs.validate(polars_frame), polars_typing.DataFrame[Runs])
