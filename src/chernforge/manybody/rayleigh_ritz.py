"""Eigenpairs from a small dense matrix: that of a few vectors, or that of a whole tiny sector."""

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody.hamiltonian import Hamiltonian
from chernforge.manybody.levels import Levels
from chernforge.manybody.operator import Operator, Tables
from chernforge.manybody.sector import Sector
from chernforge.manybody.workspace import Budget, operator_for

_INDEPENDENT = 1e-2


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


def solve_dense(levels: Levels) -> None:
    matrix = dense_matrix(levels.hamiltonian, levels.sector)
    levels.energies, vectors = np.linalg.eigh(matrix)
    levels.residuals = np.linalg.norm(matrix @ vectors - vectors * levels.energies, axis=0)
    levels.vectors = list(np.ascontiguousarray(vectors.T))
    levels.floor, levels.estimates, levels.precise = np.inf, np.empty(0), True


def dense_matrix(hamiltonian: Hamiltonian, sector: Sector) -> Array:
    size = sector.dimension
    if sector.space.particles < 2:
        occupied = sector.occupations()
        return occupied @ hamiltonian.one_body @ occupied.T + hamiltonian.constant * np.eye(size)
    centre, unit, matrix = hamiltonian.reduced
    operator = Operator(Tables(sector, list(sector.tables())), [matrix], np.complex128)
    columns = np.reshape([operator.times(column) for column in np.eye(size)], (size, size))
    return unit * columns.T + centre * np.eye(size)


def _overlaps(bras: Array, kets: Array) -> Array:
    return bras.conj() @ kets.T
