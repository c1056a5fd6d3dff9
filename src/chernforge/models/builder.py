"""A tight-binding model from its description, which is the same in a model file and in Python."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainValidator, model_validator

from chernforge.arrays import Array
from chernforge.errors import InputError, located, unknown_name
from chernforge.lattice.lattice import Lattice
from chernforge.lattice.named import NAMED_LATTICES
from chernforge.models.expression import Expression
from chernforge.models.links import Ends, Links, Row, refuse_repeat
from chernforge.models.parameters import ExpressionField, NameField, RealField, ValueField
from chernforge.models.spin import SpinMatrix, read_spin_value, require_hermitian, spin_names
from chernforge.models.tight_binding import TightBinding
from chernforge.schema import RowTable, Table

MOST_ORBITALS = 2000
FARTHEST_CELL = 1000

SpinValueField = Annotated[Expression | SpinMatrix, PlainValidator(read_spin_value)]


class LinkTable(RowTable):
    i: str
    j: str
    cell: tuple[Annotated[int, Field(ge=-FARTHEST_CELL, le=FARTHEST_CELL)], ...]
    value: SpinValueField


class BlockTable(Table):
    """Hoppings that are multiples of one value: lines "i j cell re im", with orbitals numbered from 1."""

    value: ExpressionField
    elements: str


class CrystalTable(Table):
    """A lattice with its orbitals. The name of a lattice stands for its vectors and its usual sites."""

    lattice: list[list[RealField]]
    orbitals: dict[str, list[RealField]] = Field(min_length=1, max_length=MOST_ORBITALS)
    spinful: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        lattice = given.get("lattice")
        if isinstance(lattice, Lattice):
            return {**given, "lattice": lattice.vectors}
        if not isinstance(lattice, str):
            return given
        if lattice.lower() not in NAMED_LATTICES:
            raise unknown_name("lattice", lattice, NAMED_LATTICES)
        vectors, sites = NAMED_LATTICES[lattice.lower()]
        return {"orbitals": sites, **given, "lattice": vectors}

    def sites(self) -> tuple[Lattice, Array]:
        """The lattice, and the orbitals' reduced positions in it, without spin."""
        with located("lattice"):
            lattice = Lattice(self.lattice)
        for name, position in self.orbitals.items():
            if len(position) != lattice.dimension:
                raise InputError(f"orbitals.{name}: a position has {lattice.dimension} reduced components")
            if max(map(abs, position)) > FARTHEST_CELL:
                raise InputError(f"orbitals.{name}: a position is reduced, and within {FARTHEST_CELL} cells")
        return lattice, np.array(list(self.orbitals.values()), dtype=float)

    @property
    def states(self) -> tuple[str, ...]:
        """The orbitals' names, with spin if they have it."""
        return spin_names(self.orbitals) if self.spinful else tuple(self.orbitals)


class TightBindingTable(CrystalTable):
    name: str = "model"
    parameters: dict[NameField, ValueField] = Field(default_factory=dict)
    units: dict[str, str] = Field(default_factory=dict)
    onsite: dict[str, SpinValueField] = Field(default_factory=dict)
    hoppings: list[LinkTable] = Field(default_factory=list)
    blocks: list[BlockTable] = Field(default_factory=list)
    bonds: list[LinkTable] = Field(default_factory=list)


def tight_binding(**description: Any) -> TightBinding:
    """A model from the keys of a model file. A hopping or bond may also be a row (i, j, cell, value).

    With `spinful`, each orbital A becomes A_up and A_dn, and a value may be a 2x2 matrix.
    """
    table = TightBindingTable.parse(description)
    lattice, positions = table.sites()
    reader = _Reader(table)
    hoppings = Links.of(reader.onsite() + reader.links("hoppings"), lattice.dimension)
    return TightBinding(
        name=table.name,
        parameters=table.parameters,
        units=table.units,
        bravais=lattice,
        orbitals=table.states,
        positions=positions.repeat(1 + table.spinful, axis=0),
        hoppings=hoppings.plus(*reader.blocks()) if table.blocks else hoppings,
        bonds=Links.of(reader.links("bonds"), lattice.dimension),
    )


