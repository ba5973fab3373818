"""The loss and ``FigV.update`` read no more from their device than ``validate_args`` needs."""

import pickle

import pytest

pytest.importorskip("torch", reason="requires the extra 'torch'")
pytest.importorskip("torchmetrics", reason="requires the extra 'torch'")

import torch
from torch.overrides import TorchFunctionMode

import fig_frames as ff
from fig_frames.torch import FigV, _metric, fig_c_loss, fig_v_loss
from tests.torch.fixtures import BASELINE, ITEM_IDS, MASK, STUDENT_IDS, Y_PRED, Y, to_tensors
from tests.utils.assertions import assert_contract_error, assert_warns, to_approx

ROW_IDS = torch.tensor(STUDENT_IDS[:, 0] % 3)
STUDENT_ID_CASES = {
    "per_row": ROW_IDS,
    "per_position": ROW_IDS[:, None] + torch.tensor(ITEM_IDS % 2),
    "list": ROW_IDS.tolist(),
}
BASELINES = {
    "dense_ids": BASELINE,
    "sparse_ids": ff.Baseline.from_arrays([1, 0, 1], [3, 4, 1 << 40]),
    "degenerate": ff.Baseline.from_arrays([1, 0, 1], [3, 4, 4], use_shrinkage=False),
}
parametrize_student_ids = pytest.mark.parametrize(
    "student_ids", STUDENT_ID_CASES.values(), ids=STUDENT_ID_CASES
)


class ReadCounter(TorchFunctionMode):
    """Count the calls that return a tensor's values to Python."""

    read_count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.read_count += function.__name__ in ("item", "tolist", "numpy", "__bool__", "__int__")
        return function(*args, **(kwargs or {}))


def create_batch(device="cpu"):
    y_pred, *others = (tensor.to(device) for tensor in to_tensors(Y_PRED, Y, ITEM_IDS, MASK))
    return y_pred.requires_grad_(), *others


@pytest.mark.parametrize("baseline", BASELINES.values(), ids=BASELINES)
@pytest.mark.parametrize("logits", [False, True])
@parametrize_student_ids
def test_loss_and_update_run_without_values(baseline, logits, student_ids):
    """A tensor on the meta device has no values, so any read or data-dependent shape raises."""
    y_pred, y, item_ids, mask = create_batch("meta")
    options = {"baseline": baseline, "logits": logits, "validate_args": False}
    metric = FigV(**options)

    loss = fig_v_loss(y_pred, y, item_ids, student_ids, mask=mask, **options)
    loss += fig_c_loss(y_pred, item_ids, mask=mask.float(), **options)
    loss.backward()
    for _ in range(3):
        metric.update(y_pred, y, item_ids, student_ids, mask)

    assert y_pred.grad.shape == Y_PRED.shape
    assert [block.device.type for block in metric.tables] == ["meta"] * 3


@pytest.mark.parametrize(("validate_args", "expected"), [(True, 1), (False, 0)])
def test_loss_and_update_read_count(validate_args, expected):
    y_pred, y, item_ids, mask = create_batch()
    metric = FigV(BASELINE, validate_args=validate_args)
    options = {"baseline": BASELINE, "mask": mask.int(), "validate_args": validate_args}

    with ReadCounter() as loss_counter:
        fig_v_loss(y_pred, y, item_ids, ROW_IDS, **options)
    with ReadCounter() as update_counter:
        metric.update(y_pred, y, item_ids, ROW_IDS, mask)

    assert (loss_counter.read_count, update_counter.read_count) == (expected, expected)


@parametrize_student_ids
@pytest.mark.parametrize("logits", [False, True])
def test_fig_v_loss_fullgraph_matches_eager(student_ids, logits):
    y_pred, y, item_ids, mask = create_batch()
    student_ids = torch.as_tensor(student_ids)

    def compute_loss(y_pred, baseline, validate_args):
        options = {"logits": logits, "mask": mask, "validate_args": validate_args}
        loss = fig_v_loss(y_pred, y, item_ids, student_ids, baseline=baseline, **options)
        return loss + fig_c_loss(y_pred, item_ids, baseline=BASELINE, **options)

    torch.compiler.reset()
    compute_compiled_loss = torch.compile(
        compute_loss, backend="aot_eager", fullgraph=torch.__version__ >= "2.13"
    )

    # The compiled function must not keep the first baseline, nor need an earlier eager call.
    for baseline in (BASELINE + BASELINE, ff.Baseline.from_arrays([1, 0, 1], [3, 4, 4])):
        actual = compute_compiled_loss(y_pred, baseline, False)
        expected = compute_loss(y_pred, baseline, True)
        torch.testing.assert_close(actual, expected)
        torch.testing.assert_close(
            torch.autograd.grad(actual, y_pred), torch.autograd.grad(expected, y_pred)
        )


def test_fig_v_loss_checks_shapes_without_validate_args():
    y_pred, y, item_ids, _ = create_batch()

    with assert_contract_error("contract", "`y_eval`"):
        fig_v_loss(y_pred, y[1:], item_ids, baseline=BASELINE, validate_args=False)


@pytest.mark.filterwarnings("ignore::fig_frames.FigWarning")
@pytest.mark.parametrize("limit_name", ["_MAX_BLOCK_COUNT", "_MAX_BLOCK_SLOTS"])
@pytest.mark.parametrize("baseline", BASELINES.values(), ids=BASELINES)
@parametrize_student_ids
def test_update_compacts_blocks(monkeypatch, limit_name, baseline, student_ids):
    monkeypatch.setattr(_metric, limit_name, 4)
    y_pred, y, item_ids, mask = create_batch()
    metric = FigV(baseline, validate_args=False)
    host_metric = FigV(baseline)
    string_ids = torch.as_tensor(student_ids).numpy().astype(str)
    state_sizes = []

    for batch_index in range(40):
        predictions = y_pred.detach() ** (1 + batch_index / 10)
        if batch_index == 4:
            # A transfer that is still in progress must not survive a reset.
            metric.reset()
            host_metric.reset()
        metric.update(predictions, y, item_ids, student_ids, mask)
        host_metric.update(predictions, y, item_ids, string_ids, mask)
        state_sizes.append(sum(tensor.nbytes for tensor in metric.tables))

    assert max(state_sizes[20:]) <= max(state_sizes[:20])
    expected = {name: score.item() for name, score in host_metric.compute().items()}
    for copy in (pickle.loads(pickle.dumps(metric)), metric):
        assert {name: score.item() for name, score in copy.compute().items()} == to_approx(expected)


@parametrize_student_ids
def test_compute_names_unseen_items_of_blocks(student_ids):
    y_pred, y, _, mask = create_batch()
    metric = FigV(BASELINE, validate_args=False)

    metric.update(y_pred, y, torch.where(mask, 777, 888), student_ids, mask)

    with assert_warns(ff.UnseenItemsWarning, "777") as records:
        metric.compute()
    assert not any("888" in str(record.message) for record in records)
