"""Tests of ``curve`` for each dtype of ``x``, including time zones and the limits of each dtype."""

import datetime as dt
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.api.curve_fixtures import (
    BASELINE,
    RESPONSES,
    build_responses_with_x,
    compute_weekly_curve,
)
from tests.fig.fixtures import EVAL, TRAIN
from tests.utils.assertions import (
    assert_columns,
    assert_contract_error,
    assert_raises,
    assert_warns,
)
from tests.utils.frame_factory import EXTERNAL_BACKENDS
from tests.utils.frames import CONVERTERS, to_dict, to_polars

START = dt.datetime(2024, 3, 28)
TOKYO_START = START.replace(tzinfo=ZoneInfo("Asia/Tokyo"))
TEMPORAL_VALUES = {
    "date": [START.date() + dt.timedelta(weeks=week) for week in range(9)],
    "datetime": [START + dt.timedelta(weeks=week, microseconds=week) for week in range(9)],
    "aware_datetime": [TOKYO_START + dt.timedelta(weeks=week) for week in range(9)],
    "duration": [dt.timedelta(hours=week - 3, microseconds=1) for week in range(9)],
    "time": [dt.time(8 + week, 30) for week in range(9)],
}
# The baseline for the frames that extend EVAL.
EVAL_BASELINE = ff.baseline(to_polars(TRAIN))
EVAL_WITH_DATETIME_MAX = EVAL | {"x": [dt.datetime(2024, 9, 1)] * 3 + [dt.datetime.max]}

ignore_out_of_range_warning = pytest.mark.filterwarnings("ignore:.*bins:fig_frames.FigWarning")
parametrize_dst_transitions = pytest.mark.parametrize(
    ("date", "time"),
    [
        pytest.param("2024-03-10", "02:30", id="nonexistent"),
        pytest.param("2024-11-03", "01:30", id="ambiguous"),
    ],
)


def build_hourly_frame(start_date, time_zone):
    """Return a pandas frame whose ``x`` has 96 consecutive hours from the start of a day."""
    columns = {name: values * 24 for name, values in EVAL.items()}
    columns["student_id"] = range(96)
    columns["x"] = pd.date_range(start_date, periods=96, freq="h", tz=time_zone)
    return pd.DataFrame(columns)


@pytest.mark.parametrize(
    ("dtype_name", "backend"),
    [
        (dtype_name, backend)
        for backend in ["pandas", "lazy", "duckdb", "dask", "spark"]
        for dtype_name in TEMPORAL_VALUES
        if (dtype_name, backend) != ("time", "spark")  # Spark has no time-of-day dtype.
    ],
)
@ignore_out_of_range_warning
@pytest.mark.engine
def test_curve_temporal_dtypes(dtype_name, backend, request):
    engine = request.getfixturevalue(f"{backend}_engine") if backend in EXTERNAL_BACKENDS else None
    values = TEMPORAL_VALUES[dtype_name]
    frame = CONVERTERS[backend](build_responses_with_x(values), engine)
    if dtype_name == "date" and backend in ("pandas", "dask"):
        values = [pd.Timestamp(value) for value in values]
    if dtype_name == "datetime" and backend == "spark":
        frame = frame.withColumn("x", frame["x"].cast("timestamp_ntz"))

    actual = ff.curve(frame, BASELINE, x="x")

    expected = to_dict(compute_weekly_curve()) | {"x_low": values[1:], "x_high": values[1:]}
    assert_columns(actual, expected)

    # Spark queries are slow, and explicit edges use no further Spark-specific code.
    if backend != "spark":
        edge_weeks = [2, 5, 8]
        edges = [values[week] for week in edge_weeks]

        actual = ff.curve(frame, BASELINE, x="x", bins=edges)

        expected = to_dict(compute_weekly_curve(bins=edge_weeks))
        assert_columns(actual, expected | {"x_low": edges[:-1], "x_high": edges[1:]})


