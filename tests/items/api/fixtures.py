"""Small results frames that several test modules of this package share."""

import polars as pl

import fig_frames as ff
from tests.items.fixtures import build_results
from tests.utils.frames import to_polars

# In both frames, the last two requests are one with no probability on any label and a failed one.
BINARY_RESULTS = to_polars(
    build_results([1, 0], [0.8, 0.1], [0.3, 0.2], [0.1, 0.9], [0, 0], [None, None])
)
SCORED_RESULTS = to_polars(
    build_results("abc", [0.1, 0.3, 0.1], [0.4, 0.4, 0.2], [0, 0, 0], [None] * 3, item="rate")
)

YES_NO_RESULTS = to_polars(build_results(["no", "yes"], [0.2, 0.6], [0.9, 0.1], item="ask"))
MIXED_RESULTS = pl.concat([SCORED_RESULTS, YES_NO_RESULTS])
MIXED_INSTRUMENTS = {
    "rate": ff.Instrument(labels=list("abc"), scores=[1, 2, 4]),
    "ask": ff.Instrument(labels=["yes", "no"]),
}
