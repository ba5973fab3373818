"""Validation of one batch of responses, and its conversion to tensors on one device."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, TypeVar, cast

import numpy as np
import torch
from numpy.typing import ArrayLike
from pandas.api.types import infer_dtype
from torch import Tensor

from fig_frames._contracts.constraints import (
    BOOLEAN,
    ID,
    LOGIT,
    PROBABILITY,
    ColumnConstraint,
    ColumnSpec,
)
from fig_frames._contracts.exceptions import ContractError
from fig_frames._engine.array_validator import ArrayValidator
from fig_frames._sources.arrays import to_ndarray
from fig_frames._utils.typing import Array
from fig_frames.torch._device_baseline import DeviceBaseline, copy_to_device, move_to_device
from fig_frames.torch._student_groups import StudentGroups

TensorLike: TypeAlias = Tensor | ArrayLike
FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

_NUMPY_FLOAT_DTYPES = (torch.float64, torch.float32, torch.float16)
_INTEGER_DTYPES = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)
_INTERVAL_CONSTRAINTS = (LOGIT, PROBABILITY)
"""Any other constraint on a tensor requires 0 or 1."""
_VALIDATOR = ArrayValidator("eval", "Fill the null values, or exclude their positions with mask=.")


def disable_compilation(function: FunctionT) -> FunctionT:
    """Make ``torch.compile`` run ``function`` eagerly.

    The compiler cannot trace input validation or the factorization of IDs.
    """
    return cast("FunctionT", torch.compiler.disable(function))  # type: ignore[no-untyped-call]


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def get_compute_dtype(device: torch.device) -> torch.dtype:
    """Return float64, or float32 if ``device`` does not support float64, like Apple's MPS."""
    try:
        return torch.empty(0, dtype=torch.float64, device=device).dtype
    except (TypeError, RuntimeError):
        return torch.float32


def to_numpy(values: TensorLike) -> Array:
    """Convert ``values`` to a host array. A float dtype that NumPy lacks becomes float32."""
    if not isinstance(values, Tensor):
        return to_ndarray(values)
    tensor = values.detach().cpu()
    if _has_non_numpy_float_dtype(tensor):
        tensor = tensor.float()
    return tensor.numpy()


def _has_non_numpy_float_dtype(tensor: Tensor) -> bool:
    return tensor.is_floating_point() and tensor.dtype not in _NUMPY_FLOAT_DTYPES


def validate_id_precision(name: str, raw_ids: TensorLike, host_ids: Array) -> None:
    """Raise if any of ``host_ids`` is too large for the dtype of ``raw_ids`` to store exactly.

    ``to_numpy`` converts bfloat16 to float32, in which IDs that were already rounded to the same
    value would pass validation.
    """
    if not (isinstance(raw_ids, Tensor) and _has_non_numpy_float_dtype(raw_ids)):
        return
    significand_bits = 1 - round(math.log2(torch.finfo(raw_ids.dtype).eps))
    exact_integer_limit = 2**significand_bits
    if (np.abs(host_ids) >= exact_integer_limit).any():
        raise ContractError(
            f"`{name}` has dtype {raw_ids.dtype}, which rounds integers above "
            f"{exact_integer_limit}, so distinct IDs may have become equal. Keep IDs in an "
            "integer dtype, and cast only the model's inputs."
        )


def to_integer_tensor(ids: TensorLike, device: torch.device) -> Tensor | None:
    """Return ``ids`` as an int64 tensor on ``device``, or None if they are not integers."""
    if not isinstance(ids, Tensor):
        host_ids = to_numpy(ids)
        if host_ids.dtype == object and infer_dtype(host_ids.ravel(), skipna=False) == "integer":
            host_ids = np.array(host_ids.tolist())
        if host_ids.dtype.kind not in "iu" or not np.can_cast(host_ids.dtype, np.int64):
            return None
        ids = torch.from_numpy(host_ids.astype(np.int64))
    return move_to_device(ids, device).long() if ids.dtype in _INTEGER_DTYPES else None


class _PendingCheck(NamedTuple):
    """The input of a check, which is still on the device, and what its error needs."""

    extremes: tuple[Tensor, Tensor]
    name: str
    values: TensorLike
    mask: Tensor | None
    constraint: ColumnConstraint


def _select_unmasked(values: TensorLike, mask: Tensor | None) -> Array:
    flat_values = to_numpy(values).ravel()
    return flat_values if mask is None else flat_values[to_numpy(mask).ravel()]


