"""The two-body tensor of a projected band, and the many-body Hamiltonian that it defines."""

from dataclasses import dataclass
from functools import cached_property
from math import comb

import numpy as np

from chernforge.arrays import Array, adjoint
from chernforge.bands.projected import ProjectedBand, block_diagonal
from chernforge.errors import InputError
from chernforge.manybody.space import Space


@dataclass(frozen=True, eq=False)
class Hamiltonian:
    """H = constant + sum one_body[a, b] a^dagger_a a_b + sum two_body[Q, p, p'] A^dagger_{Q p} A_{Q p'}.

    A^dagger_{Q p} creates the normalised pair p of block Q of `space.pairs`. One-body terms conserve
    momentum. `accuracy` is the error that the band's cutoffs leave in an energy.
    """

    space: Space
    one_body: Array
    two_body: Array
    constant: float = 0.0
    accuracy: float = 0.0

    @cached_property
    def interaction_scale(self) -> float:
        """The largest interaction energy, in magnitude, that two particles can have."""
        return float(np.abs(np.linalg.eigvalsh(self.two_body)).max(initial=0.0))

    @cached_property
    def reduced(self) -> tuple[float, float, Array]:
        """(centre, unit, V) such that H = centre + unit * sum A^dagger V A, for two or more particles.

        The spectrum of the sum is centred on 0 with a spread near 1, which single precision needs.
        """
        used, pair_count = self.space.pairs.used, comb(self.space.particles, 2)
        blocks = self.two_body + on_pairs(self.space, self.one_body) / (self.space.particles - 1)
        mean = np.einsum("qpp->", blocks).real / used.sum()
        blocks = blocks - mean * used[:, :, None] * np.eye(used.shape[1])
        centre = self.constant + mean * pair_count
        spread = float(np.linalg.norm(blocks) * np.sqrt(pair_count / used.sum()))
        unit = max(spread, 1e-6 * abs(mean) * pair_count) or 1.0
        return centre, unit, blocks / unit

    def in_smaller_picture(self) -> "Hamiltonian":
        """The same Hamiltonian, written for holes if the orbitals are more than half filled."""
        space = self.space.smaller_picture()
        if space is self.space:
            return self
        filled = self.constant + np.trace(self.one_body).real + np.einsum("qpp->", self.two_body).real
        one_body = -(self.one_body + trace_partner(space, self.two_body)).T
        return Hamiltonian(space, one_body, self.two_body.transpose(0, 2, 1), filled, self.accuracy)


def band_hamiltonian(band: ProjectedBand, space: Space) -> Hamiltonian:
    """The Hamiltonian that `ProjectedBand` defines, in the smaller of the particle and hole pictures."""
    if not all(np.isfinite(part).all() for part in (band.energies, band.form_factors, band.interaction)):
        raise InputError("the band's energies, form factors or interaction are not finite")
    one_body = block_diagonal(list(band.one_body))
    two_body = pair_blocks(space, scattering(band))
    return Hamiltonian(space, one_body, two_body, accuracy=band.accuracy).in_smaller_picture()


def scattering(band: ProjectedBand) -> Array:
    """T[q, k, f, g, p, f', g'] in H = 1/2 sum T a+_{k f} a+_{p+q, g'} a_{p f'} a_{k+q, g}, zones summed."""
    sites, flavours = band.cluster.sites, band.flavours
    size = sites * flavours**2
    factors = band.form_factors.reshape(len(band.transfers), -1, size)
    weighted = band.interaction @ factors.conj()
    classes = band.cluster.index(band.transfers)
    tensor = np.empty((sites, size, size), dtype=complex)
    for q in range(sites):
        tensor[q] = factors[classes == q].reshape(-1, size).T @ weighted[classes == q].reshape(-1, size)
    return tensor.reshape(sites, *(sites, flavours, flavours) * 2)


def pair_elements(space: Space) -> tuple[Array, Array]:
    """The four places in the flattened T of `scattering` that make each <ab|H|cd>, and their factors."""
    cluster, flavours = space.cluster, space.flavours
    shape = (cluster.sites, *(cluster.sites, flavours, flavours) * 2)

    def place(*orbitals: Array) -> Array:
        (k, f), (_, g2), (p, f2), (moved, g) = (np.divmod(orbital, flavours) for orbital in orbitals)
        q = cluster.add[moved, cluster.negative[k]]
        return np.ravel_multi_index(tuple(np.broadcast_arrays(q, k, f, g, p, f2, g2)), shape)

    a, b, c, d = _corners(space)
    places = np.stack([place(a, b, d, c), place(b, a, c, d), place(a, b, c, d), place(b, a, d, c)])
    signs = np.array([1, 1, space.exchange_sign, space.exchange_sign])
    return places, 0.5 * signs[:, None, None, None] * _norms(space)


def pair_blocks(space: Space, tensor: Array) -> Array:
    """The Hermitian part of <ab|H|cd> for a tensor laid out as in `scattering`."""
    places, factors = pair_elements(space)
    blocks = (tensor.ravel()[places] * factors).sum(axis=0)
    return (blocks + adjoint(blocks)) / 2


def on_pairs(space: Space, one_body: Array) -> Array:
    """The blocks of a one-body operator on two particles."""
    a, b, c, d = _corners(space)
    direct = one_body[a, c] * (b == d) + (a == c) * one_body[b, d]
    exchange = one_body[a, d] * (b == c) + (a == d) * one_body[b, c]
    return (direct + space.exchange_sign * exchange) * _norms(space)


def trace_partner(space: Space, blocks: Array) -> Array:
    """The adjoint of `on_pairs`: for fermions, sum_b <ab|blocks|cb>."""
    a, b, c, d, weighted = np.broadcast_arrays(*_corners(space), blocks * _norms(space))
    traced = np.zeros((space.orbitals, space.orbitals), dtype=complex)
    sign = space.exchange_sign
    for row, column, same, factor in (
        (a, c, b == d, 1),
        (b, d, a == c, 1),
        (a, d, b == c, sign),
        (b, c, a == d, sign),
    ):
        np.add.at(traced, (row[same], column[same]), factor * weighted[same])
    return traced


def _corners(space: Space) -> tuple[Array, Array, Array, Array]:
    first, second = space.pairs[:2]
    return first[:, :, None], second[:, :, None], first[:, None, :], second[:, None, :]


def _norms(space: Space) -> Array:
    pairs = space.pairs
    norms = np.where(pairs.first == pairs.second, np.sqrt(0.5), 1.0) * pairs.used
    return norms[:, :, None] * norms[:, None, :]
