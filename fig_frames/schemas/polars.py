"""The column contracts as ``DataFrameModel`` classes for polars.

Examples
--------
>>> import pandera.polars as pa
>>> import polars as pl
>>> class Log(TrainModel):
...     y: int = pa.Field(alias="correct")
>>> Log.validate(pl.DataFrame({"item_id": [7], "correct": [1]})).shape
(1, 2)
"""

import copy
from typing import Any, NoReturn, TypeVar, cast

import pandera.polars as pa
import polars as pl

from fig_frames.schemas._copying import convert_schema, move_coercion_to_columns
from fig_frames.schemas._models import ItemResultsOptions, apply_contract
from fig_frames.schemas._serialization import SerializationMixin
from fig_frames.schemas._validation import ValidationOptions, validate_frame
from fig_frames.schemas.checks import allocate_schema

__all__ = [
    "ConfidenceModel",
    "DataFrameSchema",
    "ItemResultsModel",
    "TrainModel",
    "ValidationModel",
]

_FrameT = TypeVar("_FrameT", pl.DataFrame, pl.LazyFrame)


class DataFrameSchema(SerializationMixin, pa.DataFrameSchema):
    """pandera's schema, with options that respect the constraints on several rows."""

    # pandera looks up its backends by the exact class.
    get_backend = pa.DataFrameSchema.get_backend
    _pandera_class = pa.DataFrameSchema

    def __reduce__(self) -> tuple[Any, ...]:
        return allocate_schema, ("polars",), dict(vars(self))

    def _to_pandera(self) -> Any:
        # pandera's polars backend fails to coerce a column that has no dtype.
        return move_coercion_to_columns(super()._to_pandera())

    def validate(
        self,
        check_obj: _FrameT,
        head: int | None = None,
        tail: int | None = None,
        sample: int | None = None,
        random_state: int | None = None,
        lazy: bool = False,
        inplace: bool = False,
    ) -> _FrameT:
        """Validate ``check_obj``. The parameters are pandera's."""
        options = ValidationOptions(head, tail, sample, random_state, lazy, inplace)
        return cast("_FrameT", validate_frame(self._to_pandera(), check_obj, options))

    def coerce_dtype(self, check_obj: Any) -> Any:
        """Coerce the columns that have a dtype."""
        return self._to_pandera().coerce_dtype(check_obj)

    def strategy(self, *args: Any, **options: Any) -> NoReturn:
        """Raise ``NotImplementedError``: only the pandas schemas generate frames."""
        raise NotImplementedError(
            "`strategy` and `example` require a pandas schema. Convert its frames with "
            "polars.from_pandas()."
        )


class _ContractModel(pa.DataFrameModel):
    @classmethod
    def _build_columns(cls, fields: dict[str, Any], *args: Any) -> dict[str, pa.Column]:
        """Build the columns, with no dtype for ``Any``, which pandera accepts only for pandas."""
        untyped_fields = {}
        for name, (annotation, field) in fields.items():
            if annotation.arg is Any:
                placeholder = copy.copy(annotation)
                placeholder.raw_annotation = pl.Object
                untyped_fields[name] = (placeholder, field)
        columns = super()._build_columns(fields | untyped_fields, *args)
        for name in untyped_fields:
            columns[name].dtype = None
        return columns

    @classmethod
    def build_schema_(cls, **config: Any) -> DataFrameSchema:
        schema = convert_schema(super().build_schema_(**config), DataFrameSchema)
        apply_contract(schema, cls, "polars")
        return schema


class TrainModel(_ContractModel):
    """A train frame. Subclass it to add columns, or to rename them."""

    _kind = "train"

    item_id: Any
    y: Any


class ValidationModel(_ContractModel):
    """An eval frame. Subclass it to add columns, or to rename them."""

    _kind = "validation"

    student_id: Any
    item_id: Any
    y: Any
    y_pred: Any


class ConfidenceModel(_ContractModel):
    """An eval frame without outcomes. Subclass it to add columns, or to rename them."""

    _kind = "confidence"

    student_id: Any
    item_id: Any
    y_pred: Any


class ItemResultsModel(ItemResultsOptions, _ContractModel):
    """The input of ``.items``. Subclass it to add columns, or to rename them.

    The class keywords ``instrument`` and ``by`` are those of ``item_results``:
    ``class Runs(ItemResultsModel, instrument=instrument, by="prompt")``.
    """

    _kind = "item_results"

    id: Any
    item: Any
    label: Any
    prob: Any
    prob_renorm: Any
    prob_other: Any
    top1_token: Any
    top1_prob: Any
    error: Any
    call_ok: Any
