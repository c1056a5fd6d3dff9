"""One exact diagonalization: the levels of each sector, and the verdict on the phase."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from chernforge.arrays import Array
from chernforge.bands.projected import ProjectedBand
from chernforge.bands.topology import Topology
from chernforge.errors import InputError, NotConverged, located
from chernforge.label.band import given_band, labelled_band, projector
from chernforge.label.machine import Machine
from chernforge.label.manybody_settings import ManyBodySettings, check_manybody, read_pair, space_of
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.case import Case
from chernforge.manybody.criteria import gap_and_splitting
from chernforge.manybody.density import Density, density_of
from chernforge.manybody.diagnostics.hall import mesh_bytes
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.hypotheses import examine
from chernforge.manybody.spectrum import Spectrum, State, complete_states
from chernforge.manybody.symmetry import representatives
from chernforge.manybody.verdict import Verdict, verdict_on
from chernforge.manybody.workspace import Budget
from chernforge.models.model import Model, require_model
from chernforge.resources import available_cores

Momentum = str | Sequence[float]

_UNJUDGED = Verdict(phase="undetermined", reason="a verdict needs all sectors")


@dataclass(frozen=True)
class SectorLevels:
    """The lowest energies at one total momentum, with multiplicity, and |H v - E v| for each."""

    momentum: tuple[float, float]
    dimension: int
    energies: Array
    residuals: Array


@dataclass(frozen=True, kw_only=True)
class Diagonalization(Verdict):
    """`accuracy` is the error that cutoffs leave in an energy. The last five fields serve the evidence."""

    cluster: Cluster
    particles: int
    sectors: list[SectorLevels] = field(repr=False)
    topology: Topology | None
    interaction_scale: float
    accuracy: float
    source: Model | ProjectedBand = field(repr=False)
    settings: ManyBodySettings = field(repr=False)
    case: Case = field(repr=False)
    machine: Machine = field(repr=False)
    chosen: Sequence[int] = field(default=(), repr=False)
    """The numbers of the sectors that were asked for, if not all were."""

    @property
    def band(self) -> ProjectedBand:
        return self.case.band

    @property
    def spectrum(self) -> Spectrum:
        return self.case.spectrum

    @cached_property
    def ground_states(self) -> list[State]:
        """The states of the phase's ground manifold, or the lowest `degeneracy` if that key was given.

        Of chosen sectors, they are the lowest of those sectors alone.
        """
        budget = self.machine.budget(self.spectrum.hamiltonian.space, self.settings.levels)
        with threadpool_limits(1):
            if self.chosen:
                return self._lowest_of_chosen(budget)
            return self.case.lowest_states(self.settings.degeneracy or self.case.degeneracy(budget), budget)

    @cached_property
    def density(self) -> Density:
        """The density matrices of the equal mixture of the ground states."""
        return density_of(self.ground_states, self.machine.budget(self.spectrum.hamiltonian.space, 1))

    @property
    def drawn(self) -> dict[str, Any]:
        """What its figures show. Here a wave's `gap` and `splitting` are those of its own states."""
        gap, splitting = self.gap, self.splitting
        if self.phase == "cdw" and (wave := self.case.best):
            gap, splitting = gap_and_splitting(self.spectrum.lowest(wave.degeneracy + 1), wave.degeneracy)
        parts = {name: getattr(self, name) for name in ("phase", "sectors", "entanglement", "criteria")}
        return parts | {"gap": gap, "splitting": splitting}

    def _lowest_of_chosen(self, budget: Budget) -> list[State]:
        """By default as many as the filling's usual state has in these sectors, within the levels listed."""
        usual = next((state.momenta for state in self.case.states), None) or ()
        predicted = sum(min(usual.count(k), self.settings.levels) for k in self.chosen)
        count = self.settings.degeneracy or predicted or 1
        if (self.settings.degeneracy or 0) > self.settings.levels:
            self.machine.complete([self.spectrum.sectors[k] for k in self.chosen], count)
        complete_states({self.spectrum: self.spectrum.lowest(count)}, budget)
        return converged(self.spectrum).states(self.spectrum.lowest(count))


