"""Imports of the modules that only an extra installs."""

import importlib
from typing import Any


def import_optional(module_name: str, extra: str) -> Any:
    """Import ``module_name``, or raise an ``ImportError`` that names the ``extra`` to install."""
    try:
        return importlib.import_module(module_name)
    except ImportError as error:
        raise ImportError(
            f"This feature requires {module_name}, which the extra {extra!r} installs. "
            f'In a clone of fig-frames, run: pip install ".[{extra}]"'
        ) from error
