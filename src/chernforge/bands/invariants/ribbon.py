"""The spectrum of a ribbon, which shows a model's edge states."""

from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.invariants.selection import axis_of, on_plane
from chernforge.errors import InputError
from chernforge.models.model import Model
from chernforge.resources import require_memory

TILT = 1e-10
"""A potential this much weaker than the hoppings keeps degenerate states of the two edges apart."""


@dataclass(frozen=True, eq=False)
class Ribbon:
    k: Array
    """(points,): reduced momenta along the ribbon, from 0 to 1."""
    energies: Array
    """(points, states), ascending."""
    edge: Array
    """(points, states): a state's weight in the last quarter of the cells less that in the first."""


def ribbon_spectrum(
    model: Model, width: int = 24, points: int = 101, *, along: int = 1, plane: str | None = None
) -> Ribbon:
    """The states of a ribbon that is infinite `along` lattice vector 1 or 2, and `width` whole cells wide."""
    flat, axis = on_plane(model, plane), axis_of(along)
    if width < 2 or points < 2:
        raise InputError(f"a ribbon needs a width and points of at least 2, got {width} and {points}")
    cells, hoppings = flat.hopping_matrices
    size = width * len(flat.orbitals)
    require_memory(16.0 * size * (6 * size + points), f"a ribbon of {size} orbitals")
    rows, quarter = np.arange(width), max(width // 4, 1)
    side = np.repeat((rows >= width - quarter) * 1.0 - (rows < quarter), len(flat.orbitals))
    tilt = TILT * np.abs(hoppings).max(initial=0.0) * np.diag(side)
    k = np.linspace(0, 1, points)
    energies, edge = np.empty((2, points, size))
    for point, momentum in enumerate(k):
        hamiltonian = np.zeros((width, len(flat.orbitals)) * 2, dtype=complex)
        for cell, hopping in zip(cells, hoppings, strict=True):
            start = rows[(rows + cell[1 - axis] >= 0) & (rows + cell[1 - axis] < width)]
            hamiltonian[start, :, start + cell[1 - axis]] += hopping * np.exp(
                2j * np.pi * momentum * cell[axis]
            )
        energies[point], states = np.linalg.eigh(hamiltonian.reshape(size, size) + tilt)
        edge[point] = side @ np.abs(states) ** 2
    return Ribbon(k, energies, edge)