@pytest.mark.parametrize(
    "dtype",
    [pl.Int8, pl.UInt32, pl.Float32, pl.Date, pl.Datetime("ns", "Asia/Tokyo"), pl.Duration("ms")],
    ids=str,
)
@pytest.mark.parametrize("backend", ["pandas", "polars", "lazy"])
def test_curve_preserves_x_dtype(backend, dtype):
    scale = 123_456_789_123_456_000 if dtype == pl.Datetime else 1
    responses = RESPONSES.with_columns(x=(pl.col("week") * scale).cast(dtype))
    frame = CONVERTERS[backend](responses)
    x_column = frame["x"] if backend == "pandas" else responses["x"]

    actual = ff.curve(frame, BASELINE, x="x")

    assert actual["x_low"].dtype == x_column.dtype
    assert actual["x_high"].dtype == x_column.dtype
    assert actual["x_low"].to_list() == sorted(set(x_column.to_list()))


def test_curve_float32_value_on_edge():
    # As a float32, 0.7 is slightly less than the float64 edge 0.7.
    responses = build_responses_with_x([0.7] * 9, pl.Float32)

    actual = ff.curve(responses, BASELINE, x="x", bins=[0, 0.7, 1])

    assert_columns(actual, {"x_high": [1.0]})


@pytest.mark.parametrize("bins", [None, [2**60, 2**60 + 999]], ids=["default_bins", "edges"])
def test_curve_integers_exceed_float_precision(bins):
    responses = build_responses_with_x([2**60 + week for week in range(9)])

    with assert_contract_error("contract", "'x'", "integer", "float"):
        ff.curve(responses, BASELINE, x="x", bins=bins)


def test_curve_categorical_datetimes():
    values = TEMPORAL_VALUES["datetime"]
    frame = build_responses_with_x(values).to_pandas().astype({"x": "category"})

    actual = frame.fig.curve(BASELINE, x="x")

    assert_columns(actual, {"x_low": values[1:]})


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical], ids=str)
@pytest.mark.parametrize("backend", ["pandas", "lazy", "duckdb"])
def test_curve_parses_numeric_strings(backend, dtype, duckdb_engine):
    responses = build_responses_with_x([str(5 * week) for week in range(9)]).cast({"x": dtype})
    frame = CONVERTERS[backend](responses, duckdb_engine)

    actual = ff.curve(frame, BASELINE, x="x")

    expected = {"x_low": [5.0 * week for week in range(1, 9)], "n": compute_weekly_curve()["n"]}
    assert_columns(actual, expected)


@pytest.mark.parametrize("backend", ["pandas", "lazy"])
def test_curve_rejects_date_strings(backend):
    date_strings = [str(date) for date in TEMPORAL_VALUES["date"]]
    frame = CONVERTERS[backend](build_responses_with_x(date_strings))

    with assert_contract_error("axis", "'x'", "to_datetime"):
        ff.curve(frame, BASELINE, x="x")


@ignore_out_of_range_warning
def test_curve_string_edges_use_column_time_zone():
    values = TEMPORAL_VALUES["aware_datetime"]
    responses = build_responses_with_x(values)

    actual = ff.curve(responses, BASELINE, x="x", bins=["2024-04-11", "2024-04-18"])

    assert_columns(actual, {"x_low": [values[2]], "n": compute_weekly_curve(bins=[2, 3])["n"]})


@ignore_out_of_range_warning
def test_curve_string_edges_for_time_of_day():
    responses = build_responses_with_x(TEMPORAL_VALUES["time"])

    actual = ff.curve(responses, BASELINE, x="x", bins=["10:30", "11:30"])

    assert_columns(actual, {"n": compute_weekly_curve(bins=[2, 3])["n"]})


@pytest.mark.parametrize(
    ("value_by_week", "bins", "fragments"),
    [
        pytest.param(range(9), TEMPORAL_VALUES["date"], ["number", "2024"], id="date_for_integer"),
        pytest.param(
            range(9),
            np.array([0, 9], "timedelta64[ns]"),
            ["number", "timedelta64"],
            id="duration_for_integer",
        ),
        pytest.param(TEMPORAL_VALUES["date"], [1, 2], ["date"], id="integer_for_date"),
        pytest.param(
            TEMPORAL_VALUES["date"],
            ["01/02/2024", "01/06/2024"],
            ["date", "'01/02/2024'"],
            id="non_iso_string_for_date",
        ),
        pytest.param(
            TEMPORAL_VALUES["datetime"],
            TEMPORAL_VALUES["aware_datetime"],
            ["time zone", "Asia/Tokyo"],
            id="aware_for_naive_datetime",
        ),
        pytest.param(TEMPORAL_VALUES["duration"], [1, 2], ["duration"], id="integer_for_duration"),
        pytest.param(
            [dt.timedelta(days=1)] * 9,
            [dt.timedelta(0), dt.timedelta.max],
            ["duration", "999999999"],
            id="duration_overflow",
        ),
        pytest.param(TEMPORAL_VALUES["time"], [8, 12], ["08:30"], id="integer_for_time"),
        pytest.param(
            [dt.time(8)] * 9,
            ["07:00+02:00", "09:00+02:00"],
            ["time zone", "'07:00+02:00'"],
            id="aware_for_naive_time",
        ),
    ],
)
def test_curve_edges_incompatible_with_x_dtype(value_by_week, bins, fragments):
    responses = build_responses_with_x(value_by_week)

    with assert_raises(ValueError, "bins", "'x'", *fragments):
        ff.curve(responses, BASELINE, x="x", bins=bins)


