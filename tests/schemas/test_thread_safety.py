"""Concurrent calls on one frame return the sequential results, and do not mutate the frame."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.schemas.fixtures import SUITES
from tests.utils.assertions import to_approx
from tests.utils.frames import to_dict

pytestmark = pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")

THREAD_COUNT = 4


@pytest.mark.parametrize("suite", SUITES.values(), ids=SUITES)
def test_public_functions_concurrent_calls(make_local_frame, suite):
    frame = make_local_frame(suite.data)

    def compute_table(function):
        return to_dict(function(frame))

    expected = [compute_table(function) for function in suite.functions]

    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        actual = list(pool.map(compute_table, suite.functions * THREAD_COUNT))

    assert actual == to_approx(expected * THREAD_COUNT)
    assert to_dict(frame) == suite.data
