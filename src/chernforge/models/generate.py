"""The general tight-binding model on a lattice: every hopping up to a neighbour shell is a parameter."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, field_validator

from chernforge.arrays import Array, adjoint
from chernforge.errors import InputError, located
from chernforge.lattice.shells import Pair, neighbour_shells
from chernforge.models.builder import CrystalTable
from chernforge.models.expression import Expression
from chernforge.models.links import Links
from chernforge.models.parameters import Value
from chernforge.models.symmetry import Symmetry, symmetries
from chernforge.models.tight_binding import TightBinding
from chernforge.schema import listed

MOST_SHELLS = 12
MOST_SITES = 24
MOST_FEATURES = 4000
SMALL_REFERENCE = 0.2
"""The size of spin flips and imaginary hoppings at the reference point, relative to plain hoppings."""


class GeneratorTable(CrystalTable):
    shells: int = Field(2, ge=1, le=MOST_SHELLS)
    symmetry: Annotated[tuple[str, ...], BeforeValidator(listed)] = ()

    @field_validator("orbitals")
    @classmethod
    def _can_name_parameters(cls, orbitals: dict[str, Any]) -> dict[str, Any]:
        if len(orbitals) > MOST_SITES:
            raise InputError(f"a generated model has at most {MOST_SITES} orbitals")
        for name in orbitals:
            if not re.fullmatch(r"\w+", name):
                raise InputError(f"{name!r} becomes part of parameters' names: use letters, digits and _")
        return orbitals


def generate(lattice: Any, shells: int = 2, **keys: Any) -> TightBinding:
    """The model with a free complex parameter for each hopping up to the neighbour shell `shells`.

    `lattice` is a name, or two vectors that come with `orbitals`. `spinful` doubles the orbitals, and
    `symmetry` leaves only the parameters that it allows. The hoppings t1_AB_1, t1_AB_2, ... start at one
    over their length, in units of the shortest. The first orbital's energy is the zero, and the others,
    e_B, ..., start at 1. V is the interaction between nearest neighbours.
    """
    table = GeneratorTable.parse({"lattice": lattice, "shells": shells, **keys})
    bravais, positions = table.sites()
    if bravais.dimension != 2:
        raise InputError("lattice: models are generated on two-dimensional lattices only")
    with located("symmetry"):
        group = symmetries(table.symmetry, bravais, positions)
    found = neighbour_shells(bravais, positions, table.shells)
    names, spins = list(table.orbitals), 1 + table.spinful
    families = [
        _Family([(i, i, (0, 0)) for i in range(len(names))], [f"e_{name}" for name in names], 1.0, spins)
    ]
    for number, (distance, pairs) in enumerate(found):
        reference = found[1].distance / distance if number else 1.0
        families.append(_Family(pairs, _hopping_names(number, pairs, names), reference, spins))
    if (count := sum(2 * len(family.pairs) * spins**2 for family in families)) > MOST_FEATURES:
        raise InputError(f"these shells make {count} real parameters; the limit is {MOST_FEATURES}")
    solved = [family.solve(group) for family in families if family.pairs]
    bonds = [
        (spins * i + a, spins * j + b, cell, Expression.parse("V"))
        for i, j, cell in found[1].pairs
        for a, b in np.ndindex(spins, spins)
    ]
    return TightBinding(
        name=lattice if isinstance(lattice, str) else "model",
        parameters={name: value for values, _ in solved for name, value in values.items()} | {"V": 1.0},
        bravais=bravais,
        orbitals=table.states,
        positions=positions.repeat(spins, axis=0),
        hoppings=Links.plus(*(links for _, links in solved)),
        bonds=Links.of(bonds, 2),
    )


def _hopping_names(shell: int, pairs: Sequence[Pair], orbitals: Sequence[str]) -> list[str]:
    counts: Counter[str] = Counter()
    names = []
    for i, j, _ in pairs:
        stem = f"t{shell}_{orbitals[i]}{orbitals[j]}"
        counts[stem] += 1
        names.append(f"{stem}_{counts[stem]}")
    return names


@dataclass(frozen=True)
class _Family:
    """Pairs that symmetries mix. Its real features are indexed (pair, spin, spin, real or imaginary part)."""

    pairs: list[Pair]
    names: list[str]
    reference: float
    spins: int

    @property
    def shape(self) -> tuple[int, int, int, int]:
        return len(self.pairs), self.spins, self.spins, 2

    @property
    def is_onsite(self) -> bool:
        return self.pairs[0] == (0, 0, (0, 0))

    def solve(self, group: Sequence[Symmetry]) -> tuple[dict[str, Value], Links]:
        """The parameters that `group` leaves free, and the hoppings in terms of them."""
        units = np.eye(prod(self.shape)).reshape(-1, *self.shape) @ [1, 1j]
        violations = [self._image(units, symmetry) - units for symmetry in group]
        if self.is_onsite:
            # An on-site matrix is Hermitian, and its very first entry is the zero of energy.
            violations += [units - adjoint(units), units[:, 0, 0, 0]]
        free, solutions = _free_features(len(units), violations)
        matrices = dict(zip(free, solutions.reshape(-1, *self.shape) @ [1, 1j], strict=True))
        parameters: dict[str, Value] = {}
        terms: dict[str, Array] = {}
        for entry in dict.fromkeys(feature // 2 for feature in free):
            pair, a, b = np.unravel_index(entry, self.shape[:3])
            name = self.names[pair] + ("" if self.spins == 1 else f"_{'ud'[a]}{'ud'[b]}")
            real, imaginary = matrices.get(2 * entry), matrices.get(2 * entry + 1)
            value = round(self.reference * (1 if a == b and real is not None else SMALL_REFERENCE), 12)
            if real is None or imaginary is None:
                parameters[name], terms[name] = value, matrices[2 * entry + (real is None)]
            else:
                parameters[name] = complex(value)
                terms[name], terms[f"conj({name})"] = (real - 1j * imaginary) / 2, (real + 1j * imaginary) / 2
        return parameters, Links.of([], 2).plus(*(self._links(*term) for term in terms.items()))

    def _image(self, hoppings: Array, symmetry: Symmetry) -> Array:
        numbers = {pair: n for n, pair in enumerate(self.pairs)}
        turned, image = symmetry.hopping(hoppings), np.empty_like(hoppings)
        for n, pair in enumerate(self.pairs):
            i, j, cell = symmetry.pair(pair)
            if (i, j, cell) in numbers:
                image[:, numbers[i, j, cell]] = turned[:, n]
            elif (partner := (j, i, (-cell[0], -cell[1]))) in numbers:
                image[:, numbers[partner]] = adjoint(turned[:, n])
            else:
                raise InputError("symmetry: it holds only roughly; give the lattice and sites more digits")
        return image

    def _links(self, value: str, matrices: Array) -> Links:
        weights = np.round(np.triu(matrices) if self.is_onsite else matrices, 13)
        pair, a, b = np.nonzero(weights)
        i, j, cell = (np.array(column)[pair] for column in zip(*self.pairs, strict=True))
        return Links.sharing(value, self.spins * i + a, self.spins * j + b, cell, weights[pair, a, b])


def _free_features(count: int, violations: Sequence[Array]) -> tuple[list[int], Array]:
    """The earliest features that can be chosen freely, and for each the solution in which it alone is 1.

    A solution is a real combination of the `count` features for which every violation (count, ...) is 0.
    """
    if not violations:
        return list(range(count)), np.eye(count)
    conditions = np.hstack([violation.reshape(count, -1) for violation in violations])
    values, vectors = np.linalg.eigh((conditions @ conditions.conj().T).real)
    solutions = vectors[:, values < 1e-9].T
    free: list[int] = []
    remaining = solutions.copy()
    for feature, column in enumerate(remaining.T):
        if (norm := column @ column) > 1e-9:
            free.append(feature)
            remaining -= np.outer(column / norm, column @ remaining)
    return free, np.linalg.solve(solutions[:, free], solutions)
