"""From tested hypotheses to one phase, with the guards against criteria that mislead."""

from dataclasses import dataclass, replace

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.mesh_geometry import shortest_steps
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice, shortest_basis
from chernforge.manybody.case import Case, Hypothesis
from chernforge.manybody.criteria import LEAST_ENTANGLEMENT_GAP, Criterion, gap_and_splitting, momentum_text
from chernforge.manybody.diagnostics.hall import Hall
from chernforge.manybody.entanglement import Entanglement
from chernforge.manybody.fractional import filling

PHASES = ("none", "fci", "cdw", "undetermined", "skipped", "moore_read", "read_rezayi")
LEAST_PERIOD = 3


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """`gap` and `splitting` are those of the filling's usual fractional state, whatever the phase."""

    phase: str
    reason: str
    gap: float | None = None
    splitting: float | None = None
    entanglement_gap: float | None = None
    ordering_vector: tuple[float, float] | None = None
    hall: float | None = None
    """The many-body Chern number for each ground state, if it was asked for and is not withheld."""
    hall_reason: str = ""
    unconfirmed: str | None = None
    """The phase whose criteria all hold, where only a Chern number of 0 or unknown withholds it."""
    criteria: tuple[Criterion, ...] = ()
    entanglement: Entanglement | None = None


def verdict_on(case: Case, hall: Hall | None = None) -> Verdict:
    if not case.spectrum.converged:
        return Verdict(phase="undetermined", reason="the eigensolver did not converge")
    chosen, usual = case.best, case.usual
    verdict = _decide(case, chosen, hall) if chosen else _why_nothing(case)
    verdict = replace(verdict, criteria=tuple(test for one in case.hypotheses for test in one.criteria))
    if hall:
        verdict = replace(verdict, hall=hall.number, hall_reason=hall.reason)
    if usual:
        gap, splitting = gap_and_splitting(case.spectrum.lowest(usual.degeneracy + 1), usual.degeneracy)
        verdict = replace(verdict, gap=gap, splitting=splitting)
    if (shown := chosen or usual) and shown.entanglement:
        entanglement = replace(shown.entanglement, count=shown.count)
        verdict = replace(verdict, entanglement=entanglement, entanglement_gap=shown.entanglement_gap)
    if verdict.phase == "cdw" and chosen and chosen.order is not None:
        verdict = replace(verdict, ordering_vector=tuple(chosen.order.tolist()))
    return verdict


def rests_on_precision(case: Case) -> bool:
    """Whether a margin that matters lies within the error of a single-precision search."""
    open_tests = (test for one in case.hypotheses if not one.refuted for test in one.criteria)
    return not case.spectrum.precise and any(
        test.passed is None and test.margin is not None for test in open_tests
    )


def _decide(case: Case, best: Hypothesis, hall: Hall | None) -> Verdict:
    if doubt := _doubt(case, best) or _contradiction(case, best, hall):
        return Verdict(phase="undetermined", reason=doubt)
    if best.state and not case.chern:
        known = "unknown" if case.chern is None else "0"
        reason = f"the criteria of the {best.name} state hold, but the band's Chern number is {known}"
        return Verdict(phase="undetermined", reason=reason, unconfirmed=best.phase)
    order = "" if best.order is None else f", with the ordering vector {momentum_text(best.order)}"
    reason = f"all criteria of the {best.name}{' state' if best.state else ''} hold{order}"
    return Verdict(phase=best.phase, reason=reason)


def _why_nothing(case: Case) -> Verdict:
    nu, no_wave = filling(case.spectrum.hamiltonian.space), "and there is no density wave"
    if not case.states:
        reason = f"no rule names a fractional state at filling {nu}, {no_wave}"
        return Verdict(phase="undetermined", reason=reason)
    if case.usual is None:
        return Verdict(phase="undetermined", reason="the cluster has no level above the ground manifold")
    if case.chern is None and case.band.flavours > case.band.species:
        reason = f"the rules need a first band with a Chern number of its own, {no_wave}"
        return Verdict(phase="undetermined", reason=reason)
    failed = next(test.name.partition(": ")[2] for test in case.usual.criteria if test.passed is False)
    if case.usual.phase == "moore_read" and failed == "entanglement gap" and nu < 1:
        reason = (
            "the sectors and the energy gap of the Moore-Read state hold, but its entanglement gap does not: "
            "half filling can mix the Pfaffian with its particle-hole conjugate, and hide the counting"
        )
        return Verdict(phase="undetermined", reason=reason)
    return Verdict(phase="none", reason=f"the {case.usual.name} state fails on its {failed}, {no_wave}")


def _contradiction(case: Case, best: Hypothesis, hall: Hall | None) -> str:
    """A density wave has a whole Hall number, and a fractional state one that is not, if nu C is not."""
    if hall is None or hall.number is None:
        return ""
    expected = filling(case.spectrum.hamiltonian.space) * (case.chern or 1) if best.state else 0
    if hall.number.is_integer() == (expected.denominator == 1):
        return ""
    return f"the criteria of the phase {best.phase} hold, but the Hall number is {hall.number:.4g}"


def _doubt(case: Case, best: Hypothesis) -> str:
    """Why the criteria, though none fails, do not settle the phase."""
    if is_thin(case.band.cluster, case.band.lattice):
        return (
            f"the cluster is under {LEAST_PERIOD} cells wide, where the criteria cannot tell the phases apart"
        )
    open_tests = [test for test in best.criteria if test.passed is None]
    if open_tests:
        return open_tests[-1].detail
    if best.order is not None and _may_be_a_droplet(case, best.order):
        return "only one period of the wave fits the cluster, so it may be phase separation"
    for rival in case.hypotheses:
        outdoes = rival.strength > max(best.strength, LEAST_ENTANGLEMENT_GAP)
        if outdoes and rival.state is None and rival.degeneracy == best.degeneracy:
            return "the entanglement gap is larger at a density wave's count, but there is no ordering vector"
    return ""


def _may_be_a_droplet(case: Case, order: Array) -> bool:
    """Whether a wave has one of the cluster's longest wavelengths, and a period longer than the filling's."""
    cluster = case.band.cluster
    steps = shortest_steps(cluster, case.band.lattice)
    is_longest = cluster.index(order) in cluster.index([*steps, *-steps, steps.sum(0), -steps.sum(0)])
    multiples = np.arange(1, filling(case.spectrum.hamiltonian.space).denominator + 1)
    return is_longest and bool(cluster.index(multiples[:, None] * order).all())


def is_thin(cluster: Cluster, lattice: Lattice) -> bool:
    """Whether some way round the cluster is under LEAST_PERIOD cells, as a length or in steps."""
    steps = np.array([(1, 0), (0, 1), (2, 0), (0, 2), (1, 1), (1, -1)])
    windings = np.vstack([steps, steps @ shortest_basis(lattice.vectors)]) @ np.linalg.inv(cluster.rows)
    closes = np.isclose(windings, np.rint(windings)).all(axis=1).any()
    return bool(closes) or cluster.shortest_period(lattice) < LEAST_PERIOD - 1e-6
