"""Which sectors have the same spectrum, found from the two-body tensor itself.

A candidate sends the orbital k to g k + p, with a phase for each orbital and perhaps complex conjugation.
It counts only if it maps every element of the tensor onto its image.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import comb

import numpy as np

from chernforge.arrays import Array
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice, shortest_basis
from chernforge.manybody.cycles import cyclic_grid
from chernforge.manybody.hamiltonian import Hamiltonian
from chernforge.manybody.space import Space

EXACT = 1e-10
"""The least tolerance on an energy, in units of the spread of the spectrum."""


def representatives(hamiltonian: Hamiltonian, lattice: Lattice, tolerance: float = 0.0) -> Array:
    """For each total momentum, the first one whose energies equal its own to within `tolerance`."""
    space = hamiltonian.space
    cluster, first = space.cluster, np.arange(space.cluster.sites)
    if space.particles < 2:
        return first
    _, unit, blocks = hamiltonian.reduced
    allowed = max(EXACT, tolerance / unit) / comb(space.particles, 2)
    own = np.array([space.own_momentum(k) for k in range(cluster.sites)])
    for rotation, shift in _candidates(space, blocks, _rotations(cluster, _short_basis(lattice)), allowed):
        total_shift = cluster.index(space.particles * cluster.momenta[shift])
        image = own[cluster.add[rotation[own], total_shift]]
        if (first[image] != first).any() and _is_symmetry(
            space, blocks, cluster.add[rotation, shift], allowed
        ):
            for k in range(cluster.sites):
                first[first == max(first[k], first[image[k]])] = min(first[k], first[image[k]])
    return first


def _short_basis(lattice: Lattice) -> tuple[int, ...]:
    return tuple(shortest_basis(lattice.reciprocal).ravel().tolist())


@lru_cache(maxsize=32)
def _rotations(cluster: Cluster, basis: tuple[int, ...]) -> Array:
    """How the cluster's momenta are permuted by each operation that a lattice with this basis could have."""
    change = np.reshape(basis, (2, 2))
    matrices = np.reshape(list(product((-1, 0, 1), repeat=4)), (-1, 2, 2))
    matrices = matrices[np.abs(np.rint(np.linalg.det(matrices))) == 1]
    images = cluster.momenta @ np.rint(np.linalg.inv(change) @ matrices @ change)
    return np.unique(cluster.index(images[cluster.holds(images).all(axis=1)]), axis=0)


def _candidates(space: Space, blocks: Array, rotations: Array, allowed: float) -> Iterator[tuple[Array, int]]:
    """The maps that keep each momentum's sum of squared elements, which no phase can change."""
    pairs, cluster = space.pairs, space.cluster
    lengths = np.linalg.norm(blocks, axis=2)[pairs.used]
    members = np.concatenate([pairs.first[pairs.used], pairs.second[pairs.used]]) // space.flavours
    signature = np.sqrt(np.bincount(members, np.tile(lengths, 2) ** 2, cluster.sites))
    mismatch = np.abs(signature[cluster.add[rotations]] - signature[:, None]).max(axis=1)
    for rotation, shift in np.argwhere(mismatch <= allowed * space.orbitals):
        yield rotations[rotation], int(shift)


def _is_symmetry(space: Space, blocks: Array, momenta: Array, allowed: float) -> bool:
    orbitals = (momenta[:, None] * space.flavours + np.arange(space.flavours)).ravel()
    pairs = space.pairs
    a, b = orbitals[pairs.first], orbitals[pairs.second]
    block, slot = _locate(space)[:, a, b]
    signs = np.where(a > b, space.exchange_sign, 1) * pairs.used
    image = (
        blocks[block[:, :1, None], slot[:, :, None], slot[:, None, :]] * signs[:, :, None] * signs[:, None, :]
    )
    if np.abs(np.abs(image) - np.abs(blocks)).max() > allowed:
        return False
    for candidate in (image, image.conj()):
        phases = _orbital_phases(space, candidate * blocks.conj())
        difference = candidate - _outer(phases[pairs.first] * phases[pairs.second]) * blocks
        if np.linalg.norm(difference, 2, axis=(1, 2)).max() <= allowed:
            return True
    return False


def _outer(pair_phases: Array) -> Array:
    return pair_phases[:, :, None] * pair_phases[:, None, :].conj()


def _locate(space: Space) -> Array:
    """[block | slot, a, b] of each pair of orbitals, in either order."""
    pairs = space.pairs
    where = np.zeros((2, space.orbitals, space.orbitals), dtype=np.int64)
    a, b = pairs.first[pairs.used], pairs.second[pairs.used]
    where[:, a, b] = where[:, b, a] = np.nonzero(pairs.used)
    return where


def _orbital_phases(space: Space, ratios: Array) -> Array:
    """Phases z with ratios[ab, cd] parallel to z_a z_b conj(z_c z_d), if there are any.

    For a step s, the element between (a + s, b) and (a, b + s) is u_a conj(u_b) with u_a = z_{a+s} / z_a.
    So u is an eigenvector, and its products along the two cycles of the momenta give z.
    """
    cluster, flavours = space.cluster, space.flavours
    grid, (block, slot) = cyclic_grid(cluster), _locate(space)
    orbitals = np.arange(space.orbitals)
    exists = space.bosons | (orbitals[:, None] != orbitals)

    def steps_along(axis: int) -> Array:
        step = np.roll(grid, -1, axis)[0, 0]
        moved = cluster.add[orbitals // flavours, step] * flavours + orbitals % flavours
        matrix = ratios[block[moved], slot[moved], slot[:, moved]] * exists[moved] * exists[:, moved]
        u = np.exp(1j * np.angle(np.linalg.eigh(matrix)[1][:, -1])).reshape(-1, flavours)[grid]
        cycle = u[:, 0, 0] if axis == 0 else u[0, :, 0]
        u /= cycle.prod() ** (1 / len(cycle))
        return np.cumprod(u, axis=axis) / u

    phases = np.empty((cluster.sites, flavours), dtype=complex)
    phases[grid] = steps_along(0)[:, :1] * steps_along(1)
    if flavours > 1:
        # Elements that move one particle out of the first flavour fix the phase between flavours.
        pairs, flat = space.pairs, phases.ravel()
        left = ratios * _outer(flat[pairs.first] * flat[pairs.second]).conj()
        low, high = np.sort([pairs.first % flavours, pairs.second % flavours], axis=0)
        for flavour in range(1, flavours):
            phases[:, flavour] *= np.exp(
                1j * np.angle(np.einsum("qp,qpr,qr->", (low == 0) & (high == flavour), left, high == 0))
            )
    return phases.ravel()
