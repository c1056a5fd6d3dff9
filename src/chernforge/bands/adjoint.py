"""The adjoint of `project`: from a gradient by a projected band to one by the model's parameters."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.bloch import BlochStates
from chernforge.bands.bloch_adjoint import state_gradient, vector_gradient
from chernforge.bands.coupling import Coupling
from chernforge.bands.layer import Layer
from chernforge.bands.projected import ProjectedBand
from chernforge.bands.projection import ProjectionSettings
from chernforge.errors import InputError
from chernforge.models.continuum import Continuum
from chernforge.models.derivatives import by_parameters, no_gradient, parameters_behind
from chernforge.models.expression import Expression
from chernforge.models.model import Model
from chernforge.models.parameters import Value

STEP = 1e-5
"""The relative step of the central differences of V(q), which leave an error near 1e-10."""


class BandGradient(NamedTuple):
    """df/dRe + i df/dIm by the arrays of a `ProjectedBand`."""

    one_body: Array
    """(sites, flavours, flavours): by the one-body matrix, whose diagonal is `energies`."""
    form_factors: Array
    interaction: Array


def check_differentiable(model: Model, settings: ProjectionSettings) -> None:
    bands = Layer.of(model, settings.plane).bands(settings.band)
    if settings.hartree_fock is not None:
        raise InputError("there are no gradients through the self-consistency of hartree_fock")
    if not settings.normal_order and len(bands) > 1:
        raise InputError("gradients with normal_order = false need a single band")


def interaction_parameters(model: Model, settings: ProjectionSettings) -> set[str]:
    """The parameters that enter the interaction, or the lattice that it is measured on."""
    interaction = settings.interaction
    if isinstance(model, Continuum):
        interaction, expressions = interaction or model.interaction, [e for row in model.vectors for e in row]
    else:
        expressions = [] if interaction else list(model.bonds.values)  # type: ignore[attr-defined]
    for _, field in interaction or ():
        entries = field if isinstance(field, tuple) else (field,)
        expressions += [entry for entry in entries if isinstance(entry, Expression)]
    return parameters_behind(model, expressions)


def parameter_gradient(
    model: Model,
    settings: ProjectionSettings,
    band: ProjectedBand,
    gradient: BandGradient,
    names: Collection[str] | None = None,
) -> dict[str, Value]:
    """The gradient by the parameters `names`, or by all; `band` is project(model, cluster, settings)."""
    layer, total = Layer.of(model, settings.plane), no_gradient()
    bands, gradient = layer.bands(settings.band), with_self_energy(band, gradient, settings)
    for species, states in enumerate(band.states):
        assert isinstance(states, BlochStates)
        own = slice(species * len(bands), (species + 1) * len(bands))
        one_body = gradient.one_body[:, own, own]
        vectors = vector_gradient(states, band.cluster, band.transfers, gradient.form_factors[..., own, own])
        if settings.flat:
            means = np.einsum("kff->f", one_body) / len(one_body)
            means[0] -= means.sum()
            one_body = np.broadcast_to(np.diag(means), one_body.shape)
        if species and settings.partner == "valley":
            states, vectors, one_body = states.time_reversed(), vectors.conj(), one_body.conj()
        for name, part in state_gradient(layer, states, bands, vectors, one_body).items():
            total[name] += part
    names = model.parameters if names is None else names
    for name in interaction_parameters(model, settings).intersection(names):
        total[name] += _through_interaction(model, settings, band, gradient.interaction, name)
    return {name: value for name, value in by_parameters(model, total).items() if name in names}


def with_self_energy(
    band: ProjectedBand, gradient: BandGradient, settings: ProjectionSettings
) -> BandGradient:
    """Without normal order each energy holds 1/2 sum lambda V lambda^dagger, whose gradient is added here."""
    if settings.normal_order:
        return gradient
    weighted = band.form_factors * np.einsum("kff->kf", gradient.one_body).real[..., None]
    return gradient._replace(
        form_factors=gradient.form_factors + np.einsum("qdc,qdkfg->qckfg", band.interaction, weighted),
        interaction=gradient.interaction
        + np.einsum("qckfg,qdkfg->qcd", weighted.conj(), band.form_factors) / 2,
    )


def _through_interaction(
    model: Model, settings: ProjectionSettings, band: ProjectedBand, gradient: Array, name: str
) -> complex:
    """V(q) is cheap and smooth in a parameter, so central differences serve every kind of interaction."""

    def energy(step: Value) -> float:
        moved = replace(model, parameters={**model.parameters, name: model.parameters[name] + step})
        coupling = Coupling.of(Layer.of(moved, settings.plane), settings.interaction)
        return float(np.vdot(gradient, coupling.strengths(band.cluster, band.transfers)).real)

    size = STEP * (abs(model.parameters[name]) or 1.0)
    directions = (1, 1j) if isinstance(model.parameters[name], complex) else (1,)
    return sum(turn * (energy(turn * size) - energy(-turn * size)) / (2 * size) for turn in directions)
