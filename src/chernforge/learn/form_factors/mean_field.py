"""A Hartree-Fock estimate of how well a band holds a charge density wave. It proposes, and never labels."""

from functools import lru_cache

import numpy as np

from chernforge.arrays import Array, adjoint
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.hamiltonian import Hamiltonian

MOST_ITERATIONS = 20
SETTLED = 1e-4
"""The change of the energy in one iteration, in units of the spectrum's spread, at which it stops."""


def wave_promise(hamiltonian: Hamiltonian) -> float:
    """For one band of fermions, the stability of the best Slater determinant with the shortest period.

    That is the least curvature of its energy, less the energy by which a determinant of another period
    undercuts it, both over the spread of the spectrum. A term (1 - order)^2 / 2 is taken off, where the order
    is 1 if each particle is shared equally between the momenta k + n Q, and 0 for a Fermi sea.
    """
    field = MeanField(hamiltonian)
    patterns = _patterns(field.cluster)
    energies, orbitals = field.minima(patterns)
    periods = patterns.sum(axis=1)
    best = np.where(periods == periods.min(), energies, np.inf).argmin()
    occupations = (np.abs(orbitals[best, :, : field.filled]) ** 2).sum(axis=1)
    order = (1 - (occupations**2).sum() / field.filled) / (1 - 1 / periods.min())
    undercut = energies[best] - energies.min()
    return float(field.least_curvature(orbitals[best]) - undercut - (1 - order) ** 2 / 2)


class MeanField:
    """E = 1/2 sum r[q, k] kernel[q, k, p] conj r[q, p], for a determinant with r[q, k] = <a+_k a_{k+q}>."""

    def __init__(self, hamiltonian: Hamiltonian) -> None:
        space, blocks = hamiltonian.space, hamiltonian.reduced[2]
        self.cluster, self.filled = space.cluster, space.particles
        pairs, add = space.pairs, self.cluster.add
        block, row, column = np.nonzero(pairs.used[:, :, None] & pairs.used[:, None])
        ends, tensor = np.stack(pairs[:2]), np.zeros((len(add),) * 3, dtype=np.complex64)
        for left, right in np.ndindex(2, 2):
            a, c, d = ends[left, block, row], ends[right, block, column], ends[1 - right, block, column]
            tensor[add[c, self.cluster.negative[a]], a, d] = (-1) ** (left + right) * blocks[
                block, row, column
            ]
        self.kernel = tensor

    def minima(self, patterns: Array) -> tuple[Array, Array]:
        """The energy and the orbitals (k, orbital), the filled first, of one search for each of `patterns`.

        A pattern marks the q at which r may be nonzero. Each step goes to the least energy on its line.
        """
        noise = np.random.default_rng(0).standard_normal(
            (*patterns.shape, 2 * self.cluster.sites), np.float32
        )
        density = self._density(self._orbitals(noise.view(np.complex64) * patterns[..., None]))
        field = self._field(density)
        for _ in range(MOST_ITERATIONS):
            orbitals = self._orbitals(field * patterns[..., None])
            step = self._density(orbitals) - density
            change = self._field(step)
            slope, curvature = _dot(field, step), _dot(change, step)
            if np.abs(slope).max() < SETTLED:
                break
            share = (-slope / np.maximum(curvature, np.abs(slope) + 1e-12)).clip(min=0)[:, None, None]
            density, field = density + share * step, field + share * change
        density = self._density(orbitals)
        return _dot(self._field(density), density) / 2, orbitals

    def least_curvature(self, orbitals: Array) -> float:
        """The lowest eigenvalue of [[A, B], [conj B, conj A]], the stability matrix of a determinant.

        A is H - E among its particle-hole pairs, and B couples it to the states with two pairs.
        """
        holes, particles = np.split(orbitals, [self.filled], axis=1)
        add = self.cluster.add
        up = (holes.conj()[:, :, None] * particles[add][:, :, None]).reshape(*add.shape, -1)
        down = (holes[add][..., None] * particles.conj()[:, None]).reshape(up.shape)
        a, b = (np.tensordot(up, self.kernel @ moves.conj(), axes=((0, 1), (0, 1))) for moves in (up, down))
        fock = self._matrices(self._field(self._density(orbitals[None])))[0]
        a += np.kron(np.eye(self.filled), (adjoint(particles) @ fock @ particles).T)
        a -= np.kron(adjoint(holes) @ fock @ holes, np.eye(particles.shape[1]))
        real_form = np.block([[(a + b).real, (b - a).imag], [(a + b).imag, (a - b).real]])
        return float(np.linalg.eigvalsh(real_form)[0])

    def _field(self, density: Array) -> Array:
        """The mean field is sum field[q, k] a+_k a_{k+q}."""
        return (self.kernel @ density.conj().transpose(1, 2, 0)).transpose(2, 0, 1)

    def _matrices(self, field: Array) -> Array:
        matrices = np.empty_like(field)
        matrices[:, np.arange(self.cluster.sites), self.cluster.add] = field
        return matrices

    def _orbitals(self, field: Array) -> Array:
        return np.linalg.eigh(self._matrices(field))[1]

    def _density(self, orbitals: Array) -> Array:
        occupied = orbitals[..., : self.filled]
        return (occupied.conj() @ occupied.swapaxes(1, 2))[:, np.arange(self.cluster.sites), self.cluster.add]


def _dot(field: Array, density: Array) -> Array:
    return (field * density).sum(axis=(1, 2)).real


@lru_cache(maxsize=4)
def _patterns(cluster: Cluster) -> Array:
    """For each wave that fits, the multiples of its ordering vector; the shortest periods twice."""
    multiples = cluster.index(np.arange(cluster.sites)[:, None] * cluster.momenta[1:, None])
    patterns = np.unique((multiples[..., None] == np.arange(cluster.sites)).any(axis=1), axis=0)
    periods = patterns.sum(axis=1)
    return np.concatenate([patterns, patterns[periods == periods.min()]])
