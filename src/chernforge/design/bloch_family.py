"""Design over the Bloch vectors of a band, whose form factors are physical by construction."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.adjoint import BandGradient
from chernforge.bands.bloch import BlochStates, OrbitalStates, PlaneWaveStates, band_name, bloch_states
from chernforge.bands.bloch_adjoint import vector_gradient
from chernforge.bands.coupling import Coupling
from chernforge.bands.layer import Layer
from chernforge.bands.mesh_geometry import MeshGeometry, shortest_steps
from chernforge.bands.projected import ProjectedBand
from chernforge.design.family import Family
from chernforge.design.form_factor_candidate import FormFactorCandidate, one_sample
from chernforge.design.job import Job
from chernforge.design.shape import zone_mesh
from chernforge.formats.form_factor_file import FormFactors, Layout
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import points_within, shortest_length
from chernforge.resources import require_memory

BLOCH_UNIT = 0.1
SUBCELL = 0.2
"""The share of a lattice vector by which a continuum state is shifted, which stands in for a derivative."""


class BlochFamily(Family):
    """u'_k(G) = sum_{g, a} M[g, a] exp(i (k + G).a) u_k(G - g), normalised, where M mixes the components.

    That is a periodic operator of short range applied to the model's band, so the result is a set of Bloch
    states over the whole zone, which every cluster can sample. A lattice model has only G = g = 0.
    """

    def __init__(self, job: Job) -> None:
        self.flat, self.layer = job.projection.flat, Layer.of(job.model, job.projection.plane)
        self.bands, self.clusters = job.bands, job.clusters
        self.coupling = Coupling.of(self.layer, job.projection.interaction)
        self._originals: dict[Cluster, BlochStates] = {}
        states, lattice = self.original(zone_mesh(self.layer)), job.lattice
        self.shifts, weights = _within(lattice.vectors, job.settings.reach)
        self.kicks, by_kick = np.zeros((1, 2), dtype=int), np.ones(1)
        if isinstance(states, PlaneWaveStates):
            self.kicks, by_kick = _within(lattice.reciprocal, job.settings.reach)
            nearest = _within(lattice.vectors, 1)[0][1:]
            self.shifts = np.concatenate([self.shifts, SUBCELL * nearest])
            weights = np.pad(weights, (0, len(nearest)), constant_values=0.5)
        size = _waves(states).shape[2]
        self.units = BLOCH_UNIT * np.einsum("g,a,cd->gacd", by_kick, weights, np.ones((size, size)))
        require_memory(
            2e4 * self.units.size, f"a change of the Bloch vectors with {2 * self.units.size} variables"
        )
        self.start = np.zeros(2 * self.units.size)
        self.bounds = np.tile([-np.inf, np.inf], (len(self.start), 1))

    def at(self, x: Array) -> "BlochCandidate":
        matrices = self.units * np.ascontiguousarray(x).view(complex).reshape(self.units.shape)
        matrices[0, 0] += np.eye(matrices.shape[2])
        return BlochCandidate(self, matrices)

    def original(self, cluster: Cluster) -> BlochStates:
        if cluster not in self._originals:
            states = bloch_states(self.layer.model, cluster.momenta + cluster.shift, self.bands)
            states.require_isolated(band_name(self.bands))
            self._originals[cluster] = states
        return self._originals[cluster]

    def terms(self, states: BlochStates) -> tuple[Array, Array]:
        """u_k(G - g) (g, k, waves, components) and exp(i (k + G).a) (a, k, waves), within the cutoff."""
        own = _waves(states)
        if not isinstance(states, PlaneWaveStates):
            return own[None], np.exp(2j * np.pi * self.shifts @ states.momenta.T)[..., None]
        box = own.reshape(len(own), *np.ptp(states.waves, axis=0) + 1, -1)
        margin = int(np.abs(self.kicks).max())
        padded = np.pad(box, [(0, 0), (margin, margin), (margin, margin), (0, 0)])
        kicked = [padded[:, m : m + box.shape[1], n : n + box.shape[2]] for m, n in margin - self.kicks]
        along_k, along_waves = (
            np.exp(2j * np.pi * self.shifts @ part.T) for part in (states.images, states.waves)
        )
        phases = along_k[:, :, None] * along_waves[:, None] * own.any(axis=2)
        return np.reshape(kicked, (-1, *own.shape)), phases


@dataclass(frozen=True, eq=False)
class BlochCandidate(FormFactorCandidate):
    family: BlochFamily
    matrices: Array

    @cached_property
    def chern(self) -> int | None:
        return self._chern_on(zone_mesh(self.family.layer))

    def is_resolved(self) -> bool:
        return all(self._chern_on(cluster) == self.chern for cluster in self.family.clusters)

    def band(self, cluster: Cluster) -> ProjectedBand:
        band = self.family.coupling.project(self._states(cluster)[0], cluster)
        return replace(band, energies=np.zeros_like(band.energies)) if self.family.flat else band

    def pull_back(self, band: ProjectedBand, gradient: BandGradient) -> Array:
        states, norms = self._states(band.cluster)
        slopes = vector_gradient(states, band.cluster, band.transfers, gradient.form_factors)
        unit, slopes = _waves(states), _waves(replace(states, vectors=slopes))
        slopes = (slopes - (unit.conj() * slopes).real.sum(axis=(1, 2), keepdims=True) * unit) / norms
        kicked, phases = self.family.terms(self.family.original(band.cluster))
        by_matrices = np.tensordot(kicked.conj(), phases.conj()[..., None] * slopes, axes=([1, 2], [1, 2]))
        return (self.family.units * by_matrices.transpose(0, 2, 3, 1)).ravel().view(float)

    def written(self, cluster: Cluster) -> FormFactors:
        band, positions = self.band(cluster), getattr(self.family.layer.model, "positions", None)
        return one_sample(Layout(cluster, band.lattice, band.transfers, positions), band)

    def _chern_on(self, mesh: Cluster) -> int | None:
        """The Chern number on the momenta of `mesh`, if the states are smooth on them."""
        lattice = self.family.layer.model.lattice
        steps = shortest_steps(mesh, lattice)
        links = self._states(mesh)[0].form_factors(mesh, steps)[:, None, :, 0, 0]
        geometry = MeshGeometry(mesh, lattice, steps)
        return int(geometry.chern(links)) if geometry.resolves(links) else None

    def _states(self, cluster: Cluster) -> tuple[BlochStates, Array]:
        """The changed states, and their norms before they were normalised."""
        states = self.family.original(cluster)
        kicked, phases = self.family.terms(states)
        changed = np.einsum(
            "kwac,akw->kwc", np.tensordot(kicked, self.matrices, axes=([0, 3], [0, 3])), phases
        )
        norms = np.linalg.norm(changed, axis=(1, 2), keepdims=True)
        return replace(states, vectors=(changed / norms).reshape(states.vectors.shape)), norms


def _waves(states: BlochStates) -> Array:
    """One band's vectors as (k, waves, components), where a lattice model's orbitals are components."""
    vectors = states.vectors[:, 0]
    return vectors.swapaxes(1, 2) if isinstance(states, OrbitalStates) else vectors


def _within(vectors: Array, reach: int) -> tuple[Array, Array]:
    """The lattice points within `reach` shortest vectors, nearest first, and weights that fall off."""
    shortest = shortest_length(vectors)
    points = points_within(vectors, (reach + 1e-6) * shortest)
    squares = ((points @ vectors / shortest) ** 2).sum(axis=1)
    order = np.argsort(squares.round(9), kind="stable")
    return points[order], 1 / (1 + squares[order])
