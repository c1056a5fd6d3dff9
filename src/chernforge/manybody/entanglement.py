"""The particle entanglement spectrum of an equal mixture of states."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import comb

import numpy as np
from numba import njit
from scipy.special import factorial

from chernforge.arrays import Array
from chernforge.manybody.basis import Basis, add_particle, basis_of, list_states, occupations_of, within_cap
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import State
from chernforge.resources import map_threads

_ROUNDING = 1e-15
_REST_STATES_AT_ONCE = 512


@dataclass(frozen=True)
class Entanglement:
    """xi = -ln of the eigenvalues of the unit-trace density matrix of `kept` particles, ascending.

    Levels beyond the solver's noise are clipped to it. `momenta` (levels, 2) are those of the kept particles,
    and `count` is how many levels the phase under test puts below the gap.
    """

    kept: int
    levels: Array
    momenta: Array
    noise: float
    """The error of the square root of an eigenvalue."""
    count: int | None = None

    def gap_at(self, count: int) -> tuple[float, float]:
        """The gap above the lowest `count` levels, and its error."""
        below, above = self.levels[count - 1], self.levels[count]
        error = np.log1p(2 * self.noise * np.exp(above / 2)) + np.log1p(2 * self.noise * np.exp(below / 2))
        return float(above - below), float(error)


def entanglement_spectrum(states: Sequence[State], kept: int, threads: int = 1) -> Entanglement:
    """rho = the trace over all but `kept` particles of the mean of |state><state|."""
    space = states[0].sector.space
    blocks = _kept_states(space, kept)

    def eigenvalues(block: tuple[int, int]) -> Array:
        density = sum(_density(state, *block, *blocks[block]) for state in states)
        return np.linalg.eigvalsh(density) / (len(states) * comb(space.particles, kept))

    weights = map_threads(eigenvalues, blocks, threads)
    momenta = np.repeat([momentum for _, momentum in blocks], [len(part) for part in weights])
    # An error in a vector spreads over all the eigenvalues.
    noise = 3 * max(state.error for state in states) / np.sqrt(len(momenta))
    levels = -np.log(np.maximum(np.concatenate(weights), max(noise**2, _ROUNDING)))
    order = np.argsort(levels, kind="stable")
    return Entanglement(kept, levels[order], space.cluster.momenta[momenta[order]], float(noise))


@lru_cache(maxsize=4)
def _kept_states(space: Space, kept: int) -> dict[tuple[int, int], tuple[Array, Array]]:
    """By (up, momentum): each state's occupied orbitals, and the norm of that string of creators."""
    basis, blocks = basis_of(space), {}
    for up in range(min(kept, space.particles_up) + 1):
        for momentum in range(space.cluster.sites):
            if len(occupations := occupations_of(basis, *list_states(basis, kept, up, momentum))):
                orbitals = np.repeat(np.nonzero(occupations)[1], occupations[occupations > 0]).reshape(
                    -1, kept
                )
                order = np.lexsort(orbitals.T)
                blocks[up, momentum] = orbitals[order], factorial(occupations[order]).prod(axis=1)
    return blocks


def _density(state: State, up: int, momentum: int, orbitals: Array, norms: Array) -> Array:
    sector, (size, kept) = state.sector, orbitals.shape
    basis, (count, total_up, total) = sector.basis, sector.totals
    high, low = list_states(basis, count - kept, total_up - up, basis.subtract[total, momentum])
    gram = np.zeros((2 * size, 2 * size))
    for start in range(0, len(high), _REST_STATES_AT_ONCE):
        rest = high[start : start + _REST_STATES_AT_ONCE], low[start : start + _REST_STATES_AT_ONCE]
        # As a real matrix times its own transpose, the product takes half the work.
        parts = _amplitudes(basis, sector.offset, state.vector, orbitals, *rest)
        gram += parts @ parts.T
    density = gram[::2, ::2] + gram[1::2, 1::2] + 1j * (gram[1::2, ::2] - gram[::2, 1::2])
    return density / np.sqrt(np.outer(norms, norms))


@njit(cache=True, nogil=True)
def _amplitudes(
    basis: Basis, offset: Array, vector: Array, orbitals: Array, highs: Array, lows: Array
) -> Array:
    """[2 string + (re | im), rest] = <string of creators on a state of the rest | `vector`>.

    A string shares the work on its highest orbitals with the one before it.
    """
    kept, count = orbitals.shape[1], len(highs)
    amplitudes = np.zeros((2 * len(orbitals), count))
    # At each depth: the rest's number, high, low and weight, of those that the creators so far leave alive.
    alive, sizes = np.ones((kept + 1, count + 1, 4), dtype=np.int64), np.full(kept + 1, count)
    for rest in range(count):
        alive[kept, rest, 0], alive[kept, rest, 1], alive[kept, rest, 2] = rest, highs[rest], lows[rest]
    for string in range(len(orbitals)):
        top = kept - 1
        while string and top and orbitals[string, top] == orbitals[string - 1, top]:
            top -= 1
        for depth in range(top, -1, -1):
            before, after, orbital, size = alive[depth + 1], alive[depth], orbitals[string, depth], 0
            for n in range(sizes[depth + 1]):
                high, low, factor = add_particle(basis, before[n, 1], before[n, 2], orbital)
                at = np.uint64(size)
                after[at, 0], after[at, 1], after[at, 2], after[at, 3] = (
                    before[n, 0],
                    high,
                    low,
                    before[n, 3] * factor,
                )
                size += factor != 0
            sizes[depth] = size
        for n in range(sizes[0]):
            rest, high, low, weight = alive[0, n, 0], alive[0, n, 1], alive[0, n, 2], alive[0, n, 3]
            if within_cap(basis, high, low):
                factor = np.sqrt(weight) if basis.sign > 0 else weight
                value = vector[np.uint64(offset[np.uint64(high)] + low)]
                amplitudes[2 * string, np.uint64(rest)] = factor * value.real
                amplitudes[2 * string + 1, np.uint64(rest)] = factor * value.imag
    return amplitudes
