"""Assertions on frames of any backend, and on errors."""

from contextlib import contextmanager

import numpy as np
import pytest

import fig_frames as ff
from tests.utils.frames import to_dict


def to_approx(expected, tolerance=1e-9):
    """Wrap each float and array of ``expected`` in ``pytest.approx``, recursively."""
    if isinstance(expected, dict):
        return {key: to_approx(value, tolerance) for key, value in expected.items()}
    if isinstance(expected, list | tuple):
        return type(expected)(to_approx(value, tolerance) for value in expected)
    if isinstance(expected, float | np.ndarray):
        return pytest.approx(expected, rel=tolerance, abs=tolerance)
    return expected


def assert_columns(frame, expected, tolerance=1e-9):
    """Assert that ``frame`` contains the columns of the dict ``expected``. It may have more."""
    actual = to_dict(frame)
    for name, values in expected.items():
        assert actual[name] == to_approx(list(values), tolerance), name


def assert_frames_equal(actual, expected):
    """Assert that two frames have the same columns, in the same order, with equal values."""
    assert list(actual.columns) == list(expected.columns)
    assert_columns(actual, to_dict(expected))


def assert_mentions(message, *fragments):
    """Assert that ``str(message)`` contains each of ``fragments`` literally."""
    missing_fragments = [fragment for fragment in fragments if fragment not in str(message)]
    assert not missing_fragments, f"{missing_fragments} not in: {message}"


@contextmanager
def assert_raises(error_type, first_fragment, *fragments):
    """Assert that the block raises ``error_type``, whose message contains each fragment.

    A fragment is a parameter name, a column name, a value or a count, and never wording.
    """
    with pytest.raises(error_type) as error_info:
        yield error_info
    assert_mentions(error_info.value, first_fragment, *fragments)


@contextmanager
def assert_contract_error(check, first_fragment, *fragments):
    """Assert that the block raises a ``ContractError`` with the code ``check``.

    The code is read from ``failure_cases``. The fragments are as in ``assert_raises``.
    """
    with assert_raises(ff.ContractError, first_fragment, *fragments) as error_info:
        yield error_info
    assert set(error_info.value.failure_cases["check"]) == {check}


@contextmanager
def assert_warns(category, *fragments):
    """Assert that the block issues a ``category`` warning that contains each of ``fragments``."""
    with pytest.warns(category) as records:
        yield records
    messages = [str(record.message) for record in records if issubclass(record.category, category)]
    has_match = any(all(fragment in message for fragment in fragments) for message in messages)
    assert has_match, f"{fragments} not in any of: {messages}"
