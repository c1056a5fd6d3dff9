"""What a referee asks of a diagonalization beyond its spectrum."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from chernforge.bands.projected import ProjectedBand
from chernforge.errors import InputError, located, unknown_name
from chernforge.label.diagonalization import Diagonalization, SectorLevels, converged, listed_levels
from chernforge.label.manybody_settings import ManyBodySettings, space_of
from chernforge.manybody.diagnostics import correlations, twists
from chernforge.manybody.diagnostics.correlations import Field
from chernforge.manybody.diagnostics.counting import cut_for
from chernforge.manybody.diagnostics.transport import Transport
from chernforge.manybody.entanglement import Entanglement
from chernforge.manybody.fractional import FractionalState, fractional_states, ground_momenta
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.pauli import admissible
from chernforge.manybody.sizes import check_size
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import Spectrum, complete_lowest
from chernforge.manybody.symmetry import representatives
from chernforge.manybody.tensor import BareTensor
from chernforge.models.model import Model

Source = Model | ProjectedBand


@dataclass(frozen=True)
class Quasiholes:
    """The spectrum with one particle fewer (one hole fewer above half filling), against the Pauli principle.

    `counts` are the states that it predicts in each sector. They are the lowest of all if `gap` is positive.
    """

    particles: int
    principle: str
    count: int
    gap: float
    splitting: float
    counts: list[int]
    sectors: list[SectorLevels]


def occupation(result: Diagonalization) -> Field:
    """n(k) of the ground manifold."""
    return correlations.occupation(result.band, result.density)


def structure_factor(result: Diagonalization) -> Field:
    """S(q) of the ground manifold."""
    check_result(result, "structure_factor")
    return correlations.structure_factor(result.band, result.density)


def pair_correlation(result: Diagonalization) -> Field:
    """g(r) of the ground manifold."""
    check_result(result, "pair_correlation")
    return correlations.pair_correlation(result.band, result.density)


@threadpool_limits.wrap(1)
def entanglement(result: Diagonalization) -> Entanglement:
    """The entanglement spectrum of the ground states, also where only some sectors were solved."""
    states, usual = result.ground_states, next(iter(result.case.states), None)
    cut = cut_for(result.spectrum.hamiltonian.space, usual, result.case.states, result.settings.kept)
    found, _ = cut.spectrum(states, result.machine.threads)
    if found is None:
        raise InputError("the first band holds too few particles for an entanglement spectrum")
    return replace(found, count=cut.predicted(usual, len(states)) if usual else None)


@threadpool_limits.wrap(1)
def spectral_flow(result: Diagonalization) -> twists.SpectralFlow:
    """The ground manifold and the next few levels under a twist."""
    check_result(result, "spectral_flow")
    assert result.case.project is not None
    count = len(result.ground_states)
    budget = result.machine.budget(result.spectrum.hamiltonian.space, twists.TWISTS * count)
    return twists.spectral_flow(result.spectrum, result.cluster, result.case.project, count, budget)


@threadpool_limits.wrap(1)
def charge_gap(result: Diagonalization) -> float:
    """E(N + 1) + E(N - 1) - 2 E(N)."""
    check_result(result, "charge_gap")
    energies = []
    for spectrum in (_with_more(result, 1), _with_more(result, -1), result.spectrum):
        complete_lowest({spectrum: 1}, (), result.machine.budget(spectrum.hamiltonian.space, 1))
        energies.append(converged(spectrum).lowest(1)[0].energy)
    return energies[0] + energies[1] - 2 * energies[2]


@threadpool_limits.wrap(1)
def quasiholes(result: Diagonalization) -> Quasiholes:
    """Count the quasihole states of the filling's fractional state."""
    check_result(result, "quasiholes")
    state = counted_state(result) or _first_counted(space_of(result.source, result.settings))
    assert state is not None and state.principle is not None
    sites, change = result.cluster.sites, 1 if state.conjugate else -1
    particles, spectrum = result.particles + change, _with_more(result, change)
    patterns = admissible(state.principle, sites - particles if state.conjugate else particles, sites)
    counts = np.bincount(
        ground_momenta(spectrum.hamiltonian.space, patterns, state.conjugate), minlength=sites
    )
    result.machine.complete(spectrum.distinct, int(counts.max()) + 1)
    sectors = listed_levels(converged(spectrum), range(sites), int(counts.max()) + 1)
    split = [np.split(sector.energies, [count]) for sector, count in zip(sectors, counts, strict=True)]
    below, above = (np.concatenate(parts) for parts in zip(*split, strict=True))
    gap = float(above.min(initial=np.inf) - below.max())
    # The sign of rounding must not decide whether the counting holds.
    gap = gap if abs(gap) > 4 * (spectrum.distinct[0].tie + spectrum.hamiltonian.accuracy) else 0.0
    return Quasiholes(
        particles, str(state.principle), len(patterns), gap, float(np.ptp(below)), counts.tolist(), sectors
    )


