"""Support for the private import paths that pickles of release 0.3.0 contain."""

import sys
from collections.abc import Mapping
from types import ModuleType


def register_pickled_module(module_name: str, classes: Mapping[str, type]) -> None:
    """Add a module with these ``classes`` to ``sys.modules``, where pickle looks it up.

    Call it from the parent package of ``module_name``, which pickle imports first.
    """
    module = ModuleType(module_name)
    vars(module).update(classes)
    sys.modules[module_name] = module
