"""The time reversal T = U K, with T^2 = -1, that a Hamiltonian obeys best. No model states its own."""

from dataclasses import replace

import numpy as np

from chernforge.arrays import Array, adjoint
from chernforge.bands.invariants.harmonics import Harmonics

EXACT = 1e-13
MOST_BROKEN = 0.05
"""A model that misses time reversal by more than this share of its hoppings is a magnet."""
MOST_UNKNOWNS = 400
INVARIANT_MOMENTA = np.array([(0, 0), (0.5, 0), (0, 0.5), (0.5, 0.5)])


def find_time_reversal(harmonics: Harmonics) -> tuple[Array, Array]:
    """Each sample's U, and its error |U t* U^dagger - t| over the norm of the hoppings.

    Spin orbitals, interleaved or in two blocks, are tried first. In any other basis U is solved for.
    """
    spin, sites = np.array([[0, 1], [-1, 0]], dtype=complex), np.eye(harmonics.orbitals // 2)
    usual = np.array([np.kron(sites, spin), np.kron(spin, sites)])
    errors = np.array([_error(harmonics, operator[None]) for operator in usual])
    operators, error = usual[errors.argmin(axis=0)], errors.min(axis=0)
    doubtful = error > EXACT
    if (near := doubtful & (error <= MOST_BROKEN)).any():
        # No other basis can mend split Kramers pairs.
        doubtful[near] = kramers_splitting(harmonics[near]) < 1e-6 * harmonics.unit[near]
    for sample in np.flatnonzero(doubtful):
        solved = _solve(harmonics.matrices[sample])
        # A basis that is nearly the usual one is taken to be it, unless another fits far better.
        if (other := _error(harmonics[sample : sample + 1], solved[None])[0]) < error[sample] / 2:
            operators[sample], error[sample] = solved, other
    return operators, error


def kramers_splitting(harmonics: Harmonics) -> Array:
    """The largest splitting of a Kramers pair at the four invariant momenta, in the model's units."""
    levels = np.linalg.eigvalsh(harmonics.series(harmonics.phases(INVARIANT_MOMENTA)))
    return (levels[..., 1::2] - levels[..., ::2]).max(axis=(1, 2)) * harmonics.unit


def even_and_odd(harmonics: Harmonics, operators: Array) -> tuple[Harmonics, Harmonics]:
    """The part of H that time reversal keeps, and the part that it flips."""
    odd = (harmonics.matrices - _reversed(harmonics, operators)) * 0.5
    return replace(harmonics, matrices=harmonics.matrices - odd), replace(harmonics, matrices=odd)


def _reversed(harmonics: Harmonics, operators: Array) -> Array:
    return operators[:, None] @ harmonics.matrices.conj() @ adjoint(operators)[:, None]


def _error(harmonics: Harmonics, operators: Array) -> Array:
    # T_0 is half of the matrix within the cell, and the other T_R have partners.
    weights = np.where(np.arange(len(harmonics.cells)) == 0, 2.0, 1.0)
    count, cells = harmonics.matrices.shape[:2]
    change = (harmonics.matrices - _reversed(harmonics, operators)).reshape(count, cells, -1)
    moduli = harmonics.hopping_moduli.reshape(count, cells, -1)
    broken, hoppings = np.vecdot(change, change).real @ weights, np.vecdot(moduli, moduli) @ weights
    return np.sqrt(broken / np.where(hoppings > 0, hoppings, 1))


def _solve(matrices: Array) -> Array:
    """The antisymmetric unitary U that comes nearest to U T_R* = T_R U.

    Any real combination of the T_R and their adjoints obeys the same equation. A Hermitian one has Kramers
    pairs of eigenvectors, and U can only join degenerate ones, which leaves few unknowns for least squares.
    """
    size, generator = matrices.shape[-1], np.random.default_rng(0)
    forward, backward = np.tensordot(generator.normal(size=(2, 3, len(matrices))), matrices, axes=1)
    levels, vectors = np.linalg.eigh(forward[0] + adjoint(forward[0]))
    probes = adjoint(vectors) @ (forward + adjoint(backward))[1:] @ vectors
    rows, columns = np.triu_indices(size, 1)
    distances = levels[columns] - levels[rows]
    near = np.argsort(distances)[:MOST_UNKNOWNS]
    near = near[distances[near] <= 1.5 * (levels[1::2] - levels[::2]).max() + 1e-9]
    units = np.zeros((len(near), 1, size, size))
    units[range(len(near)), 0, rows[near], columns[near]] = 1
    units -= units.swapaxes(-1, -2)
    products = probes @ units
    residuals = (products - units @ probes.conj()).reshape(len(near), -1)
    squares, solutions = np.linalg.eigh(residuals.conj() @ residuals.T)
    # Uncoupled blocks have a solution each, so all the good ones are mixed.
    floor = max(squares[0], 0) + 1e-9 * squares[-1] + 1e-30
    weights = generator.normal(size=len(near)) * (floor / (np.abs(squares) + floor)) ** 2
    left, _, right = np.linalg.svd(np.tensordot(solutions @ weights, units[:, 0], axes=1))
    operator = vectors @ left @ right @ vectors.T
    return operator if np.allclose(operator, -operator.T, rtol=0, atol=1e-10) else np.zeros_like(operator)
