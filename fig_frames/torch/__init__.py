"""FIG scores, training losses and a metric for PyTorch tensors. Requires the extra ``torch``."""

from typing import TYPE_CHECKING, Any

from fig_frames._utils.optional_imports import import_optional

import_optional("torch", "torch")

from fig_frames.torch._arguments import precompute_baseline_torch  # noqa: E402
from fig_frames.torch._losses import fig_c_loss, fig_v_loss  # noqa: E402
from fig_frames.torch._score_functions import (  # noqa: E402
    fractional_information_gain_confidence_torch,
    fractional_information_gain_validation_torch,
)

if TYPE_CHECKING:
    from fig_frames.torch._metric import FigV

__all__ = [
    "FigV",
    "fig_c_loss",
    "fig_v_loss",
    "fractional_information_gain_confidence_torch",
    "fractional_information_gain_validation_torch",
    "precompute_baseline_torch",
]


def __getattr__(name: str) -> Any:
    """Import ``FigV`` on first access, because torchmetrics is slow to import."""
    if name != "FigV":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    import_optional("torchmetrics", "torch")
    from fig_frames.torch._metric import FigV

    return FigV
