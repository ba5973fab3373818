"""Pytest hooks, and the fixtures that run each test on every backend."""

import gc
import os

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("tests.utils.assertions")

from tests.utils import clusters, selection  # noqa: E402
from tests.utils.frame_factory import BACKEND_BY_VARIANT, FrameFactory  # noqa: E402
from tests.utils.frames import CONVERTERS, LOCAL_BACKENDS  # noqa: E402

os.environ.setdefault("MPLBACKEND", "Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("brief", settings.get_profile("seeded"), max_examples=10)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail every test that would skip")
    parser.addoption("--subset", choices=selection.SUBSETS, help="see tests/utils/selection.py")


def pytest_configure(config):
    # In pyproject.toml, this filter would import the package before coverage starts.
    config.addinivalue_line("filterwarnings", "error::fig_frames.FigWarning")


def pytest_xdist_auto_num_workers(config):
    """Run named files in this process, which starts faster, and the whole suite in workers."""
    return 0 if config.getoption("file_or_dir") else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    subset = config.getoption("--subset")
    if subset is None:
        subset = "all" if config.getoption("file_or_dir") else "default"
    items[:] = selection.SUBSETS[subset](items)
    for test in items:
        cluster_backend = selection.get_cluster_backend(test)
        # One worker runs all the tests of a group, so each cluster starts once.
        test.add_marker(pytest.mark.xdist_group(cluster_backend or test.path.stem))


def pytest_collection_finish():
    # Exclude the imported libraries and the collected tests from garbage collection.
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _convert_skip_to_failure((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _convert_skip_to_failure((yield), collector.config)


def _convert_skip_to_failure(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"Skipped under --no-skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def duckdb_engine():
    duckdb = pytest.importorskip("duckdb", reason="requires the extra 'duckdb'")
    # A non-default connection exposes any attempt to join relations of two connections.
    with duckdb.connect() as connection:
        connection.sql("SET TimeZone = 'UTC'")
        yield connection


@pytest.fixture(scope="session")
def dask_engine():
    pytest.importorskip("distributed", reason="requires the extra 'dask'")
    import fig_frames.dask  # noqa: F401

    with clusters.start_dask_client() as client:
        yield client


@pytest.fixture(scope="session")
def spark_engine(tmp_path_factory):
    pytest.importorskip("pyspark.sql", reason="requires the extra 'spark', and Java 17")
    with clusters.start_spark_session(tmp_path_factory.mktemp("warehouse")) as session:
        yield session


@pytest.fixture(autouse=True)
def _apply_default_spark_plans_marker(request):
    has_marker = request.node.get_closest_marker("default_spark_plans") is not None
    if has_marker and selection.get_cluster_backend(request.node) == "spark":
        with clusters.use_default_plan_config(request.getfixturevalue("spark_engine")):
            yield
    else:
        yield


@pytest.fixture(params=[*CONVERTERS, *BACKEND_BY_VARIANT])
def make_frame(request, monkeypatch):
    """Return a ``FrameFactory`` for each backend."""
    return FrameFactory(request, monkeypatch)


@pytest.fixture(params=[*LOCAL_BACKENDS, *BACKEND_BY_VARIANT])
def make_local_frame(request, monkeypatch):
    """Return a ``FrameFactory`` for each backend that has accessors and a row order."""
    return FrameFactory(request, monkeypatch)
