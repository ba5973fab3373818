"""The gain, the long layout, metrics by student and by item, and ``"base_correlation"``."""

import numpy as np
import polars as pl
import pytest

import fig_frames as ff
from fig_frames._fig.metric_registry import METRICS
from tests.utils.assertions import assert_columns, assert_raises, assert_warns
from tests.utils.frames import to_dict, to_rows

TRAIN, RESPONSES = ff.datasets.simulate_responses(library="polars")
BASELINE = ff.baseline(TRAIN)
MODELS = ["y_pred", "p_true"]


@pytest.mark.parametrize("n_boot", [None, 50])
def test_summary_gain_equals_compare(make_frame, n_boot):
    options = {"y_pred": MODELS, "by": "skill", "n_boot": n_boot}
    differences = ff.compare(RESPONSES, BASELINE, **options).select("^diff.*$")

    table = ff.summary(make_frame(RESPONSES), BASELINE, **options)

    assert_columns(table, to_dict(differences.rename(lambda name: name.replace("diff", "gain"))))


def test_summary_long_layout(make_frame):
    options = {"y_pred": MODELS, "by": "skill", "metrics": ["auc", "ece"]}
    statistics = ["fig_v", "fig_v_baseline", "fig_v_pooled", "fig_v_pooled_baseline", "gain"]
    statistics += ["gain_pooled", "fig_c", "fig_c_pooled", "auc", "ece", "ece_floor"]
    expected = pl.DataFrame(
        {
            "skill": row["skill"],
            "model": row["model"],
            "metric": name,
            "estimate": row[name],
            "low": row.get(f"{name}_low"),
            "high": row.get(f"{name}_high"),
            "n": row["n"],
            "n_students": row["n_students"],
        }
        for row in to_rows(ff.summary(RESPONSES, BASELINE, **options))
        for name in statistics
    )

    table = ff.summary(make_frame(RESPONSES), BASELINE, layout="long", **options)

    assert list(table.columns) == expected.columns
    assert_columns(table, to_dict(expected))


def test_summary_invalid_layout_raises():
    with assert_raises(ValueError, "`layout`", "'tall'"):
        ff.summary(RESPONSES, BASELINE, layout="tall")


@pytest.mark.parametrize(
    ("function", "key"), [(ff.by_student, "student_id"), (ff.by_item, "item_id")]
)
@pytest.mark.parametrize("y_pred", ["y_pred", MODELS])
def test_breakdown_metrics_equal_summary(make_frame, function, key, y_pred):
    responses = RESPONSES.with_columns(entity=key, half=pl.col("position") % 2)
    options = {"y_pred": y_pred, "metrics": list(METRICS)}
    expected = ff.summary(responses, BASELINE, by=["half", "entity"], **options)

    table = function(make_frame(responses), BASELINE, by="half", **options)

    assert list(table.columns)[-len(METRICS) :] == list(METRICS)
    assert_columns(table, to_dict(expected.select(*METRICS)))


def test_base_correlation_matches_numpy(make_frame):
    rows = ff.augment(RESPONSES, BASELINE)
    students = rows["student_id"].unique()

    def compute_correlation(frame):
        return np.corrcoef(frame["y_pred"], frame["p_base"])[0, 1]

    jackknife = [compute_correlation(rows.remove(student_id=student)) for student in students]
    standard_error = np.std(jackknife) * np.sqrt(len(students) - 1)

    unlabeled = make_frame(RESPONSES.drop("y"))
    table = ff.summary(unlabeled, BASELINE, y=None, metrics="base_correlation", with_baseline=True)

    assert_columns(table, {"base_correlation": [compute_correlation(rows), 1.0]})
    model_row = to_rows(table)[0]
    width = model_row["base_correlation_high"] - model_row["base_correlation_low"]
    assert width == pytest.approx(2 * 2 * standard_error, rel=0.05)


def test_base_correlation_shuffled_or_constant_predictions():
    responses = RESPONSES.with_columns(shuffled=pl.col("y_pred").shuffle(0), constant=0.7)
    y_pred = ["y_pred", "shuffled", "constant"]

    table = ff.summary(responses, BASELINE, y=None, y_pred=y_pred, metrics="base_correlation")

    model, shuffled, constant = to_rows(table)
    assert model["fig_c_pooled"] == pytest.approx(shuffled["fig_c_pooled"])
    assert shuffled["base_correlation_low"] < 0 < shuffled["base_correlation_high"]
    assert model["base_correlation_low"] > 0.5
    assert constant["base_correlation"] is None


@pytest.mark.parametrize("metrics", [(), "base_correlation"])
def test_summary_unlabeled_reversed_predictions_warn(make_frame, metrics):
    responses = make_frame(RESPONSES.with_columns(p_wrong=1 - pl.col("y_pred")))

    with assert_warns(ff.ReversedPredictionWarning, "'p_wrong'") as records:
        ff.summary(responses, BASELINE, y=None, y_pred=["y_pred", "p_wrong"], metrics=metrics)

    assert sum(record.category is ff.ReversedPredictionWarning for record in records) == 1


def test_summary_unlabeled_long_format_reversed_model_warns():
    responses = RESPONSES.with_columns(p_wrong=1 - pl.col("y_pred"))
    long = responses.unpivot(
        ["y_pred", "p_wrong"], index=["student_id", "item_id"], variable_name="model"
    )

    with assert_warns(ff.ReversedPredictionWarning, "'p_wrong'"):
        ff.summary(long, BASELINE, y=None, y_pred="value", by="model")


def test_compare_groups_base_correlation_raises():
    with assert_raises(ValueError, "`metrics`", "'base_correlation'"):
        ff.compare_groups(RESPONSES, group="skill", metrics="base_correlation")
