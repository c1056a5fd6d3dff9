"""Self-consistent Hartree-Fock bands on a cluster's momenta."""

from collections import deque
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from chernforge.arrays import Array, adjoint
from chernforge.bands.bloch import BandTouching, BlochStates, gap_sizes
from chernforge.bands.mesh_geometry import MeshGeometry, shortest_steps
from chernforge.bands.projected import ProjectedBand
from chernforge.bands.topology import Topology
from chernforge.models.continuum.cutoffs import edge_gaps
from chernforge.models.continuum.terms import UnconvergedBand
from chernforge.schema import Table

TOLERANCE = 1e-10
MOST_ITERATIONS = 3000
HISTORY = 20

Count = Annotated[int, Field(ge=0, le=20, strict=True)]


class HartreeFock(Table):
    """The mean field is that of P - P0 in a window of bands, with every band up to the chosen one filled."""

    subtraction: Literal["neutrality", "average", "none"] = "neutrality"
    """P0, whose mean field the model already holds: the bare bands below charge neutrality, 1/2, or 0."""
    below: Count = 0
    above: Count = 2
    """The bands of the window below and above those that are diagonalized."""
    spectators: Count = 0
    """Further spins and valleys, which stay neutral and add their Hartree potential."""
    starts: Annotated[int, Field(ge=1, le=1000, strict=True)] = 8
    """The bare bands and random states to start from; the lowest energy wins."""

    def window(self, bands: range) -> range:
        return range(bands.start - self.below, bands.stop + self.above)


class MeanField:
    """The Hartree and Fock potentials of a density matrix P[k, f, g] = <a^dagger_{k g} a_{k f}>."""

    def __init__(self, band: ProjectedBand) -> None:
        cluster, size = band.cluster, band.flavours
        classes = cluster.index(band.transfers)
        self._factors, self._interaction = band.form_factors[classes == 0], band.interaction[classes == 0]
        exchange = np.empty((cluster.sites, size, size, cluster.sites, size, size), dtype=complex)
        for q in range(cluster.sites):
            factors = band.form_factors[classes == q]
            weighted = np.einsum("qcd,qdkeh->qckeh", band.interaction[classes == q], factors.conj())
            summed = np.einsum("qckfg,qckeh->kfegh", factors, weighted, optimize=True)
            exchange[np.arange(cluster.sites), :, :, cluster.add[q]] = summed
        self._exchange = exchange.reshape(cluster.sites * size**2, -1)

    def hartree(self, density: Array) -> Array:
        charges = np.einsum("qdkfg,kgf->qd", self._factors, density)
        potentials = np.einsum("qcd,qd->qc", self._interaction, charges.conj())
        return np.tensordot(potentials, self._factors, axes=2)

    def __call__(self, density: Array) -> Array:
        return self.hartree(density) - (self._exchange @ density.ravel()).reshape(density.shape)


