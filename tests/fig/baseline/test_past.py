"""The ``past`` option: time dtypes, and the exclusion of rows without an earlier train row."""

import calendar

import pandas as pd
import polars as pl
import pytest

import fig_frames as ff
from tests.fig.baseline.fixtures import DAY, DAY_AS_DATE, IGNORED_WARNINGS, generate_responses
from tests.fig.real_data import read_flashcards
from tests.utils.assertions import assert_columns, assert_contract_error, to_approx
from tests.utils.frames import to_dict, to_rows
from tests.utils.paths import requires_real_data

pytestmark = pytest.mark.filterwarnings(*IGNORED_WARNINGS)

DAY_AS_DATETIME = DAY_AS_DATE.cast(pl.Datetime("us"))
DAY_AS_UTC = DAY_AS_DATETIME.dt.replace_time_zone("UTC")
DAY_AS_NANOSECONDS = DAY * 10**14 + 17 * 10**17 + 1
DAY_AS_OFFSET_STRING = DAY_AS_UTC.dt.convert_time_zone("America/Lima").dt.strftime("%FT%T%:z")
DAY_AS_MONTH_STRING = pl.date(2024, DAY + 1, 1).dt.strftime("%Y-%m")
MONTH_NAMES = list(calendar.month_name)[1:]
DAY_AS_ENUM = DAY.replace_strict(range(12), MONTH_NAMES, return_dtype=pl.Enum(MONTH_NAMES))
ROW_INDEX = pl.col("row_index")


@pytest.mark.parametrize(
    ("eval_time", "train_time"),
    [
        pytest.param(DAY_AS_DATE, DAY_AS_DATETIME, id="date_and_datetime"),
        pytest.param(DAY_AS_UTC.dt.convert_time_zone("Asia/Tokyo"), DAY_AS_UTC, id="time_zones"),
        pytest.param(DAY.cast(pl.Float32), DAY, id="float_and_integer"),
        pytest.param(DAY.cast(pl.String), DAY.cast(pl.String), id="numeric_strings"),
        pytest.param(DAY_AS_NANOSECONDS, DAY_AS_NANOSECONDS, id="nanoseconds"),
        pytest.param(DAY + 2**60, DAY + 2**60, id="integers_above_2**53"),
        pytest.param((DAY + 2**60).cast(pl.String), DAY + 2**60, id="long_numeric_strings"),
        pytest.param(DAY_AS_DATE.cast(pl.String), DAY_AS_DATE, id="iso_dates"),
        pytest.param(DAY_AS_OFFSET_STRING, DAY_AS_UTC, id="iso_timestamps_with_offsets"),
        pytest.param(DAY_AS_MONTH_STRING, DAY_AS_MONTH_STRING, id="iso_months"),
        pytest.param(pl.duration(hours=DAY), pl.duration(minutes=60 * DAY), id="durations"),
        pytest.param(DAY_AS_ENUM, DAY_AS_ENUM, id="enum"),
        pytest.param(DAY_AS_ENUM.cast(pl.String), DAY_AS_ENUM, id="strings_and_enum"),
    ],
)
@pytest.mark.engine
def test_validation_past_dtypes(make_frame, eval_time, train_time):
    responses = generate_responses(0, days=range(12))
    train = generate_responses(1)
    expected = ff.validation(responses, train, past="day")

    eval_frame = make_frame(responses.with_columns(day=eval_time))
    actual = ff.validation(eval_frame, train.with_columns(day=train_time), past="day")

    assert actual.fig_v == to_approx(expected.fig_v)


PANDAS_TIMES = {
    "periods": pd.period_range("2023-09", periods=12, freq="M"),
    "categorical_periods": pd.CategoricalIndex(pd.period_range("2023-09", periods=12, freq="W")),
    "ordered_names": pd.CategoricalIndex(MONTH_NAMES, MONTH_NAMES, ordered=True),
    "ordered_numbers": pd.CategoricalIndex(range(12, 0, -1), range(12, 0, -1), ordered=True),
    "unordered_numbers": pd.CategoricalIndex(range(12), range(11, -1, -1)),
    "intervals": pd.cut(pd.Index(range(12)), 12),
    "nanoseconds": pd.date_range("2024-01-01", periods=12, freq="ns"),
    "uint64": pd.Index(range(12), dtype="uint64") + 2**63,
}


def assign_pandas_times(responses, times):
    """Convert to pandas, and replace each day with the element of ``times`` at that index."""
    return responses.to_pandas().assign(day=times.take(responses["day"].to_numpy()))


@pytest.mark.parametrize("has_train", [False, True])
@pytest.mark.parametrize("times", PANDAS_TIMES.values(), ids=PANDAS_TIMES)
def test_validation_past_pandas_dtypes(times, has_train):
    frames = [generate_responses(0, days=range(12)), generate_responses(1)][: 1 + has_train]
    actual = ff.validation(*(assign_pandas_times(frame, times) for frame in frames), past="day")
    assert actual.fig_v == to_approx(ff.validation(*frames, past="day").fig_v)


