"""A torchmetrics metric that accumulates FIG over batches and processes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torchmetrics import Metric

from fig_frames._contracts.parameter_validation import validate_boolean, validate_eps
from fig_frames._engine import AggregateTable
from fig_frames._fig.baseline.model import Baseline, get_item_counts
from fig_frames._fig.diagnostics.predictions import (
    warn_if_extreme_predictions,
    warn_if_score_implausible,
)
from fig_frames._fig.diagnostics.unseen_items import warn_if_many_unseen
from fig_frames._fig.fig_scores import FigScores
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames.torch._batch import Batch, TensorLike, disable_compilation, get_compute_dtype
from fig_frames.torch._batch_scores import BatchScores, get_sum_aliases
from fig_frames.torch._device_baseline import validate_baseline
from fig_frames.torch._metric_state import (
    BlockTransfer,
    build_block,
    merge_streams,
    serialize_block,
    serialize_table,
)
from fig_frames.torch._results import warn_if_logits_are_probabilities

_LOSS_ALIAS_BY_SCORE = {"fig_v": "bce", "fig_c": "h_pred"}
_MAX_BLOCK_COUNT = 256
_MAX_BLOCK_SLOTS = 1 << 16
"""The blocks are copied to the host when their count or their total size reaches its limit."""


class FigV(Metric):
    """Accumulate the FIG-V and FIG-C of an epoch.

    The responses of a student are combined across all rows, batches and processes, so each student
    is counted once.

    Parameters
    ----------
    baseline
        A fitted :class:`fig_frames.Baseline` with one key column.
    logits
        Whether the predictions are logits.
    eps
        As in :func:`fig_frames.validation`. It does not clip logits.
    validate_args
        Whether ``update`` checks the values of its tensors, which waits for the device once. With
        False and integer IDs, it never waits. Shapes are always checked.
    **kwargs
        Passed to ``torchmetrics.Metric``.

    Examples
    --------
    >>> metric = FigV(Baseline.from_arrays(y=[1, 1, 0], item_id=[7, 7, 8]))
    >>> metric.update([0.8], [1], item_id=[7], student_id=["a"])
    >>> metric.update([0.3], [0], item_id=[8], student_id=["a"])
    >>> round(metric.compute()["fig_v"].item(), 3)
    0.557
    """

    __module__ = "fig_frames.torch"  # The import path in pickles.

    is_differentiable = False
    higher_is_better = True
    full_state_update = False

    tables: list[Tensor] | Tensor
    """The streams and blocks of ``_metric_state``."""
    validate_args = True
    _transfer: BlockTransfer | None = None
    _fill_ratio = 0.0
    """The proportion of the limits that the blocks since the last transfer have used."""

    def __init__(
        self,
        baseline: Baseline,
        logits: bool = False,
        *,
        eps: float = DEFAULT_EPS,
        validate_args: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.baseline = validate_baseline(baseline)
        self.logits = validate_boolean("logits", logits)
        self.eps = validate_eps(eps)
        self.validate_args = validate_boolean("validate_args", validate_args)
        self._is_one_batch = False  # True during `forward`, to suppress warnings.
        self._result_type: torch.dtype | None = None
        # A MetricCollection updates only one of the metrics whose states are equal after the first
        # batch. Different baselines can give equal sums on that batch, so add a NaN state, which
        # never compares equal.
        self.add_state("unshared", torch.tensor(torch.nan, dtype=torch.float32), "max")
        self.add_state("tables", [], dist_reduce_fx="cat")

    @disable_compilation
    def update(
        self,
        y_pred: TensorLike,
        y: TensorLike,
        item_id: TensorLike,
        student_id: TensorLike,
        mask: TensorLike | None = None,
    ) -> None:
        """Add a batch, in the format of :func:`fig_v_loss`.

        ``student_id`` has one ID per position or per row.
        """
        if student_id is None or y is None:
            raise ValueError(
                "FigV requires `y` and `student_id`; neither may be None. `student_id` identifies "
                "a student's rows across batches."
            )
        batch = Batch(y_pred, mask, self.logits, allow_1d=True, validate_args=self.validate_args)
        scores = BatchScores(batch, y, item_id, student_id, self.baseline, self.eps)
        block = build_block(scores)
        if block is None:
            table = scores.to_aggregate_table()
            unseen_examples = scores.get_unseen_examples() if table.sum_column("n_unseen") else []
            self._append_stream(serialize_table(table, unseen_examples))
        else:
            self._append_block(block)

    def _get_tensors(self, ndim: int) -> list[Tensor]:
        """Return the non-empty streams if ``ndim`` is 1, or the blocks if it is 2."""
        # While the processes are synchronized, the state is one concatenated tensor.
        tensors = [self.tables] if isinstance(self.tables, Tensor) else self.tables
        return [tensor for tensor in tensors if tensor.ndim == ndim and tensor.numel()]

    def _append_stream(self, stream: Tensor) -> None:
        """Append ``stream`` to ``tables``, and merge until each is over twice the size of the next.

        This keeps memory proportional to the student count, at a low amortized cost.
        """
        streams = self._get_tensors(ndim=1)
        while streams and len(streams[-1]) <= 2 * len(stream):
            stream = serialize_table(*merge_streams([streams.pop(), stream]))
        self.tables = [*streams, stream, *self._get_tensors(ndim=2)]

    def _append_block(self, block: Tensor) -> None:
        """Append ``block`` to ``tables``, and convert older blocks without waiting for a device.

        A block stays in ``tables`` until its copy has reached the host, so the state is always
        complete.
        """
        transfer = self._transfer
        if transfer is not None and transfer.is_complete():
            self._transfer = None
            remaining_tensors = [tensor for tensor in self.tables if tensor is not transfer.block]
            # A reset or a synchronous conversion may have removed the block already.
            if len(remaining_tensors) < len(self.tables):
                self._append_stream(self._serialize_block(transfer.host_block))
                self.tables = [tensor for tensor in self.tables if tensor is not transfer.block]

        self.tables = [*self.tables, block]
        self._fill_ratio += max(1 / _MAX_BLOCK_COUNT, block.shape[1] / _MAX_BLOCK_SLOTS)
        if self._fill_ratio >= 1 and self._transfer is None:
            self._fill_ratio = 0.0
            blocks = self._get_tensors(ndim=2)
            merged_block = torch.cat([tensor.to(block.device) for tensor in blocks], dim=1)
            self._transfer = BlockTransfer(merged_block)
            self.tables = [*self._get_tensors(ndim=1), merged_block]

    def _serialize_block(self, block: Tensor) -> Tensor:
        return serialize_block(block, get_sum_aliases(self.baseline, self.logits))

    def _serialize_blocks(self) -> None:
        """Convert all blocks to streams. This waits for the device."""
        self._transfer = None
        blocks = self._get_tensors(ndim=2)
        if blocks:
            merged_block = torch.cat([block.to(blocks[0].device) for block in blocks], dim=1)
            self._append_stream(self._serialize_block(merged_block))
            self.tables = self._get_tensors(ndim=1)

    def __getstate__(self) -> dict[str, Any]:
        self._serialize_blocks()
        return super().__getstate__()

    def state_dict(self, *args: Any, **kwargs: Any) -> dict[str, Any]:  # type: ignore[override]
        self._serialize_blocks()
        return super().state_dict(*args, **kwargs)

    @disable_compilation
    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """Add a batch, and return the scores of that batch only, without warnings."""
        self._serialize_blocks()
        previous_state = vars(self) | {"tables": self._get_tensors(ndim=1)}
        self._is_one_batch = True
        try:
            batch_result = super().forward(*args, **kwargs)
        except Exception:
            # torchmetrics resets the state to score the batch, and does not restore it on error.
            vars(self).update(previous_state)
            raise
        self._is_one_batch = False
        self._serialize_blocks()  # With `dist_sync_on_step`, the batch is still a block.
        # torchmetrics appends the batch's stream to the previous ones without merging them.
        streams = self._get_tensors(ndim=1)
        if streams:
            self.tables = streams[:-1]
            self._append_stream(streams[-1])
        return batch_result

    def set_dtype(self, dst_type: str | torch.dtype) -> "FigV":
        """Set the dtype of the results. The accumulated sums keep their precision."""
        # Remove the streams temporarily, so that torchmetrics does not cast their bytes.
        streams = self.tables
        self.tables = []
        super().set_dtype(dst_type)
        self.tables = streams
        self._result_type = self.dtype
        self._computed = None
        return self

    def sync(self, *args: Any, **kwargs: Any) -> None:
        self._serialize_blocks()
        if not isinstance(self.tables, Tensor):
            # For a process without rows, torchmetrics would send floats where others send uint8.
            streams = self.tables or [torch.zeros(0, dtype=torch.uint8)]
            self.tables = [stream.to(self.device) for stream in streams]
        super().sync(*args, **kwargs)

    @disable_compilation
    def compute(self) -> dict[str, Tensor]:
        """Return ``fig_v``, ``fig_v_pooled``, ``fig_c`` and ``fig_c_pooled`` as scalar tensors.

        An undefined score is NaN.
        """
        scores = dict.fromkeys(("fig_v", "fig_v_pooled", "fig_c", "fig_c_pooled"), np.nan)
        self._serialize_blocks()
        streams = self._get_tensors(ndim=1)
        if streams:
            table, unseen_examples = merge_streams(streams)
            fig_scores = FigScores(table, entity_name=None if self._is_one_batch else "student")
            for name, loss_alias in _LOSS_ALIAS_BY_SCORE.items():
                student_scores = fig_scores.compute_student_scores(loss_alias)
                scores[name] = fig_scores.compute_group_mean(student_scores).item()
                scores[f"{name}_pooled"] = fig_scores.compute_pooled_scores(loss_alias).item()
            if not self._is_one_batch:
                self._emit_warnings(table, unseen_examples, scores["fig_v"])
        dtype = self._result_type or get_compute_dtype(self.device)
        return {
            name: torch.tensor(score, dtype=dtype, device=self.device)
            for name, score in scores.items()
        }

    def _emit_warnings(
        self, table: AggregateTable, unseen_examples: list[Any], fig_v: float
    ) -> None:
        warn_if_many_unseen(
            table.sum_column("n_unseen"),
            table.sum_column("n"),
            get_item_counts(self.baseline),
            unseen_examples.copy,
        )
        warn_if_extreme_predictions(table.sum_column("n_extreme"), "y_pred", self.eps)
        warn_if_score_implausible([fig_v], ["y_pred"])
        warn_if_logits_are_probabilities(table, "y_pred")
