"""Form factors in the gauge and layout of Wu et al. (arXiv:2510.03018), which is how they are learnt."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.bloch import band_name, bloch_states
from chernforge.bands.coupling import momenta_within
from chernforge.bands.layer import Layer
from chernforge.bands.mesh_geometry import MeshGeometry
from chernforge.bands.projected import ProjectedBand
from chernforge.bands.projection import ProjectionSettings, project
from chernforge.errors import InputError
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice
from chernforge.models.continuum import Continuum
from chernforge.models.model import Model

WU_ZONES = 127


def wu_transfers(cluster: Cluster, lattice: Lattice, zones: int = WU_ZONES) -> Array:
    """The reduced transfers (zones * sites, 2): zone by zone, the cluster's momenta nearest the origin.

    The zones are the nearest ones, ties in lexicographic order; the size of the cell does not enter.
    """
    if zones < 1:
        raise InputError(f"zones must be at least 1, got {zones}")
    radius = np.sqrt(4 * np.pi * zones / lattice.area) + np.linalg.norm(lattice.reciprocal, axis=1).sum()
    centres = momenta_within(np.eye(2), lattice, radius)
    lengths = ((centres @ lattice.reciprocal) ** 2).sum(axis=1) * lattice.area
    centres = centres[np.lexsort((centres[:, 1], centres[:, 0], lengths.round(6)))[:zones]]
    return (centres[:, None] + lattice.nearest_origin(cluster.momenta)).reshape(-1, 2)


def form_factors(
    model: Model,
    cluster: Cluster | str | Sequence[Any],
    band: int | None = None,
    *,
    zones: int = WU_ZONES,
    plane: str | None = None,
) -> Array:
    """lambda_q(k) = <u_k|u_{k + q}> (sites, zones * sites) in Wu's gauge, at the q of `wu_transfers`."""
    layer, cluster = Layer.of(model, plane), Cluster.of(cluster)
    bands, lattice = layer.bands(band), layer.model.lattice
    states = bloch_states(layer.model, cluster.momenta + cluster.shift, bands)
    states.require_isolated(band_name(bands))
    mesh = MeshGeometry(cluster, lattice, wu_transfers(cluster, lattice, zones))
    return mesh.in_wu_gauge(states.form_factors(cluster, mesh.transfers)[:, None, :, 0, 0])[:, 0].T


def wu_band(
    model: Model,
    cluster: Cluster | str | Sequence[Any],
    settings: ProjectionSettings | None = None,
    zones: int = WU_ZONES,
) -> ProjectedBand:
    """One projected band in Wu's gauge and layout, whose shape is the same at all parameters.

    A lattice model has one zone and a channel for each orbital, which hold all zones and any interaction.
    """
    settings, cluster = settings or ProjectionSettings(), Cluster.of(cluster)
    layer = Layer.of(model, settings.plane)
    if len(layer.bands(settings.band)) > 1 or settings.partner:
        raise InputError("Wu's layout holds one band of one spin or valley")
    transfers = wu_transfers(cluster, layer.model.lattice, zones if isinstance(model, Continuum) else 1)
    band = project(model, cluster, settings, transfers=transfers)
    return with_form_factors(band, mesh_of(band).in_wu_gauge(band.form_factors[..., 0, 0]))


def mesh_of(band: ProjectedBand) -> MeshGeometry:
    """The Chern number, curvature, metric and gauge of arrays laid out like the form factors of `band`."""
    return MeshGeometry(band.cluster, band.lattice, band.transfers)


def with_form_factors(band: ProjectedBand, factors: Array) -> ProjectedBand:
    """`band` with other form factors: (transfers, channels, sites), or (sites, transfers) for one channel."""
    expected = band.form_factors.shape[:3]
    factors = np.asarray(factors, dtype=complex)
    arranged = factors.T[:, None] if factors.ndim == 2 else factors
    if band.flavours > 1 or arranged.shape != expected:
        raise InputError(f"expected one band's form factors of the shape {expected}, got {factors.shape}")
    if not np.isfinite(arranged).all():
        raise InputError("the form factors are not all finite")
    return replace(band, form_factors=arranged[..., None, None], states=())
