"""Design over form factors: those of changed Bloch vectors, or those that an autoencoder generates."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.adjoint import BandGradient
from chernforge.bands.bloch import BlochStates, OrbitalStates, PlaneWaveStates, band_name, bloch_states
from chernforge.bands.bloch_adjoint import vector_gradient
from chernforge.bands.coupling import Coupling
from chernforge.bands.form_factors import with_form_factors
from chernforge.bands.layer import Layer
from chernforge.bands.mesh_geometry import MeshGeometry
from chernforge.bands.projected import ProjectedBand
from chernforge.bands.projection import project
from chernforge.design.family import Candidate, Family
from chernforge.design.job import Job
from chernforge.design.shape import zone_mesh
from chernforge.errors import InputError
from chernforge.formats.form_factor_file import FormFactors, Layout
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import points_within, shortest_basis
from chernforge.learn.form_factors.bands import projected_band
from chernforge.learn.form_factors.physical import nearest_physical
from chernforge.learn.form_factors.vae import Vae
from chernforge.resources import require_memory

BLOCH_UNIT = 0.1
SUBCELL = 0.2
"""The share of a lattice vector by which a continuum state is shifted, which stands in for a derivative."""
LATENT_UNIT = 0.3
LATENT_BOUND = 3.0
"""In standard deviations of the prior. Further out, the decoder has seen no data."""


class FormFactorCandidate(Candidate):
    suffix = ".nc"

    @abstractmethod
    def written(self, cluster: Cluster) -> FormFactors:
        """The content of the file for `cluster`."""

    def source(self, cluster: Cluster) -> ProjectedBand:
        return projected_band(self.written(cluster))

    def save(self, path: Path, cluster: Cluster | None) -> None:
        assert cluster is not None
        self.written(cluster).save(path)


class BlochFamily(Family):
    """u'_k(G) = sum_{g, a} M[g, a] exp(i (k + G).a) u_k(G - g), normalised, where M mixes the components.

    That is a periodic operator of short range applied to the model's band, so the result is a set of Bloch
    states over the whole zone, which every cluster can sample. A lattice model has only G = g = 0.
    """

    def __init__(self, job: Job) -> None:
        self.flat, self.layer = job.projection.flat, Layer.of(job.model, job.projection.plane)
        self.bands = job.bands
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
        """That on a fine mesh, if the states are smooth on it."""
        mesh, lattice = zone_mesh(self.family.layer), self.family.layer.model.lattice
        steps = MeshGeometry(mesh, lattice, np.empty((0, 2))).metric_terms[0][:2]
        links = self._states(mesh)[0].form_factors(mesh, steps)[:, None, :, 0, 0]
        geometry = MeshGeometry(mesh, lattice, steps)
        return int(geometry.chern(links)) if geometry.resolves(links) else None

    def band(self, cluster: Cluster) -> ProjectedBand:
        band = self.family.coupling.project(self._states(cluster)[0], cluster)
        band = replace(band, energies=0 * band.energies) if self.family.flat else band
        seen = projected_band(self._content(band)).topology
        if seen is None or seen.chern != self.chern:
            raise InputError(f"the cluster {cluster} is too coarse to resolve the band's Chern number")
        return band

    def pull_back(self, band: ProjectedBand, gradient: BandGradient) -> Array:
        states, norms = self._states(band.cluster)
        slopes = vector_gradient(states, band.cluster, band.transfers, gradient.form_factors)
        unit, slopes = _waves(states), _waves(replace(states, vectors=slopes))
        slopes = (slopes - (unit.conj() * slopes).real.sum(axis=(1, 2), keepdims=True) * unit) / norms
        kicked, phases = self.family.terms(self.family.original(band.cluster))
        by_matrices = np.tensordot(kicked.conj(), phases.conj()[..., None] * slopes, axes=([1, 2], [1, 2]))
        return (self.family.units * by_matrices.transpose(0, 2, 3, 1)).ravel().view(float)

    def written(self, cluster: Cluster) -> FormFactors:
        return self._content(self.family.coupling.project(self._states(cluster)[0], cluster))

    def _content(self, band: ProjectedBand) -> FormFactors:
        positions = getattr(self.family.layer.model, "positions", None)
        return _one_sample(
            Layout(band.cluster, band.lattice, band.transfers, positions), band, self.family.flat
        )

    def _states(self, cluster: Cluster) -> tuple[BlochStates, Array]:
        """The changed states, and their norms before they were normalised."""
        states = self.family.original(cluster)
        kicked, phases = self.family.terms(states)
        changed = np.einsum(
            "kwac,akw->kwc", np.tensordot(kicked, self.matrices, axes=([0, 3], [0, 3])), phases
        )
        norms = np.linalg.norm(changed, axis=(1, 2), keepdims=True)
        return replace(states, vectors=(changed / norms).reshape(states.vectors.shape)), norms


class LatentFamily(Family):
    """The form factors that an autoencoder decodes, with the model's interaction and dispersion."""

    def __init__(self, job: Job) -> None:
        if job.settings.vae is None:
            raise InputError('over = "latent" needs `vae`, the file of an autoencoder that [learn] trained')
        self.vae, self.flat = Vae.load(job.settings.vae), job.projection.flat
        self.layout = layout = self.vae.gauge.layout
        self.require_own([*job.clusters, *job.settings.verify])
        if not np.allclose(*(one.vectors / np.sqrt(one.area) for one in (layout.lattice, job.lattice))):
            raise InputError("the autoencoder was trained on a lattice of another shape")
        self.own = project(job.model, layout.cluster, job.projection, transfers=layout.transfers)
        point = self.vae.encode(self.own.form_factors[None, ..., 0, 0])[0].astype(float)
        self.bounds = np.tile([-LATENT_BOUND, LATENT_BOUND], (len(point), 1)) / LATENT_UNIT
        self.start = np.clip(point / LATENT_UNIT, *self.bounds.T)

    def at(self, x: Array) -> "LatentCandidate":
        return LatentCandidate(self, x * LATENT_UNIT)

    def require_own(self, clusters: list[Cluster]) -> None:
        if set(clusters) != {own := self.layout.cluster}:
            raise InputError(f"the autoencoder's form factors exist on the cluster {own} alone")


