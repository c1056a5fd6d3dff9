"""What the coefficients of a Lanczos recurrence say about the lowest levels.

`alphas[j]` and `betas[j]` are the diagonal and the off-diagonal element of step j.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.linalg import eigh_tridiagonal

from chernforge.arrays import Array

RISK = 1e-5
"""A random start has less than RISK / dimension of its weight on a given level with probability RISK."""


class Ritz(NamedTuple):
    values: Array
    residuals: Array
    coefficients: Array
    """(values, steps): the Ritz vectors in the Lanczos basis."""


def lowest_ritz(alphas: Array, betas: Array, count: int, dimension: int, resolution: float) -> Ritz:
    """Up to `count` lowest Ritz pairs, without the copies that the recurrence invents.

    A copy on its way to a converged level has no weight in the start vector, and one that has arrived is
    merged with it: the start vector's projection onto both is the one true Ritz vector.
    """
    computed = count + 2
    while True:
        computed = min(computed, len(alphas))
        values, vectors = eigh_tridiagonal(
            alphas, betas[:-1], select="i", select_range=(0, computed - 1), check_finite=False
        )
        starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > resolution)
        weights = np.add.reduceat(vectors[0] ** 2, starts)
        genuine = np.flatnonzero(weights > 1e-2 * RISK / dimension)
        if len(genuine) > count or computed == len(alphas):
            break
        computed *= 2
    kept = genuine[:count]
    coefficients = (np.add.reduceat(vectors * vectors[0], starts, axis=1)[:, kept] / np.sqrt(weights[kept])).T
    means = np.add.reduceat(values * vectors[0] ** 2, starts)[kept] / weights[kept]
    return Ritz(means, np.abs(betas[-1] * coefficients[:, -1]), coefficients)


@njit(cache=True, nogil=True)
def clearance(alphas: Array, betas: Array, energy: float, dimension: int) -> float:
    """1 or more if no level lies below `energy`, but for RISK; negative if one certainly does.

    The start vector's weight below t is at most 1 / sum_j p_j(t)^2, where p_j are the recurrence's
    orthonormal polynomials (the Christoffel function), and a sign change among them is a Ritz value below t.
    """
    needed = dimension / RISK
    previous, current, total, coupling = 0.0, 1.0, 1.0, 0.0
    for j in range(len(alphas)):
        previous, current = current, ((alphas[j] - energy) * current - coupling * previous) / betas[j]
        if current <= 0:
            return -1.0
        coupling, total = betas[j], total + current * current
        if total > 1e200:
            previous, current, total, needed = previous / 1e50, current / 1e50, total / 1e100, needed / 1e100
    return total / max(needed, 1e-100)


@njit(cache=True, nogil=True)
def cleared_below(alphas: Array, betas: Array, lowest: float, dimension: int) -> float:
    """The highest energy that `clearance` clears, given the `lowest` Ritz value."""
    cleared, open_ = lowest - 1e3, lowest
    if clearance(alphas, betas, cleared, dimension) < 1:
        return -np.inf
    for _ in range(56):
        middle = (cleared + open_) / 2
        if clearance(alphas, betas, middle, dimension) >= 1:
            cleared = middle
        else:
            open_ = middle
    return cleared
