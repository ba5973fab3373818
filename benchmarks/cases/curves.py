"""Cases of ``curve``, over a discrete column and over a continuous one."""

from functools import partial

import numpy as np

from benchmarks.cases.case import Case
from benchmarks.data import generate_response_log
from benchmarks.peers.fig import curves


def _generate_log_with_times(row_count):
    responses, train = generate_response_log(row_count)
    rng = np.random.default_rng(1)
    steps = rng.integers(40, size=row_count)
    times = rng.random(row_count)
    return responses.with_columns(step=steps, time=times), train


def _create_case(name, x):
    return Case(
        name,
        _generate_log_with_times,
        lambda responses, train: responses.fig.curve(train, x=x)["gain_pooled_low"].sum(),
        partial(curves.compute_curve_pandas, x=x),
        partial(curves.compute_curve_polars, x=x),
    )


CASES = [_create_case("curve by step", "step"), _create_case("curve by a continuous x", "time")]
