"""The stated baseline: a plain Numba build of one sector's CSR matrix, then SciPy's `eigsh`."""

import numpy as np
from numba import njit
from scipy.sparse import csr_matrix
from scipy.sparse.linalg import eigsh

from chernforge.manybody.hamiltonian import Hamiltonian
from chernforge.manybody.sector import Sector


def baseline_levels(hamiltonian: Hamiltonian, momentum: int, levels: int) -> np.ndarray:
    """The lowest `levels` energies of one sector, to a tolerance of 1e-10."""
    space, pairs = hamiltonian.space, hamiltonian.space.pairs
    centre, unit, blocks = hamiltonian.reduced
    occupations = Sector(space, momentum).occupations()
    # A state is found by a key that is linear in the occupations, as a bit mask is.
    weights = np.random.default_rng(0).integers(2**56, size=space.orbitals)
    order = np.argsort(keys := occupations @ weights)
    where = np.zeros((space.orbitals, space.orbitals, 2), dtype=np.int64)
    where[pairs.first[pairs.used], pairs.second[pairs.used]] = np.argwhere(pairs.used)
    arrays = _csr(
        occupations[order], keys[order], weights, where, *pairs[:3], blocks, space.bosons, space.particles
    )
    matrix = csr_matrix(arrays, shape=(len(keys), len(keys)))
    return centre + unit * np.sort(eigsh(matrix, levels, which="SA", tol=1e-10, return_eigenvectors=False))


@njit(cache=True)
def _csr(occupations, keys, weights, where, first, second, size, blocks, bosons, particles):
    dimension, orbitals = occupations.shape
    most = dimension * (particles * (particles - 1) // 2 * first.shape[1] + 1)
    values, columns = np.empty(most, dtype=np.complex128), np.empty(most, dtype=np.int32)
    starts, below, filled = np.zeros(dimension + 1, dtype=np.int32), np.zeros(orbitals, dtype=np.int64), 0
    for row in range(dimension):
        n, diagonal = occupations[row], 0j
        for a in range(orbitals):
            below[a] = below[a - 1] + n[a - 1] if a else 0
        for a in range(orbitals):
            for b in range(a if n[a] else orbitals, orbitals):
                if n[b] <= (a == b):
                    continue
                block, pair = where[a, b]
                removed = n[a] * (n[b] - (a == b)) / (1 + (a == b))
                for other in range(size[block]):
                    c, d = first[block, other], second[block, other]
                    left_c, left_d = n[c] - (c == a) - (c == b), n[d] - (d == a) - (d == b)
                    if bosons:
                        amplitude = np.sqrt(removed * (left_c + 1) * (left_d + 1 + (c == d)) / (1 + (c == d)))
                    elif left_c or left_d:
                        continue
                    else:
                        crossed = below[a] + below[b] - 1 + below[c] + below[d]
                        amplitude = 1.0 - 2 * ((crossed + (a < c) + (b < c) + (a < d) + (b < d)) & 1)
                    if other == pair:
                        diagonal += amplitude * blocks[block, pair, pair]
                        continue
                    key = keys[row] - weights[a] - weights[b] + weights[c] + weights[d]
                    column = np.searchsorted(keys, key)
                    if column < dimension and keys[column] == key:
                        values[filled], columns[filled] = amplitude * blocks[block, pair, other], column
                        filled += 1
        values[filled], columns[filled] = diagonal, row
        filled += 1
        starts[row + 1] = filled
    return values[:filled], columns[:filled], starts
