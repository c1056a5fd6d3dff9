"""Neighbour shells of the sites of a two-dimensional lattice."""

from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.lattice.lattice import Lattice, points_within, shortest_basis

SAME_PLACE = 2e-3
"""Lengths that differ by less than this, in units of the cell, are equal: 0.333 stands for a third."""

Pair = tuple[int, int, tuple[int, ...]]
"""Site i in cell 0, and site j in a cell."""


class Shell(NamedTuple):
    distance: float
    pairs: list[Pair]


def neighbour_shells(lattice: Lattice, positions: Array, count: int) -> list[Shell]:
    """Shells 0 to `count`, with each pair once. Shell 0 joins different orbitals at one place."""
    unit = np.sqrt(lattice.area)
    basis = shortest_basis(lattice.vectors)
    # The multiples of the shortest vector alone make `count` shells.
    reach = (count + 0.5) * np.linalg.norm(basis[0] @ lattice.vectors)
    steps = points_within(lattice.vectors, reach + np.linalg.norm(basis @ lattice.vectors, axis=1).sum() / 2)
    offsets = positions - positions[:, None]
    cells = steps - np.rint(offsets @ np.linalg.inv(basis)).astype(int)[:, :, None] @ basis
    vectors = (cells + offsets[:, :, None]) @ lattice.vectors
    distances = np.linalg.norm(vectors, axis=-1)
    kept = np.argwhere(_is_forward(vectors, lattice) & (distances <= reach))
    shells = [Shell(0.0, [])]
    for i, j, step in kept[np.argsort(distances[tuple(kept.T)], kind="stable")].tolist():
        if distances[i, j, step] > shells[-1].distance + SAME_PLACE * unit:
            if len(shells) > count:
                break
            shells.append(Shell(float(distances[i, j, step]), []))
        shells[-1].pairs.append((i, j, tuple(cells[i, j, step].tolist())))

    def order(pair: Pair) -> tuple[int, int, float]:
        i, j, cell = pair
        return i, j, float(_angle((cell + offsets[i, j]) @ lattice.vectors, lattice) + 0.01) % (2 * np.pi)

    return [Shell(shell.distance, sorted(shell.pairs, key=order)) for shell in shells]


def _is_forward(vectors: Array, lattice: Lattice) -> Array:
    """Which of a pair's two directions is kept: one that threefold rotations map to kept ones."""
    size = len(vectors)
    i, j = np.indices((size, size))[..., None]
    ahead = 2 * ((j - i) % size)
    to_image = (np.cos(3 * _angle(vectors, lattice) + 0.0123) > 0) & vectors.any(axis=-1)
    return np.where(i == j, to_image, (ahead < size) | ((ahead == size) & (i < j)))


def _angle(vectors: Array, lattice: Lattice) -> Array:
    return np.angle((vectors @ [1, 1j]) / (lattice.vectors[0] @ [1, 1j]))
