"""Named models."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module

from chernforge.errors import InputError, located, unknown_name
from chernforge.models.model import Model
from chernforge.models.parameters import Value, matching, read_real

# The module that holds each model's function. Its docstring describes the model, and its arguments are
# the whole numbers that fix the model's structure (say, a count of layers).
_HOMES = {
    "haldane": "lattices",
    "checkerboard": "lattices",
    "honeycomb": "lattices",
    "kagome": "lattices",
    "kane_mele": "lattices",
    "kapit_mueller": "kapit_mueller",
    "landau": "landau",
    "qbcp": "moire",
    "tmote2": "moire",
    "tmote2_wu": "moire",
    "tmote2_reddy": "moire",
    "tbg": "graphene",
    "tbg_chiral": "graphene",
    "rhombohedral": "graphene",
}
NAMES = tuple(_HOMES)


@dataclass(frozen=True)
class Entry:
    """What the catalogue says of a model. `structure` holds the defaults of its whole numbers."""

    name: str
    description: str
    parameters: Mapping[str, Value]
    structure: Mapping[str, int]
    units: Mapping[str, str]


def entries() -> list[Entry]:
    return [entry(name) for name in NAMES]


def entry(name: str) -> Entry:
    build = factory(name)
    model = build()
    structure = {key: argument.default for key, argument in inspect.signature(build).parameters.items()}
    description = " ".join((inspect.getdoc(build) or "").split("\n\n")[0].split())
    return Entry(name, description, model.parameters, structure, model.units)


def factory(name: str) -> Callable[..., Model]:
    if name not in _HOMES:
        raise unknown_name("model", name, NAMES)
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def structure_keys(name: str) -> set[str]:
    return set(inspect.signature(factory(name)).parameters)


def catalogue_model(name: str, /, **values: object) -> Model:
    """The model called `name`, with `values` for its parameters and its structure."""
    build = factory(name)
    structure = {}
    for key in structure_keys(name) & values.keys():
        with located(f"parameter {key}"):
            number = read_real(values.pop(key))
            if not number.is_integer():
                raise InputError(f"expected a whole number, got {number}")
        structure[key] = int(number)
    model = build(**structure)
    for key in values:
        matching(key, [*model.parameters, *structure_keys(name)])
    return model.set(**values)