def overlap(result: Diagonalization, other: Diagonalization) -> float:
    """The mean over the ground states of `result` of their weight in the ground manifold of `other`.

    The two may differ in their parameters and their interaction: the Bloch states' overlaps are included.
    """
    space = result.spectrum.hamiltonian.space
    if space != other.spectrum.hamiltonian.space or result.cluster != other.cluster:
        raise InputError("an overlap needs the same cluster, twist, bands and particles on both sides")
    check_overlap(result.source, other.source)
    transport = Transport(space, result.band.overlaps(other.band))
    images = [(ket.sector.momentum, transport(ket.sector, [ket.vector])[0]) for ket in other.ground_states]
    weights = [
        abs(np.vdot(bra.vector, image)) ** 2
        for bra in result.ground_states
        for momentum, image in images
        if momentum == bra.sector.momentum
    ]
    return float(sum(weights)) / len(result.ground_states)


MEASURES: dict[str, Callable[[Diagonalization], Any]] = {
    measure.__name__: measure
    for measure in (spectral_flow, occupation, structure_factor, pair_correlation, quasiholes, charge_gap)
}


def check_overlap(source: Source, other: Source) -> None:
    if not isinstance(source, Model) or type(source) is not type(other):
        raise InputError("an overlap needs two points of one family of models")
    if not np.allclose(source.lattice.vectors, other.lattice.vectors):
        raise InputError("the two lattices differ, so their states have no overlap")


def check_result(result: Diagonalization, name: str) -> None:
    check_measures(result.source, result.settings, [name], all_sectors=not result.chosen)


def check_measures(
    source: Source, settings: ManyBodySettings, names: Sequence[str], all_sectors: bool
) -> None:
    """Refuse, before any long work, a measure that does not apply to the job."""
    space = space_of(source, settings)
    for name in names:
        if name not in MEASURES:
            raise unknown_name("measure", name, MEASURES)
        with located(name):
            if not all_sectors and name in ("spectral_flow", "quasiholes", "charge_gap"):
                raise InputError("this needs all sectors, so choose none")
            _check_measure(source, settings, space, name)


def _check_measure(source: Source, settings: ManyBodySettings, space: Space, name: str) -> None:
    if name == "spectral_flow" and not isinstance(source, Model):
        raise InputError("twisted boundaries need a model, since a bare band holds no Bloch states")
    if name in ("structure_factor", "pair_correlation") and isinstance(source, BareTensor):
        raise InputError("a two-body tensor does not say what the density is")
    if name == "pair_correlation" and isinstance(source, ProjectedBand):
        correlations.cell_offsets(source)
    if name == "quasiholes" and _first_counted(space) is None:
        raise InputError("no Pauli principle counts them at this filling")
    if name in ("quasiholes", "charge_gap"):
        for change in (1, -1):
            check_size(space_of(source, _changed_number(settings, change)).smaller_picture(), 1)


def counted_state(result: Diagonalization) -> FractionalState | None:
    """The state that the criteria point to, or else the filling's usual one, if a principle counts it."""
    best = result.case.best
    state = (best.state if best else None) or next(iter(result.case.states), None)
    return state if state and state.principle else None


def _first_counted(space: Space) -> FractionalState | None:
    return next((state for state in fractional_states(space.smaller_picture()) if state.principle), None)


def _changed_number(settings: ManyBodySettings, change: int) -> ManyBodySettings:
    """With a partner, the particle joins or leaves the more numerous kind."""
    keys = {"particles": settings.particles + change}
    if settings.polarisation is not None:
        keys["polarisation"] = settings.polarisation + (change if settings.polarisation >= 0 else -change)
    return settings.model_copy(update=keys)


def _with_more(result: Diagonalization, change: int) -> Spectrum:
    band = result.band
    hamiltonian = band_hamiltonian(band, space_of(band, _changed_number(result.settings, change)))
    return Spectrum(hamiltonian, representatives(hamiltonian, band.lattice, band.accuracy), precise=False)
