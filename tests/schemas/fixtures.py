"""Frames, the public functions that read them, and the outcome of validating a frame."""

from collections.abc import Callable
from typing import NamedTuple

import pandera.errors
import pandera.pandas
import pandera.polars

import fig_frames as ff
from tests.fig.fixtures import TRAIN
from tests.utils.frames import to_polars

LIBRARIES = ["pandas", "polars"]
PANDERA = {"pandas": pandera.pandas, "polars": pandera.polars}
MODELS = {"pandas": ff.schemas.pandas, "polars": ff.schemas.polars}
SCHEMA_ERRORS = (pandera.errors.SchemaError, pandera.errors.SchemaErrors)

# Every numeric dtype represents these values exactly, so a cast must not change the results.
RESPONSES = {
    "student_id": [1, 1, 2, 2],
    "item_id": [7, 8, 7, 8],
    "y": [1, 0, 1, 0],
    "y_pred": [0.75, 0.25, 0.625, 0.5],
    "group": [1, 2, 1, 1],
}
ITEM_RESULTS = {
    "id": [1, 1, 2, 2],
    "item": [5] * 4,
    "label": [1, 0] * 2,
    "prob": [0.75, 0.25, 0.125, 0.5],
    "top1_token": [1, 1, 3, 3],
    "top1_prob": [0.75] * 4,
    "call_ok": [1] * 4,
}
BASELINE = ff.baseline(to_polars(TRAIN))
TRUTH = to_polars({"id": [1], "item": [5], "label": [1]})

FIG_FUNCTIONS = [
    lambda frame: ff.validation(frame, BASELINE, calibration=True).summary,
    lambda frame: ff.confidence(frame, BASELINE).by_student,
    lambda frame: ff.baseline(frame).to_frame(),
    lambda frame: ff.summary(frame, BASELINE, by="group", metrics=["auc", "ece"]),
    lambda frame: ff.compare(frame, BASELINE),
    lambda frame: ff.by_student(frame, BASELINE, by="group"),
    lambda frame: ff.by_item(frame, BASELINE),
    lambda frame: ff.augment(frame, BASELINE),
    lambda frame: ff.calibration(frame, strategy="quantile", n_bins=2, by="group"),
]
ITEMS_FUNCTIONS = [
    ff.item_report,
    ff.threshold_sensitivity,
    lambda frame: ff.inspect_cases(frame, which="leaked"),
    lambda frame: ff.to_responses(frame, truth=TRUTH),
]


class Suite(NamedTuple):
    """Valid columns, functions that return a table for them, and their schema and ``check``."""

    data: dict[str, list]
    functions: list[Callable]
    create_schema: Callable
    check_frame: Callable


SUITES = {
    "fig": Suite(RESPONSES, FIG_FUNCTIONS, ff.schemas.validation, ff.check),
    "items": Suite(ITEM_RESULTS, ITEMS_FUNCTIONS, ff.schemas.item_results, ff.check_item_results),
}


def is_accepted(validate, frame, error_types=SCHEMA_ERRORS):
    """Return whether ``validate(frame)`` raises none of ``error_types``. Other errors propagate."""
    try:
        validate(frame)
    except error_types:
        return False
    return True


def configure_schema(schema, **options):
    """Set ``options``, such as ``strict``, on ``schema``, and return it."""
    for name, value in options.items():
        setattr(schema, name, value)
    return schema
