"""The application of a contract to the schema of a ``DataFrameModel``."""

from typing import Any

from fig_frames._fig.column_contract import KEYWORDS_BY_KIND
from fig_frames._items.column_contract import CONSTRAINTS
from fig_frames._labels.instrument import Instruments, validate_instruments
from fig_frames._sources.column_selection import ColumnNames
from fig_frames._utils.typing import Library
from fig_frames.schemas._definitions import define_item_results, define_responses


class ItemResultsOptions:
    """Stores the class keywords of an ``ItemResultsModel``. A subclass inherits them."""

    _instrument: Instruments | None = None
    _by: ColumnNames | None = None

    def __init_subclass__(
        cls, *, instrument: Instruments | None = None, by: ColumnNames | None = None
    ) -> None:
        super().__init_subclass__()
        if instrument is not None:
            cls._instrument = validate_instruments(instrument)
        if by is not None:
            cls._by = by


def apply_contract(schema: Any, model: Any, library: Library) -> None:
    """Add the contract of ``model`` to ``schema``, which pandera built from its fields.

    A field's attribute name gives its role, so a field that a subclass redeclares keeps its checks.
    """
    kinds = {vars(base)["_kind"] for base in model.__mro__ if "_kind" in vars(base)}
    kind = model._kind  # noqa: SLF001
    if len(kinds) > 1:
        raise TypeError(f"{model.__name__} must derive from one model; got {sorted(kinds)}.")
    keywords = KEYWORDS_BY_KIND.get(kind, CONSTRAINTS)
    fields = {field.original_name: field for _, field in model.__fields__.values()}
    aliases = {
        keyword: getattr(model, keyword)
        for keyword in keywords
        if getattr(model, keyword) != keyword
    }
    if kind in KEYWORDS_BY_KIND:
        definition = define_responses(library, kind, aliases)
    else:
        definition = define_item_results(library, model._instrument, model._by, aliases)  # noqa: SLF001

    for keyword in fields.keys() & keywords:
        column = schema.columns[fields[keyword].name]
        owner = next(base for base in model.__mro__ if keyword in vars(base))
        if "_kind" in vars(owner):
            column.required = False
            column.nullable = True
        elif not fields[keyword].nullable_explicit:
            column.nullable = True

    for name, contract_column in definition.columns.items():
        if name not in schema.columns:
            schema.columns[name] = contract_column.set_name(name)
            continue
        column = schema.columns[name]
        column.checks = [*contract_column.checks, *column.checks]
        column.required = column.required or contract_column.required
        column.description = column.description or contract_column.description
        column.metadata = contract_column.metadata | (column.metadata or {})
    schema.checks = [*definition.build_frame_checks(schema), *schema.checks]
