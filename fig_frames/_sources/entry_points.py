"""Decorators of the public functions: short tracebacks, and result types by input library."""

import dis
from collections.abc import Callable
from functools import wraps
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar, overload

import pandas as pd
import polars as pl

from fig_frames._contracts.exceptions import ContractError
from fig_frames._sources.base import Frame, FrameSource

Parameters = ParamSpec("Parameters")
ResultT = TypeVar("ResultT")
PandasResultT = TypeVar("PandasResultT", covariant=True)
PolarsResultT = TypeVar("PolarsResultT", covariant=True)

_RAISE_OPCODE = dis.opmap["RAISE_VARARGS"]


def _is_raised_by_package(error: Exception) -> bool:
    """Return whether ``error`` originates in a ``raise`` statement of this package.

    An error from a dependency, or from an operation that failed in this package, may be a bug.
    """
    traceback = error.__traceback__
    assert traceback is not None
    while traceback.tb_next is not None:
        traceback = traceback.tb_next
    stack_frame = traceback.tb_frame
    package = stack_frame.f_globals.get("__name__", "").partition(".")[0]
    opcode = stack_frame.f_code.co_code[traceback.tb_lasti]
    return bool(package == "fig_frames" and opcode == _RAISE_OPCODE)


def shorten_traceback(function: Callable[Parameters, ResultT]) -> Callable[Parameters, ResultT]:
    """Remove the package's internal stack frames from the errors that reject data or arguments.

    Their cause is in the user's call, so those frames do not help. Any other exception keeps its
    traceback.
    """

    @wraps(function)
    def call_function(*args: Parameters.args, **kwargs: Parameters.kwargs) -> ResultT:
        try:
            return function(*args, **kwargs)
        except (ValueError, TypeError) as error:
            if isinstance(error, ContractError) or _is_raised_by_package(error):
                raise error.with_traceback(None) from error.__cause__
            raise

    return call_function


class FrameFunction(Protocol[Parameters, PandasResultT, PolarsResultT]):
    """A function whose result type depends on the library of its first argument."""

    # Polars is first, because without pandas-stubs, every argument matches `pd.DataFrame` in mypy.
    @overload
    def __call__(
        self,
        frame: pl.DataFrame | pl.LazyFrame | FrameSource,
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> PolarsResultT: ...

    @overload
    def __call__(
        self, frame: pd.DataFrame, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> PandasResultT: ...

    @overload
    def __call__(
        self, frame: Frame, *args: Parameters.args, **kwargs: Parameters.kwargs
    ) -> Any: ...


# mypy and pyright treat this name as true. Jedi, which IPython and many editors use, evaluates it.
# It thus sees each function's own parameters and docstring, which it cannot read from the protocol.
TYPE_CHECKING = False
if TYPE_CHECKING:

    def overload_by_library(
        pandas_result: type[PandasResultT], polars_result: type[PolarsResultT]
    ) -> Callable[
        [Callable[Concatenate[Frame, Parameters], Any]],
        FrameFunction[Parameters, PandasResultT, PolarsResultT],
    ]: ...

else:

    def overload_by_library(pandas_result, polars_result):
        """Return ``shorten_traceback``, typed so that its result has one overload per library.

        Type checkers read the two arguments. This avoids repeating each signature in overloads.
        """
        return shorten_traceback


returns_frame = overload_by_library(pd.DataFrame, pl.DataFrame)
"""Decorates a function that returns a frame of its input's library."""
