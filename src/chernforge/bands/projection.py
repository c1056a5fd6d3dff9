"""From a model to the bands, and the interaction, that the many-body layer takes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from chernforge.arrays import Array
from chernforge.bands.bloch import BandTouching, band_name, bloch_states
from chernforge.bands.coupling import Coupling
from chernforge.bands.hartree_fock import HartreeFock, hartree_fock_bands
from chernforge.bands.landau import project_landau
from chernforge.bands.layer import Layer
from chernforge.bands.projected import ProjectedBand, block_diagonal
from chernforge.errors import InputError, located
from chernforge.lattice.cluster import Cluster
from chernforge.models.continuum.terms import UnconvergedBand
from chernforge.models.interactions import Interaction
from chernforge.models.landau import LandauLevel
from chernforge.models.model import Model
from chernforge.schema import Table

__all__ = ["BandTouching", "ProjectionSettings", "UnconvergedBand", "check_projection", "project"]

BandNumber = Annotated[int, Field(ge=-10_000, le=10_000)]


class ProjectionSettings(Table):
    band: BandNumber | tuple[BandNumber, ...] | None = None
    """The band, or the consecutive bands that become flavours. Band 0 is a continuum model's usual one."""
    flat: bool = False
    """Drop the dispersion; several bands keep the distances between their mean energies."""
    interaction: Interaction | None = None
    """In place of the model's own."""
    normal_order: bool = True
    """Without it the interaction is rho_q rho_q^dagger as written, which adds a one-body term."""
    partner: Literal["spin", "valley"] | None = None
    """Double the flavours by a copy of the bands (spin) or by their time reverse (valley)."""
    hartree_fock: HartreeFock | None = None
    plane: str | None = None
    """The plane of a three-dimensional model, such as "k3=0"."""

    @model_validator(mode="after")
    def _counts_exchange_once(self) -> Self:
        if self.hartree_fock is not None and not self.normal_order:
            raise InputError(
                'hartree_fock needs the normal order; subtraction = "average" stands for the other'
            )
        return self


def check_projection(model: Model, settings: ProjectionSettings) -> None:
    """Refuse, without any long work, settings that the model cannot meet."""
    if isinstance(model, LandauLevel):
        for key in ("band", "interaction", "hartree_fock", "plane"):
            if getattr(settings, key) not in (None, 0):
                raise InputError(f"{key} does not apply to a Landau level, which its parameters define")
        if settings.partner == "valley":
            raise InputError('a Landau level has no time-reversed partner; partner = "spin" doubles it')
        return
    coupling = Coupling.of(Layer.of(model, settings.plane), settings.interaction)
    # That is a property of one sample, and a study goes on to the next.
    with suppress(UnconvergedBand):
        _window(coupling.layer, settings)


def project(
    model: Model,
    cluster: Cluster | str | Sequence[Any],
    settings: ProjectionSettings | None = None,
    /,
    *,
    transfers: Array | None = None,
    **keys: Any,
) -> ProjectedBand:
    """The band of `model` on `cluster`. `keys` are those of `ProjectionSettings`, and override `settings`.

    The momentum cutoff is converged, unless the reduced `transfers` to keep are given.
    """
    if settings is None or keys:
        given = {key: getattr(settings, key) for key in ProjectionSettings.model_fields} if settings else {}
        settings = ProjectionSettings.parse(given | keys)
    cluster = Cluster.of(cluster)
    band = _species(model, cluster, settings, transfers, reverse=False)
    if settings.partner is None:
        return band
    reverse = settings.partner == "valley"
    partner = _species(model, cluster, settings, band.transfers, reverse=True) if reverse else band
    return replace(
        band.with_one_body(block_diagonal([band.one_body, partner.one_body])),
        form_factors=block_diagonal([band.form_factors, partner.form_factors]),
        accuracy=band.accuracy + partner.accuracy,
        species=2,
        states=band.states + partner.states,
    )


def _window(layer: Layer, settings: ProjectionSettings) -> range:
    """The bare bands that the projection draws on."""
    bands = layer.bands(settings.band)
    if settings.hartree_fock is None:
        return bands
    with located("hartree_fock: `below` or `above` is too large"):
        return layer.bands(settings.hartree_fock.window(bands))


def _species(
    model: Model, cluster: Cluster, settings: ProjectionSettings, transfers: Array | None, reverse: bool
) -> ProjectedBand:
    if isinstance(model, LandauLevel):
        check_projection(model, settings)
        band = project_landau(model, cluster)
    else:
        band = _dispersive(model, cluster, settings, transfers, reverse)
    if settings.flat:
        means = band.energies.mean(axis=0)
        band = replace(band, energies=np.tile(means - means[0], (cluster.sites, 1)), hybridisation=None)
    return band if settings.normal_order else _without_normal_order(band)


def _dispersive(
    model: Model, cluster: Cluster, settings: ProjectionSettings, transfers: Array | None, reverse: bool
) -> ProjectedBand:
    coupling = Coupling.of(Layer.of(model, settings.plane), settings.interaction)
    layer, momenta = coupling.layer, cluster.momenta + cluster.shift
    window = _window(layer, settings)
    states = bloch_states(layer.model, -momenta if reverse else momenta, window)
    states.require_isolated(band_name(window))
    band = coupling.project(states.time_reversed() if reverse else states, cluster, transfers)
    if settings.hartree_fock is None:
        return band
    return hartree_fock_bands(band, settings.hartree_fock, layer.neutrality - window.start)


def _without_normal_order(band: ProjectedBand) -> ProjectedBand:
    """rho_q rho_q^dagger = :rho_q rho_q^dagger: + sum_k a^dagger_k lambda_q(k) lambda_q(k)^dagger a_k"""
    weighted = np.einsum("qcd,qdkeg->qckeg", band.interaction, band.form_factors.conj())
    one_body = np.einsum("qckfg,qckeg->kfe", band.form_factors, weighted) / 2
    return band.with_one_body(band.one_body + one_body)
