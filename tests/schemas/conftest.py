"""Fixtures that select a frame library and one of pandera's backends."""

import sys
import warnings

import pandera.config
import pytest

from tests.schemas.fixtures import LIBRARIES


@pytest.fixture(params=LIBRARIES)
def library(request):
    return request.param


def select_backend(use_narwhals_backend):
    with warnings.catch_warnings(), pytest.MonkeyPatch.context() as monkeypatch:
        # pandera imports Spark Connect. Without grpc, that import exits a process whose main module
        # has no file, such as a pytest-xdist worker.
        monkeypatch.setitem(sys.modules, "pyspark.sql.connect", None)
        warnings.filterwarnings("ignore", "Re-registered pandera backends")
        pandera.config.set_config(use_narwhals_backend=use_narwhals_backend)


@pytest.fixture(params=["native", "narwhals"])
def pandera_backend(request):
    """Select the backend as ``PANDERA_USE_NARWHALS_BACKEND`` does."""
    if request.param == "native":
        yield request.param
        return
    select_backend(use_narwhals_backend=True)
    yield request.param
    select_backend(use_narwhals_backend=False)
