"""Tolerances that make threshold comparisons independent of floating-point rounding.

For example, 0.6 renormalized by a total of 0.75 must reach the threshold 0.8, although the
floating-point quotient is slightly smaller.
"""

from typing import NamedTuple

from fig_frames._engine import ColumnMapping
from fig_frames._items.request_expressions import compute_raw_probability
from fig_frames._utils.expressions import is_true, where
from fig_frames._utils.typing import ColumnExpression

_LOW_PRECISION_RTOL = 1e-6
_FLOAT64_RTOL = 1e-12


class ThresholdTolerance(NamedTuple):
    """The relative amounts by which a probability may be below a threshold and still reach it."""

    input_rtol: float
    """For a probability that is read directly from the frame. It is 0 for float64."""
    computed_rtol: float
    """For a probability that the query multiplied or renormalized."""
    is_binary: bool

    @classmethod
    def from_precision(cls, is_low_precision: bool, label_count: int) -> "ThresholdTolerance":
        is_binary = label_count == 2
        if is_low_precision:
            return cls(_LOW_PRECISION_RTOL, _LOW_PRECISION_RTOL, is_binary)
        return cls(0.0, _FLOAT64_RTOL, is_binary)

    @property
    def tie_rtol(self) -> float:
        """The tolerance for ties. It is 0 with two labels, to agree with the threshold 0.5."""
        return 0.0 if self.is_binary else self.computed_rtol

    def adjust_threshold(self, threshold: float) -> float:
        """Return the minimum renormalized probability that reaches ``threshold``."""
        # With two labels, 0.5 only tests which weight is larger, and a tie divides exactly.
        if self.is_binary and threshold == 0.5:
            return threshold
        return threshold * (1.0 - self.computed_rtol)

    def inflate_raw_probability(
        self, request: ColumnMapping, weight: ColumnExpression
    ) -> ColumnExpression:
        """Compute the raw probability plus its tolerance, to compare with an exact threshold."""
        if "prob_other" not in request:
            return weight * (1.0 + self.input_rtol) if self.input_rtol else weight
        rtol = where(is_true(request["prob_other"] > 0), self.computed_rtol, self.input_rtol)
        return compute_raw_probability(request, weight) * (rtol + 1.0)