class Batch:
    """Validated predictions, and the conversion of other inputs to their shape and device.

    The values of tensors are checked together, by ``raise_if_invalid``, and only with
    ``validate_args``.

    Attributes
    ----------
    shape
        ``(batch, time)``, or ``(position_count,)`` if ``allow_1d`` is True. A trailing axis of
        length 1 is removed.
    y_pred
        The probabilities or logits, of shape ``shape``. Masked positions contain 0.
    mask
        A boolean tensor of shape ``shape`` that is True at the unmasked positions, which are the
        ones to score. None if no position is masked.
    compute_dtype, result_dtype
        The dtypes of the intermediate values and of the returned scores. With ``for_training``
        they are equal, and otherwise the intermediate values have the device's widest float.
    """

    def __init__(
        self,
        y_pred: TensorLike,
        mask: TensorLike | None,
        logits: bool,
        *,
        allow_1d: bool,
        validate_args: bool = True,
        for_training: bool = False,
    ) -> None:
        raw_y_pred = y_pred if isinstance(y_pred, Tensor) else to_numpy(y_pred)
        self.device = raw_y_pred.device if isinstance(raw_y_pred, Tensor) else torch.device("cpu")
        self.is_logits = logits
        self.shape = _validate_prediction_shape(tuple(raw_y_pred.shape), allow_1d)
        if isinstance(raw_y_pred, Tensor) and raw_y_pred.is_floating_point():
            self.result_dtype = torch.promote_types(raw_y_pred.dtype, torch.float32)
        else:
            self.result_dtype = get_compute_dtype(self.device)
        self.compute_dtype = self.result_dtype if for_training else get_compute_dtype(self.device)
        self._validates_values = validate_args
        self._pending_checks: list[_PendingCheck] = []

        # `validate_numeric` reads `self.mask`, which must be None while it validates the mask.
        self.mask: Tensor | None = None
        if isinstance(mask, Tensor) and mask.dtype == torch.bool:
            self.mask = move_to_device(self._validate_shape("mask", mask), self.device)
        elif mask is not None:
            self.mask = self.validate_numeric("mask", mask, BOOLEAN) == 1
        constraint = LOGIT if logits else PROBABILITY
        self.y_pred = self.validate_numeric("y_pred_eval", raw_y_pred, constraint)

    def _validate_shape(self, name: str, values: TensorLike) -> Any:
        """Return ``values`` as a tensor or array of shape ``self.shape``, or raise."""
        array = values if isinstance(values, Tensor) else to_numpy(values)
        if tuple(array.shape) not in (self.shape, (*self.shape, 1)):
            raise ContractError(
                f"`{name}` must have the shape of `y_pred_eval`, {self.shape}; "
                f"got {tuple(array.shape)}. Pass one value for each prediction."
            )
        return array if array.ndim == len(self.shape) else array.reshape(self.shape)

    def select_unmasked(self, values: TensorLike) -> Array:
        """Return the unmasked elements of ``values``, as a 1-D host array."""
        return _select_unmasked(values, self.mask)

    def compute_unmasked_probabilities(self) -> Array:
        """Return the unmasked predictions as probabilities, in a 1-D float64 host array."""
        probabilities = self.y_pred.sigmoid() if self.is_logits else self.y_pred
        return self.select_unmasked(probabilities).astype(float)

    def _scatter_unmasked(self, unmasked_values: Array) -> Tensor:
        """Invert ``select_unmasked``: return a tensor on the device, with 0 where masked."""
        tensor = copy_to_device(unmasked_values, self.device, self.compute_dtype)
        if self.mask is None:
            return tensor.view(self.shape)
        return tensor.new_zeros(self.shape).masked_scatter_(self.mask, tensor)

    def validate_numeric(
        self, name: str, values: TensorLike, constraint: ColumnConstraint
    ) -> Tensor:
        """Validate the unmasked elements of ``values`` against ``constraint``.

        Return a tensor of shape ``self.shape`` and dtype ``compute_dtype``, with 0 where masked.
        """
        raw_values = self._validate_shape(name, values)
        if not isinstance(raw_values, Tensor):
            host_values = _VALIDATOR.validate_numeric(
                self.select_unmasked(raw_values), ColumnSpec(name, constraint)
            )
            tensor = self._scatter_unmasked(host_values)
        elif raw_values.is_complex():
            raise ContractError(
                f"`{name}` must contain {constraint.description}; "
                f"got the complex dtype {raw_values.dtype}."
            )
        else:
            tensor = move_to_device(raw_values, self.device).to(self.compute_dtype)
            if self.mask is not None:
                tensor = torch.where(self.mask, tensor, 0)

        if self._validates_values:
            extremes = _compute_extremes(tensor.detach(), constraint)
            self._pending_checks.append(
                _PendingCheck(extremes, name, raw_values, self.mask, constraint)
            )
        return tensor

    def raise_if_invalid(self) -> None:
        """Raise if any tensor has an invalid value. This waits for the device once."""
        if not self._pending_checks:
            return
        scalars = [scalar for check in self._pending_checks for scalar in check.extremes]
        all_extremes = np.array(torch.stack(scalars).tolist()).reshape(-1, 2)
        for extremes, check in zip(all_extremes, self._pending_checks, strict=True):
            if not _are_extremes_valid(extremes, check.constraint):
                # The host validator raises the error that lists the invalid values.
                column = ColumnSpec(check.name, check.constraint)
                _VALIDATOR.validate_numeric(_select_unmasked(check.values, check.mask), column)

    def find_item_slots(
        self, item_ids: TensorLike, device_baseline: DeviceBaseline
    ) -> tuple[Tensor, Tensor | None]:
        """Return the slot in ``device_baseline`` of each position's item, as a 1-D tensor.

        Also return the IDs on the device, or None if they were looked up on the host.
        """
        raw_ids = self._validate_shape("item_id_eval", item_ids)
        device_ids = (
            to_integer_tensor(raw_ids, self.device) if device_baseline.has_integer_keys else None
        )
        if device_ids is not None:
            return device_baseline.find_slots(device_ids.reshape(-1)), device_ids

        self.raise_if_invalid()
        unmasked_ids = self.select_unmasked(raw_ids)
        validate_id_precision("item_id_eval", raw_ids, unmasked_ids)
        item_indices = _VALIDATOR.get_indexer(
            unmasked_ids, ColumnSpec("item_id_eval", ID), device_baseline.lookup_join.keys, "train"
        )
        return self._scatter_unmasked(device_baseline.get_host_slots(item_indices)).view(-1), None

    def group_by_student(self, student_ids: TensorLike | None) -> StudentGroups:
        """Group the positions by ``student_ids``: one per position or, in a 2-D batch, per row."""
        if student_ids is None:
            return StudentGroups(None, None, is_per_row=True)
        raw_ids = student_ids if isinstance(student_ids, Tensor) else to_numpy(student_ids)
        row_count = self.shape[0]
        is_per_row = len(self.shape) == 2 and tuple(raw_ids.shape) in ((row_count,), (row_count, 1))
        if not is_per_row:
            raw_ids = self._validate_shape("student_id_eval", raw_ids)
        # On the CPU, the host's factorization of every position is faster than a sort.
        prefers_host = self.device.type == "cpu" and self._validates_values and not is_per_row
        device_ids = None if prefers_host else to_integer_tensor(raw_ids, self.device)
        if device_ids is not None:
            return StudentGroups.from_integer_ids(device_ids.reshape(-1), is_per_row)

        self.raise_if_invalid()
        mask = self.mask.any(dim=1) if is_per_row and self.mask is not None else self.mask
        unmasked_ids = _select_unmasked(raw_ids, mask)
        validate_id_precision("student_id_eval", raw_ids, unmasked_ids)
        # Masked positions have code 0, so a fully masked batch needs one placeholder ID.
        codes = np.zeros(math.prod(raw_ids.shape), np.int64)
        unique_ids: Any = np.zeros(1, np.int64)
        if len(unmasked_ids):
            unmasked_codes, keys = _VALIDATOR.factorize_keys(
                unmasked_ids, ColumnSpec("student_id_eval", ID)
            )
            codes[slice(None) if mask is None else to_numpy(mask).ravel()] = unmasked_codes
            unique_ids = keys.values
        return StudentGroups(
            copy_to_device(codes, self.device, self.compute_dtype), unique_ids, is_per_row
        )


