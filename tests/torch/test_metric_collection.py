"""``FigV`` as a member of a ``torchmetrics.MetricCollection``."""

import pytest

pytest.importorskip("torch", reason="requires the extra 'torch'")
pytest.importorskip("torchmetrics", reason="requires the extra 'torch'")

import torch
from torchmetrics import MetricCollection
from torchmetrics.classification import BinaryAUROC

from fig_frames.torch import FigV
from tests.torch.metric_fixtures import (
    BASELINE,
    RESPONSES,
    TRAIN,
    compute_expected_scores,
    split_responses,
    to_batch,
    to_floats,
)
from tests.utils.assertions import to_approx


def test_collection_padded_chunks_of_logits():
    columns = ["y_pred", "y", "item_id"]
    wide_frame = RESPONSES.pivot(index="student_id", columns="position", values=columns)
    student_ids = wide_frame.index
    # Each tensor has the shape (student, time), and is padded with NaN.
    y_pred, y, item_ids = (torch.tensor(wide_frame[name].to_numpy()) for name in columns)
    collection = MetricCollection([FigV(BASELINE, logits=True)])

    # The first batch is fully masked.
    collection(y_pred, y, item_ids, student_ids, mask=y > 1)
    chunks = [tensor.split(7, dim=1) for tensor in (y_pred, y, item_ids)]
    for y_pred_chunk, y_chunk, item_id_chunk in zip(*chunks, strict=True):
        mask = y_chunk >= 0
        collection.update(y_pred_chunk.logit(), y_chunk, item_id_chunk, student_ids, mask=mask)

    assert to_floats(collection.compute()) == compute_expected_scores(RESPONSES)


@pytest.mark.parametrize("is_first_batch_masked", [False, True], ids=["unmasked", "masked"])
def test_collection_baselines_equal_on_first_batch(is_first_batch_masked):
    # A collection merges the metrics whose states are equal after the first batch. These two
    # baselines have the same rate for the only item of that batch.
    first_item_id = RESPONSES["item_id"][0]
    other_outcomes = TRAIN["y"].where(TRAIN["item_id"] == first_item_id, 1)
    other_baseline = TRAIN.assign(y=other_outcomes).fig.baseline(shrink_to="half")
    collection = MetricCollection({"a": FigV(BASELINE), "b": FigV(other_baseline)})
    is_first_item = RESPONSES["item_id"] == first_item_id
    first_frame = RESPONSES[is_first_item]
    second_frame = RESPONSES[~is_first_item]

    collection.update(*to_batch(first_frame), mask=[not is_first_batch_masked] * len(first_frame))
    collection.update(*to_batch(second_frame))
    actual = to_floats(collection.compute())

    scored_frame = second_frame if is_first_batch_masked else RESPONSES
    expected_a = scored_frame.fig.summary(BASELINE)["fig_v"][0]
    expected_b = scored_frame.fig.summary(other_baseline)["fig_v"][0]
    assert actual["a_fig_v"] == to_approx(expected_a)
    assert actual["b_fig_v"] == to_approx(expected_b)
    assert abs(expected_a - expected_b) > 0.01


def test_collection_with_other_metric_and_clone():
    collection = MetricCollection([FigV(BASELINE), BinaryAUROC()], prefix="val_")
    frames = split_responses(3)
    clones = []

    for frame in frames:
        y_pred, y, item_ids, student_ids = to_batch(frame)
        collection.update(y_pred, y, item_id=item_ids, student_id=student_ids)
        clones.append(collection.clone())

    auc = RESPONSES.fig.summary(BASELINE, metrics="auc")["auc"][0]
    expected = compute_expected_scores(RESPONSES) | {"BinaryAUROC": to_approx(auc, 1e-6)}
    prefixed_expected = {f"val_{name}": score for name, score in expected.items()}
    assert to_floats(collection.compute()) == prefixed_expected
    assert to_floats(clones[0]["FigV"].compute()) == compute_expected_scores(frames[0])
