"""The state, errors and warnings of a single ``FigV`` metric."""

import io
import math
import pickle
import re

import pytest

pytest.importorskip("torch", reason="requires the extra 'torch'")
pytest.importorskip("torchmetrics", reason="requires the extra 'torch'")

import torch

import fig_frames as ff
from fig_frames.torch import FigV, fig_c_loss, fig_v_loss
from tests.torch.metric_fixtures import (
    BASELINE,
    ID_CONVERTERS,
    RESPONSES,
    compute_expected_scores,
    split_responses,
    to_batch,
    to_floats,
)
from tests.utils.assertions import (
    assert_contract_error,
    assert_mentions,
    assert_raises,
    assert_warns,
    to_approx,
)

parametrize_method = pytest.mark.parametrize("method_name", ["update", "forward"])


@pytest.mark.parametrize("id_type", ID_CONVERTERS)
def test_compute_shuffled_batches_then_reset(id_type):
    metric = FigV(BASELINE)

    for batch_index, frame in enumerate(split_responses(12)):
        batch = to_batch(frame, id_type)
        if batch_index % 3 == 0:
            assert to_floats(metric(*batch)) == compute_expected_scores(frame)
        else:
            metric.update(*batch)
        # Neither a cast nor pickling may change the state.
        metric = pickle.loads(pickle.dumps(metric.half()))
    assert to_floats(metric.compute()) == compute_expected_scores(RESPONSES)

    metric.reset()
    metric.update(*to_batch(RESPONSES[:50], id_type))
    assert to_floats(metric.compute()) == compute_expected_scores(RESPONSES[:50])


@parametrize_method
def test_state_size_bounded_by_student_count(method_name):
    metric = FigV(BASELINE)
    state_sizes = []

    for frame in [RESPONSES, *split_responses(10) * 6]:
        getattr(metric, method_name)(*to_batch(frame))
        state_sizes.append(sum(table.nbytes for table in metric.metric_state["tables"]))

    assert max(state_sizes) <= 2 * state_sizes[0]


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64], ids=str)
def test_set_dtype_affects_only_result(dtype):
    metric = FigV(BASELINE)
    first_frame, second_frame = split_responses(2)
    metric.update(*to_batch(first_frame))

    metric = metric.set_dtype(dtype)
    assert metric.compute()["fig_v"].dtype == dtype

    metric.to(torch.bfloat16).update(*to_batch(second_frame))
    expected = torch.tensor(RESPONSES.fig.validation(BASELINE).fig_v, dtype=dtype)
    torch.testing.assert_close(metric.compute()["fig_v"], expected)


@pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")
@pytest.mark.parametrize("logit", [0.0, 1e-9, -3.0, 20.0, -40.0, 800.0, -1e30])
@pytest.mark.parametrize("outcome", [0, 1])
def test_compute_matches_losses_for_extreme_logits(logit, outcome):
    """``FigV`` has its own formula for logits, which needs no gradient."""
    logits = torch.tensor([[logit]], dtype=torch.float64)
    options = {"baseline": BASELINE, "logits": True}
    metric = FigV(**options)

    scores = metric(logits, [[outcome]], [[3]], [1])

    expected_fig_v = -fig_v_loss(logits, [[outcome]], [[3]], **options)
    expected_fig_c = -fig_c_loss(logits, [[3]], **options)
    assert scores["fig_v"].item() == to_approx(expected_fig_v.item())
    assert scores["fig_c"].item() == to_approx(expected_fig_c.item())


def test_state_dict_empty_by_default():
    metric = FigV(BASELINE)

    metric.update(*to_batch(RESPONSES))

    assert not metric.state_dict()


