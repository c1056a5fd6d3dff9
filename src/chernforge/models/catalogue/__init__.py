"""Named models."""

import inspect
from collections.abc import Callable
from importlib import import_module

from chernforge.errors import InputError, located, unknown_name
from chernforge.models.model import Model
from chernforge.models.parameters import read_real

# The module that holds each model's function. Its docstring describes the model, and its arguments are
# the whole numbers that fix the model's structure (say, a count of layers).
_HOMES = {"haldane": "lattices", "checkerboard": "lattices"}
NAMES = tuple(_HOMES)


def factory(name: str) -> Callable[..., Model]:
    if name not in _HOMES:
        raise unknown_name("model", name, NAMES)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def catalogue_model(name: str, /, **values: object) -> Model:
    """The model called `name`, with `values` for its parameters and its structure."""
    build = factory(name)
    structure = {}
    for key in inspect.signature(build).parameters.keys() & values.keys():
        with located(f"parameter {key}"):
            number = read_real(values.pop(key))
            if not number.is_integer():
                raise InputError(f"expected a whole number, got {number}")
        structure[key] = int(number)
    return build(**structure).set(**values)