def diagonalize(
    source: Model | ProjectedBand,
    cluster: Cluster | str | Sequence[Any] | None = None,
    particles: int | None = None,
    *,
    sectors: Sequence[Momentum] = (),
    threads: int | None = None,
    memory: int | None = None,
    device: str = "cpu",
    checkpoint: Path | str | None = None,
    **keys: Any,
) -> Diagonalization:
    """Diagonalize `particles` in a model's band on `cluster`; `keys` are those of the [manybody] table.

    Given `sectors`, only those total momenta are solved, and there is no verdict. `Machine` has the rest.
    """
    if not isinstance(source, ProjectedBand):
        require_model(source)
    elif cluster is None:
        cluster = source.cluster
    given = {"cluster": cluster, "particles": particles}
    settings = ManyBodySettings.parse(
        {key: value for key, value in given.items() if value is not None} | keys
    )
    check_manybody(source, settings)
    chosen = list(dict.fromkeys(sector_number(settings.cluster, momentum) for momentum in sectors))
    if settings.hall and (chosen or not isinstance(source, Model)):
        raise InputError("the Hall number needs a model, and all of its sectors")
    machine = Machine(available_cores() if threads is None else threads, memory, device, checkpoint)
    machine.check(space_of(source, settings).smaller_picture(), settings.levels)
    with threadpool_limits(1):
        case = _solved_case(source, settings, chosen, machine)
        verdict = _UNJUDGED if chosen else _judge(case, settings, machine)
    band = case.band
    return Diagonalization(
        **vars(verdict),
        cluster=band.cluster,
        particles=settings.particles,
        sectors=listed_levels(case.spectrum, chosen or range(band.cluster.sites), settings.levels),
        topology=band.topology,
        interaction_scale=case.spectrum.hamiltonian.interaction_scale,
        accuracy=band.accuracy,
        source=source,
        settings=settings,
        case=case,
        machine=machine,
        chosen=chosen,
    )


def sector_number(cluster: Cluster, momentum: Momentum) -> int:
    """The number of a total momentum, given as two reduced components or as text like "0,1/3"."""
    with located("sector"):
        reduced = np.mod(read_pair(momentum), 1)
    distances = np.abs((cluster.momenta - reduced + 0.5) % 1 - 0.5).max(axis=1)
    if distances.min() > min(0.005, 0.2 / cluster.sites):
        raise InputError(f"the sector {momentum!r} is not a momentum of the cluster {cluster}")
    return int(distances.argmin())


def converged(spectrum: Spectrum) -> Spectrum:
    if not spectrum.converged:
        raise NotConverged("the eigensolver did not converge the levels of every sector")
    return spectrum


def listed_levels(spectrum: Spectrum, momenta: Iterable[int], count: int) -> list[SectorLevels]:
    listed = []
    for k in momenta:
        levels, (first, second) = spectrum.sectors[k], spectrum.hamiltonian.space.cluster.momenta[k].tolist()
        energies, residuals = levels.energies[:count], levels.residuals[:count]
        listed.append(SectorLevels((first, second), levels.sector.dimension, energies, residuals))
    return listed


def _solved_case(
    source: Model | ProjectedBand, settings: ManyBodySettings, chosen: list[int], machine: Machine
) -> Case:
    band = labelled_band(source, settings) if isinstance(source, Model) else given_band(source, settings)
    hamiltonian = band_hamiltonian(band, space_of(band, settings))
    first = range(band.cluster.sites) if chosen else representatives(hamiltonian, band.lattice, band.accuracy)
    spectrum = Spectrum(hamiltonian, first)
    solved = [spectrum.sectors[k] for k in chosen] or spectrum.distinct
    machine.complete(solved, settings.levels)
    chern = band.topology.chern if band.topology else None
    return Case(converged(spectrum), band, chern, project=projector(source, settings))


def _judge(case: Case, settings: ManyBodySettings, machine: Machine) -> Verdict:
    space = case.spectrum.hamiltonian.space
    budget = machine.budget(space, settings.levels)
    examine([case], settings.kept, budget, thorough=True)
    if not (settings.hall and case.spectrum.converged):
        return verdict_on(case)
    size = settings.degeneracy or case.degeneracy(budget)
    budget = machine.budget(space, size, sectors=machine.threads, held=mesh_bytes(space, size))
    return verdict_on(case, case.hall(size, budget))
