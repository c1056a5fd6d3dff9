"""Quantum geometry as a cluster's momenta see it, from nothing but one band's form factors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice, shortest_basis

NO_OVERLAP = 1e-6
"""An overlap below this has no phase to speak of."""


@dataclass(frozen=True, eq=False)
class MeshGeometry:
    """Works on form factors (..., transfers, channels, sites), in any gauge, at the reduced `transfers`."""

    cluster: Cluster
    lattice: Lattice
    transfers: Array

    def flux(self, factors: Array) -> Array:
        """The Berry flux (..., sites) through the smallest plaquette that starts at each momentum."""
        first, second = (self._link(factors, step) for step in self._steps)
        along_first, along_second = self.cluster.add[self.cluster.index(self._steps)]
        loops = first * second[..., along_first] * np.conj(first[..., along_second] * second)
        return -np.angle(loops) * np.sign(np.linalg.det(self._steps @ self.lattice.reciprocal))

    def chern(self, factors: Array) -> Array:
        """The total flux over 2 pi. A mesh always gives an integer; see `resolves`."""
        return np.rint(self.flux(factors).sum(axis=-1) / (2 * np.pi)).astype(np.int64)

    def resolves(self, factors: Array) -> Array:
        """Whether the band is smooth on the mesh: no link under 1/2 and no flux beyond pi / 2."""
        weakest = np.minimum(*(np.abs(self._link(factors, step)).min(axis=-1) for step in self._steps))
        return (weakest > 0.5) & (np.abs(self.flux(factors)).max(axis=-1) < np.pi / 2)

    def metric(self, factors: Array) -> Array:
        """The integral of tr g over 2 pi, which is |C| for an ideal band.

        It takes -ln |lambda_q|^2 for g(q, q) along the three shortest directions, which converges on any
        lattice and is exact for a Landau level on any mesh.
        """
        steps, weights = self.metric_terms
        total = sum(
            -2 * weight * np.log(np.maximum(np.abs(self._link(factors, step)), NO_OVERLAP)).mean(axis=-1)
            for weight, step in zip(weights, steps, strict=True)
            if abs(weight) > 1e-9 * weights.max()
        )
        return np.asarray(total * 2 * np.pi / self.lattice.area)

    @cached_property
    def metric_terms(self) -> tuple[Array, Array]:
        """Three reduced steps q, and the weights with which their g(q, q) add up to tr g."""
        first, second = self._steps
        steps = np.array([first, second, first + second])
        x, y = (steps @ self.lattice.reciprocal).T
        return steps, np.linalg.solve([x * x, y * y, x * y], [1.0, 1.0, 0.0])

    def wu_metric(self, factors: Array) -> Array:
        """Eq. 10 of Wu et al.: sum (1 - |lambda|^2) / 2 pi over the links. It is `metric` on a fine square
        mesh only."""
        links = [self._link(factors, step) for step in self.cluster.steps]
        return np.sum(1 - np.abs(links) ** 2, axis=(0, -1)) / (2 * np.pi)

    def wu_phases(self, factors: Array) -> Array:
        """The phases (sites,) by which one band's states turn into Wu's gauge, where <u_0|u_k> > 0 for k
        nearest the origin. Where that overlap vanishes, the nearest fixed state stands in for u_0."""
        cluster, total = self.cluster, factors.sum(axis=-2)
        nearest = self.lattice.nearest_origin(cluster.momenta)
        links = total[[self._find(q) for q in nearest]]
        phases = np.where(np.abs(links[:, 0]) > NO_OVERLAP, np.exp(-1j * np.angle(links[:, 0])), 0)
        lengths = ((nearest @ self.lattice.reciprocal) ** 2).sum(axis=1) * self.lattice.area
        for k in np.flatnonzero(phases == 0):
            for q in np.argsort(lengths.round(6), kind="stable"):
                start = cluster.add[k, cluster.negative[q]]
                if abs(link := np.conj(phases[start]) * links[q, start]) > NO_OVERLAP:
                    phases[k] = np.conj(link) / abs(link)
                    break
        return np.where(phases == 0, 1, phases)

    def regauged(self, factors: Array, phases: Array) -> Array:
        """The form factors of the states phases[k] |u_k>."""
        ends = self.cluster.add[self.cluster.index(self.transfers)]
        return factors * (phases.conj() * phases[ends])[:, None]

    def in_wu_gauge(self, factors: Array) -> Array:
        """One band's form factors (transfers, channels, sites) in Wu's gauge."""
        return self.regauged(factors, self.wu_phases(factors))

    @cached_property
    def _steps(self) -> Array:
        return shortest_steps(self.cluster, self.lattice)

    def _link(self, factors: Array, step: Array) -> Array:
        return factors[..., self._find(step), :, :].sum(axis=-2)

    def _find(self, q: Array) -> int:
        distances = np.abs(self.transfers - q).max(axis=1)
        if distances.min() > 1e-4:
            raise InputError(
                f"the form factors lack the transfer ({q[0]:.4g}, {q[1]:.4g}); is the cluster "
                f"{self.cluster} too narrow?"
            )
        return int(distances.argmin())


def shortest_steps(cluster: Cluster, lattice: Lattice) -> Array:
    """The shortest reduced basis of the cluster's momenta, at an obtuse or right angle."""
    steps = shortest_basis(cluster.steps @ lattice.reciprocal) @ cluster.steps
    first, second = steps @ lattice.reciprocal
    return steps * [[1], [-1 if first @ second > 1e-9 * (first @ first) else 1]]
