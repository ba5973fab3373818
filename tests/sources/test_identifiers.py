"""Generated SQL quotes its identifiers, so an alias may be a reserved word."""

import numpy as np
import pytest

import fig_frames as ff
from fig_frames._contracts.constraints import GROUP, OUTCOME
from fig_frames._engine import GroupBy, LookupJoin, QueryPlan, aggregate_sum, execute_plan
from fig_frames._sources.dispatch import create_source
from tests.utils.assertions import assert_frames_equal

RESERVED_KEYWORDS_SETTING = "spark.sql.ansi.enforceReservedKeywords"
_, RESPONSES = ff.datasets.simulate_responses(30, 6, mean_length=8, library="polars")


@pytest.fixture(autouse=True)
def _enforce_reserved_keywords(make_frame):
    if make_frame.backend == "spark":
        make_frame.engine.conf.set(RESERVED_KEYWORDS_SETTING, "true")
    yield
    if make_frame.backend == "spark":
        make_frame.engine.conf.unset(RESERVED_KEYWORDS_SETTING)


@pytest.mark.engine
def test_execute_plan_reserved_aliases(make_frame):
    source = create_source(make_frame({"key": ["a", "b", "b"], "y": [1, 1, 0]}), "eval")
    columns = {
        "select": source.resolve_column("key", "by", GROUP),
        "from": source.resolve_column("y", "y", OUTCOME),
    }
    (groups,) = execute_plan(source, QueryPlan(columns, [GroupBy(["select"])]))
    lookup = LookupJoin(["select"], groups.key_list, {"order": np.array([10.0, 20.0, 0.0])})
    group_by = GroupBy(["select"], lambda row: {"table": aggregate_sum(row["order"] * row["from"])})

    (table,) = execute_plan(source, QueryPlan(columns, [group_by], lookups=[lookup]))

    assert table["table"].tolist() == [10.0, 20.0]


@pytest.mark.engine
@pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")
@pytest.mark.parametrize(
    "call",
    [
        pytest.param(lambda frame: ff.summary(frame, past="week"), id="time"),
        pytest.param(
            lambda frame: ff.compare_groups(frame, group="skill", metrics=["bias", "brier"]),
            id="group",
        ),
    ],
)
def test_reserved_alias_result(make_frame, call):
    assert_frames_equal(call(make_frame(RESPONSES)), call(RESPONSES))
