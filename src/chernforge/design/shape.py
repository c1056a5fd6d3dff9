"""A band's gaps, widths and metric on a mesh of the zone, with their gradients by the parameters."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.bloch import bloch_states
from chernforge.bands.bloch_adjoint import state_gradient, vector_gradient
from chernforge.bands.layer import Layer
from chernforge.bands.mesh_geometry import NO_OVERLAP, MeshGeometry
from chernforge.design.smooth import smooth_min
from chernforge.lattice.cluster import Cluster
from chernforge.models.continuum import Continuum
from chernforge.models.continuum.cutoffs import edge_gaps
from chernforge.models.derivatives import by_parameters
from chernforge.models.parameters import Value
from chernforge.models.tight_binding import TightBinding

BELOW, LOWEST, HIGHEST, ABOVE = 0, 1, -2, -1
"""The columns of `BlochStates.levels`."""
MOST_MINIMA, ZOOMS = 12, 4
SMOOTHING = 0.02
"""The width of the smooth extremes, over the standard deviation of the levels."""


class Size(NamedTuple):
    """A function of the levels, with its derivative (k, bands + 2) by each."""

    value: float
    slopes: Array

    def less(self, other: "Size") -> "Size":
        return Size(self.value - other.value, self.slopes - other.slopes)

    def over(self, other: "Size") -> "Size":
        ratio = self.value / other.value
        return Size(ratio, (self.slopes - ratio * other.slopes) / other.value)


def zone_mesh(layer: Layer) -> Cluster:
    """The momenta that stand for the whole zone; they include K and M."""
    return _mesh(12 if isinstance(layer.model, Continuum) else 30)


class Shape:
    """The `bands` of `layer`, and their neighbours. Extremes over the zone are smooth ones."""

    def __init__(self, layer: Layer, bands: range) -> None:
        self.layer, self.bands, self.mesh = layer, bands, zone_mesh(layer)
        self.states = bloch_states(layer.model, self.mesh.momenta, bands)
        self._momenta, self._levels = self.mesh.momenta, self.states.levels
        self._exists = np.isfinite(self._levels[0])
        if isinstance(layer.model, TightBinding):
            self._add_narrowest()

    @property
    def sharp_gap(self) -> float:
        return float(edge_gaps(self._levels).min())

    @property
    def sharp_spectral_width(self) -> float:
        return float(np.ptp(self._levels[:, self._exists]))

    @cached_property
    def spectral_width(self) -> Size:
        """The range of energies that the bands and their two neighbours span."""
        top, bottom = ABOVE if self._exists[ABOVE] else HIGHEST, BELOW if self._exists[BELOW] else LOWEST
        return self._highest(top).less(self._lowest(bottom))

    @property
    def bandwidth(self) -> Size:
        return self._highest(HIGHEST).less(self._lowest(LOWEST))

    @cached_property
    def direct_gap(self) -> Size:
        upper, lower = [LOWEST, ABOVE], [BELOW, HIGHEST]
        value, weights = smooth_min(self._levels[:, upper] - self._levels[:, lower], self._smoothing.value)
        slopes = self._through_smoothing(weights)
        slopes[:, upper] += weights
        slopes[:, lower] -= weights
        return Size(value, slopes)

    @property
    def indirect_gap(self) -> Size:
        sides = [
            self._lowest(upper).less(self._highest(lower))
            for upper, lower in ((LOWEST, BELOW), (ABOVE, HIGHEST))
            if self._exists[upper] and self._exists[lower]
        ]
        value, weights = smooth_min([side.value for side in sides], self._smoothing.value)
        slopes = np.tensordot(weights, [side.slopes for side in sides], axes=1)
        return Size(value, slopes + self._through_smoothing(weights))

    def gradient(self, slopes: Array) -> dict[str, Value]:
        """The gradient by the parameters of sum slopes * levels."""
        used = slopes.any(axis=1)
        if not used.any():
            return {}
        bands = range(self.bands.start - self._exists[BELOW], self.bands.stop + self._exists[ABOVE])
        states = bloch_states(self.layer.model, self._momenta[used], bands)
        one_body = slopes[used][:, self._exists, None] * np.eye(len(bands))
        return by_parameters(self.layer.model, state_gradient(self.layer, states, bands, None, one_body))

    def metric(self) -> tuple[float, dict[str, Value]]:
        """The integral of tr g over 2 pi for one band, as `MeshGeometry.metric` has it, and its gradient."""
        lattice, mesh = self.layer.model.lattice, self.mesh
        steps, weights = MeshGeometry(mesh, lattice, np.empty((0, 2))).metric_terms
        links = self.states.form_factors(mesh, steps)[:, None]
        value = MeshGeometry(mesh, lattice, steps).metric(links[..., 0, 0])
        weights = -4 * np.pi * weights / (lattice.area * mesh.sites)
        by_links = weights.reshape(-1, 1, 1, 1, 1) * links / np.maximum(np.abs(links), NO_OVERLAP) ** 2
        vectors = vector_gradient(self.states, mesh, steps, by_links)
        gradient = state_gradient(self.layer, self.states, self.bands, vectors, np.zeros((mesh.sites, 1, 1)))
        return float(value), by_parameters(self.layer.model, gradient)

    def _add_narrowest(self) -> None:
        """Close in on the smallest gaps, which a climb would otherwise hide between the mesh's momenta."""
        gaps, steps = self._ranked_gaps(self._levels), self.mesh.steps
        stencil = np.indices((3, 3)).reshape(2, -1).T - 1
        is_lowest = (gaps[:, None] <= gaps[self.mesh.add[:, self.mesh.index(stencil @ steps)]]).all(axis=1)
        minima = np.flatnonzero(is_lowest)
        momenta = self._momenta[minima[np.argsort(gaps[minima], kind="stable")[:MOST_MINIMA]]]
        for zoom in range(1, ZOOMS + 1):
            tried = momenta[:, None] + stencil @ steps / 2**zoom
            levels = bloch_states(self.layer.model, tried.reshape(-1, 2), self.bands).levels
            best = self._ranked_gaps(levels).reshape(-1, len(stencil)).argmin(axis=1)
            best += len(stencil) * np.arange(len(tried))
            momenta = tried.reshape(-1, 2)[best]
        self._momenta = np.concatenate([self._momenta, momenta])
        self._levels = np.concatenate([self._levels, levels[best]])

    def _ranked_gaps(self, levels: Array) -> Array:
        """Rounded, or noise would choose among the momenta that a symmetry ties, and the gap would jump."""
        return (edge_gaps(levels).min(axis=1) / (self.states.scale or 1.0)).round(10)

    @cached_property
    def _smoothing(self) -> Size:
        """It scales with the levels, so that no ratio gains by scaling H.

        Few momenta enter, because the gradient must solve for the neighbouring bands at each.
        """
        sampled = np.ix_(self.mesh.index(_mesh(3).momenta), self._exists)
        levels = self._levels[sampled]
        spread, slopes = float(levels.std()), np.zeros(self._levels.shape)
        slopes[sampled] = (levels - levels.mean()) / (spread * levels.size)
        return Size(SMOOTHING * spread, SMOOTHING * slopes)

    def _through_smoothing(self, weights: Array) -> Array:
        return ((weights**2).sum() - 1) / 2 * self._smoothing.slopes

    def _lowest(self, column: int, sign: int = 1) -> Size:
        value, weights = smooth_min(sign * self._levels[:, column], self._smoothing.value)
        slopes = sign * self._through_smoothing(weights)
        slopes[:, column] += weights
        return Size(sign * value, slopes)

    def _highest(self, column: int) -> Size:
        return self._lowest(column, -1)


@lru_cache
def _mesh(size: int) -> Cluster:
    return Cluster.of((size, size))
