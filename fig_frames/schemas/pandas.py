"""The column contracts as ``DataFrameModel`` classes for pandas.

Examples
--------
>>> import pandas as pd
>>> import pandera.pandas as pa
>>> class Log(TrainModel):
...     y: int = pa.Field(alias="correct")
>>> Log.validate(pd.DataFrame({"item_id": [7], "correct": [1]})).shape
(1, 2)
"""

from typing import Any, cast

import pandas as pd
import pandera.pandas as pa

from fig_frames._utils.optional_imports import import_optional
from fig_frames.schemas._copying import convert_schema
from fig_frames.schemas._examples import build_strategy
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


class DataFrameSchema(SerializationMixin, pa.DataFrameSchema):
    """pandera's schema, with options that respect the constraints on several rows."""

    # pandera looks up its backends by the exact class.
    get_backend = pa.DataFrameSchema.get_backend
    _pandera_class = pa.DataFrameSchema

    def __reduce__(self) -> tuple[Any, ...]:
        return allocate_schema, ("pandas",), dict(vars(self))

    def validate(
        self,
        check_obj: pd.DataFrame,
        head: int | None = None,
        tail: int | None = None,
        sample: int | None = None,
        random_state: int | None = None,
        lazy: bool = False,
        inplace: bool = False,
    ) -> pd.DataFrame:
        """Validate ``check_obj``. The parameters are pandera's."""
        options = ValidationOptions(head, tail, sample, random_state, lazy, inplace)
        return cast("pd.DataFrame", validate_frame(self._to_pandera(), check_obj, options))

    def example(self, *args: Any, **options: Any) -> pd.DataFrame:
        """Generate a valid frame. The parameters are pandera's."""
        import_optional("hypothesis", "strategies")
        return super().example(*args, **options)

    def strategy(self, **options: Any) -> Any:
        """Return a hypothesis strategy of valid frames. The options are pandera's."""
        return build_strategy(self._to_pandera(), options)


class _ContractModel(pa.DataFrameModel):
    @classmethod
    def build_schema_(cls, **config: Any) -> DataFrameSchema:
        schema = convert_schema(super().build_schema_(**config), DataFrameSchema)
        apply_contract(schema, cls, "pandas")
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
