"""The options that all functions with a ``train`` argument share."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fig_frames._contracts.check_codes import parse_ignore_checks
from fig_frames._contracts.parameter_validation import (
    parse_missing,
    validate_boolean,
    validate_eps,
)
from fig_frames._fig.baseline.prior import Prior
from fig_frames._fig.formulas import DEFAULT_EPS
from fig_frames._sources.column_selection import ColumnNames


@dataclass(frozen=True, slots=True)
class FigOptions:
    """The validated options of one call, with defaults filled in."""

    within: ColumnNames | None
    folds: ColumnNames | None
    past: str | None
    allow_unseen: bool
    train_item_id: ColumnNames | None
    """None if train has the same item columns as eval."""
    train_y: str | None
    """None if train has the same outcome column as eval."""
    drop_missing: bool
    eps: float
    prior: Prior
    ignored_checks: frozenset[str]
    parameter_names: frozenset[str]
    """The parameters of the called function, which are all that an error may advise."""

    @classmethod
    def from_arguments(cls, arguments: Mapping[str, Any]) -> "FigOptions":
        """Validate the options among ``arguments``, which are a public function's ``locals()``.

        An option that the function lacks has its default.
        """
        return cls(
            within=arguments.get("within"),
            folds=arguments.get("folds"),
            past=arguments.get("past"),
            allow_unseen=validate_boolean("allow_unseen", arguments.get("allow_unseen", False)),
            train_item_id=arguments.get("train_item_id"),
            train_y=arguments.get("train_y"),
            drop_missing=parse_missing(arguments.get("missing", "raise")),
            eps=validate_eps(arguments.get("eps", DEFAULT_EPS)),
            prior=Prior.from_arguments(arguments),
            ignored_checks=parse_ignore_checks(arguments.get("ignore_checks", ())),
            parameter_names=frozenset(arguments),
        )
