"""The Berry curvature and the quantum metric over the Brillouin zone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import Array
from chernforge.bands.bloch import band_name, bloch_states
from chernforge.bands.layer import Layer
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice
from chernforge.models.model import Model

STEP = 1e-4
"""Half the width of the finite differences, over the square root of the zone's area."""
DIAMOND = np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])
MOMENTA_AT_ONCE = 256


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantumGeometry:
    """Cartesian values at reduced momenta `k` (..., 2), with the orbitals at their positions.

    eta_ab = <d_a u|(1 - P)|d_b u>, summed over the bands; metric = Re eta and curvature = -2 Im eta_xy.
    The integrals are means over `k`, so they need a mesh that covers the zone and resolves the curvature.
    """

    lattice: Lattice
    k: Array
    curvature: Array
    metric: Array
    """(..., 2, 2)"""

    @property
    def trace(self) -> Array:
        return self.metric[..., 0, 0] + self.metric[..., 1, 1]

    @property
    def curvature_integral(self) -> float:
        """Over 2 pi. How far it is from the Chern number shows the error of the mesh."""
        return self._integral(self.curvature)

    @property
    def metric_integral(self) -> float:
        """The integral of tr g over 2 pi, which is |C| for an ideal band."""
        return self._integral(self.trace)

    @property
    def trace_violation(self) -> float:
        """The integral of tr g - |Omega| over 2 pi, which vanishes for an ideal band."""
        return self._integral(self.trace - np.abs(self.curvature))

    @property
    def curvature_deviation(self) -> float:
        """The standard deviation of Omega, in units of the uniform curvature of C = 1."""
        return float(self.curvature.std() * 2 * np.pi / self.lattice.area)

    def _integral(self, values: Array) -> float:
        return float(values.mean() * 2 * np.pi / self.lattice.area)


def quantum_geometry(
    model: Model,
    band: int | Sequence[int] | None = None,
    *,
    mesh: int = 24,
    k: ArrayLike | None = None,
    plane: str | None = None,
) -> QuantumGeometry:
    """The geometry of a band or a group of bands on mesh x mesh momenta, or at the reduced momenta `k`."""
    layer = Layer.of(model, plane)
    bands, lattice = layer.bands(band), layer.model.lattice
    k = (
        np.moveaxis(np.indices((max(mesh, 0),) * 2), 0, -1) / mesh
        if k is None
        else np.asarray(k, dtype=float)
    )
    if k.shape[-1:] != (2,) or not k.size or not np.isfinite(k).all():
        raise InputError("give a positive mesh, or momenta of two finite components each")
    step = STEP * 2 * np.pi / np.sqrt(lattice.area)
    corners = k.reshape(-1, 1, 2) + step * DIAMOND @ np.linalg.inv(lattice.reciprocal)
    parts = np.split(corners, range(MOMENTA_AT_ONCE, len(corners), MOMENTA_AT_ONCE))
    links = np.concatenate([_links(layer, bands, part) for part in parts]).reshape(*k.shape[:-1], 4, 4)
    distances = -2 * np.log(np.abs(links)) / (2 * step) ** 2
    xx, yy = distances[..., 0, 2], distances[..., 1, 3]
    xy = (distances[..., 1, 2] + distances[..., 3, 0] - distances[..., 0, 1] - distances[..., 2, 3]) / 2
    loop = links[..., 0, 1] * links[..., 1, 2] * links[..., 2, 3] * links[..., 3, 0]
    metric = np.stack([xx, xy, xy, yy], axis=-1).reshape(*xx.shape, 2, 2)
    return QuantumGeometry(lattice=lattice, k=k, curvature=-np.angle(loop) / (2 * step**2), metric=metric)


def _links(layer: Layer, bands: range, corners: Array) -> Array:
    """det <u|u'> (k, 4, 4) between the corners (k, 4, 2) of each diamond."""
    momenta = corners.reshape(-1, 2)
    states = bloch_states(layer.model, momenta, bands)
    states.require_isolated(band_name(bands))
    vectors = states.sampled().periodic_parts(momenta).reshape(len(corners), 4, len(bands), -1)
    return np.linalg.det(vectors.conj()[:, :, None] @ vectors.swapaxes(2, 3)[:, None])
