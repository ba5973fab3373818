"""Input sizes and repetition counts of all suites, for a full run and for a smoke run."""

import math
import os
from dataclasses import dataclass, field, replace

_DIMENSION_SIZES = {
    "rows": (10**4, 10**5, 10**6),
    "students": (10**3, 10**4, 10**5),
    "items": (10**3, 10**4, 10**5),
    "groups": (10**2, 10**3, 10**4),
    "models": (2, 20, 200),
    "folds": (10**2, 10**3, 10**4),
    "clusters": (10**3, 10**4, 10**5),
    "times": (10**2, 10**3, 10**4, 10**5),
    "id_length": (10, 100, 1_000),
    "documents": (10**3, 10**4, 10**5),
    "questions": (10, 100, 1_000),
    "labels": (2, 25, 250),
    "sources": (10, 100, 1_000),
    "coders": (6, 60, 600),
    "authors": (10**3, 10**4, 10**5),
    "document_id_length": (10, 100, 1_000),
}


@dataclass(frozen=True)
class Settings:
    """Everything that determines how long a suite runs. The defaults are those of a full run."""

    # Measurement
    max_timing_rounds: float = math.inf
    """Upper limit on the timing rounds that follow the first call of each contender."""
    isolate_measurements: bool = True
    """Whether measurements that require a new process get one."""
    memory_release_seconds: float = 1.5
    """Delay before a memory measurement, in which allocators return freed pages to the OS."""

    # fig_v, public_api and shapes
    row_counts: tuple = (600, 50_000, 5_000_000)
    case_prefixes: tuple = ("",)
    """Only the public API cases whose name starts with one of these are run."""
    case_budget_seconds: float = 0.75
    """The time after which a contender of a ``Case`` gets no further timing round."""

    # threads
    threads_row_count: int = 4_000_000

    # replies
    reply_counts: tuple = (250, 25_000)
    distinct_reply_count: int = 250
    reasoning_token_count: int = 1_000
    answer_counts: tuple = (1_000, 1_000_000)
    answer_lengths: tuple = (100_000, 1_000_000)

    # coding
    document_counts: tuple = (1_000, 100_000)
    agreement_resample_count: int = 2_000
    crowd_coder_count: int = 5_000
    crowd_document_count: int = 5_000

    # interval_coverage and prevalence_coverage
    study_count: int = 1_000
    regression_sample_count: int = 200
    """The number of simulated samples from which each coverage is estimated."""
    students_per_study: tuple = (10, 30, 80)
    schools_per_study: tuple = (10, 25, 60)
    coverage_resample_count: int = 400
    seeded_study_count: int = 500
    students_per_seeded_study: tuple = (30, 80)
    seeds_per_study: tuple = (3, 5, 10)
    true_value_seed_count: int = 200
    """The number of simulated runs whose mean is taken as the true value."""

    # grouped_metrics
    real_row_limit: int | None = None
    """The number of leading rows that are used of each real frame, or ``None`` for all."""
    auc_resample_count: int = 500
    fairlearn_resample_count: int = 100
    bootstrap_student_count: int = 100_000
    bootstrap_resample_count: int = 1_000

    # option_overhead
    summary_row_count: int = 2_000_000
    rows_per_day: int = 10_000
    calibration_shape: tuple = (4_000_000, 9_000, 150_000)
    """The numbers of rows, items and students."""

    # loss
    batch_shape: tuple = (256, 200)
    """The numbers of students and steps."""

    # backends
    parquet_backends: tuple = ("lazy", "duckdb", "dask", "spark")
    parquet_row_counts: tuple = (10_000_000, 100_000_000)
    rows_per_file: int = 2_500_000
    parquet_repetitions: int = 3

    # complexity
    complexity_backends: tuple = ("pandas", "polars", "lazy", "duckdb", "dask", "spark")
    dimension_sizes: dict = field(default_factory=_DIMENSION_SIZES.copy)
    complexity_row_count: int = 100_000
    """The number of responses while another dimension varies."""
    complexity_document_count: int = 1_000
    """The number of documents while another dimension varies."""
    complexity_repetitions: int = 3
    allow_rejected_input: bool = True
    """Whether a ``ValueError``, as for a size above a documented limit, is only reported."""
    large_row_counts: tuple = (5_000_000, 50_000_000)

    # startup
    startup_repetitions: int = 10


