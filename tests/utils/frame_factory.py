"""The object behind the fixtures ``make_frame`` and ``make_local_frame``."""

from fig_frames._columnar import factorize
from fig_frames._engine import accumulator
from fig_frames._sources.partitioned import PolarsLazySource
from fig_frames._utils import parallel
from tests.utils.frames import CONVERTERS, to_polars

# Each variant runs a backend with reduced sizes, so that small frames use the code paths of large
# ones: "batches" is scanned in several batches, and "threads" in several blocks and threads.
BACKEND_BY_VARIANT = {"batches": "lazy", "threads": "polars"}
EXTERNAL_BACKENDS = ("duckdb", "dask", "spark")


def reduce_block_sizes(monkeypatch):
    """Reduce the size thresholds, so that a few rows use blocks, threads and the hash table."""
    monkeypatch.setattr(parallel, "BLOCK_ROWS", 3)
    monkeypatch.setattr(parallel, "MIN_ROWS_PER_THREAD", 2)
    monkeypatch.setattr(parallel, "get_thread_count", lambda: 3)
    monkeypatch.setattr(accumulator, "_RUN_PROBE_ROWS", 2)
    monkeypatch.setattr(factorize, "MIN_ROWS_FOR_HASH_TABLE", 8)
    monkeypatch.setattr(factorize, "MIN_ROWS_FOR_PATTERNS", 4)
    monkeypatch.setattr(factorize, "_PROBE_ROWS", 4)


class FrameFactory:
    """Convert a dict of columns, or a polars frame, to the frame type of one backend.

    Attributes
    ----------
    backend : str
        A key of ``CONVERTERS``.
    engine : object or None
        The connection, client or session of an external backend.
    library : {"pandas", "polars"}
        The library of the result tables for this backend.
    has_row_order : bool
        Whether the backend preserves the order of the rows.
    """

    def __init__(self, request, monkeypatch):
        self._variant = request.param
        self._monkeypatch = monkeypatch
        self._max_row_count = 0
        self.backend = BACKEND_BY_VARIANT.get(request.param, request.param)
        is_external = self.backend in EXTERNAL_BACKENDS
        self.engine = request.getfixturevalue(f"{self.backend}_engine") if is_external else None
        self.library = "pandas" if self.backend in ("pandas", "dask") else "polars"
        self.has_row_order = not is_external

    def __call__(self, data):
        self._max_row_count = max(self._max_row_count, len(to_polars(data)))
        if self._variant == "batches":
            self._monkeypatch.setattr(PolarsLazySource, "batch_cell_count", self._max_row_count)
        if self._variant == "threads":
            reduce_block_sizes(self._monkeypatch)
            self._monkeypatch.setattr(parallel, "BLOCK_ROWS", max(self._max_row_count // 7, 1))
        return CONVERTERS[self.backend](data, self.engine)