def hartree_fock_bands(window: ProjectedBand, settings: HartreeFock, neutral: int) -> ProjectedBand:
    """The Hartree-Fock bands to diagonalize in.

    `neutral` bands of `window` are filled at neutrality. Of the mean field, the result's one-body part keeps
    only that of the bands below, less the subtraction: the diagonalization supplies the rest, and would
    otherwise count it twice.
    """
    field, size = MeanField(window), window.flavours
    identities = np.broadcast_to(np.eye(size, dtype=complex), (window.cluster.sites, size, size))
    at_neutrality = _filled(identities, max(neutral, 0))
    references = {"neutrality": at_neutrality, "average": identities / 2, "none": 0 * identities}
    reference = references[settings.subtraction]
    bare = window.one_body - field(reference)
    bare += settings.spectators * field.hartree(at_neutrality - reference)
    spectrum, vectors = _ground_state(bare, field, settings.below + 1, settings.starts)
    chosen = slice(settings.below, size - settings.above)
    padded = np.pad(spectrum, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
    levels = padded[:, chosen.start : chosen.stop + 2]
    if edge_gaps(levels).min() <= 1e3 * TOLERANCE * np.abs(bare).max():
        raise BandTouching("the Hartree-Fock band touches its neighbour")
    one_body = bare + field(_filled(vectors, settings.below))
    band = _in_basis(window.with_one_body(one_body), vectors[:, :, chosen])
    return replace(band, topology=_mesh_topology(band, levels[:, :3]))


def _in_basis(band: ProjectedBand, mixing: Array) -> ProjectedBand:
    """`band` in the states sum_f |k f> mixing[k, f, g]."""
    ends, (states,) = band.cluster.add[band.cluster.index(band.transfers)], band.states
    assert isinstance(states, BlochStates)
    factors = np.einsum("kfa,qckfg->qckag", mixing.conj(), band.form_factors)
    factors = np.einsum("qckag,qkgb->qckab", factors, mixing[ends])
    mixed = replace(band, form_factors=factors, states=(states.mixed(mixing),))
    return mixed.with_one_body(adjoint(mixing) @ band.one_body @ mixing)


def _mesh_topology(band: ProjectedBand, levels: Array) -> Topology:
    """The first band's topology on the cluster's momenta, the only ones that a Hartree-Fock band has."""
    cluster, lattice, (states,) = band.cluster, band.lattice, band.states
    assert isinstance(states, BlochStates)
    steps = shortest_steps(cluster, lattice)
    mesh = MeshGeometry(cluster, lattice, steps)
    links = states.form_factors(cluster, steps)[:, None, :, 0, 0]
    resolved = bool(mesh.resolves(links))
    direct, indirect, width = gap_sizes(levels)
    return Topology(
        chern=int(mesh.chern(links)) if resolved else None,
        status="converged" if resolved else "undetermined",
        reason="" if resolved else "the cluster's momenta do not resolve the Hartree-Fock band",
        direct_gap=direct if np.isfinite(direct) else None,
        indirect_gap=indirect if np.isfinite(direct) else None,
        bandwidth=width,
    )


def _ground_state(bare: Array, field: MeanField, filled: int, starts: int) -> tuple[Array, Array]:
    """The levels and vectors of the lowest self-consistent state with `filled` bands.

    Plain iteration crawls along the soft mode of a weakly pinned crystal, and extrapolating it may end on a
    saddle. So the energy is minimised first, and only the last digits come from extrapolation.
    """
    shape = (*bare.shape[:2], filled)
    guesses = np.random.default_rng(0).normal(size=(starts, *shape, 2)) @ [1, 1j]
    guesses[0] = np.eye(shape[1], filled)
    minima = [_minimum(bare, field, np.linalg.qr(guess).Q) for guess in guesses]
    lowest = min(energy for energy, _ in minima)
    # Among states that symmetry makes degenerate, rounding must not choose.
    density = next(density for energy, density in minima if energy <= lowest + 1e-9)
    return _fixed_point(bare, field, density, filled)


def _minimum(bare: Array, field: MeanField, guess: Array) -> tuple[float, Array]:
    """The energy, in units of the potentials, and the density at the local minimum below `guess`."""
    from scipy.optimize import minimize

    identities = np.broadcast_to(np.eye(bare.shape[1]), bare.shape)
    centred = bare - np.einsum("kff->", bare).real / identities.sum() * identities
    unit = max(np.abs(centred).max(), np.abs(field(identities)).max()) or 1.0

    def density_of(parts: Array) -> tuple[Array, Array]:
        states = np.ascontiguousarray(parts).view(complex).reshape(guess.shape)
        duals = states @ np.linalg.inv(adjoint(states) @ states)
        return duals @ adjoint(states), duals

    def energy_and_gradient(parts: Array) -> tuple[float, Array]:
        density, duals = density_of(parts)
        hamiltonian = centred + field(density)
        pushed = hamiltonian @ duals
        gradient = 2 * (pushed - density @ pushed) / unit
        return np.vdot(density, centred + hamiltonian).real / (2 * unit), gradient.ravel().view(float)

    options = {"maxiter": MOST_ITERATIONS, "ftol": 0, "gtol": 1e-8, "maxcor": HISTORY}
    found = minimize(
        energy_and_gradient, guess.ravel().view(float), jac=True, method="L-BFGS-B", options=options
    )
    return float(found.fun), density_of(found.x)[0]


def _fixed_point(bare: Array, field: MeanField, density: Array, filled: int) -> tuple[Array, Array]:
    """Pulay's extrapolation from a density that is nearly self-consistent."""
    outputs: deque[Array] = deque(maxlen=HISTORY)
    errors: deque[Array] = deque(maxlen=HISTORY)
    for _ in range(MOST_ITERATIONS // 10):
        levels, vectors = np.linalg.eigh(bare + field(density))
        outputs.append(_filled(vectors, filled))
        errors.append((outputs[-1] - density).ravel().view(float))
        if np.abs(errors[-1]).max() < TOLERANCE:
            return levels, vectors
        weights = np.linalg.lstsq(np.diff(errors, axis=0).T, errors[-1], rcond=1e-8)[0]
        density = outputs[-1] - np.tensordot(weights, np.diff(outputs, axis=0), axes=1)
    raise UnconvergedBand("Hartree-Fock does not reach a self-consistent state with the lowest bands filled")


def _filled(vectors: Array, count: int) -> Array:
    return vectors[:, :, :count] @ adjoint(vectors[:, :, :count])
