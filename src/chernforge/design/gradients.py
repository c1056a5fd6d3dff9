"""Many-body energies with their exact gradients by a model's parameters."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from chernforge.bands.adjoint import check_differentiable, parameter_gradient
from chernforge.bands.projected import ProjectedBand
from chernforge.design.gap import complete_gap
from chernforge.design.manifold import Order, manifold_of, wave_order
from chernforge.errors import InputError, NotConverged
from chernforge.label.band import labelled_band
from chernforge.label.machine import Machine
from chernforge.label.manybody_settings import ManyBodySettings, check_manybody, space_of
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.adjoint import band_gradient
from chernforge.manybody.density import density_of
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.spectrum import Level, Spectrum, complete_lowest, complete_states
from chernforge.manybody.workspace import Budget
from chernforge.models.model import Model
from chernforge.models.parameters import Value
from chernforge.resources import available_cores

DEGENERATE = 1e-7
"""Over the interaction scale: how close two levels of one multiplet are."""


class Derivative(NamedTuple):
    value: float
    gradient: dict[str, Value]
    """By each parameter; for a complex one it is d/dRe + i d/dIm."""


def energy_gradient(
    model: Model,
    cluster: Cluster | str | Sequence[Any],
    particles: int,
    *,
    lowest: int = 1,
    threads: int | None = None,
    **keys: Any,
) -> Derivative:
    """The mean of the `lowest` many-body energies, and its gradient. `keys` are those of [manybody].

    If they cut a degenerate multiplet, its states share alike, so no choice of eigenvectors enters.
    """
    with threadpool_limits(1):
        settings, band, spectrum, budget = _prepare(model, cluster, particles, threads, keys)
        if not 1 <= lowest <= spectrum.hamiltonian.space.states():
            raise InputError(f"lowest must lie between 1 and the number of states, got {lowest}")
        levels, whole = _with_multiplet(spectrum, lowest, budget)
        complete_states({spectrum: levels}, budget)
        if not spectrum.converged:
            raise NotConverged(f"the eigensolver did not converge the lowest {len(levels)} levels")
        share = (lowest - whole) / (len(levels) - whole)
        weights = [(1.0 if n < whole else share) / lowest for n in range(len(levels))]
        gradient = band_gradient(band, density_of(spectrum.states(levels), budget, weights))
        mean = sum(level.energy for level in levels[:lowest]) / lowest
        return Derivative(mean, parameter_gradient(model, settings, band, gradient))


def gap_gradient(
    model: Model,
    cluster: Cluster | str | Sequence[Any],
    particles: int,
    *,
    target: str = "fci",
    order: Order | None = None,
    width: float | None = None,
    threads: int | None = None,
    **keys: Any,
) -> Derivative:
    """The gap above the ground states of the phase `target` less their splitting, and its gradient.

    Minima over levels are smoothed within the energy `width`, by default a thousandth of the interaction
    scale; the gradient holds it fixed. `keys` are those of [manybody].
    """
    with threadpool_limits(1):
        settings, band, spectrum, budget = _prepare(model, cluster, particles, threads, keys)
        space, chern = spectrum.hamiltonian.space, band.topology.chern if band.topology else None
        order = wave_order(space, band.lattice, order) if target == "cdw" else None
        width = 1e-3 * spectrum.hamiltonian.interaction_scale if width is None else width
        if not width > 0:
            raise InputError(f"width must be positive, got {width}")
        gap = complete_gap(spectrum, manifold_of(space, target, chern, order), width, budget)
        return Derivative(gap.value, parameter_gradient(model, settings, band, gap.gradient(band, budget)))


def _prepare(
    model: Model, cluster: Any, particles: int, threads: int | None, keys: dict[str, Any]
) -> tuple[ManyBodySettings, ProjectedBand, Spectrum, Budget]:
    """A spectrum that uses no symmetry, since a parameter may break it."""
    settings = ManyBodySettings.parse({"cluster": cluster, "particles": particles, **keys})
    check_differentiable(model, settings)
    check_manybody(model, settings)
    machine, space = Machine(available_cores() if threads is None else threads), space_of(model, settings)
    machine.check(space.smaller_picture(), settings.levels)
    band, sites = labelled_band(model, settings), settings.cluster.sites
    hamiltonian = band_hamiltonian(band, space)
    budget = machine.budget(hamiltonian.space, settings.levels, sites)
    return settings, band, Spectrum(hamiltonian, range(sites)), budget


def _with_multiplet(spectrum: Spectrum, count: int, budget: Budget) -> tuple[list[Level], int]:
    """The lowest `count` levels with all that equal the last, and how many lie below that multiplet."""
    wanted, tie = count + 1, DEGENERATE * spectrum.hamiltonian.interaction_scale
    while True:
        complete_lowest({spectrum: wanted}, (), budget)
        levels = spectrum.lowest(wanted)
        if len(levels) < count:
            raise NotConverged(f"the eigensolver did not converge the lowest {count} levels")
        last = levels[count - 1].energy
        taken = [level for level in levels if level.energy <= last + tie]
        if len(taken) < wanted:
            return taken, sum(level.energy < last - tie for level in taken)
        wanted *= 2
