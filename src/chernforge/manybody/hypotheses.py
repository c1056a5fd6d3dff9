"""The phases that a spectrum might be in, and how each of them fares against the criteria."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import comb

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.projected import ProjectedBand
from chernforge.manybody import criteria
from chernforge.manybody.criteria import Criterion
from chernforge.manybody.density import density_of, structure_factor
from chernforge.manybody.entanglement import Entanglement, entanglement_spectrum
from chernforge.manybody.fractional import FractionalState, filling, fractional_states
from chernforge.manybody.pauli import admissible
from chernforge.manybody.spectrum import Spectrum, complete_lowest, complete_states
from chernforge.manybody.workspace import Budget

MOST_WAVE_STATES = 12
_NEARLY_ISOLATED = 0.6
"""A manifold is computed if estimates put its gap above this share of its splitting."""


@dataclass(eq=False)
class Hypothesis:
    """That the lowest `degeneracy` states are the fractional `state`, or else a charge density wave."""

    degeneracy: int
    state: FractionalState | None = None
    criteria: list[Criterion] = field(default_factory=list)
    entanglement: Entanglement | None = None
    count: int | None = None
    """How many entanglement levels it predicts."""
    order: Array | None = None
    """A wave's ordering vector."""

    @property
    def phase(self) -> str:
        return self.state.phase if self.state else "cdw"

    @property
    def name(self) -> str:
        return self.state.name if self.state else f"wave of {self.degeneracy} states"

    @property
    def refuted(self) -> bool:
        return any(criterion.passed is False for criterion in self.criteria)

    @property
    def entanglement_gap(self) -> float | None:
        if self.entanglement is None or self.count is None or self.count >= len(self.entanglement.levels):
            return None
        return self.entanglement.gap_at(self.count)[0]


@dataclass(eq=False)
class Case:
    """One Hamiltonian to be judged. `chern` is its band's Chern number, if that is known."""

    spectrum: Spectrum
    band: ProjectedBand
    chern: int | None
    hypotheses: list[Hypothesis] = field(default_factory=list)

    @property
    def states(self) -> tuple[FractionalState, ...]:
        return fractional_states(self.spectrum.hamiltonian.space, self.chern)


def examine(cases: Sequence[Case], kept: int | None, budget: Budget, thorough: bool = False) -> None:
    """Fill in the hypotheses of `cases`, which share one space.

    A hypothesis that the energies refute is not tested further, unless it is the filling's usual state and
    the examination is `thorough`.
    """
    known = _complete_energies(cases, budget)
    tested = {}
    for case in cases:
        case.hypotheses = _from_energies(case, known[case]) if case.spectrum.converged else []
        usual = case.states[:1] if thorough else ()
        tested[case] = [one for one in case.hypotheses if not one.refuted or one.state in usual]
    largest = {case: max((one.degeneracy for one in tested[case]), default=0) for case in cases}
    complete_states({case.spectrum: case.spectrum.lowest(largest[case]) for case in cases}, budget)
    for case in cases:
        if case.spectrum.converged:
            _test_states(case, tested[case], kept, budget)


def _sizes(case: Case) -> list[int]:
    """The sizes of the manifolds to look for. A wave can point in up to three directions."""
    cells = filling(case.spectrum.hamiltonian.space).denominator
    waves = range(2, min(3 * cells, MOST_WAVE_STATES) + 1) if cells > 1 else ()
    return sorted({*waves, *(state.degeneracy for state in case.states)})


def _complete_energies(cases: Sequence[Case], budget: Budget) -> dict[Case, int]:
    """Compute the usual manifold, and any larger one that looks isolated. Returns how many levels that took."""
    wanted = {case: 1 + (case.states[0].degeneracy if case.states else 1) for case in cases}
    likely = next((case.states[0].momenta for case in cases if case.states), None) or ()
    pending = list(cases)
    while pending:
        complete_lowest({case.spectrum: wanted[case] for case in pending}, likely, budget)
        larger = {case: _next_manifold(case, wanted[case]) for case in pending}
        pending = [case for case, size in larger.items() if size]
        wanted |= {case: larger[case] + 1 for case in pending}
    return wanted


def _next_manifold(case: Case, known: int) -> int:
    seen = [np.concatenate([levels.energies, levels.estimates]) for levels in case.spectrum.sectors]
    order = np.argsort(energies := np.concatenate(seen))
    energies, momenta = energies[order], np.repeat(np.arange(len(seen)), list(map(len, seen)))[order]
    fractional = [state.degeneracy for state in case.states]
    for size in (size for size in _sizes(case) if known <= size < len(energies)):
        top = energies[size - 1]
        if energies[size] - top > _NEARLY_ISOLATED * (top - energies[0]) and (
            size in fractional or criteria.ordering_vectors(case.band.cluster, momenta[:size].tolist()).any()
        ):
            return size
    return 0


def _from_energies(case: Case, known: int) -> list[Hypothesis]:
    spectrum = case.spectrum
    known = len(spectrum.lowest(known))
    fractional = [Hypothesis(state.degeneracy, state) for state in case.states if state.degeneracy < known]
    waves = [Hypothesis(size) for size in _sizes(case) if 1 < size < known]
    for hypothesis in fractional + waves:
        if hypothesis.state and hypothesis.state.momenta:
            hypothesis.criteria.append(
                criteria.ground_sectors(hypothesis.name, spectrum, hypothesis.state.momenta)
            )
        hypothesis.criteria.append(criteria.energy_gap(hypothesis.name, spectrum, hypothesis.degeneracy))
    waves = [wave for wave in waves if not wave.refuted]
    for wave in waves:
        if wave.criteria[0].passed and not _orders(case, wave).any():
            detail = "the states' momenta are not the multiples of any ordering vector"
            wave.criteria.append(Criterion(f"{wave.name}: momenta", False, None, detail))
    return fractional + waves


def _orders(case: Case, wave: Hypothesis) -> Array:
    momenta = [level.momentum for level in case.spectrum.lowest(wave.degeneracy)]
    return criteria.ordering_vectors(case.band.cluster, momenta)


def _test_states(case: Case, tested: Sequence[Hypothesis], kept: int | None, budget: Budget) -> None:
    space = case.spectrum.hamiltonian.space
    kept = kept or min(3, space.particles // 2)
    for size in {hypothesis.degeneracy for hypothesis in tested}:
        states = case.spectrum.states(case.spectrum.lowest(size))
        entanglement = entanglement_spectrum(states, kept, budget.threads) if kept else None
        for hypothesis in (hypothesis for hypothesis in case.hypotheses if hypothesis.degeneracy == size):
            hypothesis.entanglement, name = entanglement, hypothesis.name
            if hypothesis.state is None:
                hypothesis.count = size * comb(space.particles, kept)
            elif hypothesis.state.principle:
                hypothesis.count = len(admissible(hypothesis.state.principle, kept, space.cluster.sites))
            else:
                detail = "no rule counts this state's entanglement levels"
                hypothesis.criteria.append(Criterion(f"{name}: entanglement gap", None, None, detail))
                continue
            hypothesis.criteria.append(criteria.entanglement_gap(name, entanglement, hypothesis.count))
            if (
                hypothesis.state is None
                and not hypothesis.refuted
                and (orders := _orders(case, hypothesis)).any()
            ):
                factor = structure_factor(case.band, density_of(states, budget))
                peak, hypothesis.order = criteria.order_peak(name, case.band, factor, orders)
                hypothesis.criteria.append(peak)
