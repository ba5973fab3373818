"""Hypothesis strategies of pandas frames that satisfy a schema."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from pandera.api.checks import Check
from pandera.errors import SchemaError, SchemaErrors

from fig_frames._labels.instrument import Instrument
from fig_frames._utils.optional_imports import import_optional
from fig_frames.schemas import checks
from fig_frames.schemas._copying import copy_schema

_MAX_ID = 99
_PROBABILITY_ROLES = ("probability", "prob", "prob_renorm", "prob_other", "top1_prob")
_BINARY_ROLES = ("binary_outcome", "call_ok")


def build_strategy(schema: Any, options: dict[str, Any]) -> Any:
    """Build a strategy of valid frames. pandera draws them from built-in checks and dtypes."""
    import_optional("hypothesis", "strategies")
    other_checks = [check for check in schema.checks if not checks.is_contract_check(check)]
    drawn_schema = copy_schema(schema, checks=other_checks)
    roles = {name: _get_role(column) for name, column in schema.columns.items()}
    for name, column in list(drawn_schema.columns.items()):
        if roles[name] not in (None, "prob") and not column.required:
            del drawn_schema.columns[name]
        elif roles[name] is not None or column.dtype is None:
            _use_builtin_checks(column, roles[name])

    strategy = drawn_schema.strategy(**options)
    arguments = checks.get_check_arguments(schema, checks.fig_frames_consistent_calls)
    if arguments is not None:
        strategy = strategy.map(partial(_assign_requests, schema, arguments["instrument"]))
    return strategy.filter(partial(_is_valid, copy_schema(schema, drop_invalid_rows=False)))


def _get_role(column: Any) -> str | None:
    return (column.metadata or {}).get(checks.ROLE_METADATA_KEY)


def _use_builtin_checks(column: Any, role: str | None) -> None:
    """Replace the contract's check of ``column`` with checks that pandera can draw values from."""
    column.checks = [check for check in column.checks if not checks.is_contract_check(check)]
    column.nullable = False
    if role in _PROBABILITY_ROLES:
        column.checks.insert(0, Check.in_range(0, 1))
    elif role in _BINARY_ROLES:
        column.checks.insert(0, Check.isin([0, 1]))
    elif column.dtype is None:
        column.checks.insert(0, Check.in_range(0, _MAX_ID))
    if column.dtype is None:
        column.dtype = float if role in _PROBABILITY_ROLES else int


def _assign_requests(schema: Any, instrument_fields: Any, frame: pd.DataFrame) -> pd.DataFrame:
    """Replace the drawn columns so that consecutive rows are the labels of one request."""
    if frame.empty:
        return frame
    instrument = checks.deserialize_instruments(instrument_fields) or Instrument(["1", "0"])
    if isinstance(instrument, Instrument):
        item = (instrument.items or ["1"])[0]
    else:
        item, instrument = next(iter(instrument.items()))
    label_count = len(instrument.labels)
    request_indices, label_codes = np.divmod(np.arange(len(frame)), label_count)
    labels = np.take(instrument.labels, label_codes)
    first_rows = request_indices * label_count

    frame = frame.copy()
    for name in frame.columns.intersection(list(schema.columns)):
        column = schema.columns[name]
        role = _get_role(column)
        drawn_values = frame[name].to_numpy()
        values: Any
        if role == "prob":
            values = drawn_values / label_count
        elif role in (checks.GROUP_ROLE, "prob_other", "top1_prob", "top1_token"):
            values = drawn_values[first_rows]
        elif role is not None:
            values = {
                "id": request_indices,
                "item": item,
                "label": labels,
                "prob_renorm": 1 / np.bincount(request_indices)[request_indices],
                "error": None,
                "call_ok": True,
            }[role]
        else:
            continue
        frame[name] = values
        if column.dtype is not None:
            frame[name] = column.dtype.coerce(frame[name])
    return frame


def _is_valid(schema: Any, frame: pd.DataFrame) -> bool:
    try:
        schema.validate(frame)
    except (SchemaError, SchemaErrors):
        return False
    return True
