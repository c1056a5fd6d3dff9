"""How each phase that a spectrum might be in fares against the criteria."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.manybody import criteria
from chernforge.manybody.case import LARGEST_MANIFOLD, Case, Hypothesis
from chernforge.manybody.criteria import Criterion
from chernforge.manybody.density import density_of, structure_factor
from chernforge.manybody.diagnostics.counting import Cut, cut_for
from chernforge.manybody.diagnostics.landau_overlap import landau_overlap
from chernforge.manybody.diagnostics.pictures import LEAST_BAND_WEIGHT
from chernforge.manybody.fractional import filling
from chernforge.manybody.spectrum import State, complete_lowest, complete_states
from chernforge.manybody.tensor import BareTensor
from chernforge.manybody.workspace import Budget

LEAST_OVERLAP = 0.5
"""With more than this weight in a Jain state, a state has less in all others together."""
_NEARLY_ISOLATED = 0.6
"""A manifold is computed if estimates put its gap above this share of its splitting."""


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
        wanted = [one for one in case.hypotheses if not one.refuted or one.state in usual]
        tested[case] = [one for one in wanted if not _is_arbitrary(case, one.degeneracy)]
    largest = {case: max((one.degeneracy for one in tested[case]), default=0) for case in cases}
    complete_states({case.spectrum: case.spectrum.lowest(largest[case]) for case in cases}, budget)
    for case in cases:
        if case.spectrum.converged:
            _test_states(case, tested[case], kept, budget)


def _is_arbitrary(case: Case, size: int) -> bool:
    """Whether the lowest `size` states are just some of a degenerate ground level's, and so mean nothing."""
    return all(criteria.cuts_multiplet(case.spectrum, smaller) for smaller in range(1, size + 1))


def _sizes(case: Case) -> list[int]:
    """The sizes of the manifolds to look for. A wave can point in up to three directions."""
    cells = filling(case.spectrum.hamiltonian.space).denominator
    waves = range(2, min(3 * cells, LARGEST_MANIFOLD) + 1) if cells > 1 else ()
    return sorted({*waves, *(state.degeneracy for state in case.states)})


def _complete_energies(cases: Sequence[Case], budget: Budget) -> dict[Case, int]:
    """Compute the usual manifold, and any larger one that looks isolated. Returns the levels known."""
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
    waves = [Hypothesis(size) for size in _sizes(case) if 1 < size < known and not _is_arbitrary(case, size)]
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
    """Hypotheses that ask for the same entanglement spectrum share it, refuted or not."""
    sharing, space = defaultdict(list), case.spectrum.hamiltonian.space
    for hypothesis in case.hypotheses:
        sharing[hypothesis.degeneracy, cut_for(space, hypothesis.state, case.states, kept)].append(hypothesis)
    for (size, cut), hypotheses in sharing.items():
        if any(hypothesis in tested for hypothesis in hypotheses):
            states = case.spectrum.states(case.spectrum.lowest(size))
            _test_entanglement(hypotheses, states, cut, budget)
    for hypothesis in (hypothesis for hypothesis in tested if not hypothesis.refuted):
        if hypothesis.state is None:
            _test_order(case, hypothesis, budget)
        elif hypothesis.state.principle is None:
            _test_uncounted(case, hypothesis, budget)


def _test_uncounted(case: Case, hypothesis: Hypothesis, budget: Budget) -> None:
    """Degeneracy and Hall number are shared by all states of a band like a Landau level, stripes included."""
    if not (hypothesis.state and hypothesis.state.pair_rule):
        hypothesis.criteria.append(criteria.stiffness(hypothesis.name, case.spectrum, hypothesis.degeneracy))
    elif case.project:
        hypothesis.criteria.append(_jain_overlap(case, hypothesis, budget))
    if all(criterion.passed for criterion in hypothesis.criteria):
        expected = filling(case.spectrum.hamiltonian.space) * abs(case.chern or 1)
        hall = case.hall(hypothesis.degeneracy, replace(budget, jobs=1))
        hypothesis.criteria.append(criteria.hall_conductance(hypothesis.name, hall, expected))


def _jain_overlap(case: Case, hypothesis: Hypothesis, budget: Budget) -> Criterion:
    """Overlaps fall with size and with the band's anisotropy, so a small one refutes nothing."""
    name, cluster = f"{hypothesis.name}: overlap", case.band.cluster
    if cluster.sites < 2 * hypothesis.degeneracy:
        return Criterion(name, None, None, "there are too few particles to tell a Jain state from others")
    states = case.spectrum.states(case.spectrum.lowest(hypothesis.degeneracy))
    try:
        weight = landau_overlap(case.band, states, budget)
    except InputError as error:
        return Criterion(name, None, None, f"no Landau level has this lattice's cell: {error}")
    detail = (
        f"the weight in the lowest Landau level's Coulomb states is {weight:.3g}, "
        f"and a verdict needs {LEAST_OVERLAP}"
    )
    return Criterion(name, weight > LEAST_OVERLAP or None, None, detail)


def _test_entanglement(
    hypotheses: Sequence[Hypothesis], states: Sequence[State], cut: Cut, budget: Budget
) -> None:
    entanglement, weight = cut.spectrum(states, budget.threads)
    for hypothesis in hypotheses:
        hypothesis.entanglement = entanglement
        hypothesis.count = count = cut.predicted(hypothesis.state, hypothesis.degeneracy)
        if count is None or (hypothesis.state and not hypothesis.state.principle):
            continue
        criterion = criteria.entanglement_gap(hypothesis.name, entanglement, count)
        if weight < LEAST_BAND_WEIGHT:
            detail = f"a ground state has only the weight {weight:.2g} in the lowest band"
            criterion = replace(criterion, detail=detail)
        elif cut.space.flavours > 1 and not cut.conjugate and count >= cut.one_band:
            detail = f"the count of {count} entanglement levels is a whole band, so it tests nothing"
            criterion = Criterion(criterion.name, None, None, detail)
        hypothesis.criteria.append(criterion)


def _test_order(case: Case, wave: Hypothesis, budget: Budget) -> None:
    if isinstance(case.band, BareTensor):
        detail = "a two-body tensor has no structure factor to confirm a density wave"
        wave.criteria.append(Criterion(f"{wave.name}: structure factor", None, None, detail))
    elif (orders := _orders(case, wave)).any():
        states = case.spectrum.states(case.spectrum.lowest(wave.degeneracy))
        factor = structure_factor(case.band, density_of(states, budget))
        peak, wave.order = criteria.order_peak(wave.name, case.band, factor, orders)
        wave.criteria.append(peak)
