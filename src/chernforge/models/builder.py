"""A tight-binding model from its description, which is the same in a model file and in Python."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from chernforge.errors import InputError, located, unknown_name
from chernforge.lattice.lattice import Lattice
from chernforge.models.expression import Expression
from chernforge.models.parameters import ExpressionField, NameField, RealField, ValueField
from chernforge.models.tight_binding import Links, TightBinding
from chernforge.schema import Table

MOST_ORBITALS = 2000
FARTHEST_CELL = 1000

Row = tuple[int, int, Sequence[int], Expression]


class LinkTable(Table):
    i: str
    j: str
    cell: tuple[Annotated[int, Field(ge=-FARTHEST_CELL, le=FARTHEST_CELL)], ...]
    value: ExpressionField

    @model_validator(mode="before")
    @classmethod
    def _from_row(cls, given: Any) -> Any:
        is_row = isinstance(given, list | tuple) and len(given) == 4
        return dict(zip(("i", "j", "cell", "value"), given, strict=True)) if is_row else given


class TightBindingTable(Table):
    name: str = "model"
    lattice: list[list[RealField]]
    orbitals: dict[str, list[RealField]] = Field(min_length=1, max_length=MOST_ORBITALS)
    parameters: dict[NameField, ValueField] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)
    onsite: dict[str, ExpressionField] = Field(default_factory=dict)
    hoppings: list[LinkTable] = Field(default_factory=list)
    bonds: list[LinkTable] = Field(default_factory=list)


def tight_binding(**description: Any) -> TightBinding:
    """A model from the keys of a model file. A hopping or bond may also be a row (i, j, cell, value)."""
    table = TightBindingTable.parse(description)
    with located("lattice"):
        lattice = Lattice(table.lattice)
    for name, position in table.orbitals.items():
        if len(position) != lattice.dimension:
            raise InputError(f"orbitals.{name}: a position has {lattice.dimension} reduced components")
    numbers = {name: number for number, name in enumerate(table.orbitals)}
    onsite = []
    for name, value in table.onsite.items():
        with located(f"onsite.{name}"):
            onsite.append(_row(table, numbers, name, name, (0,) * lattice.dimension, value))
    return TightBinding(
        name=table.name,
        parameters=table.parameters,
        units=table.units,
        bravais=lattice,
        orbitals=tuple(table.orbitals),
        positions=np.array(list(table.orbitals.values())),
        hoppings=Links.of(onsite + _rows(table, numbers, "hoppings"), lattice.dimension),
        bonds=Links.of(_rows(table, numbers, "bonds"), lattice.dimension),
    )


def _rows(table: TightBindingTable, numbers: Mapping[str, int], key: str) -> list[Row]:
    rows = []
    seen: dict[tuple[str, str, tuple[int, ...]], str] = {}
    for count, link in enumerate(getattr(table, key), start=1):
        place = f"{key}[{count}]"
        with located(place):
            rows.append(_row(table, numbers, link.i, link.j, link.cell, link.value))
            itself, partner = (link.i, link.j, link.cell), (link.j, link.i, tuple(-n for n in link.cell))
            if itself == partner and key == "hoppings":
                raise InputError(f"it joins {link.i!r} to itself in cell 0; give that energy under onsite")
            if itself in seen:
                raise InputError(f"it repeats {seen[itself]}; give their sum once")
            if partner in seen:
                raise InputError(
                    f"it is the Hermitian partner of {seen[partner]}, which is implied; remove one"
                )
        seen[itself] = place
    return rows


def _row(
    table: TightBindingTable,
    numbers: Mapping[str, int],
    i: str,
    j: str,
    cell: Sequence[int],
    value: Expression,
) -> Row:
    for name in (i, j):
        if name not in numbers:
            raise unknown_name("orbital", name, numbers)
    if len(cell) != len(table.lattice):
        raise InputError(f"a cell has {len(table.lattice)} integers, got {list(cell)}")
    value.require_names(table.parameters)
    if not np.isfinite(value(table.parameters)):
        raise InputError(f"{value.text!r} is not finite at these parameters")
    return numbers[i], numbers[j], cell, value
