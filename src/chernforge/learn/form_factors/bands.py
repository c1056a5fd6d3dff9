"""Between models, bare form factors and the projected bands that are diagonalized."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from chernforge.arrays import Array, Samples, sample_count
from chernforge.bands.form_factors import wu_band
from chernforge.bands.layer import Layer
from chernforge.bands.mesh_geometry import MeshGeometry
from chernforge.bands.projected import ProjectedBand
from chernforge.bands.projection import BandTouching, ProjectionSettings, UnconvergedBand
from chernforge.bands.topology import Topology
from chernforge.errors import InputError
from chernforge.formats.form_factor_file import FormFactorFile, FormFactors, Layout
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import shortest_basis
from chernforge.models.model import Model
from chernforge.models.tight_binding import TightBinding
from chernforge.resources import map_threads

Findings = dict[str, Array]
"""Arrays by name; the first axis of most is the form factor."""


def model_form_factors(
    model: Model,
    samples: Samples,
    cluster: Cluster | str | Sequence[Any],
    settings: ProjectionSettings | None = None,
    *,
    shells: int = 6,
    threads: int = 1,
) -> tuple[FormFactors | None, Array]:
    """The form factors of `samples` in single precision, and a mask of the samples that have one.

    A band that touches its neighbour or does not converge has none. If no sample has one, they are None.
    """
    settings = settings or ProjectionSettings()

    def band(index: int) -> ProjectedBand | None:
        try:
            return wu_band(model.at(samples, index), cluster, settings, zones=1 + 3 * shells * (shells + 1))
        except (BandTouching, UnconvergedBand):
            return None

    with threadpool_limits(1):
        attempts = map_threads(band, range(sample_count(samples)), threads)
    bands, kept = [each for each in attempts if each], np.array([each is not None for each in attempts])
    if not bands:
        return None, kept
    if not all(np.allclose(each.transfers, bands[0].transfers) for each in bands):
        raise InputError("the shape of the lattice varies, so the form factors cannot be compared")
    layer = Layer.of(model, settings.plane).model
    positions = layer.positions if isinstance(layer, TightBinding) else None
    return FormFactors(
        Layout(bands[0].cluster, bands[0].lattice, bands[0].transfers, positions),
        np.stack([each.form_factors[..., 0, 0] for each in bands], dtype=np.complex64),
        np.stack([each.interaction for each in bands]),
        np.stack([each.energies[:, 0] for each in bands]),
    ), kept


def projected_band(samples: FormFactors, index: int = 0, chern: float = np.nan) -> ProjectedBand:
    """One sample as a band. Unless `chern` is given, that is the mesh's, if the mesh resolves the band."""
    layout, form_factor = samples.layout, samples.form_factors[index]
    found = geometry(layout, form_factor)
    topology = Topology(chern=None, status="undetermined", reason="the cluster does not resolve the band")
    if np.isfinite(chern) or found["resolved"]:
        topology = Topology(chern=int(chern if np.isfinite(chern) else found["chern"]), status="converged")
    return ProjectedBand(
        cluster=layout.cluster,
        lattice=layout.lattice,
        transfers=layout.transfers,
        form_factors=form_factor.astype(complex)[..., None, None],
        interaction=np.array(samples.interaction[index]),
        energies=np.array(samples.energies[index, :, None], dtype=float),
        topology=topology,
    )


def job_band(
    samples: FormFactors, settings: ProjectionSettings, index: int = 0, chern: float = np.nan
) -> ProjectedBand:
    """`projected_band`, flattened if the job asks, unless its energies hold the self-energy."""
    band = projected_band(samples, index, chern)
    flatten = settings.flat and settings.normal_order
    return replace(band, energies=np.zeros_like(band.energies)) if flatten else band


def read_band(path: Path | str, sample: int | None = None) -> ProjectedBand:
    """One band of a form-factor file. A file of several needs the number `sample`."""
    file = FormFactorFile(path)
    if not 0 <= (sample or 0) < len(file) or (sample is None and len(file) > 1):
        raise InputError(f"{path} holds {len(file)} samples: choose a sample from 0 to {len(file) - 1}")
    return projected_band(file[np.array([sample or 0])])


def geometry(layout: Layout, form_factors: Array) -> Findings:
    """The geometry that the cluster sees, of form factors (samples, transfers, channels, sites).

    `curvature_spread` is std(Omega) in units of the uniform curvature of C = 1. The rest are those
    of `MeshGeometry`.
    """
    layout, form_factors = with_neighbour_zones(layout, form_factors)
    mesh = MeshGeometry(layout.cluster, layout.lattice, layout.transfers)
    return {
        "chern": mesh.chern(form_factors),
        "resolved": mesh.resolves(form_factors),
        "metric": mesh.metric(form_factors),
        "wu_metric": mesh.wu_metric(form_factors),
        "curvature_spread": mesh.flux(form_factors).std(axis=-1) * layout.cluster.sites / (2 * np.pi),
    }


def with_neighbour_zones(layout: Layout, form_factors: Array) -> tuple[Layout, Array]:
    """A lattice model's one zone continued to the next: lambda_{q + G, c} = exp(-i G . r_c) lambda_{q, c}."""
    if layout.positions is None or len(layout.transfers) > layout.cluster.sites:
        return layout, form_factors
    zones = (np.indices((3, 3)).reshape(2, -1).T - 1) @ shortest_basis(layout.lattice.reciprocal)
    turns = np.exp(-2j * np.pi * zones @ layout.positions.T)
    continued = np.concatenate([form_factors * turn[:, None] for turn in turns], axis=-3)
    return replace(layout, transfers=(zones[:, None] + layout.transfers).reshape(-1, 2)), continued


def joined(batches: Iterable[Findings]) -> Findings:
    """The findings of several batches, one after another."""
    parts = list(batches)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
