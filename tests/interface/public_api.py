"""Discovery of the public functions and accessor methods, so that a new one is tested too."""

import importlib
import inspect
from functools import cached_property

import fig_frames as ff
from fig_frames._accessors.base import Namespace


def find_functions(module):
    """Return the functions that ``module`` exports, by name."""
    members = {name: getattr(module, name) for name in module.__all__}
    return {name: member for name, member in members.items() if inspect.isfunction(member)}


def find_methods(public_class):
    """Return the public methods and class methods that this package defines, by qualified name."""
    return {
        f"{public_class.__name__}.{name}": method
        for name, method in inspect.getmembers(public_class, inspect.isroutine)
        if not name.startswith("_")
        and not isinstance(method, cached_property)
        and str(getattr(method, "__module__", None)).startswith("fig_frames")
    }


def find_accessor_methods():
    """Return the methods of all accessor classes, by qualified name."""
    importlib.import_module("fig_frames._accessors.plot_namespaces")
    methods = {}
    for accessor_class in Namespace.__subclasses__():
        methods |= find_methods(accessor_class)
    return methods


def find_package_functions(*module_names):
    """Return the functions of the package and of its modules ``module_names``, by dotted name."""
    functions = find_functions(ff)
    for module_name in module_names:
        module = importlib.import_module(f"fig_frames.{module_name}")
        for name, function in find_functions(module).items():
            functions[f"{module_name}.{name}"] = function
    for name in ff.__all__:
        member = getattr(ff, name)
        if inspect.isclass(member):
            functions |= find_methods(member)
    return functions
