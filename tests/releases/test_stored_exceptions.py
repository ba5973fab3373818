"""Errors and warnings that 0.3.0 pickled."""

import warnings

import pandas as pd
import pytest

import fig_frames as ff
from tests.utils.assertions import assert_contract_error, assert_mentions, assert_warns
from tests.utils.frames import to_dict

WARNING_NAMES = [
    "CalibrationWarning",
    "ComparisonWarning",
    "ExtremePredictionWarning",
    "FigWarning",
    "LeakageWarning",
    "LeakedMassWarning",
    "ReplyWarning",
    "ReversedPredictionWarning",
    "ShrinkageWarning",
    "TruthWarning",
    "UndefinedFigWarning",
    "UnseenItemsWarning",
]


def test_pickled_contract_error_raise(load_object):
    error = load_object("contract_error_0.3.0.pickle")

    assert type(error) is ff.ContractError
    assert_mentions(repr(error), "ContractError", "'y'")
    with assert_contract_error("binary_outcome", "'y'", "2 rows"):
        raise error


def test_pickled_contract_error_failure_cases(load_object):
    actual = load_object("contract_error_0.3.0.pickle").failure_cases

    assert type(actual) is pd.DataFrame
    assert to_dict(actual) == {
        "schema_context": ["Column", "Column"],
        "column": ["y", "y"],
        "check": ["binary_outcome", "binary_outcome"],
        "check_number": [0, 0],
        "failure_case": [7, 8],
        "index": [1, 2],
    }


@pytest.mark.parametrize("name", WARNING_NAMES)
def test_pickled_warning_category(load_object, name):
    category = getattr(ff, name)
    warning_by_type = {type(warning): warning for warning in load_object("warnings_0.3.0.pickle")}
    expected_fragment = "134 of 439" if name == "UnseenItemsWarning" else name

    actual = warning_by_type[category]

    assert_mentions(repr(actual), name)
    with assert_warns(category, expected_fragment):
        warnings.warn(actual, stacklevel=1)
