"""Cached copies of a baseline as tensors, and the lookup of item IDs on a device."""

import re
import weakref
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor

from fig_frames._columnar.vectors import Vector
from fig_frames._contracts.exceptions import ContractError
from fig_frames._fig.baseline.model import Baseline, build_rate_table, get_item_counts
from fig_frames._utils.typing import Array

# Integer IDs use a direct-address table if their range is below a size that is linear in the item
# count. Other integer IDs use binary search.
_DIRECT_TABLE_SIZE_PER_ITEM = 8
_DIRECT_TABLE_BASE_SIZE = 1 << 16
_DIRECT_TABLE_ID_LIMIT = 1 << 62
"""Below this magnitude, the bounds of the table and the offsets into it cannot overflow int64."""


def move_to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Return ``tensor`` on ``device``. A copy to a CUDA device does not wait for that device."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def copy_to_device(values: Array, device: torch.device, float_dtype: torch.dtype) -> Tensor:
    """Copy ``values`` to ``device``, with float64 converted to ``float_dtype``.

    The conversion runs on the host, because the device may not support float64.
    """
    if values.dtype == float and float_dtype == torch.float32:
        values = values.astype(np.float32)
    return move_to_device(torch.tensor(values, device="cpu"), device)


def validate_baseline(baseline: object) -> Baseline:
    """Return ``baseline`` if it is a ``Baseline`` with one key column, or raise."""
    if not isinstance(baseline, Baseline):
        raise ValueError(
            f"`baseline` must be a fitted Baseline; got {type(baseline).__name__}. Fit one with "
            "train.fig.baseline() or fig_frames.torch.precompute_baseline_torch()."
        )
    key_count = len(get_item_counts(baseline).keys)
    if key_count > 1:
        raise ContractError(
            f"`baseline` must have one key column; got a composite key of {key_count} columns. "
            "Fit it on one column of item IDs."
        )
    return baseline


class DeviceBaseline:
    """The per-item columns of a baseline, as tensors on one device.

    The columns have shape (n_slots,). A *slot* is an offset from the smallest ID if the IDs are
    dense integers, and otherwise an item's index. Unseen items have slots too.

    Attributes
    ----------
    base_entropy
        The entropy of each base rate.
    is_unseen
        True where the item is not in the baseline.
    is_degenerate
        True where the base rate is 0 or 1. None if there is no such rate.
    """

    def __init__(
        self, baseline: Baseline, eps: float, device: torch.device, dtype: torch.dtype
    ) -> None:
        rate_table = build_rate_table(baseline)
        aliases = ["h_base", "degenerate"] if rate_table.has_degenerate_rates else ["h_base"]
        self.lookup_join = rate_table.build_lookup_join(eps, aliases)
        sorted_ids: Vector = self.lookup_join.keys[0].values
        self.has_integer_keys = isinstance(sorted_ids, np.ndarray)
        self._id_bounds = _find_dense_bounds(sorted_ids)

        # The last item index applies to all unseen items.
        unseen_index = len(baseline)
        item_indices = np.arange(unseen_index + 1)
        self._slot_by_item_index = item_indices
        if self._id_bounds is not None:
            lower_bound, upper_bound = self._id_bounds
            slot_ids = np.append(np.asarray(sorted_ids, np.int64), upper_bound)
            self._slot_by_item_index = slot_ids - lower_bound
            item_indices = np.full(upper_bound - lower_bound + 1, unseen_index)
            item_indices[self._slot_by_item_index] = np.arange(unseen_index + 1)
        elif self.has_integer_keys:
            self._sorted_ids = copy_to_device(np.asarray(sorted_ids), device, dtype)

        columns = {
            alias: copy_to_device(values[item_indices], device, dtype)
            for alias, values in self.lookup_join.columns.items()
        }
        self.base_entropy = columns["h_base"]
        self.is_degenerate = columns.get("degenerate")
        self.is_unseen = copy_to_device(item_indices == unseen_index, device, dtype)

    def get_host_slots(self, item_indices: Array) -> Array:
        """Return the slot of each of ``item_indices``, which are indices into ``lookup_join``."""
        return self._slot_by_item_index.take(item_indices)

    def find_slots(self, item_ids: Tensor) -> Tensor:
        """Return the slot of each of ``item_ids``, a 1-D int64 tensor with any values.

        Requires ``has_integer_keys``.
        """
        if self._id_bounds is not None:
            lower_bound, upper_bound = self._id_bounds
            return item_ids.clamp(lower_bound, upper_bound).sub_(lower_bound)
        unseen_slot = len(self._sorted_ids)
        slots = torch.searchsorted(self._sorted_ids, item_ids.contiguous())
        is_unseen = self._sorted_ids.index_select(0, slots.clamp_(max=unseen_slot - 1)) != item_ids
        return slots.masked_fill_(is_unseen, unseen_slot)


def _find_dense_bounds(sorted_ids: Vector) -> tuple[int, int] | None:
    """Return the unseen IDs just outside ``sorted_ids``, or None unless they are dense integers."""
    if not isinstance(sorted_ids, np.ndarray):
        return None
    lower_bound = int(sorted_ids[0]) - 1
    upper_bound = int(sorted_ids[-1]) + 1
    max_range = _DIRECT_TABLE_SIZE_PER_ITEM * len(sorted_ids) + _DIRECT_TABLE_BASE_SIZE
    can_overflow = max(-lower_bound, upper_bound) >= _DIRECT_TABLE_ID_LIMIT
    if can_overflow or upper_bound - lower_bound >= max_range:
        return None
    return lower_bound, upper_bound


_CACHE = SimpleNamespace()
"""One attribute per ``DeviceBaseline``. ``torch.compile`` would read a dict only once per graph."""


def get_device_baseline(
    baseline: Baseline, eps: float, device: torch.device, dtype: torch.dtype
) -> DeviceBaseline:
    """Return the copy of ``baseline`` on ``device``, cached for the lifetime of ``baseline``."""
    # Calling `id` here makes `torch.compile` recompile for a different baseline.
    cache_key = _fill_cache(baseline, id(baseline), eps, device, dtype)
    device_baseline: DeviceBaseline = getattr(_CACHE, cache_key)
    return device_baseline


@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _fill_cache(
    baseline: Baseline, baseline_id: int, eps: float, device: torch.device, dtype: torch.dtype
) -> str:
    """Copy ``baseline`` unless it is cached, and return its key. The compiler does not trace it."""
    cache_key = f"baseline_{baseline_id}_" + re.sub(r"\W", "_", f"{eps}_{device}_{dtype}")
    if not hasattr(_CACHE, cache_key):
        # Autograd rejects tensors created in inference mode, and training may reuse this entry.
        with torch.inference_mode(False):
            setattr(_CACHE, cache_key, DeviceBaseline(baseline, eps, device, dtype))
        weakref.finalize(baseline, vars(_CACHE).pop, cache_key, None)
    return cache_key
