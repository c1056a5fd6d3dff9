"""A continuum Hamiltonian at one point of its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice, shortest_length
from chernforge.models.links import Links

MOMENTUM = frozenset({"kx", "ky"})
FAR = 1e4
"""In reciprocal vectors: a momentum at which the kinetic energy outweighs every potential."""


class UnconvergedBand(InputError):
    """No cutoff within the cap converges the band."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Terms:
    """<i, G + g|H|j, G> = sign * value(kx, ky) for each of `links`, whose cells are the g.

    The plane wave (j, G) has the momentum k + G - centres[j], and (kx, ky) is the mean over the two waves.
    """

    lattice: Lattice
    centres: Array
    links: Links
    values: Mapping[str, Any]
    sign: int
    """-1 where the particles are holes."""
    usual_band: int
    """Where band 0 lies, counted from the first band above the sea."""

    def amplitude(self, link: int, momenta: Array) -> Array:
        """The value of a link whose plane wave j has the Cartesian `momenta` (..., 2)."""
        expression = self.links.values[self.links.term[link]]
        kx, ky = (momenta[..., axis] + self.kicks[link, axis] / 2 for axis in range(2))
        amplitude = self.sign * expression({**self.values, "kx": kx, "ky": ky})
        if not np.isfinite(amplitude).all():
            raise InputError(f"{expression.text!r} is not finite at every momentum, at these parameters")
        return amplitude

    @cached_property
    def varies(self) -> Array:
        """Whether each link depends on the momentum."""
        return np.array([bool(value.names & MOMENTUM) for value in self.links.values])[self.links.term]

    @cached_property
    def kicks(self) -> Array:
        """The Cartesian momentum that each link adds."""
        links = self.links
        return (links.cell - self.centres[links.i] + self.centres[links.j]) @ self.lattice.reciprocal

    @cached_property
    def shortest_vector(self) -> float:
        """The length of the shortest reciprocal lattice vector."""
        return shortest_length(self.lattice.reciprocal)

    @cached_property
    def typical(self) -> Array:
        """Each link's value at a generic momentum as long as a reciprocal vector."""
        momentum = self.shortest_vector * np.array([np.cos(1.0), np.sin(1.0)])
        return np.array([self.amplitude(link, momentum) for link in range(len(self.kicks))], dtype=complex)

    @property
    def scale(self) -> float:
        """The energy against which rounding is measured."""
        return float(np.abs(self.typical).sum())

    @cached_property
    def sea(self) -> Array:
        """For each component, the share of its states whose energy falls without bound at large momenta."""
        links, size = self.links, len(self.centres)
        momentum = FAR * self.shortest_vector * np.array([np.cos(1.0), np.sin(1.0)])
        kinetic = np.zeros((size, size), dtype=complex)
        for link in np.flatnonzero(np.abs(self.kicks).max(axis=1) < 1e-9 * self.shortest_vector).tolist():
            kinetic[links.i[link], links.j[link]] += self.amplitude(link, momentum)
        kinetic += np.conj(kinetic - np.diag(np.diag(kinetic))).T
        energies, vectors = np.linalg.eigh(kinetic)
        if np.abs(energies).min() <= self.scale:
            raise UnconvergedBand("a band stays flat at large momenta, so no plane-wave cutoff converges")
        return (np.abs(vectors[:, energies < 0]) ** 2).sum(axis=1)

    @property
    def has_sea(self) -> bool:
        """Whether the bands go on downwards without end, as those of a Dirac Hamiltonian do."""
        return bool(self.sea.sum() > 0.5)
