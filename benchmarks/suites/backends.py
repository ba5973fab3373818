"""``validation`` from Parquet files on each lazy backend, against a peer query on that backend."""

import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import polars as pl

import fig_frames as ff
from benchmarks.checksums import sum_fig_v_scores
from benchmarks.data import generate_responses
from benchmarks.memory import measure_memory, run_isolated
from benchmarks.peers.fig import scores_backends, scores_polars
from benchmarks.reporting import format_comparison, format_count, print_header, print_row
from benchmarks.sessions import create_dask_client, create_duckdb_connection, create_spark_session
from benchmarks.timing import time_interleaved


def write_parquet_files(directory, row_count, rows_per_file):
    """Write ``row_count`` rows each of ``responses`` and ``train``, and return their globs."""
    for file_index in range(row_count // rows_per_file):
        responses, train = generate_responses(
            rows_per_file, 13_000, 100_000, train_ratio=1, seed=file_index
        )
        for name, frame in (("responses", responses.drop("skill", "rival")), ("train", train)):
            (directory / name).mkdir(exist_ok=True)
            frame.write_parquet(directory / name / f"{file_index}.parquet")
    return {name: str(directory / name / "*.parquet") for name in ("responses", "train")}


@contextmanager
def _open_polars_scans(globs):
    frames = [pl.scan_parquet(glob) for glob in globs.values()]
    yield frames, partial(scores_polars.compute_fig_v, *frames)


@contextmanager
def _open_duckdb_relations(globs):
    with create_duckdb_connection() as connection:
        frames = [connection.read_parquet(glob).create_view(name) for name, glob in globs.items()]
        yield frames, partial(scores_backends.compute_fig_v_duckdb, connection)


@contextmanager
def _open_dask_frames(globs):
    import dask.dataframe as dd

    with create_dask_client():
        frames = [dd.read_parquet(glob) for glob in globs.values()]
        yield frames, partial(scores_backends.compute_fig_v_dask, *frames)


@contextmanager
def _open_spark_frames(globs):
    with create_spark_session() as session:
        frames = [session.read.parquet(glob) for glob in globs.values()]
        for name, frame in zip(globs, frames, strict=True):
            frame.createOrReplaceTempView(name)
        yield frames, partial(scores_backends.compute_fig_v_spark, session)


# Each context manager yields the eval and train frames, and the peer.
READERS = {
    "lazy": _open_polars_scans,
    "duckdb": _open_duckdb_relations,
    "dask": _open_dask_frames,
    "spark": _open_spark_frames,
}


def _time_backend(backend, globs, settings):
    """Return the minimum seconds of fig_frames and of the peer."""
    with READERS[backend](globs) as (frames, run_peer):
        contenders = {
            "fig_frames": lambda: sum_fig_v_scores(ff.validation(*frames)),
            "peer": run_peer,
        }
        # The first repetition warms up the workers and the JVM.
        timings = [
            time_interleaved(contenders, settings, round_count=2)
            for _ in range(settings.parquet_repetitions)
        ]
    seconds = min(timing["fig_frames"] for timing in timings)
    peer_seconds = min(timing["peer"] for timing in timings)
    return seconds, peer_seconds


def _measure_scan_memory(globs, settings):
    with _open_polars_scans(globs) as (frames, _):
        usage = measure_memory(partial(ff.validation, *frames), settings.memory_release_seconds)
    return usage.peak_mb


def run_suite(settings):
    title = "FIG-V from Parquet: milliseconds"
    print_header(title, "Eval and train rows", "Backend", "Ours", "Peer", "Speedup", "Peak MB")
    for row_count in settings.parquet_row_counts:
        with tempfile.TemporaryDirectory() as directory:
            globs = write_parquet_files(Path(directory), row_count, settings.rows_per_file)
            for backend in settings.parquet_backends:
                timings = run_isolated(settings, _time_backend, backend, globs, settings)
                memory_cell = ""
                if backend == "lazy":
                    peak_mb = run_isolated(settings, _measure_scan_memory, globs, settings)
                    memory_cell = f"{peak_mb:.0f}"
                print_row(
                    format_count(row_count), backend, *format_comparison(*timings), memory_cell
                )
