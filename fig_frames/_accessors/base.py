"""The base class of the accessors, and the conversion of a function to a method."""

from collections.abc import Callable
from functools import wraps
from types import FunctionType
from typing import Any


def create_method(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call_function(self: "Namespace", *args: Any, **kwargs: Any) -> Any:
        return function(self._frame, *args, **kwargs)

    return call_function


class Namespace:
    def __init__(self, frame: Any) -> None:
        self._frame = frame

    def __init_subclass__(cls) -> None:
        # A bound method is pickled as an attribute lookup of its `__name__`.
        for name, method in vars(cls).items():
            if isinstance(method, FunctionType):
                method.__name__ = name
