"""A ``GroupBy`` with ``where`` aggregates only the matching rows, however few they are."""

import numpy as np
import polars as pl
import pytest

from fig_frames._contracts.constraints import FINITE, ID, ColumnSpec
from fig_frames._engine import GroupBy, QueryPlan, aggregate_sum, execute_plan
from fig_frames._sources.dispatch import create_source

pytestmark = pytest.mark.engine

# The keys have too many combinations for a dense encoding, and the names are in descending order.
ROWS = pl.DataFrame({"value": np.arange(300.0)}).with_columns(
    name=pl.format("name {}", 999 - pl.int_range(pl.len()) % 100),
    number=pl.int_range(pl.len()) % 150,
    parity=pl.int_range(pl.len()) % 2,
)
KEYS = ["name", "number", "parity"]
COLUMNS = {"value": ColumnSpec("value", FINITE)} | {key: ColumnSpec(key, ID) for key in KEYS}


@pytest.mark.parametrize("match_count", [0, 1, 40, 300])
def test_execute_plan_where(make_frame, match_count):
    group_by = GroupBy(
        KEYS,
        lambda row: {"total": aggregate_sum(row["value"])},
        where=lambda row: row["value"] < match_count,
    )

    (table,) = execute_plan(create_source(make_frame(ROWS), "eval"), QueryPlan(COLUMNS, [group_by]))

    actual = zip(*(key.to_list() for key in table.key_list), table["total"], strict=True)
    expected = ROWS.head(match_count).group_by(KEYS).agg(pl.sum("value")).sort(KEYS)
    assert list(actual) == expected.rows()
