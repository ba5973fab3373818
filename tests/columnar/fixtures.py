"""Large integer columns whose patterns select each code path of the factorization."""

import numpy as np

from fig_frames._contracts.constraints import ID, ColumnSpec

ROW_COUNT = 150_000
ID_COLUMN = ColumnSpec("id", ID)

_RNG = np.random.default_rng(0)
_ROW_INDICES = np.arange(ROW_COUNT)
INTEGERS_BY_PATTERN = {
    "low_cardinality": _RNG.integers(3_000, size=ROW_COUNT),
    "skewed": _RNG.zipf(1.2, ROW_COUNT) % 10**6,
    "runs": _ROW_INDICES // 50,
    "two_runs_per_value": _ROW_INDICES % (ROW_COUNT // 2) // 50,
    "cycle": _ROW_INDICES // 3 % 7,
    "cycle_with_one_deviation": _ROW_INDICES // 3 % 7 + (_ROW_INDICES == ROW_COUNT - 9),
    "cycle_with_new_last_value": np.append(_ROW_INDICES[:-1] % 5, 5),
    "constant_until_last_rows": _ROW_INDICES // (ROW_COUNT - 2),
    "all_distinct": _RNG.permutation(ROW_COUNT),
}
