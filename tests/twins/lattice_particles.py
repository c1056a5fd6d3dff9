"""Fermions or bosons on every orbital of a rectangular torus, with no Bloch states or momenta involved."""

from itertools import combinations, combinations_with_replacement

import numpy as np
from twins.many_body import act


def couplings(model, shape, twist=(0, 0)):
    """The hopping matrix, the bonds (m, n, value) and the reduced positions of all the torus's orbitals."""
    size = len(model.orbitals)
    cells = np.indices(shape).reshape(2, -1).T

    def numbers(step, orbital):
        return np.ravel_multi_index(tuple(((cells + step) % shape).T), shape) * size + orbital

    hopping = np.zeros((len(cells) * size,) * 2, dtype=complex)
    for step, matrix in zip(*model.hopping_matrices, strict=True):
        phase = np.exp(2j * np.pi * np.dot(twist, step / shape))
        for i, j in np.ndindex(matrix.shape):
            hopping[numbers(0, i), numbers(step, j)] += phase * matrix[i, j]
    links = zip(
        model.bonds.i, model.bonds.j, model.bonds.cell, model.amplitudes(model.bonds).real, strict=True
    )
    bonds = [
        (m, n, value)
        for i, j, step, value in links
        for m, n in zip(numbers(0, i), numbers(step, j), strict=True)
    ]
    return hopping, bonds, (cells[:, None] + model.positions).reshape(-1, 2)


def hamiltonian(hopping, bonds, particles, bosons):
    """The dense matrix, and each state's occupations."""
    choose = combinations_with_replacement if bosons else combinations
    states = [
        tuple(np.bincount(held, minlength=len(hopping))) for held in choose(range(len(hopping)), particles)
    ]
    index, occupations = {state: n for n, state in enumerate(states)}, np.array(states)
    energies = sum(value * occupations[:, m] * (occupations[:, n] - (m == n)) for m, n, value in bonds)
    matrix = np.diag(energies).astype(complex)
    for column, state in enumerate(states):
        for m, n in np.argwhere(hopping * np.array(state) != 0):
            reached, amplitude = act([(m, 1), (n, -1)], state, bosons)
            if reached:
                matrix[index[reached], column] += amplitude * hopping[m, n]
    return matrix, occupations