FULL_SETTINGS = Settings()
SMOKE_SETTINGS = Settings(
    max_timing_rounds=0,
    isolate_measurements=False,
    memory_release_seconds=0,
    row_counts=(600,),
    threads_row_count=600,
    reply_counts=(10,),
    distinct_reply_count=5,
    reasoning_token_count=5,
    answer_counts=(100,),
    answer_lengths=(100, 1_000),
    document_counts=(500,),
    agreement_resample_count=100,
    crowd_coder_count=10,
    crowd_document_count=100,
    study_count=3,
    regression_sample_count=2,
    students_per_study=(10,),
    schools_per_study=(10,),
    coverage_resample_count=100,
    seeded_study_count=2,
    students_per_seeded_study=(30,),
    seeds_per_study=(2,),
    true_value_seed_count=2,
    real_row_limit=2_000,
    auc_resample_count=2,
    fairlearn_resample_count=2,
    bootstrap_student_count=100,
    bootstrap_resample_count=100,
    summary_row_count=10_000,
    rows_per_day=1_000,
    calibration_shape=(1_000, 20, 50),
    batch_shape=(8, 20),
    parquet_backends=("lazy", "duckdb"),
    parquet_row_counts=(2_000,),
    rows_per_file=1_000,
    parquet_repetitions=1,
    complexity_backends=("pandas", "polars", "lazy"),
    dimension_sizes=dict.fromkeys(_DIMENSION_SIZES, (6,)) | {"rows": (2_000,), "documents": (300,)},
    complexity_row_count=2_000,
    complexity_document_count=300,
    complexity_repetitions=1,
    allow_rejected_input=False,
    large_row_counts=(600, 1_000),
    startup_repetitions=1,
)


def load_settings(*, smoke, all_backends):
    """Return the settings of a run, with the ``BENCHMARK_*`` environment variables applied.

    ``all_backends`` restores the slow backends, which a smoke run otherwise omits.
    """
    settings = SMOKE_SETTINGS if smoke else FULL_SETTINGS
    if all_backends:
        settings = replace(
            settings,
            parquet_backends=FULL_SETTINGS.parquet_backends,
            complexity_backends=FULL_SETTINGS.complexity_backends,
        )
    return _apply_environment(settings)


def _apply_environment(settings):
    overrides = {}

    row_counts = tuple(map(int, os.environ.get("BENCHMARK_ROWS", "").split()))
    if row_counts:
        overrides["row_counts"] = row_counts
        overrides["parquet_row_counts"] = row_counts

    # Case names contain spaces and commas, so the separator is a semicolon.
    case_prefixes = os.environ.get("BENCHMARK_CASES")
    if case_prefixes:
        overrides["case_prefixes"] = tuple(case_prefixes.split(";"))

    backends = _read_choices("BENCHMARK_BACKENDS", FULL_SETTINGS.complexity_backends)
    if backends:
        overrides["complexity_backends"] = backends
        overrides["parquet_backends"] = tuple(
            backend for backend in backends if backend in FULL_SETTINGS.parquet_backends
        )

    dimensions = _read_choices("BENCHMARK_DIMENSIONS", settings.dimension_sizes)
    if dimensions:
        overrides["dimension_sizes"] = {name: settings.dimension_sizes[name] for name in dimensions}

    return replace(settings, **overrides)


def _read_choices(variable, choices):
    """Return the space-separated values of an environment variable, which must be ``choices``."""
    values = tuple(os.environ.get(variable, "").split())
    if not set(values) <= set(choices):
        raise SystemExit(f"{variable} must contain only {list(choices)}; got {list(values)}.")
    return values
