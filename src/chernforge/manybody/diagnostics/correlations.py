"""The occupations, the structure factor and the pair correlation of a density matrix."""

from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array, adjoint
from chernforge.bands.bloch import OrbitalStates
from chernforge.bands.projected import ProjectedBand
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice, shortest_basis
from chernforge.manybody import density as densities
from chernforge.manybody.density import Density

ZONES = 1.5
"""The structure factor is listed this many reciprocal vectors far."""
POINTS_PER_CELL = 6


@dataclass(frozen=True)
class Field:
    """`values` at Cartesian `points` (points, 2), which are also given in `reduced` coordinates."""

    reduced: Array
    points: Array
    values: Array


def occupation(band: ProjectedBand, density: Density) -> Field:
    """n(k) = <a^dagger_{k f} a_{k f}> (sites, flavours), in the first zone."""
    k = band.lattice.nearest_origin(band.cluster.momenta + band.cluster.shift)
    return Field(k, k @ band.lattice.reciprocal, density.one_body.diagonal().real.reshape(len(k), -1))


def structure_factor(band: ProjectedBand, density: Density) -> Field:
    """S(q) = sum_c (<rho_{q c} rho_{q c}^dagger> - |<rho_{q c}>|^2) / sites, with the projected density."""
    reciprocal = band.lattice.reciprocal
    uniform = (np.abs(_mean_density(band, density)) ** 2).sum(axis=1) / band.cluster.sites
    values, points = densities.structure_factor(band, density) - uniform, band.transfers @ reciprocal
    reach = ZONES * np.linalg.norm(shortest_basis(reciprocal)[1] @ reciprocal)
    near = np.linalg.norm(points, axis=1) <= reach * (1 + 1e-9)
    return Field(band.transfers[near], points[near], values[near])


def pair_correlation(band: ProjectedBand, density: Density) -> Field:
    """g(r) = <:n(x + r) n(x):> / <n(x + r)> <n(x)>, with both sides summed over x."""
    cluster, size = band.cluster, band.cluster.sites * band.flavours**2
    factors = band.form_factors.reshape(len(band.transfers), -1, size)
    correlations = density.correlations().reshape(cluster.sites, size, size)
    classes, mean = cluster.index(band.transfers), _mean_density(band, density)
    moments = np.empty((2, *factors.shape[:2], factors.shape[1]), dtype=complex)
    for q in np.unique(classes):
        chosen = factors[classes == q]
        moments[0, classes == q] = chosen @ correlations[q] @ adjoint(chosen)
    moments[1] = mean[:, :, None] * mean[:, None].conj()
    offsets, cells = cell_offsets(band), _cells(band)
    within, between = (np.exp(2j * np.pi * r @ band.transfers.T) for r in (offsets, cells))
    sums = np.einsum("sqcd,ocdq,rq->srocd", moments, within, between, optimize=True).real
    torus = np.array(cluster.rows, dtype=float)
    # A lattice whose reciprocal vectors are the periods gives each separation its shortest image.
    images = Lattice(Lattice(torus @ band.lattice.vectors).reciprocal)
    separations = images.nearest_origin((cells[:, None, None, None] + offsets) @ np.linalg.inv(torus)) @ torus
    reduced, which = np.unique(separations.reshape(-1, 2).round(6) + 0.0, axis=0, return_inverse=True)
    paired, independent = (np.bincount(which.ravel(), part.ravel()) for part in sums)
    held = independent > 1e-9 * independent.max()
    return Field(reduced[held], reduced[held] @ band.lattice.vectors, paired[held] / independent[held])


def _mean_density(band: ProjectedBand, density: Density) -> Array:
    """<rho_{q c}>, which vanishes unless q is a reciprocal vector."""
    sites, flavours = band.cluster.sites, band.flavours
    occupied = np.einsum("kfkg->kfg", density.one_body.reshape(sites, flavours, sites, flavours))
    return (
        np.tensordot(band.form_factors, occupied, axes=3) * (band.cluster.index(band.transfers) == 0)[:, None]
    )


def cell_offsets(band: ProjectedBand) -> Array:
    """The separations (points, channels, channels, 2) within a cell: between orbitals, or on a grid."""
    if band.states and isinstance(band.states[0], OrbitalStates):
        positions = band.states[0].positions
        return (positions[:, None] - positions)[None]
    if band.form_factors.shape[1] > 1:
        raise InputError("the pair correlation needs the orbitals' positions, and so a model")
    points = POINTS_PER_CELL if len(band.transfers) > band.cluster.sites else 1
    return np.indices((points, points)).reshape(2, -1, 1, 1).transpose(1, 2, 3, 0) / points


def _cells(band: ProjectedBand) -> Array:
    """Each of the cluster's cells once."""
    cluster = band.cluster
    height = np.gcd(cluster.rows[0][1], cluster.rows[1][1])
    return np.indices((cluster.sites // height, height)).reshape(2, -1).T
