"""The time of a call with an option, as a multiple of its time with the default options."""

from functools import partial
from itertools import product

import polars as pl

from benchmarks.data import generate_response_log, generate_responses, with_string_ids
from benchmarks.real_data import RESPONSES_DIRECTORY, load_responses
from benchmarks.reporting import format_comparison, format_count, print_header, print_row
from benchmarks.timing import time_interleaved


def _iter_summary_options(settings):
    responses, train = generate_response_log(settings.summary_row_count)
    row_index = pl.int_range(pl.len())
    responses = responses.with_columns(
        school=pl.col("student_id") // 30,
        part=pl.col("student_id") % 2,
        day=row_index // settings.rows_per_day,
    )
    train = train.with_columns(part=row_index % 2)
    run_summary = partial(responses.fig.summary, train)
    variants = {
        "within": partial(run_summary, within="part"),
        "past": partial(responses.fig.summary, past="day"),
        "shrink_to": partial(run_summary, shrink_to="mean"),
        "cluster": partial(run_summary, cluster="school"),
        "composite student_id": partial(run_summary, student_id=["school", "student_id"]),
        "bias": partial(run_summary, metrics="bias"),
        "ece and its floor": partial(run_summary, metrics="ece"),
        "compare_groups": partial(responses.fig.compare_groups, group="part"),
    }
    for option, run_variant in variants.items():
        name = f"`summary`, {format_count(len(responses))} rows: {option}"
        yield name, run_summary, run_variant


def _iter_calibration_options(settings):
    for has_string_ids, is_grouped, is_prefitted in product((False, True), repeat=3):
        responses, train = generate_responses(*settings.calibration_shape, grouped=is_grouped)
        if has_string_ids:
            responses = with_string_ids(responses)
            train = with_string_ids(train)
        name_parts = [
            "`calibration=True`",
            f"{format_count(len(responses))} rows",
            "string IDs" if has_string_ids else "integer IDs",
            "grouped" if is_grouped else "shuffled",
        ]
        if is_prefitted:
            train = train.fig.baseline()
            name_parts.append("fitted baseline")
        run_validation = partial(responses.fig.validation, train)
        yield ", ".join(name_parts), run_validation, partial(run_validation, calibration=True)


def iter_options(settings):
    """Yield a name, the call with default options, and the call with the option."""
    if RESPONSES_DIRECTORY.is_dir():
        responses, train = load_responses("assistments09")
        yield (
            "Leave-one-student-out, ASSISTments",
            partial(responses.fig.validation, train),
            partial(responses.fig.validation, folds="student_id"),
        )
    yield from _iter_summary_options(settings)
    yield from _iter_calibration_options(settings)


def _is_result_nonempty(function):
    """Call ``function``. An option changes the result, so only this checksum can match."""
    return len(function()) > 0


def run_suite(settings):
    print_header("Overhead of options: milliseconds", "Option", "Default", "With option", "Ratio")
    for name, run_default, run_variant in iter_options(settings):
        contenders = {
            "default": partial(_is_result_nonempty, run_default),
            "variant": partial(_is_result_nonempty, run_variant),
        }
        seconds = time_interleaved(contenders, settings)
        print_row(name, *format_comparison(seconds["default"], seconds["variant"]))
