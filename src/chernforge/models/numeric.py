"""A tight-binding model from a table of numbers, as other programs give them."""

import numpy as np

from chernforge.arrays import Array, adjoint
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice
from chernforge.models.links import Links, unique_rows
from chernforge.models.tight_binding import TightBinding
from chernforge.resources import require_memory

HERMITIAN_TOLERANCE = 1e-3
"""How far an element may be from its partner's conjugate, as a share of the largest hopping."""


def numeric_model(name: str, size: int, indices: Array, values: Array) -> TightBinding:
    """The model with <i, 0|H|j, R> = values[n] for indices[n] = (R, i, j), on a unit cube or square.

    Both Hermitian partners are listed, and their mean is taken. Elements with the same indices add up.
    The orbitals are named 1, 2, ... and sit at the origin.
    """
    cells, matrices, partners = _matrices(size, indices, values)
    dimension = cells.shape[1]
    return TightBinding(
        name=name,
        parameters={},
        bravais=Lattice(np.eye(dimension)),
        orbitals=tuple(str(n + 1) for n in range(size)),
        positions=np.zeros((size, dimension)),
        hoppings=Links.of_matrices(cells, (matrices + partners) / 2),
        bonds=Links.of([], dimension),
    )


def require_partners(size: int, indices: Array, values: Array) -> None:
    """Refuse elements that miss being Hermitian by more than rounding."""
    cells, matrices, partners = _matrices(size, indices, values)
    hoppings = np.abs(matrices)
    hoppings[~cells.any(axis=1)] *= 1 - np.eye(matrices.shape[1])
    mismatch = np.abs(matrices - partners)
    if mismatch.max(initial=0) > HERMITIAN_TOLERANCE * hoppings.max(initial=0):
        block, i, j = np.unravel_index(mismatch.argmax(), mismatch.shape)
        raise InputError(
            f"the Hamiltonian is not Hermitian: the element {i + 1} {j + 1} of cell {cells[block].tolist()} "
            f"is {matrices[block, i, j]:.6g}, but its partner's conjugate is {partners[block, i, j]:.6g}"
        )


def _matrices(size: int, indices: Array, values: Array) -> tuple[Array, Array, Array]:
    """The cells R, with t(R) and t(-R)^dagger."""
    listed, where = unique_rows(indices[:, :-2])
    cells, renumbered = unique_rows(np.concatenate([listed, -listed]))
    require_memory(64 * len(cells) * size**2, f"a model of {size} orbitals and {len(cells)} cells")
    matrices = np.zeros((len(cells), size, size), dtype=complex)
    np.add.at(matrices, (renumbered[where], indices[:, -2], indices[:, -1]), values)
    # The cells are sorted, so in reverse order they are their own negatives.
    return cells, matrices, adjoint(matrices[::-1])
