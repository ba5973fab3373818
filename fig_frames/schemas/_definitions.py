"""The one definition of each schema, from which the functions and the models are built."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from pandera.api.checks import Check

from fig_frames._contracts.constraints import COUNT, ColumnConstraint
from fig_frames._contracts.parameter_validation import validate_choice
from fig_frames._fig.column_contract import build_contract
from fig_frames._items.column_contract import CONSTRAINTS, KEY_COLUMNS, is_renormalized_requested
from fig_frames._labels.instrument import Instruments
from fig_frames._sources.column_selection import ColumnNames, parse_group_names
from fig_frames._utils.typing import Library
from fig_frames.schemas import checks

DESCRIPTION = "To load this schema from a file, import fig_frames.schemas first."
RENORMALIZED_KEYWORDS = ("prob_renorm", "prob_other")

_COUNT = "count"
_PROPORTION = "proportion"
_NON_NEGATIVE = "non-negative"
_NUMBER = "number"
_WIN_COLUMNS = {"n_won": _COUNT, "share_won": _PROPORTION}
_REPORT_COLUMNS = {
    "endorsement": {
        "n": _COUNT,
        "endorse_renorm": _PROPORTION,
        "n_endorse_renorm": _COUNT,
        "endorse": _PROPORTION,
        "n_endorse": _COUNT,
        "mean_prob": _PROPORTION,
        "pct_extreme_renorm": _PROPORTION,
        "pct_extreme": _PROPORTION,
        "pct_both_absent": _PROPORTION,
        "max_prob_other": _PROPORTION,
        "min_top1": _PROPORTION,
        "n_off_label": _COUNT,
        "n_failed": _COUNT,
    },
    "choice": _WIN_COLUMNS,
    "scored": {
        "score": _NUMBER,
        **_WIN_COLUMNS,
        "mean_expected": _NUMBER,
        "sd_expected": _NON_NEGATIVE,
    },
}
_OPTIONAL_ENDORSEMENT_COLUMNS = {"other_vs_median": _NON_NEGATIVE, "mean_expected": _NUMBER}
_DIAGNOSTIC_COLUMNS = {
    "n": _COUNT,
    "n_failed": _COUNT,
    "mean_prob_other": _PROPORTION,
    "pct_off_label": _PROPORTION,
    "pct_label_absent": _PROPORTION,
}


class Definition(NamedTuple):
    """The parts of a schema that come from a contract."""

    name: str
    columns: dict[Any, Any]
    frame_checks: Sequence[tuple[Callable[..., Any], dict[str, Any]]] = ()
    """Each frame-level check function, with its arguments other than ``columns``."""
    unique: list[str] | None = None

    def build_frame_checks(self, schema: Any) -> list[Check]:
        """Build the frame-level checks, which follow the column names of ``schema``."""
        return [
            checks.FrameCheck(function, schema, **arguments)
            for function, arguments in self.frame_checks
        ]


def _import_pandera(library: Library) -> Any:
    validate_choice("library", library, ("pandas", "polars"))
    return importlib.import_module(f"pandera.{library}")


def _build_column(
    library: Library, role: str, constraint: ColumnConstraint | None, required: bool = True
) -> Any:
    """Build a column. Without a ``constraint``, a frame-level check covers its values."""
    # Nulls pass here because a row that is empty in every column is allowed.
    return _import_pandera(library).Column(
        checks=None if constraint is None else checks.build_value_check(constraint),
        nullable=True,
        required=required,
        description=None if constraint is None else f"Must contain {constraint.description}.",
        metadata={checks.ROLE_METADATA_KEY: role},
    )


def define_responses(library: Library, kind: str, names: dict[str, Any]) -> Definition:
    """Define the schema of a frame of responses. ``names`` are its column names by keyword."""
    columns: dict[Any, Any] = {}
    for name, _, constraint in build_contract(kind, names):
        column = _build_column(library, checks.SAVED_NAME_BY_CONSTRAINT[constraint], constraint)
        if name in columns:  # A column with two roles must satisfy both constraints.
            columns[name].checks += column.checks
        else:
            columns[name] = column
    frame_checks = [checks.fig_frames_not_nullable, checks.fig_frames_not_empty]
    return Definition(kind, columns, [(function, {}) for function in frame_checks])


def define_item_results(
    library: Library,
    instrument: Instruments | None,
    by: ColumnNames | None,
    names: Mapping[str, Any],
) -> Definition:
    """Define the schema of item results. ``names`` has only the names that are not defaults."""
    is_renormalized = is_renormalized_requested(names)
    columns = {}
    for keyword, constraint in CONSTRAINTS.items():
        name = names.get(keyword, keyword)
        if name is None or (keyword == "prob" and is_renormalized):
            continue
        if keyword not in RENORMALIZED_KEYWORDS:
            is_required = keyword in KEY_COLUMNS or keyword in names
            columns[name] = _build_column(library, keyword, constraint, is_required)
        elif name not in columns:
            # The accessor reads this pair only in the absence of `prob`.
            columns[name] = _build_column(library, keyword, None, is_renormalized)

    group_names = parse_group_names(by)
    keywords = {"by": [name for name in group_names if name in columns], **names}
    for name in group_names:
        columns.setdefault(name, _build_column(library, checks.GROUP_ROLE, None))
    fields = None if instrument is None else checks.serialize_instruments(instrument)
    arguments = {"instrument": fields, "keywords": keywords}
    return Definition("item_results", columns, [(checks.fig_frames_consistent_calls, arguments)])


def define_item_report(library: Library, shape: str, item: str, label: str) -> Definition:
    """Define the schema of one shape of ``item_report``."""
    pandera = _import_pandera(library)
    required_kinds = _REPORT_COLUMNS[validate_choice("shape", shape, _REPORT_COLUMNS)]
    optional_kinds = (
        _OPTIONAL_ENDORSEMENT_COLUMNS if shape == "endorsement" else {}
    ) | _DIAGNOSTIC_COLUMNS
    optional_kinds |= {
        f"{name}_{end}": kind
        for name, kind in (required_kinds | optional_kinds).items()
        if name in ("endorse_renorm", "share_won", "mean_expected")
        for end in ("low", "high")
    }
    keys = [item] if shape == "endorsement" else [item, label]

    def build_column(name: str, kind: str) -> Any:
        value_checks = {_NUMBER: [], _PROPORTION: [Check.in_range(0, 1)]}.get(kind, [Check.ge(0)])
        dtype: Any = int if kind == _COUNT else float
        if name == "n_off_label" and library == "pandas":  # int64, or Int64 if it is null.
            dtype, value_checks = None, [*value_checks, checks.build_value_check(COUNT)]
        nullable = name == "n_off_label" or (kind != _COUNT and name != "score")
        return pandera.Column(
            dtype, value_checks, nullable=nullable, required=name in required_kinds
        )

    kinds = required_kinds | {
        name: kind for name, kind in optional_kinds.items() if name not in required_kinds
    }
    return Definition(
        f"item_report_{shape}",
        {key: pandera.Column() for key in keys}
        | {name: build_column(name, kind) for name, kind in kinds.items()}
        | ({"target": pandera.Column(required=False)} if shape == "endorsement" else {}),
        unique=keys,
    )