@pytest.mark.parametrize(
    ("eval_times", "train_times"),
    [
        pytest.param(PANDAS_TIMES["periods"], pd.Index(range(12)), id="periods_and_integers"),
        pytest.param(
            PANDAS_TIMES["ordered_names"],
            PANDAS_TIMES["ordered_names"].reorder_categories(MONTH_NAMES[::-1]),
            id="opposite_categories",
        ),
        pytest.param(pd.Index(range(12)), PANDAS_TIMES["ordered_numbers"], id="unknown_category"),
        pytest.param(
            pd.Index(["2024-01-01", "2024-01-02T00:00Z"] * 6),
            PANDAS_TIMES["nanoseconds"],
            id="with_and_without_zone",
        ),
    ],
)
def test_validation_past_incomparable_times(eval_times, train_times):
    responses = generate_responses(0, days=range(12))
    frames = [assign_pandas_times(responses, times) for times in (eval_times, train_times)]
    with assert_contract_error("same_id_type", "'day'"):
        ff.validation(*frames, past="day")


@pytest.mark.parametrize("value", ["01/02/2024", "2024-13-01", "1_000", float("inf")])
def test_validation_past_rejects_unordered_value(make_local_frame, value):
    responses = generate_responses(0).with_columns(
        day=pl.when(DAY > 0).then(DAY).otherwise(pl.lit(value))
    )
    with assert_contract_error("axis", "'day'", str(value)):
        ff.validation(make_local_frame(responses), past="day")


def test_validation_past_null_strings(make_frame):
    responses = generate_responses(3)
    day = pl.when(ROW_INDEX > 9).then(DAY_AS_DATE.cast(pl.String)).otherwise(pl.lit("NA"))
    frame = make_frame(responses.with_columns(day=day))

    with assert_contract_error("not_nullable", "'day'", "10 rows"):
        ff.validation(frame, past="day")
    actual = ff.validation(frame, past="day", missing="drop")

    assert actual.fig_v == to_approx(ff.validation(responses[10:], past="day").fig_v)


def test_summary_past_counts_first_day_as_dropped(make_frame):
    responses = generate_responses(3)
    expected = responses.group_by("group").agg(n_dropped=(DAY == 0).sum()).sort("group")
    actual = ff.summary(make_frame(responses), past="day", by="group")
    assert_columns(actual, {"n_dropped": expected["n_dropped"]})


def test_validation_past_counts_first_day_and_nulls_as_dropped(make_frame):
    responses = generate_responses(3).with_columns(y_pred=pl.when(ROW_INDEX > 9).then("y_pred"))
    dropped_count = len(responses.filter((DAY == 0) | (ROW_INDEX <= 9)))

    result = ff.validation(make_frame(responses), past="day", missing="drop")

    assert result.n_dropped == dropped_count
    assert result.n == len(responses) - dropped_count


def test_validation_past_only_first_day_complete(make_local_frame):
    responses = generate_responses(3).with_columns(y_pred=pl.when(DAY == 0).then("y_pred"))
    with assert_contract_error("not_nullable", "'y_pred'", "complete"):
        ff.validation(make_local_frame(responses), past="day", missing="drop")


def test_validation_past_drops_null_times(make_frame):
    responses = generate_responses(3).with_columns(day=pl.when(ROW_INDEX > 9).then(DAY_AS_DATE))
    actual = ff.validation(make_frame(responses), past="day", missing="drop")
    expected = ff.validation(responses[10:], past="day")
    assert actual.fig_v == to_approx(expected.fig_v)


def test_confidence_past_excludes_first_day(make_local_frame):
    responses = generate_responses(4)
    result = ff.confidence(make_local_frame(responses), past="day")
    assert result.n == len(responses.filter(DAY > 0))


def test_validation_past_calibration_excludes_first_day(make_local_frame):
    responses = generate_responses(4)
    frame = make_local_frame(responses)
    result = ff.validation(frame, past="day", calibration=True, calib_warn_threshold=1)
    assert sum(result.calibration["bin_counts"]) == len(responses.filter(DAY > 0))


@pytest.mark.parametrize(
    ("function", "options"),
    [(ff.by_student, {}), (ff.by_item, {}), (ff.curve, {"x": "day", "metrics": ["ece"]})],
    ids=["by_student", "by_item", "curve"],
)
def test_past_row_counts_exclude_first_day(make_local_frame, function, options):
    responses = generate_responses(4)
    table = function(make_local_frame(responses), past="day", **options)
    assert sum(to_dict(table)["n"]) == len(responses.filter(DAY > 0))


def test_summary_past_metrics_exclude_first_day(make_local_frame):
    responses = generate_responses(4)
    options = {"past": "day", "metrics": ["auc", "ece"]}
    expected = ff.summary(responses.filter(DAY > 0), responses, **options)
    actual = ff.summary(make_local_frame(responses), **options)
    assert_columns(actual, to_dict(expected.drop("n_dropped")))


@requires_real_data
def test_summary_past_single_learner_interval():
    reviews = read_flashcards()
    first_day_count = len(reviews.filter(DAY.min() == DAY))

    table = reviews.fig.summary(y_pred="fsrs", past="day", cluster="day", shrink_to="mean")

    (row,) = to_rows(table)
    assert row["fig_v_pooled_low"] < row["fig_v_pooled"] < row["fig_v_pooled_high"]
    assert row["n_dropped"] == first_day_count