@dataclass(frozen=True, eq=False)
class LatentCandidate(FormFactorCandidate):
    """The climb sees the decoder's output; the nearest physical form factor is labelled and written."""

    family: LatentFamily
    point: Array

    @cached_property
    def chern(self) -> int | None:
        found = projected_band(_one_sample(self.family.layout, self._decoded, self.family.flat)).topology
        return found and found.chern

    def band(self, cluster: Cluster) -> ProjectedBand:
        return self._decoded

    def pull_back(self, band: ProjectedBand, gradient: BandGradient) -> Array:
        return LATENT_UNIT * self.family.vae.pull_back(self.point, gradient.form_factors[..., 0, 0]).astype(
            float
        )

    def written(self, cluster: Cluster) -> FormFactors:
        self.family.require_own([cluster])
        return self._physical

    @cached_property
    def _decoded(self) -> ProjectedBand:
        return with_form_factors(self.family.own, self.family.vae.decode(self.point[None])[0])

    @cached_property
    def _physical(self) -> FormFactors:
        family = self.family
        nearest = nearest_physical(family.layout, self._decoded.form_factors[..., 0, 0])
        return _one_sample(family.layout, with_form_factors(family.own, nearest), family.flat)


def _one_sample(layout: Layout, band: ProjectedBand, flat: bool) -> FormFactors:
    energies = band.energies.T * (not flat)
    return FormFactors(layout, band.form_factors[None, ..., 0, 0], band.interaction[None], energies)


def _waves(states: BlochStates) -> Array:
    """One band's vectors as (k, waves, components), where a lattice model's orbitals are components."""
    vectors = states.vectors[:, 0]
    return vectors.swapaxes(1, 2) if isinstance(states, OrbitalStates) else vectors


def _within(vectors: Array, reach: int) -> tuple[Array, Array]:
    """The lattice points within `reach` shortest vectors, nearest first, and weights that fall off."""
    shortest = np.linalg.norm(shortest_basis(vectors)[0] @ vectors)
    points = points_within(vectors, (reach + 1e-6) * shortest)
    squares = ((points @ vectors / shortest) ** 2).sum(axis=1)
    order = np.argsort(squares.round(9), kind="stable")
    return points[order], 1 / (1 + squares[order])
