"""A continuum model from its description, which is the same in a model file and in Python."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from chernforge.errors import InputError, located, unknown_name
from chernforge.models.continuum.model import Continuum
from chernforge.models.continuum.terms import MOMENTUM
from chernforge.models.expression import Expression
from chernforge.models.interactions import Interaction
from chernforge.models.links import Ends, Links, refuse_repeat
from chernforge.models.parameters import ExpressionField, NameField, RealField, ValueField
from chernforge.schema import RowTable, Table

MOST_COMPONENTS = 64
Step = Annotated[int, Field(ge=-20, le=20)]


class TermTable(RowTable):
    i: str
    j: str
    g: tuple[Step, Step] = (0, 0)
    value: ExpressionField


class ContinuumTable(Table):
    name: str = "model"
    carriers: Literal["electrons", "holes"] = "electrons"
    usual_band: Step = 0
    lattice: tuple[tuple[ExpressionField, ExpressionField], tuple[ExpressionField, ExpressionField]]
    components: dict[str, tuple[RealField, RealField]] = Field(min_length=1, max_length=MOST_COMPONENTS)
    parameters: dict[NameField, ValueField] = Field(default_factory=dict)
    definitions: dict[NameField, ExpressionField] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)
    terms: list[TermTable] = Field(min_length=1)
    interaction: Interaction | None = None


def continuum(**description: Any) -> Continuum:
    """A model from the keys of a continuum model file. A term may also be a row (i, j, g, value)."""
    table = ContinuumTable.parse(description)
    names = {**table.parameters, **table.definitions}
    for name in sorted(names.keys() & {*MOMENTUM, "q"}):
        raise InputError(f"{name!r} is the name of a momentum; call the parameter or definition otherwise")
    for name in sorted(table.parameters.keys() & table.definitions.keys()):
        raise InputError(f"{name!r} is both a parameter and a definition")
    model = Continuum(
        name=table.name,
        parameters=table.parameters,
        units=table.units,
        definitions=_in_order(table.definitions, names),
        vectors=table.lattice,
        components=tuple(table.components),
        centres=np.array(list(table.components.values())),
        links=_links(table, {**names, **dict.fromkeys(MOMENTUM)}),
        carriers=table.carriers,
        usual_band=table.usual_band,
        interaction=table.interaction,
    )
    if not model.terms.varies.any():
        raise InputError("terms: none depends on kx or ky, so the model has no kinetic energy")
    return model


def _in_order(definitions: Mapping[str, Expression], names: Mapping[str, Any]) -> dict[str, Expression]:
    """The definitions, each after those that it uses."""
    for name, definition in definitions.items():
        with located(f"definitions.{name}"):
            definition.require_names(names)
    uses = {name: sorted(definition.names & definitions.keys()) for name, definition in definitions.items()}
    try:
        return {name: definitions[name] for name in TopologicalSorter(uses).static_order()}
    except CycleError as error:
        raise InputError(f"definitions: {error.args[1][0]!r} is defined by itself") from None


def _links(table: ContinuumTable, names: Mapping[str, Any]) -> Links:
    numbers = {name: number for number, name in enumerate(table.components)}
    places: dict[Ends, str] = {}
    for count, term in enumerate(table.terms, start=1):
        with located(f"terms[{count}]"):
            for name in sorted({term.i, term.j} - numbers.keys()):
                raise unknown_name("component", name, numbers)
            term.value.require_names(names)
            refuse_repeat(places, numbers[term.i], numbers[term.j], term.g)
        places[numbers[term.i], numbers[term.j], term.g] = f"terms[{count}]"
    return Links.of([(numbers[term.i], numbers[term.j], term.g, term.value) for term in table.terms], 2)
