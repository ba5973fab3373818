"""The scatter-add must equal ``np.add.at`` on both sides of its size thresholds."""

import numpy as np
import pytest

from fig_frames._columnar.scatter import ScatterAdder
from fig_frames._utils.parallel import MIN_ROWS_PER_THREAD

# One instance gets blocks whose lengths decrease and increase, as it reuses its buffers.
VALUE_COUNTS = [MIN_ROWS_PER_THREAD + 1, 0, 5, MIN_ROWS_PER_THREAD, MIN_ROWS_PER_THREAD + 2]
VALUE_GENERATORS = {
    "floats": lambda rng, count: rng.integers(-99, 99, count) / 8,
    "integers_above_float_precision": lambda rng, count: rng.integers(2**44, 2**45, count),
    "mask": lambda rng, count: rng.random(count) < 0.5,
    "strided": lambda rng, count: (rng.integers(99, size=2 * count) / 8)[::2],
    "ones": lambda rng, count: None,
}


@pytest.mark.parametrize("size", [1, 100, 3 * MIN_ROWS_PER_THREAD])
@pytest.mark.parametrize("kind", VALUE_GENERATORS)
def test_add_values_equals_numpy(kind, size):
    rng = np.random.default_rng(0)
    adder = ScatterAdder()
    actual = np.zeros(size, float if kind in ("floats", "strided") else np.int64)
    expected = actual.copy()

    for value_count in VALUE_COUNTS:
        indices = rng.integers(size, size=value_count)
        indices.flags.writeable = False
        values = VALUE_GENERATORS[kind](rng, value_count)
        adder.add_values(actual, indices, values)
        np.add.at(expected, indices, 1 if values is None else values)

    np.testing.assert_array_equal(actual, expected)
