"""The definition of a benchmark case."""

from collections.abc import Callable
from typing import NamedTuple

import polars as pl


class Case(NamedTuple):
    """One call of fig_frames and its peers.

    The three ``run_*`` functions take the input frames and return a checksum of their result. All
    checksums must match.
    """

    name: str
    build_inputs: Callable
    """Maps a row count to the input frames, as eager polars frames."""
    run_fig_frames: Callable
    """Accepts pandas, polars and lazy frames."""
    run_pandas_peer: Callable | None
    run_polars_peer: Callable
    to_pandas: Callable = pl.DataFrame.to_pandas
    """Converts one input frame, outside the timed code."""
    supports_lazy: bool = True
    """Whether fig_frames does the same work for a lazy frame. If not, that is not timed."""
    scale_row_count: Callable | None = None
    """Maps a suite's row count to that of this case, if its input is never as large."""

    def get_row_count(self, suite_row_count):
        return self.scale_row_count(suite_row_count) if self.scale_row_count else suite_row_count
