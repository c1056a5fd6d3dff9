"""A triangulated Brillouin zone that is refined where a continuum band needs it."""

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.bloch import PlaneWaveStates
from chernforge.bands.mesh_geometry import shortest_steps
from chernforge.lattice.cluster import Cluster
from chernforge.models.continuum.cutoffs import Cutoff

DIVISIONS = 6
"""A multiple of 2 and 3, so that the symmetric momenta are on the first mesh."""
FINEST = 2**40
PERIOD = DIVISIONS * FINEST


class ZoneMesh:
    """Anticlockwise triangles, whose corners are integer pairs: reduced momenta times `PERIOD`.

    Each momentum is solved once, whatever zone it is met in. The Berry fluxes of the triangles and of the
    slivers beside edges that are split on one side only add up to a whole number of turns exactly.
    """

    def __init__(self, cutoff: Cutoff) -> None:
        self.cutoff, self._lattice = cutoff, cutoff.basis.terms.lattice
        self.levels = np.empty((0, len(cutoff.bands) + 2))
        self._numbers: dict[tuple[int, int], int] = {}
        self._states: list[Array] = []
        self._slivers: dict[tuple[int, int], Array] = {}
        steps = shortest_steps(Cluster(((DIVISIONS, 0), (0, DIVISIONS))), self._lattice)
        first, second = np.rint(steps * PERIOD / FINEST).astype(np.int64) * FINEST
        if np.linalg.det(steps @ self._lattice.reciprocal) < 0:
            first, second = second, first
        shapes = np.array([[0 * first, first, first + second], [0 * first, first + second, second]])
        origins = np.indices((DIVISIONS, DIVISIONS)).reshape(2, -1).T * FINEST
        self.corners = (origins[:, None, None] + shapes).reshape(-1, 3, 2)
        self.points = self._solved(self.corners)
        self.links = self._links(self.corners)

    @property
    def momenta(self) -> Array:
        return np.array(list(self._numbers)) / PERIOD

    @property
    def chern(self) -> int:
        slivers = self._links(np.array(list(self._slivers.values()), dtype=np.int64).reshape(-1, 3, 2))
        return round(-np.angle(np.concatenate([self.links, slivers]).prod(axis=1)).sum() / (2 * np.pi))

    @property
    def splittable(self) -> Array:
        return ~(np.diff(self.corners, axis=1) % 2).any(axis=(1, 2))

    def lower_bounds(self, values: Array) -> Array:
        """How low `values` (points, n) may fall in each triangle, at the steepest slope around it."""
        edges = (np.roll(self.corners, -1, axis=1) - self.corners) / PERIOD @ self._lattice.reciprocal
        lengths = np.linalg.norm(edges, axis=-1)
        own = values[self.points]
        slopes = (np.abs(np.roll(own, -1, axis=1) - own) / lengths[..., None]).max(axis=1)
        around = np.zeros_like(values)
        np.maximum.at(around, self.points, slopes[:, None])
        # No point is further than 0.71 of the longest edge from a corner, even of a right triangle.
        return own.min(axis=1) - 0.75 * lengths.max(axis=1)[:, None] * around[self.points].max(axis=1)

    def split(self, triangles: Array) -> None:
        """Cut each of the numbered `triangles` into four."""
        corners = self.corners[triangles]
        following = np.roll(corners, -1, axis=1)
        middles = (corners + following) // 2
        for sliver in np.stack([corners, following, middles], axis=2).reshape(-1, 3, 2):
            key = (int(sliver[2, 0] % PERIOD), int(sliver[2, 1] % PERIOD))
            if self._slivers.pop(key, None) is None:
                self._slivers[key] = sliver
        tips = np.stack([corners, middles, np.roll(middles, 1, axis=1)], axis=2).reshape(-1, 3, 2)
        children = np.concatenate([tips, middles])
        self.corners = np.concatenate([np.delete(self.corners, triangles, axis=0), children])
        self.points = np.concatenate([np.delete(self.points, triangles, axis=0), self._solved(children)])
        self.links = np.concatenate([np.delete(self.links, triangles, axis=0), self._links(children)])

    def drop_copies(self) -> None:
        """Keep one of each set of triangles with the same levels at their corners, which a symmetry relates.

        What is left still holds every extremum, but no longer gives the Chern number.
        """
        # Neighbours are solved less accurately than the bands themselves.
        units = self.cutoff.gap * np.array([1e-3, *[1e-7] * len(self.cutoff.bands), 1e-3])
        rounded = np.rint((self.levels - self.cutoff.shift) / units)
        kinds = np.unique(rounded, axis=0, return_inverse=True)[1].ravel()
        kept = np.unique(np.sort(kinds[self.points]), axis=0, return_index=True)[1]
        self.corners, self.points, self.links = self.corners[kept], self.points[kept], self.links[kept]

    def _solved(self, corners: Array) -> Array:
        """The number of each corner's momentum, which is solved if it is new."""
        keys = list(map(tuple, (corners % PERIOD).reshape(-1, 2).tolist()))
        if new := [key for key in dict.fromkeys(keys) if key not in self._numbers]:
            self._numbers.update({key: number for number, key in enumerate(new, len(self.levels))})
            states = PlaneWaveStates.of(self.cutoff, np.array(new) / PERIOD)
            sampled = states.sampled()
            self._positions = np.tile(sampled.positions, (sampled.amplitudes.shape[2], 1))
            self._states.extend(sampled.periodic_parts(states.momenta))
            self.levels = np.concatenate([self.levels, states.levels])
        return np.array([self._numbers[key] for key in keys], dtype=np.int64).reshape(corners.shape[:-1])

    def _links(self, corners: Array) -> Array:
        """det <u|u'> (triangles, 3) from each corner to the next."""
        if not len(corners):
            return np.empty((0, 3), dtype=complex)
        states = np.array([self._states[number] for number in self._solved(corners).ravel().tolist()])
        zones = (corners // PERIOD).reshape(-1, 2) @ [1, 1j]
        for zone in set(zones.tolist()) - {0}:
            states[zones == zone] *= np.exp(-2j * np.pi * (self._positions @ [zone.real, zone.imag]))
        states = states.reshape(len(corners), 3, *states.shape[1:])
        overlaps = [np.vecdot(states[:, n, :, None], states[:, (n + 1) % 3, None]) for n in range(3)]
        return np.linalg.det(np.stack(overlaps, axis=1))
