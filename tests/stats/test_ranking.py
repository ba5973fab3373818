"""Tests of the sort by group and prediction, which AUC and isotonic regression use."""

from itertools import pairwise

import numpy as np
import pytest

from fig_frames._stats.ranking import sort_within_groups


@pytest.mark.parametrize("group_count", [1, 3, 150])
@pytest.mark.parametrize("seed", range(3))
def test_rank_rows_distinguishes_adjacent_floats(group_count, seed):
    rng = np.random.default_rng(seed)
    base_values = rng.choice([0.0, -0.0, 1e-300, 1e-20, 0.25, 1 - 1e-15, 1.0], 400)
    predictions = np.where(rng.random(400) < 0.5, base_values, np.nextafter(base_values, 0.5))
    predictions[:50] = rng.random(50)
    group_indices = rng.permutation(400) % group_count
    expected_keys = sorted(zip(group_indices, predictions, strict=True))
    differs_from_previous = [current != previous for previous, current in pairwise(expected_keys)]

    actual = sort_within_groups(predictions, group_indices if group_count > 1 else None)

    actual_keys = list(zip(group_indices[actual.order], predictions[actual.order], strict=True))
    assert actual_keys == expected_keys
    assert actual.is_run_start.tolist() == [True, *differs_from_previous]
