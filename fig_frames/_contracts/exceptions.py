"""The package's exception and warning classes."""

import inspect
import warnings
from collections.abc import Callable, Hashable, Iterable, Sequence
from types import FrameType
from typing import Any, NamedTuple, TypeVar

import pandas as pd
import polars as pl

from fig_frames._utils.formatting import format_values
from fig_frames._utils.typing import Library

ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")

MAX_FAILURE_CASES = 20
"""The maximum number of invalid values that an error stores for each column and check."""
_MAX_COMBINED_MESSAGES = 10
_FAILURE_CASE_COLUMNS = (
    "schema_context",
    "column",
    "check",
    "check_number",
    "failure_case",
    "index",
)

_LIBRARY_PACKAGES = ("fig_frames", "pandas", "polars", "torch", "torchmetrics")
"""A warning is attributed to the innermost stack frame outside these packages."""


class FailureCases(NamedTuple):
    """A sample of the values that fail one check, and the labels of their rows."""

    check: str = "contract"
    column: Hashable = None
    values: Sequence[Any] = ()
    row_labels: Sequence[Any] | None = None
    library: Library = "pandas"


class ContractError(ValueError):
    """The data violates its contract. The message names the constraint and the fix."""

    __module__ = "fig_frames"  # The import path in pickles and tracebacks.

    other_failures: Sequence[FailureCases] = ()
    """The failures after ``failure``, if the error reports several."""

    def __init__(self, message: str, failure: FailureCases | None = None) -> None:
        super().__init__(message)
        self.failure = failure or FailureCases(values=[message])

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the failures as plain tuples, so that the pickle names no private class."""
        failures = {
            "failure": tuple(self.failure),
            "other_failures": [tuple(failure) for failure in self.other_failures],
        }
        return type(self), self.args, vars(self) | failures

    def __setstate__(self, state: dict[str, Any] | None) -> None:
        vars(self).update(state or {})
        self.failure = FailureCases(*self.failure)
        self.other_failures = [FailureCases(*failure) for failure in self.other_failures]

    @property
    def failure_cases(self) -> Any:
        """Up to 20 invalid values per column and check, as in ``SchemaErrors.failure_cases``.

        It is a pandas or a polars frame, like the result of the call that failed.
        """
        columns: dict[str, list[Any]] = {name: [] for name in _FAILURE_CASE_COLUMNS}
        for check, column, values, row_labels, _ in (self.failure, *self.other_failures):
            row_count = len(values)
            context = "DataFrameSchema" if column is None else "Column"
            columns["schema_context"] += [context] * row_count
            columns["column"] += [column] * row_count
            columns["check"] += [check] * row_count
            columns["check_number"] += [0] * row_count
            columns["failure_case"].extend(values)
            columns["index"].extend([None] * row_count if row_labels is None else row_labels)
        if self.failure.library == "pandas":
            return pd.DataFrame(columns)
        columns["failure_case"] = [
            None if value is None else str(value) for value in columns["failure_case"]
        ]
        return pl.DataFrame(columns)


def combine_errors(errors: Sequence[ContractError]) -> ContractError:
    """Return one error that has a line and the failure cases of each distinct error."""
    first_error, *other_errors = {str(error): error for error in errors}.values()
    if not other_errors:
        return first_error
    distinct_errors = [first_error, *other_errors]
    lines = [str(error) for error in distinct_errors[:_MAX_COMBINED_MESSAGES]]
    omitted_names = [error.failure.column for error in distinct_errors[_MAX_COMBINED_MESSAGES:]]
    if omitted_names:
        lines.append(
            f"These columns are invalid too: {format_values(omitted_names, 20)}. "
            "The error's `failure_cases` lists them all."
        )
    failures = [
        failure for error in distinct_errors for failure in (error.failure, *error.other_failures)
    ]
    combined_error = ContractError("\n".join(lines), failures[0])
    combined_error.other_failures = failures[1:]
    return combined_error


def map_combining_errors(
    function: Callable[[ItemT], ResultT], items: Iterable[ItemT]
) -> list[ResultT]:
    """Apply ``function`` to all ``items``, and raise one error for every ``ContractError``."""
    results = []
    errors = []
    for item in items:
        try:
            results.append(function(item))
        except ContractError as error:
            errors.append(error)
    if errors:
        raise combine_errors(errors)
    return results


class FigWarning(UserWarning):
    """Base class of this package's warnings."""

    __module__ = "fig_frames"


class UnseenItemsWarning(FigWarning):
    """Over 10% of the eval rows have an item that is not in train."""

    __module__ = "fig_frames"


class UndefinedFigWarning(FigWarning):
    """A student or group has only items whose base rate is exactly 0 or 1."""

    __module__ = "fig_frames"


class ExtremePredictionWarning(FigWarning):
    """A wrong prediction was within ``eps`` of 0 or 1, or every prediction is 0 or 1."""

    __module__ = "fig_frames"


class ReversedPredictionWarning(FigWarning):
    """Predictions are negatively correlated with the outcomes, as with P(incorrect)."""

    __module__ = "fig_frames"


class LeakageWarning(FigWarning):
    """The model or the base rates appear to have been fitted on the scored outcomes."""

    __module__ = "fig_frames"


class ShrinkageWarning(FigWarning):
    """Shrinkage toward 0.5 biases the base rates so much that a constant can outperform them."""

    __module__ = "fig_frames"


class CalibrationWarning(FigWarning):
    """The expected calibration error is above its threshold."""

    __module__ = "fig_frames"


class ComparisonWarning(FigWarning):
    """The two weightings favor different models, or the models were scored on different rows."""

    __module__ = "fig_frames"


class LeakedMassWarning(FigWarning):
    """Most of an item's probability fell outside the labels."""

    __module__ = "fig_frames"


class ReplyWarning(FigWarning):
    """Many of an item's requests failed, or over 5% of its answers match no label."""

    __module__ = "fig_frames"


class TruthWarning(FigWarning):
    """Some rows of ``truth`` are excluded, or the coded sample does not support a result."""

    __module__ = "fig_frames"


def emit_warning(message: str, category: type[FigWarning]) -> None:
    """Emit a warning at the user's line, from any call depth and also through ``pipe``."""
    stack_level = 1
    stack_frame: FrameType | None = inspect.currentframe()
    while stack_frame is not None:
        package = stack_frame.f_globals.get("__name__", "").partition(".")[0]
        if package not in _LIBRARY_PACKAGES:
            break
        stack_frame = stack_frame.f_back
        stack_level += 1
    warnings.warn(message, category, stacklevel=stack_level)
