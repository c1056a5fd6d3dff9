"""Point-group operations and time reversal, acting on the hoppings between s orbitals."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError, unknown_name
from chernforge.lattice.lattice import Lattice
from chernforge.lattice.shells import SAME_PLACE, Pair
from chernforge.models.spin import PAULI

ROTATIONS = ("C2", "C3", "C4", "C6")
NAMES = ("time_reversal", "inversion", "mirror_x", "mirror_y", "mirror_z", *ROTATIONS)
GROUPS = tuple(f"{rotation}v" for rotation in ROTATIONS)


@dataclass(frozen=True, eq=False)
class Operation:
    """A Cartesian map of row vectors, its rotation of the spin, and whether it conjugates."""

    space: Array
    spin: Array
    conjugates: bool = False

    def after(self, first: "Operation") -> "Operation":
        spin = self.spin @ (first.spin.conj() if self.conjugates else first.spin)
        return Operation(first.space @ self.space, spin, self.conjugates != first.conjugates)


@dataclass(frozen=True, eq=False)
class Symmetry:
    """An operation on a crystal: it takes site i in cell R to site `images[i]` in R @ turn + shifts[i]."""

    operation: Operation
    turn: Array
    images: Array
    shifts: Array

    def pair(self, pair: Pair) -> Pair:
        i, j, cell = pair
        moved = np.array(cell) @ self.turn + self.shifts[j] - self.shifts[i]
        return int(self.images[i]), int(self.images[j]), tuple(moved.tolist())

    def hopping(self, matrices: Array) -> Array:
        """The images of spinless (..., 1, 1) or spinful (..., 2, 2) hoppings."""
        spin = self.operation.spin if matrices.shape[-1] == 2 else np.eye(1)
        return spin @ (matrices.conj() if self.operation.conjugates else matrices) @ spin.conj().T

    @property
    def fixed_sites(self) -> int:
        return int((self.images == np.arange(len(self.images))).sum())


def symmetries(names: Sequence[str], lattice: Lattice, positions: Array) -> list[Symmetry]:
    """Generators of the group that `names` spell, which may be products such as "mirror_x*time_reversal".

    Where a crystal has several centres or mirror lines, the one that keeps the most sublattices is taken.
    """
    found = []
    for name in names:
        for candidates in _generators(name, lattice):
            fitting = [fit for operation in candidates for fit in _placements(operation, lattice, positions)]
            if not fitting:
                raise InputError(f"the lattice with its sites does not have the symmetry {name!r}")
            found.append(max(fitting, key=lambda symmetry: symmetry.fixed_sites))
    return found


def _generators(name: str, lattice: Lattice) -> list[list[Operation]]:
    """For each generator, the operations that could be meant."""
    if name in GROUPS:
        first, second = lattice.vectors
        normals = [np.angle(vector @ [1, 1j]) for vector in (first, second, first + second, first - second)]
        return [
            [_operation(name[:-1])],
            [_mirror(normal + turn) for turn in (0, np.pi / 2) for normal in normals],
        ]
    return [[reduce(Operation.after, map(_operation, re.split(r"\s*\*\s*", name)))]]


def _operation(name: str) -> Operation:
    if name in ROTATIONS:
        angle = 2 * np.pi / int(name[1])
        cos, sin = np.cos(angle), np.sin(angle)
        return Operation(np.array([[cos, sin], [-sin, cos]]), np.diag(np.exp([-0.5j * angle, 0.5j * angle])))
    match name:
        case "time_reversal":
            return Operation(np.eye(2), 1j * PAULI["sy"], conjugates=True)
        case "inversion":
            return Operation(-np.eye(2), PAULI["s0"])
        case "mirror_x":
            return _mirror(0)
        case "mirror_y":
            return _mirror(np.pi / 2)
        case "mirror_z":
            return Operation(np.eye(2), PAULI["sz"])
    raise unknown_name("symmetry", name, NAMES + GROUPS)


def _mirror(angle: float) -> Operation:
    """The reflection whose normal lies in the plane, at `angle` from the x axis."""
    normal = np.array([np.cos(angle), np.sin(angle)])
    return Operation(
        np.eye(2) - 2 * np.outer(normal, normal), normal[0] * PAULI["sx"] + normal[1] * PAULI["sy"]
    )


def _placements(operation: Operation, lattice: Lattice, positions: Array) -> Iterator[Symmetry]:
    """`operation` with each translation that makes it map the sites onto themselves."""
    turn = lattice.vectors @ operation.space @ np.linalg.inv(lattice.vectors)
    if not _is_whole(turn).all():
        return
    turn = np.rint(turn).astype(int)
    # Orbitals that share a place keep their order there.
    rank = np.tril(_is_whole(positions[:, None] - positions)).sum(axis=1)
    for translation in positions - positions[0] @ turn:
        moved = positions @ turn + translation
        lands = _is_whole(moved[:, None] - positions) & (rank[:, None] == rank)
        if lands.any(axis=1).all():
            images = lands.argmax(axis=1)
            yield Symmetry(operation, turn, images, np.rint(moved - positions[images]).astype(int))


def _is_whole(vectors: Array) -> Array:
    return np.abs(vectors - np.rint(vectors)).max(axis=-1) < SAME_PLACE