def _compute_extremes(values: Tensor, constraint: ColumnConstraint) -> tuple[Tensor, Tensor]:
    """Reduce ``values`` to the two scalars of ``_are_extremes_valid``. NaN propagates to both."""
    if constraint not in _INTERVAL_CONSTRAINTS:
        # A value minus its square is 0 only for 0 and 1.
        values = values.addcmul(values, values, value=-1)
    return values.aminmax()


def _are_extremes_valid(extremes: Array, constraint: ColumnConstraint) -> bool:
    if constraint in _INTERVAL_CONSTRAINTS:
        return bool(constraint.is_valid(extremes).all())
    return not extremes.any()


def _validate_prediction_shape(raw_shape: tuple[int, ...], allow_1d: bool) -> tuple[int, ...]:
    """Return ``raw_shape`` without a redundant trailing axis of length 1, or raise."""
    min_ndim = 1 if allow_1d else 2
    shape = raw_shape
    if len(raw_shape) > min_ndim and raw_shape[-1] == 1:
        shape = raw_shape[:-1]
    if 0 in raw_shape or not min_ndim <= len(shape) <= 2:
        raise ContractError(
            "`y_pred_eval` must be non-empty, and have the shape (batch, time) with one student "
            f"per row; got {raw_shape}. If `student_id_eval` is passed, it may also be 1-D."
        )
    return shape
