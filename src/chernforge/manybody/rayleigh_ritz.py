"""Eigenpairs from a small dense matrix: that of a few vectors, or that of a whole sector."""

from functools import lru_cache

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import coo_array

from chernforge.arrays import Array
from chernforge.manybody.hamiltonian import Hamiltonian
from chernforge.manybody.levels import Levels
from chernforge.manybody.operator import Tables
from chernforge.manybody.sector import Sector
from chernforge.manybody.table import index_of, pair_of, term_of
from chernforge.manybody.workspace import Budget, operator_for

_INDEPENDENT = 1e-2
_FEWEST_DENSE_LEVELS = 80


def solve_in_span(levels: Levels, tables: Tables, budget: Budget) -> None:
    """Replace the vectors of `levels` by the best eigenpairs in their span, with true residuals."""
    centre, unit, matrix = levels.hamiltonian.reduced
    operator = operator_for(tables, [matrix], np.complex128, budget)
    span, levels.vectors = np.stack(levels.vectors), []
    weights, directions = np.linalg.eigh(_overlaps(span, span))
    span = (directions[:, weights > _INDEPENDENT] / np.sqrt(weights[weights > _INDEPENDENT])).T @ span
    images = np.stack([operator.times(vector) for vector in span])
    energies, rotation = np.linalg.eigh(_overlaps(span, images))
    span = rotation.T @ span
    images = rotation.T @ images
    images -= energies[:, None] * span
    levels.energies, levels.vectors = centre + unit * energies, list(span)
    levels.residuals = unit * np.array([np.linalg.norm(image) for image in images])


def solve_dense(levels: Levels, count: int) -> None:
    """Well more than the `count` lowest levels, since further ones cost little."""
    matrix = dense_matrix(levels.hamiltonian, levels.sector)
    found = max(2 * count, _FEWEST_DENSE_LEVELS)
    if found < len(matrix):
        levels.energies, vectors = eigh(matrix, subset_by_index=(0, found - 1), check_finite=False)
        levels.floor = levels.energies[-1]
    else:
        (levels.energies, vectors), levels.floor = np.linalg.eigh(matrix), np.inf
    levels.residuals = np.linalg.norm(matrix @ vectors - vectors * levels.energies, axis=0)
    levels.vectors = list(np.ascontiguousarray(vectors.T))
    levels.estimates, levels.precise = np.empty(0), True


def dense_matrix(hamiltonian: Hamiltonian, sector: Sector) -> Array:
    size = sector.dimension
    if sector.space.particles < 2:
        occupied = sector.occupations()
        return occupied @ hamiltonian.one_body @ occupied.T + hamiltonian.constant * np.eye(size)
    centre, unit, matrix = hamiltonian.reduced
    dense = (_elements(sector) @ matrix.ravel()).reshape(size, size)
    dense *= unit
    dense.flat[:: size + 1] += centre
    return dense


@lru_cache(maxsize=64)
def _elements(sector: Sector) -> coo_array:
    """The linear map from the blocks V to the dense matrix, which all Hamiltonians of a sector share."""
    (blocks, width), size = sector.space.pairs.first.shape, sector.dimension
    parts = [(np.empty(0), np.empty(0, dtype=int), np.empty(0, dtype=int))]
    for groups, entries in sector.tables():
        ends = np.cumsum(groups[:, 1] * groups[:, 2])
        for (block, length, rows), end in zip(groups, ends, strict=True):
            part = entries[end - length * rows : end].reshape(rows, length, 1)
            amplitude, state, pair = (
                sector.amplitudes.flat[term_of(part).astype(int)],
                index_of(part).astype(int),
                pair_of(part).astype(int),
            )
            values, targets = amplitude * amplitude.mT, state * size + state.mT
            sources = (block * width + pair) * width + pair.mT
            parts.append((values.ravel(), targets.ravel(), sources.ravel()))
    values, targets, sources = map(np.concatenate, zip(*parts, strict=True))
    return coo_array((values, (targets, sources)), shape=(size**2, blocks * width**2))


def _overlaps(bras: Array, kets: Array) -> Array:
    return bras.conj() @ kets.T
