"""Bloch states of lattice and continuum models, in one form."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.topology import TOUCHING
from chernforge.errors import InputError
from chernforge.lattice.cluster import Cluster
from chernforge.models.continuum import Continuum
from chernforge.models.continuum.cutoffs import Cutoff, edge_gaps
from chernforge.models.continuum.plane_waves import PlaneWaves
from chernforge.models.continuum.terms import UnconvergedBand
from chernforge.models.tight_binding import TightBinding

TOLERANCE = 1e-8
"""The error of the states at which the search for a cutoff ends."""
WORST_ERROR = 1e-5
"""The error that is still accepted at the cap."""
HOPELESS = 1e-3
"""The error at the cap for which not even a Chern number is attempted."""


class BandTouching(InputError):
    """The band meets a neighbour, so that it has no states of its own."""


class Sampled(NamedTuple):
    """Bloch waves psi_k = exp(i k.r) u_k, which are periodic in k, at points r of the unit cell."""

    amplitudes: Array
    """(k, bands, components, points)"""
    positions: Array
    """(points, 2), reduced."""

    def periodic_parts(self, momenta: Array) -> Array:
        """u (k, bands, basis) at `momenta`, which are images of the states' own."""
        phases = np.exp(-2j * np.pi * (momenta @ self.positions.T))
        return (self.amplitudes * phases[:, None, None]).reshape(*self.amplitudes.shape[:2], -1)


@dataclass(frozen=True, eq=False, kw_only=True)
class BlochStates(ABC):
    """Consecutive bands at some reduced `momenta`."""

    momenta: Array
    levels: Array
    """(k, bands + 2): the energies, between those of the two neighbours, which may be infinite."""
    vectors: Array
    """(k, bands, basis, components)"""
    scale: float
    drift: float = 0.0
    """The error that a cutoff leaves in the energies, and over the gap in the states."""

    @property
    def energies(self) -> Array:
        return self.levels[:, 1:-1]

    @property
    def gap(self) -> float:
        return float(edge_gaps(self.levels).min())

    @abstractmethod
    def sampled(self, beside: Self | None = None) -> Sampled:
        """The states on points that give their overlaps at nearby momenta, also with those `beside`."""

    @abstractmethod
    def form_factors(self, cluster: Cluster, transfers: Array) -> Array:
        """<u_{k f}|u_{k + q, g}> (transfers, k, bands, bands), for states at the cluster's momenta."""

    def time_reversed(self) -> Self:
        """The complex conjugate states, which lie at the opposite momenta."""
        return replace(self, momenta=-self.momenta, vectors=self.vectors.conj())

    def overlaps(self, other: Self, /) -> Array:
        """<u_{k f}|u'_{k' g}> (k, bands, bands) for each of `momenta` and the nearby one of `other`."""
        own = self.sampled(other).periodic_parts(self.momenta)
        return own.conj() @ other.sampled(self).periodic_parts(other.momenta).swapaxes(1, 2)

    def mixed(self, mixing: Array) -> Self:
        """The states sum_f |k f> mixing[k, f, g]. The levels stay those of the bands that were mixed."""
        return replace(self, vectors=np.einsum("kfbc,kfg->kgbc", self.vectors, mixing))

    def require_isolated(self, name: str) -> None:
        """Refuse states that a touching or the cutoff leaves undefined; `name` is what to call the bands."""
        if max(self.gap, self.drift) <= TOUCHING * self.scale:
            k = self.momenta[edge_gaps(self.levels).min(axis=1).argmin()]
            raise BandTouching(f"{name} touches its neighbour at k = ({k[0]:.4g}, {k[1]:.4g})")
        if self.drift > WORST_ERROR * self.gap:
            raise UnconvergedBand(
                f"{name} is not converged: at the largest plane-wave cutoff it still moves by "
                f"{self.drift:.1e}, at a gap of {self.gap:.1e}"
            )


@dataclass(frozen=True, eq=False, kw_only=True)
class OrbitalStates(BlochStates):
    positions: Array

    def sampled(self, beside: Self | None = None) -> Sampled:
        return Sampled(self.vectors.swapaxes(2, 3), self.positions)

    def form_factors(self, cluster: Cluster, transfers: Array) -> Array:
        bands = self.vectors.shape[1]
        factors = np.empty((len(transfers), cluster.sites, bands, bands), dtype=complex)
        classes, phases = cluster.index(transfers), self._phases(transfers)
        for q in np.unique(classes):
            (products,) = self._products(cluster.add[[q]])
            factors[classes == q] = np.tensordot(phases[classes == q], products, axes=1)
        return factors

    def orbital_form_factors(self, cluster: Cluster, transfers: Array) -> Array:
        """Each orbital's share of the form factors, (transfers, orbitals, k, bands, bands)."""
        products = self._products(cluster.add[cluster.index(transfers)])
        return products * self._phases(transfers)[..., None, None, None]

    def _products(self, ends: Array) -> Array:
        """conj(u_k) u_k' orbital by orbital, for the numbers k' of `ends`, (transfers, k)."""
        vectors = self.vectors[..., 0]
        return np.einsum("kfc,qkgc->qckfg", vectors.conj(), vectors[ends])

    def _phases(self, transfers: Array) -> Array:
        return np.exp(-2j * np.pi * (transfers @ self.positions.T))


