"""Command line: ``python -m benchmarks [--smoke] [suite ...]`` prints Markdown tables."""

import argparse
import importlib
import os
import platform
import warnings
from importlib.metadata import version

import polars as pl

import fig_frames as ff
from benchmarks.settings import load_settings

SUITES = [
    "fig_v",
    "threads",
    "public_api",
    "replies",
    "coding",
    "prevalence_coverage",
    "regression",
    "interval_coverage",
    "shapes",
    "grouped_metrics",
    "option_overhead",
    "loss",
    "cuda",
    "backends",
    "complexity",
    "startup",
]
_MODULE_BY_SUITE = {"loss": "torch.loss", "cuda": "torch.cuda"}


def parse_arguments():
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks", description="Time fig_frames and its peers in the same run."
    )
    parser.add_argument(
        "suites", nargs="*", metavar="suite", help=f"{', '.join(SUITES)} (default: all)"
    )
    parser.add_argument(
        "--smoke",
        action="store_true",
        help="run each case once on small input, to check that it works and matches its peers; "
        "name a suite to include its slow backends, such as Spark and Dask",
    )
    arguments = parser.parse_args()
    unknown_suites = sorted(set(arguments.suites) - set(SUITES))
    if unknown_suites:
        parser.error(f"unknown suites: {unknown_suites}; expected any of {SUITES}")
    return arguments


def print_environment():
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "pandas", "polars"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {libraries}")
    print(f"Threads: {pl.thread_pool_size()} (POLARS_MAX_THREADS limits fig_frames and Polars)")
    print(f"fig_frames {ff.__version__}")


def main():
    arguments = parse_arguments()
    settings = load_settings(smoke=arguments.smoke, all_backends=bool(arguments.suites))
    warnings.simplefilter("ignore", UserWarning)
    print_environment()
    for name in arguments.suites or SUITES:
        # Imported on demand, so that a suite requires only its own peer libraries.
        suite = importlib.import_module(f"benchmarks.suites.{_MODULE_BY_SUITE.get(name, name)}")
        suite.run_suite(settings)


if __name__ == "__main__":
    main()
