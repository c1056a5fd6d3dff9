"""One- and two-body density matrices, and the structure factor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.projected import ProjectedBand
from chernforge.manybody.hamiltonian import on_pairs, pair_elements, trace_partner
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import State
from chernforge.manybody.table import index_of, pair_of, term_of
from chernforge.manybody.workspace import Budget, tables_for


@dataclass(frozen=True, eq=False)
class Density:
    """<a^dagger_a a_b> and <A^dagger_{Q p} A_{Q p'}> of the physical particles.

    They are the derivatives of the energy by `Hamiltonian.one_body` and `two_body` (Hellmann-Feynman).
    """

    space: Space
    one_body: Array
    two_body: Array

    def correlations(self) -> Array:
        """<a+_{k f} a+_{p+q, g'} a_{p f'} a_{k+q, g}>, laid out as the tensor of `scattering`."""
        sites, flavours = self.space.cluster.sites, self.space.flavours
        places, factors = pair_elements(self.space)
        tensor = np.zeros((sites, *(sites, flavours, flavours) * 2), dtype=complex)
        np.add.at(tensor.ravel(), places, 2 * factors * self.two_body)
        return tensor


def density_of(states: Sequence[State], budget: Budget, weights: Sequence[float] | None = None) -> Density:
    """The weighted sum of the states' density matrices, by default their mean."""
    space = states[0].sector.space
    weights = [1 / len(states)] * len(states) if weights is None else weights
    one_body = np.zeros((space.orbitals, space.orbitals), dtype=complex)
    two_body = np.zeros((*space.pairs.first.shape, space.pairs.first.shape[1]), dtype=complex)
    for state, weight in zip(states, weights, strict=True):
        if space.particles < 2:
            amplitudes = state.vector @ state.sector.occupations()
            one_body += weight * np.outer(amplitudes.conj(), amplitudes)
            continue
        tables, amplitudes = tables_for(state.sector, budget), state.sector.amplitudes.ravel()
        for piece in range(len(tables)):
            _add_lower_triangle(*tables[piece], amplitudes, state.vector, weight, two_body)
    two_body += np.tril(two_body, -1).conj().transpose(0, 2, 1)
    one_body += trace_partner(space, two_body) / max(space.particles - 1, 1)
    if space.holes:
        filled = sum(weights) * np.eye(space.orbitals)
        two_body = two_body.transpose(0, 2, 1) + on_pairs(space, filled / 2 - one_body.T)
        one_body = filled - one_body.T
    return Density(space, one_body, two_body)


def structure_factor(band: ProjectedBand, density: Density) -> Array:
    """S(q) = sum_c <rho_{q c} rho_{q c}^dagger> / sites for each of `band.transfers`, with projected rho."""
    sites, flavours = band.cluster.sites, band.flavours
    size = sites * flavours**2
    correlations = density.correlations().reshape(sites, size, size)[band.cluster.index(band.transfers)]
    factors = band.form_factors.reshape(len(band.transfers), -1, size)
    ordered = ((factors @ correlations) * factors.conj()).sum(axis=(1, 2))
    occupied = np.einsum("kfkh->kfh", density.one_body.reshape(sites, flavours, sites, flavours))
    return (
        ordered + np.einsum("qckfg,qckhg,kfh->q", band.form_factors, band.form_factors.conj(), occupied)
    ).real / sites


@njit(cache=True, nogil=True)
def _add_lower_triangle(
    groups: Array, entries: Array, amplitudes: Array, vector: Array, weight: float, blocks: Array
) -> None:
    values, pairs = np.empty(blocks.shape[1], dtype=np.complex128), np.empty(blocks.shape[1], dtype=np.uint64)
    first = 0
    for group in range(len(groups)):
        block, length = blocks[groups[group, 0]], groups[group, 1]
        for _ in range(groups[group, 2]):
            for n in range(length):
                entry = entries[first + n]
                values[n], pairs[n] = vector[index_of(entry)] * amplitudes[term_of(entry)], pair_of(entry)
                bra = weight * np.conj(values[n])
                for m in range(n + 1):
                    block[pairs[n], pairs[m]] += bra * values[m]
            first += length
