"""Fractional Information Gain and item reports, as accessors on pandas and polars frames.

Importing the package registers ``.fig`` and ``.items``. Each of their methods is also a typed
function here that takes the frame first.
"""

import importlib as _importlib
import typing as _typing

import pandas as _pd
import polars as _pl

from fig_frames._accessors.registration import register_accessors as _register_accessors
from fig_frames._contracts.exceptions import (
    CalibrationWarning,
    ComparisonWarning,
    ContractError,
    ExtremePredictionWarning,
    FigWarning,
    LeakageWarning,
    LeakedMassWarning,
    ReplyWarning,
    ReversedPredictionWarning,
    ShrinkageWarning,
    TruthWarning,
    UndefinedFigWarning,
    UnseenItemsWarning,
)
from fig_frames._contracts.exceptions import FailureCases as _FailureCases
from fig_frames._fig.api.arrays import (
    check_calibration,
    fractional_information_gain_confidence,
    fractional_information_gain_validation,
)
from fig_frames._fig.api.breakdowns import augment, by_item, by_student
from fig_frames._fig.api.calibration import calibration
from fig_frames._fig.api.check import check
from fig_frames._fig.api.compare import compare
from fig_frames._fig.api.compare_groups import compare_groups
from fig_frames._fig.api.curve import curve
from fig_frames._fig.api.scorer import Scorer, scorer
from fig_frames._fig.api.summary import summary
from fig_frames._fig.api.validation import confidence, validation
from fig_frames._fig.baseline.model import Baseline, baseline
from fig_frames._fig.results import CalibrationResult, FigCResult, FigVResult
from fig_frames._items.api.as_wide import as_wide
from fig_frames._items.api.by_call import by_call
from fig_frames._items.api.check import check_item_results
from fig_frames._items.api.coding_sample import coding_sample
from fig_frames._items.api.compare_runs import compare_runs
from fig_frames._items.api.fit_regression import fit_regression
from fig_frames._items.api.inspect_cases import inspect_cases
from fig_frames._items.api.plan_sample_size import plan_sample_size
from fig_frames._items.api.prevalence import prevalence
from fig_frames._items.api.report import item_report
from fig_frames._items.api.threshold_sensitivity import threshold_sensitivity
from fig_frames._items.api.to_responses import to_responses
from fig_frames._items.api.validate_sample import SampleValidation, validate_sample
from fig_frames._labels.instrument import Instrument
from fig_frames._utils.pickle_compat import register_pickled_module as _register_pickled_module

if _typing.TYPE_CHECKING:
    from fig_frames import datasets, plot, schemas
    from fig_frames._items.workbooks.reader import read_coding_sheets
    from fig_frames._items.workbooks.writer import write_coding_sheets
    from fig_frames._replies.from_labels import from_labels
    from fig_frames._replies.from_logprobs import from_logprobs
    from fig_frames._reshape.from_sequences import from_sequences
    from fig_frames._reshape.from_wide import from_wide
else:
    _MODULE_BY_LAZY_FUNCTION = {
        "from_labels": "fig_frames._replies.from_labels",
        "from_logprobs": "fig_frames._replies.from_logprobs",
        "from_sequences": "fig_frames._reshape.from_sequences",
        "from_wide": "fig_frames._reshape.from_wide",
        "read_coding_sheets": "fig_frames._items.workbooks.reader",
        "write_coding_sheets": "fig_frames._items.workbooks.writer",
    }

    def __getattr__(name: str) -> object:
        """Import these names on first use, which shortens the package's import."""
        if name in ("datasets", "plot", "schemas"):
            return _importlib.import_module(f"fig_frames.{name}")
        if name in _MODULE_BY_LAZY_FUNCTION:
            return getattr(_importlib.import_module(_MODULE_BY_LAZY_FUNCTION[name]), name)
        raise AttributeError(f"module 'fig_frames' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__version__ = "0.4.0"

__all__ = [
    "Baseline",
    "CalibrationResult",
    "CalibrationWarning",
    "ComparisonWarning",
    "ContractError",
    "ExtremePredictionWarning",
    "FigCResult",
    "FigVResult",
    "FigWarning",
    "Instrument",
    "LeakageWarning",
    "LeakedMassWarning",
    "ReplyWarning",
    "ReversedPredictionWarning",
    "SampleValidation",
    "Scorer",
    "ShrinkageWarning",
    "TruthWarning",
    "UndefinedFigWarning",
    "UnseenItemsWarning",
    "as_wide",
    "augment",
    "baseline",
    "by_call",
    "by_item",
    "by_student",
    "calibration",
    "check",
    "check_calibration",
    "check_item_results",
    "coding_sample",
    "compare",
    "compare_groups",
    "compare_runs",
    "confidence",
    "curve",
    "datasets",
    "fit_regression",
    "fractional_information_gain_confidence",
    "fractional_information_gain_validation",
    "from_labels",
    "from_logprobs",
    "from_sequences",
    "from_wide",
    "inspect_cases",
    "item_report",
    "plan_sample_size",
    "plot",
    "prevalence",
    "read_coding_sheets",
    "schemas",
    "scorer",
    "summary",
    "threshold_sensitivity",
    "to_responses",
    "validate_sample",
    "validation",
    "write_coding_sheets",
]

_register_pickled_module("fig_frames._coded_sample", {"SampleValidation": SampleValidation})
_register_pickled_module(
    "fig_frames._contracts.errors",
    {
        "ContractError": ContractError,
        "Failure": _FailureCases,
        "FigWarning": FigWarning,
        **{category.__name__: category for category in FigWarning.__subclasses__()},
    },
)

_register_accessors(_pd.DataFrame)
_register_accessors(_pl.DataFrame)
_register_accessors(_pl.LazyFrame)