@dataclass(frozen=True, eq=False, kw_only=True)
class PlaneWaveStates(BlochStates):
    basis: PlaneWaves
    waves: Array
    images: Array
    """The coefficients in `vectors` are those of exp(i (images + waves).r)."""

    @classmethod
    def of(cls, cutoff: Cutoff, k: Array) -> Self:
        basis = cutoff.basis
        if cutoff.final and cutoff.drift > max(HOPELESS * cutoff.gap, TOUCHING * basis.terms.scale):
            raise UnconvergedBand(
                f"at the largest plane-wave cutoff the band still moves by {cutoff.drift:.1e}"
            )
        images, levels, vectors = cutoff.solve(k)
        return cls(
            momenta=k,
            levels=levels,
            vectors=vectors,
            scale=basis.terms.scale,
            drift=cutoff.drift,
            basis=basis,
            waves=basis.waves,
            images=images,
        )

    @property
    def reach(self) -> float:
        """The Cartesian momentum transfer beyond which the form factors vanish."""
        return 2 * self.basis.radius

    def time_reversed(self) -> Self:
        return replace(super().time_reversed(), waves=-self.waves, images=-self.images)

    def sampled(self, beside: Self | None = None) -> Sampled:
        reach = max(self.reach, (beside or self).reach)
        return self._on_grid(int(reach / self.basis.terms.shortest_vector) + 2)

    def form_factors(self, cluster: Cluster, transfers: Array) -> Array:
        """One Fourier transform of u_k(r)* u_{k + q}(r) gives the form factors of every q + G."""
        terms, bands = self.basis.terms, self.vectors.shape[1]
        within = np.linalg.norm(transfers @ terms.lattice.reciprocal, axis=1) <= self.reach
        # The grid is fine enough that no transfer within reach has an alias there.
        size = 4 * (int(self.reach / terms.shortest_vector / 2) + 1)
        waves, positions = self._on_grid(size)
        conjugates, turns = waves.conj(), np.exp(-2j * np.pi * (cluster.momenta @ positions.T))
        classes = cluster.index(transfers)
        zones = np.rint(transfers - cluster.momenta[classes]).astype(np.int64) % size @ [size, 1]
        factors = np.zeros((len(transfers), cluster.sites, bands, bands), dtype=complex)
        for q in np.unique(classes[within]):
            chosen = np.flatnonzero(within & (classes == q))
            products = np.einsum("kfcr,kgcr->kfgr", conjugates, waves[cluster.add[q]]) * turns[q]
            spectrum = np.fft.fft2(products.reshape(-1, size, size)).reshape(products.shape)
            factors[chosen] = np.moveaxis(spectrum.take(zones[chosen], axis=-1), -1, 0)
        return factors

    def _on_grid(self, size: int) -> Sampled:
        axes = [np.unique(self.waves[:, axis]) for axis in range(2)]
        box = self.vectors[:, :, np.lexsort(self.waves.T[::-1])].transpose(0, 1, 3, 2)
        along = 2j * np.pi / size * np.arange(size)[:, None]
        first, second = (
            np.exp(along * steps) * np.exp(along * image[:, None, None, None, None])
            for steps, image in zip(axes, self.images.T, strict=True)
        )
        amplitudes = first @ box.reshape(*box.shape[:3], len(axes[0]), -1) @ (second.swapaxes(-1, -2) / size)
        return Sampled(
            amplitudes.reshape(*box.shape[:3], -1), np.indices((size, size)).reshape(2, -1).T / size
        )


def bloch_states(model: TightBinding | Continuum, k: Array, bands: range) -> BlochStates:
    """`bands` of a two-dimensional model at reduced momenta (k, 2), with a converged cutoff if it has one."""
    if isinstance(model, Continuum):
        cutoffs = model.cutoffs(bands)
        states = PlaneWaveStates.of(cutoffs.within(TOLERANCE), k)
        # The same drift turns the states further where the gap is smaller than at the probes.
        cutoff = cutoffs.within(10 * TOLERANCE, states.gap)
        return PlaneWaveStates.of(cutoff, k) if cutoff.basis.radius > states.basis.radius else states
    energies, vectors = np.linalg.eigh(model.hamiltonian(k))
    levels = np.pad(energies, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    return OrbitalStates(
        momenta=k,
        levels=levels[:, bands.start : bands.stop + 2],
        vectors=vectors.swapaxes(1, 2)[:, bands.start : bands.stop, :, None],
        scale=float(np.abs(model.hopping_matrices[1]).sum()),
        positions=model.positions,
    )


def gap_sizes(levels: Array) -> tuple[float, float, float]:
    """The direct gap, the indirect gap and the bandwidth that `levels` (k, bands + 2) show."""
    lowest, highest = levels.min(axis=0), levels.max(axis=0)
    indirect = min(lowest[1] - highest[0], lowest[-1] - highest[-2])
    return float(edge_gaps(levels).min()), float(indirect), float(highest[-2] - lowest[1])


def band_name(bands: range) -> str:
    return f"band {bands[0]}" if len(bands) == 1 else f"the group of bands {bands[0]} to {bands[-1]}"
