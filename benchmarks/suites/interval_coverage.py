"""Coverage of the 95% intervals of ``.fig``, with students or schools resampled from real data.

The students of a data set are the population, so a statistic's true value is its value on all of
them. The model is Elo. It is compared with PFA, and with the base rates, over which the gains are
highly skewed. The last tables add simulated seeds, and means over the data sets.
"""

import math

import numpy as np
import polars as pl

import fig_frames as ff
from benchmarks.real_data import (
    RESPONSE_DATASETS,
    RESPONSES_DIRECTORY,
    load_responses,
    load_timss,
)
from benchmarks.reporting import print_header, print_row
from benchmarks.simulation.school_samples import compute_school_coverage, resample_schools
from benchmarks.simulation.seeded_runs import (
    MEAN_NAME,
    MODELS,
    STATISTICS,
    compute_design_coverage,
    compute_true_values,
    sample_studies,
)
from benchmarks.simulation.student_samples import compute_coverage, resample_students

_RIVALS = ["pred_pfa", "pred_base"]
_MAX_BATCH_ROWS = 2_000_000
_LOW_COVERAGE_THRESHOLD = 0.88


def _count_batches(population, unit_column, units_per_study, study_count):
    """Return the number of batches that keeps the expected rows of each below the limit."""
    unit_count = population[unit_column].n_unique()
    expected_row_count = study_count * units_per_study * len(population) / unit_count
    return int(expected_row_count // _MAX_BATCH_ROWS) + 1


def _compute_mean_coverage(batch_coverages):
    return pl.DataFrame(batch_coverages).mean().row(0, named=True)


def _simulate_student_studies(population, baseline, student_count, settings):
    """Return the coverage of each interval, without and with the bootstrap."""
    batch_count = _count_batches(population, "student_id", student_count, settings.study_count)
    studies_per_batch = settings.study_count // batch_count
    rng = np.random.default_rng(0)
    batch_coverages = []
    for _ in range(batch_count):
        studies = resample_students(population, student_count, studies_per_batch, rng)
        coverage = compute_coverage(population, studies, baseline, _RIVALS)
        bootstrap_coverage = compute_coverage(
            population, studies, baseline, _RIVALS, n_boot=settings.coverage_resample_count
        )
        coverage |= {f"{name}, `n_boot`": value for name, value in bootstrap_coverage.items()}
        batch_coverages.append(coverage)
    return _compute_mean_coverage(batch_coverages)


def _simulate_school_studies(population, baseline, school_count, settings):
    """Return the coverage of each interval with ``cluster``, and the same without it."""
    batch_count = _count_batches(population, "school", school_count, settings.study_count)
    studies_per_batch = math.ceil(settings.study_count / batch_count)
    rng = np.random.default_rng(0)
    clustered_batches = []
    unclustered_batches = []
    for _ in range(batch_count):
        studies = resample_schools(population, school_count, studies_per_batch, rng)
        clustered_batches.append(compute_school_coverage(population, studies, baseline, "school"))
        unclustered_batches.append(compute_school_coverage(population, studies, baseline, None))
    return _compute_mean_coverage(clustered_batches), _compute_mean_coverage(unclustered_batches)


def _get_interval_names(columns):
    return list(next(iter(columns.values())))


def _print_coverage_table(title, columns, intervals):
    """Print one row for each of ``intervals``. ``columns`` maps headings to coverage dicts."""
    print_header(f"{title}: percent covered, by data set and sample size", "Interval", *columns)
    for interval in intervals:
        print_row(interval, *(f"{100 * column[interval]:.1f}" for column in columns.values()))
    _print_coverage_summary("Mean", columns, intervals)


def _print_coverage_summary(prefix, columns, intervals):
    values = np.array([column[interval] for column in columns.values() for interval in intervals])
    low_count = (values < _LOW_COVERAGE_THRESHOLD).sum()
    print(
        f"\n{prefix} {values.mean():.1%}, lowest {values.min():.1%}, highest {values.max():.1%}. "
        f"{low_count} of {len(values)} cells are below {_LOW_COVERAGE_THRESHOLD:.0%}."
    )


def _print_student_tables(settings):
    columns = {}
    for dataset in RESPONSE_DATASETS:
        responses, train = load_responses(dataset)
        population = responses.select("student_id", "item_id", "y", "y_pred", *_RIVALS)
        baseline = ff.baseline(train)
        for student_count in settings.students_per_study:
            coverage = _simulate_student_studies(population, baseline, student_count, settings)
            columns[f"{dataset}, {student_count}"] = coverage
    intervals = _get_interval_names(columns)
    gain_intervals = [name for name in intervals if "against pred_base" in name]
    score_intervals = [name for name in intervals if name not in gain_intervals]
    _print_coverage_table("Scores, and two models compared", columns, score_intervals)
    _print_coverage_table("Gains over the base rates", columns, gain_intervals)
    _print_coverage_summary("Both tables: mean", columns, intervals)


def _print_school_tables(settings):
    population = load_timss()
    baseline = ff.baseline(population)
    clustered_columns = {}
    unclustered_columns = {}
    for school_count in settings.schools_per_study:
        heading = f"{school_count} schools"
        clustered_columns[heading], unclustered_columns[heading] = _simulate_school_studies(
            population, baseline, school_count, settings
        )
    intervals = _get_interval_names(clustered_columns)
    _print_coverage_table("TIMSS with `cluster`", clustered_columns, intervals)
    _print_coverage_table("TIMSS without `cluster`", unclustered_columns, intervals)


def _simulate_designs(populations, train, student_count, seed_count, true_values, study_count):
    """Return the coverage of each statistic, by data set and for their mean."""
    row_count = sum(len(frame) / frame["student_id"].n_unique() for frame in populations)
    row_count *= study_count * student_count * (seed_count or 1)
    batch_count = int(row_count // _MAX_BATCH_ROWS) + 1
    rng = np.random.default_rng(0)
    batches = []
    for _ in range(batch_count):
        studies = sample_studies(
            populations, student_count, math.ceil(study_count / batch_count), seed_count, rng
        )
        batches.append(compute_design_coverage(studies, train, true_values))
    return {
        name: _compute_mean_coverage([batch[name] for batch in batches]) for name in true_values
    }


def _print_design_tables(settings):
    populations = []
    trains = []
    for dataset in RESPONSE_DATASETS:
        responses, train = load_responses(dataset)
        keys = [
            pl.col("student_id", "item_id").cast(pl.Int64),
            pl.col("y").cast(pl.Int8),
            pl.lit(dataset).cast(pl.Enum(RESPONSE_DATASETS)).alias("dataset"),
        ]
        populations.append(responses.select(*keys, *MODELS))
        trains.append(train.select(*keys))
    train = pl.concat(trains)
    rng = np.random.default_rng(1)

    true_values = compute_true_values(populations, train, settings.true_value_seed_count, rng)
    for student_count in settings.students_per_seeded_study:
        columns = {}
        for seed_count in settings.seeds_per_study:
            coverage = _simulate_designs(
                populations,
                train,
                student_count,
                seed_count,
                true_values,
                settings.seeded_study_count,
            )
            columns |= {f"{name}, {seed_count} seeds": values for name, values in coverage.items()}
        _print_coverage_table(f"`replicate`, {student_count} students per set", columns, STATISTICS)

    true_values = compute_true_values(populations, train, None, rng)
    columns = {}
    for student_count in settings.students_per_study:
        coverage = _simulate_designs(
            populations, train, student_count, None, true_values, settings.study_count
        )
        columns[f"{student_count} students per set"] = coverage[MEAN_NAME]
    _print_coverage_table("`dataset`, one run", columns, STATISTICS)


def run_suite(settings):
    if not RESPONSES_DIRECTORY.is_dir():
        print(
            f"\nSkipped interval_coverage: {RESPONSES_DIRECTORY} is missing. Set FIG_FRAMES_DATA."
        )
        return
    _print_student_tables(settings)
    _print_school_tables(settings)
    _print_design_tables(settings)
