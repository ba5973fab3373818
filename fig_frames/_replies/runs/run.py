"""The replies to which the rules that need many replies are applied together."""

import math
from dataclasses import dataclass

MIN_GROUP_SIZE = 20
"""The number of replies below which a value of a ``keep`` column is not presumed to be a run."""
_ROUNDING_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class Run:
    """The replies of one model and prompt, or a group of replies that may be such a run."""

    name: str = ""
    """The ``keep`` values, such as "model='small'". It is empty if the call has only one run."""
    significance_level: float | None = None
    """For a group that may not be a run, the accepted probability of exceeding by chance."""

    def format_item(self, item_name: str) -> str:
        """Return the item's name for a message, followed by the run's name if it has one."""
        return f"{item_name!r} with {self.name}" if self.name else repr(item_name)

    def is_above_limit(self, count: float, total: int, limit: float) -> bool:
        """Return whether ``count / total`` exceeds ``limit``, for a group also significantly."""
        if count <= (limit + _ROUNDING_TOLERANCE) * total:
            return False
        if self.significance_level is None:
            return True
        if total < MIN_GROUP_SIZE:
            return False
        # The Chernoff bound holds for the sum of any independent values between 0 and 1.
        log_likelihood_ratio = count * math.log(count / (total * limit))
        if count < total:
            log_likelihood_ratio += (total - count) * math.log((1 - count / total) / (1 - limit))
        return log_likelihood_ratio > -math.log(self.significance_level)


SINGLE_RUN = Run()
