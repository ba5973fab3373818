import pytest

from fig_frames._columnar import factorize
from fig_frames._utils import parallel
from tests.columnar.fixtures import ROW_COUNT


@pytest.fixture
def reduced_thresholds(monkeypatch):
    """Make a column of ``ROW_COUNT`` rows use the hash table, and several blocks and threads."""
    monkeypatch.setattr(factorize, "MIN_ROWS_FOR_HASH_TABLE", 1 << 12)
    monkeypatch.setattr(parallel, "MIN_ROWS_PER_THREAD", ROW_COUNT // 3)
    monkeypatch.setattr(parallel, "BLOCK_ROWS", ROW_COUNT // 11)
