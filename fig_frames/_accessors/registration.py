"""Registration of the accessors on frame classes.

The libraries' own registration caches the accessor on the frame, which makes a reference
cycle, and on pandas it would replace the method ``DataFrame.items``.
"""

from collections.abc import Callable
from functools import update_wrapper
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from fig_frames._accessors.base import Namespace
from fig_frames._accessors.namespaces import FigAccessor, ItemsAccessor

if TYPE_CHECKING:
    from fig_frames._accessors.plot_namespaces import ItemsPlotAccessor

_ITEMS_METHODS = [
    name for name, value in vars(ItemsAccessor).items() if isinstance(value, FunctionType)
]


class _AccessorDescriptor:
    """A descriptor that creates a new accessor on every access."""

    def __init__(self, namespace: type[Namespace]) -> None:
        self._namespace = namespace

    def __get__(self, frame: Any, owner: type | None = None) -> Any:
        return self._namespace if frame is None else self._namespace(frame)


class _ItemsFunction:
    """A proxy of the library's ``items`` function, with the accessor's methods for one frame."""

    __wrapped__: Callable[..., Any]

    def __init__(self, original: Callable[..., Any], frame: Any) -> None:
        update_wrapper(self, original)
        accessor = ItemsAccessor(frame)
        vars(self).update({name: getattr(accessor, name) for name in _ITEMS_METHODS})
        # `dir` of a bound method lists only these keys. The property takes precedence on access.
        vars(self)["plot"] = accessor

    @property
    def plot(self) -> "ItemsPlotAccessor":
        accessor: ItemsAccessor = vars(self)["plot"]
        return accessor.plot

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return self.__wrapped__ is getattr(other, "__wrapped__", other)

    def __hash__(self) -> int:
        return hash(self.__wrapped__)


class _ItemsMethod:
    """A descriptor that is both the library's ``items`` method and the ``.items`` accessor.

    On the class, it returns the original function. On a frame, it returns a real bound method,
    which delegates the lookup of the accessor's methods to its function.
    """

    def __init__(self, original: Callable[..., Any]) -> None:
        update_wrapper(self, original)  # type: ignore[arg-type]
        self._original = original

    def __get__(self, frame: Any, owner: type | None = None) -> Any:
        if frame is None:
            return self._original
        return MethodType(_ItemsFunction(self._original, frame), frame)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._original, name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # mock.create_autospec and documentation tools look for a function in the class.
        return FunctionType


def register_accessors(frame_class: Any) -> None:
    """Attach ``.fig`` and ``.items`` to ``frame_class``. Calling it again has no further effect."""
    frame_class.fig = _AccessorDescriptor(FigAccessor)
    items = getattr(frame_class, "items", None)
    is_method = isinstance(items, FunctionType)
    frame_class.items = _ItemsMethod(items) if is_method else _AccessorDescriptor(ItemsAccessor)  # type: ignore[arg-type]
