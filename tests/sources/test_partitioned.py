"""Dask frames and Polars lazy frames, which are read one partition at a time."""

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.engine.fixtures import SIMULATED_EVAL, SIMULATED_TRAIN
from tests.fig.fixtures import EVAL
from tests.sources.fixtures import EXPECTED_FIG_V, POLARS_TRAIN
from tests.utils.assertions import assert_frames_equal
from tests.utils.frames import to_polars

pytestmark = pytest.mark.engine


@pytest.mark.usefixtures("dask_engine")
def test_by_item_dask_categories_differ_by_partition():
    import dask.dataframe as dd

    pandas_frame = SIMULATED_EVAL.sort("skill", descending=True).to_pandas()
    dask_frame = dd.from_pandas(pandas_frame, npartitions=4)
    dask_frame = dask_frame.astype({"skill": "category", "item_id": "category"})

    actual = ff.by_item(dask_frame, SIMULATED_TRAIN, by="skill")

    assert_frames_equal(actual, ff.by_item(pandas_frame, SIMULATED_TRAIN, by="skill"))


@pytest.mark.usefixtures("dask_engine")
@pytest.mark.parametrize("dtype_name", ["period", "interval", "timestamp_tz"])
def test_summary_dask_preserves_extension_dtype(dtype_name):
    import dask.dataframe as dd

    pandas_frame = SIMULATED_EVAL.to_pandas()
    timestamps = pd.to_datetime(pandas_frame["week"] * 7, unit="D")
    groups_by_dtype = {
        "period": timestamps.dt.to_period("W"),
        "interval": pd.cut(pandas_frame["week"], [0, 4, 8]),
        "timestamp_tz": timestamps.dt.tz_localize("Asia/Tokyo"),
    }
    pandas_frame["g"] = groups_by_dtype[dtype_name]

    actual = ff.summary(dd.from_pandas(pandas_frame, npartitions=3), SIMULATED_TRAIN, by="g")

    pd.testing.assert_frame_equal(actual, pandas_frame.fig.summary(SIMULATED_TRAIN, by="g"))


def test_validation_polars_without_collect_batches(monkeypatch):
    monkeypatch.delattr(pl.LazyFrame, "collect_batches", raising=False)

    result = ff.validation(to_polars(EVAL).lazy(), POLARS_TRAIN.lazy())

    assert result.fig_v == EXPECTED_FIG_V