@pytest.mark.parametrize("convert_date", [str, dt.date.fromisoformat, pd.Timestamp, np.datetime64])
@pytest.mark.parametrize(
    ("time_zone", "dates", "transition_day_start", "transition_day_hours"),
    [
        pytest.param(
            "America/Santiago",
            ["2024-09-07", "2024-09-08", "2024-09-09", "2024-09-12"],
            "2024-09-08 01:00-03:00",
            23,
            id="nonexistent_midnight",
        ),
        pytest.param(
            "America/Havana",
            ["2024-11-02", "2024-11-03", "2024-11-04", "2024-11-07"],
            "2024-11-03 00:00-04:00",
            25,
            id="ambiguous_midnight",
        ),
    ],
)
def test_curve_date_edge_is_start_of_day(
    make_local_frame, convert_date, time_zone, dates, transition_day_start, transition_day_hours
):
    frame = make_local_frame(pl.from_pandas(build_hourly_frame(dates[0], time_zone)))
    edges = [convert_date(date) for date in dates]

    actual = to_dict(ff.curve(frame, EVAL_BASELINE, x="x", bins=edges))

    assert actual["n"] == [24, transition_day_hours, 72 - transition_day_hours]
    assert actual["x_low"][1].timestamp() == pd.Timestamp(transition_day_start).timestamp()


@parametrize_dst_transitions
def test_curve_edge_in_dst_transition_without_offset(date, time):
    frame = build_hourly_frame(date, "America/New_York")
    edges = ["2024-01-01", f"{date} {time}", "2025-01-01"]

    with assert_raises(ValueError, "bins", "America/New_York", "offset"):
        ff.curve(frame, EVAL_BASELINE, x="x", bins=edges)


@parametrize_dst_transitions
def test_curve_edge_in_dst_transition_with_offset(date, time):
    frame = build_hourly_frame(date, "America/New_York")
    edges = ["2024-01-01", f"{date} {time}-05:00", "2025-01-01"]

    actual = ff.curve(frame, EVAL_BASELINE, x="x", bins=edges)

    assert actual["n"].tolist() == [3, 93]


def test_curve_datetime_max_as_edge():
    start = dt.datetime(2024, 9, 1)
    frame = to_polars(EVAL | {"x": [start] * 4})

    with assert_contract_error("contract", "'x'", "datetime.max"):
        ff.curve(frame, EVAL_BASELINE, x="x", bins=[start, dt.datetime.max])


def test_curve_datetime_max_with_default_bins(make_frame):
    frame = make_frame(EVAL_WITH_DATETIME_MAX)

    with assert_contract_error("contract", "'x'", "datetime.max"):
        ff.curve(frame, EVAL_BASELINE, x="x")


def test_curve_datetime_max_outside_edges(make_frame):
    frame = make_frame(EVAL_WITH_DATETIME_MAX)

    with assert_warns(ff.FigWarning, "bins", "1 row"):
        actual = ff.curve(frame, EVAL_BASELINE, x="x", bins=["2024-01-01", "2025-01-01"])

    assert to_dict(actual)["n"] == [3]


def test_curve_date_min_and_max():
    frame = to_polars(EVAL | {"x": [dt.date.min, dt.date.min, dt.date.max, dt.date.max]})

    actual = ff.curve(frame, EVAL_BASELINE, x="x")

    assert actual["x_low"].to_list() == [dt.date.min, dt.date.max]