class _Reader:
    """Turns the entries of a table into rows of numbered orbitals, and refuses those at fault."""

    def __init__(self, table: TightBindingTable) -> None:
        self.table = table
        self.size = len(table.states)
        self.numbers = {name: [n] for n, name in enumerate(table.states)}
        if table.spinful:
            self.numbers |= {name: [2 * n, 2 * n + 1] for n, name in enumerate(table.orbitals)}
        self.checked: set[Expression] = set()

    def onsite(self) -> list[Row]:
        rows = []
        for name, value in self.table.onsite.items():
            with located(f"onsite.{name}"):
                elements = self._rows(name, name, (0,) * len(self.table.lattice), value)
                if not isinstance(value, Expression):
                    require_hermitian(value, self.table.parameters)
            rows += [row for row in elements if row[0] <= row[1]]
        return rows

    def links(self, key: str) -> list[Row]:
        rows = []
        places: dict[Ends, str] = {}
        for count, link in enumerate(getattr(self.table, key), start=1):
            place = f"{key}[{count}]"
            with located(place):
                own = self._rows(link.i, link.j, link.cell, link.value, is_bond=key == "bonds")
                if key == "hoppings" and link.i == link.j and not any(link.cell):
                    raise InputError(
                        f"it joins {link.i!r} to itself in cell 0; give that energy under onsite"
                    )
                for i, j, _, _ in own:
                    refuse_repeat(places, i, j, link.cell)
            places |= {(i, j, link.cell): place for i, j, _, _ in own}
            rows += own
        return rows

    def blocks(self) -> list[Links]:
        blocks = []
        for count, block in enumerate(self.table.blocks, start=1):
            with located(f"blocks[{count}]"):
                self._check(block.value)
                blocks.append(Links.sharing(block.value, *self._elements(block.elements)))
        return blocks

    def _elements(self, text: str) -> tuple[Array, Array, Array, Array]:
        columns = 4 + len(self.table.lattice)
        try:
            numbers = np.array(text.split(), dtype=float).reshape(-1, columns)
        except ValueError:
            raise InputError(f"each line of elements holds {columns} numbers: i j cell re im") from None
        ends, cell = numbers[:, :2], numbers[:, 2:-2]
        if not np.isfinite(numbers).all() or (numbers[:, :-2] % 1).any():
            raise InputError("orbitals and cells are integers, and values are finite")
        if ((ends < 1) | (ends > self.size)).any() or (np.abs(cell) > FARTHEST_CELL).any():
            raise InputError(f"orbitals run from 1 to {self.size}, and cells up to {FARTHEST_CELL}")
        i, j = ends.astype(np.int64).T - 1
        return i, j, cell.astype(np.int64), numbers[:, -2:] @ [1, 1j]

    def _rows(
        self, i: str, j: str, cell: Sequence[int], value: Expression | SpinMatrix, is_bond: bool = False
    ) -> list[Row]:
        for name in (i, j):
            if name not in self.numbers:
                raise unknown_name("orbital", name, self.numbers)
        if len(cell) != len(self.table.lattice):
            raise InputError(f"a cell has {len(self.table.lattice)} integers, got {list(cell)}")
        starts, ends = self.numbers[i], self.numbers[j]
        if not isinstance(value, Expression):
            if len(starts) + len(ends) != 4:
                raise InputError("a matrix acts on both spins of its orbitals, and needs spinful = true")
            rows: list[Row] = [(starts[a], ends[b], cell, entry) for (a, b), entry in value.items()]
        elif is_bond:
            rows = [(start, end, cell, value) for start in starts for end in ends]
        elif len(starts) == len(ends):
            rows = [(start, end, cell, value) for start, end in zip(starts, ends, strict=True)]
        else:
            raise InputError(f"name the spin of both {i!r} and {j!r}, or of neither")
        for row in rows:
            self._check(row[3])
        return rows

    def _check(self, value: Expression) -> None:
        if value not in self.checked:
            value.require_names(self.table.parameters)
            if not np.isfinite(value(self.table.parameters)):
                raise InputError(f"{value.text!r} is not finite at these parameters")
            self.checked.add(value)
