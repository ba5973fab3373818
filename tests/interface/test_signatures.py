"""Every option of the public API is a named, typed and documented parameter."""

import inspect
import pickle
import pydoc
import re
from typing import get_overloads

import pytest

from fig_frames._accessors.namespaces import FigAccessor, ItemsAccessor
from tests.fig.fixtures import EVAL
from tests.interface.public_api import (
    find_accessor_methods,
    find_methods,
    find_package_functions,
)

# A line of the section "Parameters" that is not indented lists the names that it documents.
PARAMETERS_SECTION_PATTERN = re.compile(
    r"^Parameters\n-+\n(.*?)(?=^[\w ]+\n-{3,}$|\Z)", re.M | re.S
)
PARAMETER_NAMES_PATTERN = re.compile(r"^\w+(?:, \w+)*", re.M)

FUNCTIONS = find_package_functions("plot", "datasets", "schemas") | find_accessor_methods()
OVERLOADED_NAMES = [name for name, function in FUNCTIONS.items() if get_overloads(function)]


def get_parameters(function):
    parameters = inspect.signature(function).parameters
    return {name: parameter for name, parameter in parameters.items() if name != "self"}


def get_documented_names(function):
    section = PARAMETERS_SECTION_PATTERN.search(inspect.getdoc(function))
    lines = PARAMETER_NAMES_PATTERN.findall(section[1]) if section else []
    return {name for line in lines for name in line.split(", ")}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_parameters_named_and_typed(name):
    for parameter in get_parameters(FUNCTIONS[name]).values():
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        assert parameter.annotation is not parameter.empty


@pytest.mark.parametrize("name", FUNCTIONS)
def test_parameters_documented(name):
    assert get_documented_names(FUNCTIONS[name]) == set(get_parameters(FUNCTIONS[name]))


@pytest.mark.parametrize("name", OVERLOADED_NAMES)
def test_overloads_list_every_parameter(name):
    function = FUNCTIONS[name]
    for overload in get_overloads(function):
        assert list(get_parameters(overload)) == list(get_parameters(function))


def test_help_shows_accessor_options(make_local_frame):
    text = pydoc.render_doc(make_local_frame(EVAL).fig.summary, renderer=pydoc.plaintext)

    assert re.search(r"summary\(\s*train", text)
    assert re.search(r"^ +folds$", text, re.M)


@pytest.mark.parametrize("name", [*find_methods(FigAccessor), *find_methods(ItemsAccessor)])
def test_accessor_method_pickle(make_local_frame, name):
    class_name, method_name = name.split(".")
    frame = make_local_frame(EVAL)
    method = getattr(frame.fig if class_name == "FigAccessor" else frame.items, method_name)

    assert pickle.loads(pickle.dumps(method)).__func__ is method.__func__