def test_load_state_dict_and_merge_state():
    first_frame, second_frame, third_frame = split_responses(3)
    saved_metric = FigV(BASELINE)
    saved_metric.update(*to_batch(first_frame))
    saved_metric.persistent(True)
    checkpoint = io.BytesIO()
    torch.save(saved_metric.state_dict(), checkpoint)
    checkpoint.seek(0)
    other_metric = FigV(BASELINE)
    other_metric.update(*to_batch(second_frame))

    metric = FigV(BASELINE)
    metric.load_state_dict(torch.load(checkpoint, weights_only=True))
    metric.merge_state(other_metric)
    metric.update(*to_batch(third_frame))

    assert to_floats(metric.compute()) == compute_expected_scores(RESPONSES)


def test_update_requires_student_ids():
    metric = FigV(BASELINE)
    metric.update([0.5], [1], [3], [1])

    with assert_raises(ValueError, "FigV", "student_id"):
        metric.update([0.5], [1], [3], None)


def test_update_student_id_dtype_changes_between_batches():
    metric = FigV(BASELINE)
    metric.update([0.5], [1], [3], [1])

    with assert_contract_error("contract", "student_id", "batch"):
        metric.update([0.5], [1], [3], ["a"])


@parametrize_method
def test_state_preserved_after_invalid_batch(method_name):
    metric = FigV(BASELINE)
    metric.update(*to_batch(RESPONSES))

    with assert_contract_error("binary_outcome", "7"):
        getattr(metric, method_name)([0.5], [7], [3], [1])

    assert to_floats(metric.compute()) == compute_expected_scores(RESPONSES)


def test_forward_defers_warnings_to_compute():
    baseline = ff.Baseline.from_arrays([1, 1, 1, 0], [7, 7, 8, 8], use_shrinkage=False)
    metric = FigV(baseline)

    # The test configuration turns any FigWarning from these two batches into an error.
    batch_scores = metric([0.9], [1], [7], ["a"])
    metric([0.0, 0.5], [1, 1], [8, 99], ["b", "b"])
    with assert_warns(ff.FigWarning) as records:
        metric.compute()

    assert math.isnan(batch_scores["fig_v"])
    assert [record.category for record in records] == [
        ff.UndefinedFigWarning,
        ff.UnseenItemsWarning,
        ff.ExtremePredictionWarning,
    ]
    for record, fragment in zip(records, ["1 student", "99", "1 row"], strict=True):
        assert_mentions(record.message, fragment)
        assert record.filename == __file__


@parametrize_method
def test_compute_lists_only_unseen_items_of_current_epoch(method_name):
    metric = FigV(BASELINE)

    for unseen_item_id in (901, 902):
        for item_id in (3, unseen_item_id, 3):
            getattr(metric, method_name)([0.5], [1], [item_id], ["a"])
        with assert_warns(ff.UnseenItemsWarning) as records:
            metric.compute()
        metric.reset()

        integer_lists = re.findall(r"\d+(?:, \d+)*", str(records[0].message))
        assert str(unseen_item_id) in integer_lists


def test_compute_warns_of_probabilities_passed_as_logits():
    y_pred, y, item_ids, student_ids = to_batch(RESPONSES)
    metric = FigV(BASELINE, logits=True)

    # Constant zeros are plausible logits, so they do not warn.
    metric(y_pred * 0, y, item_ids, student_ids)
    metric.compute()

    # Masked values outside [0, 1] do not suppress the warning.
    mask = y == 1
    metric(torch.where(mask, y_pred, -100), y, item_ids, student_ids, mask=mask)
    with assert_warns(ff.FigWarning, "logits=False"):
        metric.compute()

    # One unmasked value outside [0, 1] does.
    metric([-0.1], [0], [3], [1])
    metric.compute()


def test_forward_with_dist_sync_on_step_keeps_all_batches():
    baseline = ff.Baseline.from_arrays([1, 1, 1, 0], [7, 7, 8, 8])
    actual = FigV(baseline, dist_sync_on_step=True)
    expected = FigV(baseline)

    for student_id, prediction in enumerate([0.9, 0.6, 0.3]):
        batch = list(map(torch.tensor, ([[prediction]], [[1]], [[7]], [student_id])))
        actual(*batch)
        expected.update(*batch)

    torch.testing.assert_close(actual.compute(), expected.compute())
