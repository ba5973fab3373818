"""Tests of ``compare``."""

import numpy as np
from scipy import stats

import fig_frames as ff
from tests.fig.api.fixtures import BASELINE, MODELS, RESPONSES, filter_group
from tests.utils.assertions import to_approx
from tests.utils.frames import to_rows


def test_compare_matches_paired_t_test(make_frame):
    frame = make_frame(RESPONSES)

    table = ff.compare(frame, BASELINE, y_pred=MODELS, against="pred_item", by="is_late")

    for row in to_rows(table):
        group_responses = filter_group(row, ["is_late"])
        model = group_responses.fig.validation(BASELINE, y_pred=row["model"])
        reference = group_responses.fig.validation(BASELINE, y_pred=row["against"])
        t_test = stats.ttest_rel(model.fig_v_by_student, reference.fig_v_by_student)
        interval = t_test.confidence_interval()
        expected = {
            "diff": model.fig_v - reference.fig_v,
            "diff_low": interval.low,
            "diff_high": interval.high,
            "p_value": t_test.pvalue,
            "win_rate": np.mean(model.fig_v_by_student > reference.fig_v_by_student),
            "diff_pooled": model.fig_v_pooled - reference.fig_v_pooled,
        }
        actual = {name: row[name] for name in expected}
        assert actual == to_approx(expected)


def test_compare_against_baseline_by_default(make_frame):
    frame = make_frame(RESPONSES.fig.augment(BASELINE))
    validation = RESPONSES.fig.validation(BASELINE)

    table = ff.compare(frame, BASELINE, y_pred=["p_base", "y_pred"])

    base_rate_row, model_row = to_rows(table)
    assert base_rate_row["against"] == "baseline"
    assert base_rate_row["diff"] == 0
    assert base_rate_row["win_rate"] == 0.5
    assert base_rate_row["p_value"] is None
    assert model_row["diff"] == to_approx(validation.fig_v - validation.fig_v_baseline)
