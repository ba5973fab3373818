"""Uniform access to the fields of parsed JSON and of SDK objects."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fig_frames._utils.formatting import format_values


class _AttributeMapping(Mapping[str, Any]):
    """A read-only view of an object's attributes."""

    def __init__(self, instance: object) -> None:
        self._instance = instance

    def __getitem__(self, name: str) -> Any:
        try:
            return getattr(self._instance, name)
        except AttributeError:
            raise KeyError(name) from None

    def __iter__(self) -> Iterator[str]:
        return (name for name in dir(self._instance) if not name.startswith("_"))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def as_mapping(value: Any) -> Mapping[Any, Any]:
    """Return the top-level fields of a mapping or an SDK object, without copying nested values.

    None gives an empty mapping. A scalar or a sequence raises ``TypeError``.
    """
    if type(value) is dict:
        return value
    if value is None:
        return {}
    # The attribute of a pydantic model may be None, so `value` itself serves as the sentinel.
    extra_fields = getattr(value, "__pydantic_extra__", value)
    if extra_fields is not value:
        model_fields: dict[str, Any] = value.__dict__
        return model_fields | extra_fields if extra_fields else model_fields
    if isinstance(value, Mapping):
        return value
    if isinstance(value, str | bytes | int | float | list | tuple | np.ndarray):
        raise TypeError(f"expected a mapping; got {type(value).__name__} {format_values([value])}")
    return _AttributeMapping(value)
