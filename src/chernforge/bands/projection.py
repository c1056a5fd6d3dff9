"""From a model to the bands, and the interaction, that the many-body layer takes."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from chernforge.bands.projected import ProjectedBand
from chernforge.errors import InputError
from chernforge.lattice.cluster import Cluster
from chernforge.models.model import Model
from chernforge.models.tight_binding import TightBinding
from chernforge.schema import Table

BandNumber = Annotated[int, Field(ge=0)]


class BandTouching(InputError):
    """The band meets a neighbour, so that the projection onto it is not defined."""


class UnconvergedBand(InputError):
    """No cutoff within the cap converges the band."""


class ProjectionSettings(Table):
    band: BandNumber | tuple[BandNumber, ...] | None = None
    """The band, or the bands that become flavours. The default is the model's usual one."""
    flat: bool = False
    """Drop the dispersion."""


def check_projection(model: Model, settings: ProjectionSettings) -> None:
    """Refuse, without any long work, settings that the model cannot meet."""
    assert isinstance(model, TightBinding)
    if not len(model.bonds.term):
        raise InputError(f"the model {model.name!r} has no interaction: give it bonds")
    if max(np.atleast_1d(settings.band or 0)) >= len(model.orbitals):
        raise InputError(f"band {settings.band}: the bands are numbered 0 to {len(model.orbitals) - 1}")


def project(
    model: Model,
    cluster: Cluster | str | Sequence[Any],
    settings: ProjectionSettings | None = None,
    /,
    **keys: Any,
) -> ProjectedBand:
    """The band of `model` on `cluster`; `keys` are those of `ProjectionSettings`."""
    settings = settings or ProjectionSettings.parse(keys)
    cluster = Cluster.of(cluster)
    check_projection(model, settings)
    assert isinstance(model, TightBinding)
    bands = np.atleast_1d(settings.band or 0)
    energies, vectors = np.linalg.eigh(model.hamiltonian(cluster.momenta + cluster.shift))
    others = np.delete(energies, bands, axis=1)
    gaps = np.abs(energies[:, bands, None] - others[:, None])
    if gaps.min(initial=np.inf) <= 1e-9 * np.abs(model.hopping_matrices[1]).sum():
        raise BandTouching(f"band {bands.tolist()} touches its neighbour on the cluster {cluster}")
    energies, vectors = energies[:, bands], vectors[:, :, bands]
    q = model.lattice.nearest_origin(cluster.momenta)
    phases = np.exp(-2j * np.pi * q @ model.positions.T)
    bonds, size = model.bonds, len(model.orbitals)
    separations = model.positions[bonds.i] - model.positions[bonds.j] - bonds.cell
    interaction = np.zeros((len(q), size, size), dtype=complex)
    strengths = model.amplitudes(bonds).real * np.exp(2j * np.pi * q @ separations.T) / cluster.sites
    np.add.at(interaction, (slice(None), bonds.i, bonds.j), strengths)
    return ProjectedBand(
        cluster=cluster,
        lattice=model.lattice,
        energies=np.zeros_like(energies) if settings.flat else energies,
        transfers=q,
        form_factors=np.einsum("qc,kcf,qkcg->qckfg", phases, vectors.conj(), vectors[cluster.add]),
        interaction=interaction + interaction.conj().swapaxes(1, 2),
    )
