"""Two fermions on every orbital of a torus, with no Bloch states involved."""

from itertools import combinations

import numpy as np


def two_particle_spectrum(model, shape, potential):
    """`potential(i, j, cell)` is the energy of particles on orbital i in cell 0 and orbital j in `cell`."""
    sites = [(i, x, y) for x in range(shape[0]) for y in range(shape[1]) for i in range(len(model.orbitals))]
    hopping = np.zeros((len(sites),) * 2, dtype=complex)
    for (dx, dy), matrix in zip(*model.hopping_matrices, strict=True):
        for row, (i, x, y) in enumerate(sites):
            for j in range(len(matrix)):
                hopping[row, sites.index((j, (x + dx) % shape[0], (y + dy) % shape[1]))] += matrix[i, j]
    a, b = np.array(list(combinations(range(len(sites)), 2))).T
    both = (np.kron(hopping, np.eye(len(sites))) + np.kron(np.eye(len(sites)), hopping))[a * len(sites) + b]
    kinetic = both[:, a * len(sites) + b] - both[:, b * len(sites) + a]
    pairs = [(sites[m], sites[n]) for m, n in zip(a, b, strict=True)]
    energies = [potential(one[0], two[0], np.subtract(two[1:], one[1:])) for one, two in pairs]
    return np.linalg.eigvalsh(kinetic + np.diag(energies))
