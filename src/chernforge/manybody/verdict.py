"""From tested hypotheses to one phase, with the guards against criteria that mislead."""

from dataclasses import dataclass, replace

import numpy as np

from chernforge.bands.projected import ProjectedBand
from chernforge.lattice.lattice import shortest_basis
from chernforge.manybody.criteria import LEAST_ENTANGLEMENT_GAP, Criterion, gap_and_splitting, momentum_text
from chernforge.manybody.entanglement import Entanglement
from chernforge.manybody.fractional import filling
from chernforge.manybody.hypotheses import Case, Hypothesis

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
    criteria: tuple[Criterion, ...] = ()
    entanglement: Entanglement | None = None


def verdict_on(case: Case) -> Verdict:
    if not case.spectrum.converged:
        return Verdict(phase="undetermined", reason="the eigensolver did not converge")
    phase, reason, chosen = _decide(case)
    verdict = Verdict(
        phase=phase, reason=reason, criteria=tuple(test for one in case.hypotheses for test in one.criteria)
    )
    usual = next((one for one in case.hypotheses if one.state in case.states[:1]), None)
    if usual:
        gap, splitting = gap_and_splitting(case.spectrum.lowest(usual.degeneracy + 1), usual.degeneracy)
        verdict = replace(verdict, gap=gap, splitting=splitting)
    if (shown := chosen or usual) and shown.entanglement:
        entanglement = replace(shown.entanglement, count=shown.count)
        verdict = replace(verdict, entanglement=entanglement, entanglement_gap=shown.entanglement_gap)
    if phase == "cdw" and chosen and chosen.order is not None:
        verdict = replace(verdict, ordering_vector=tuple(chosen.order.tolist()))
    return verdict


def rests_on_precision(case: Case) -> bool:
    """Whether a margin that matters lies within the error of a single-precision search."""
    open_tests = (test for one in case.hypotheses if not one.refuted for test in one.criteria)
    return not case.spectrum.precise and any(
        test.passed is None and test.margin is not None for test in open_tests
    )


def _decide(case: Case) -> tuple[str, str, Hypothesis | None]:
    standing = [hypothesis for hypothesis in case.hypotheses if not hypothesis.refuted]
    if not standing:
        return (*_why_nothing(case), None)
    best = max(standing, key=lambda hypothesis: hypothesis.entanglement_gap or 0.0)
    if doubt := _doubt(case, best):
        return "undetermined", doubt, best
    order = "" if best.order is None else f", with the ordering vector {momentum_text(best.order)}"
    return best.phase, f"all criteria of the {best.name}{' state' if best.state else ''} hold{order}", best


def _why_nothing(case: Case) -> tuple[str, str]:
    if not case.states:
        nu = filling(case.spectrum.hamiltonian.space)
        return (
            "undetermined",
            f"no rule names a fractional state at filling {nu}, and there is no density wave",
        )
    usual = next((hypothesis for hypothesis in case.hypotheses if hypothesis.state), None)
    if usual is None:
        return "undetermined", "the cluster has no level above the ground manifold"
    failed = [test.name.partition(": ")[2] for test in usual.criteria if test.passed is False]
    return "none", f"the {usual.name} state fails on its {failed[0]}, and there is no density wave"


def _doubt(case: Case, best: Hypothesis) -> str:
    """Why the criteria, though none fails, do not settle the phase."""
    if is_thin(case.band):
        return (
            f"the cluster is under {LEAST_PERIOD} cells wide, where the criteria cannot tell the phases apart"
        )
    for test in best.criteria:
        if test.passed is None:
            return test.detail
    for rival in case.hypotheses:
        outdoes = (rival.entanglement_gap or 0.0) > max(best.entanglement_gap or 0.0, LEAST_ENTANGLEMENT_GAP)
        if outdoes and rival.state is None and rival.degeneracy == best.degeneracy:
            return "the entanglement gap is larger at a density wave's count, but there is no ordering vector"
    if best.state and not case.chern:
        known = "unknown" if case.chern is None else "0"
        return f"the criteria of the {best.name} state hold, but the band's Chern number is {known}"
    return ""


def is_thin(band: ProjectedBand) -> bool:
    """Whether some way round the cluster is under LEAST_PERIOD cells, as a length or in steps."""
    steps = np.array([(1, 0), (0, 1), (2, 0), (0, 2), (1, 1), (1, -1)]) @ shortest_basis(band.lattice.vectors)
    windings = steps @ np.linalg.inv(band.cluster.rows)
    closes = np.isclose(windings, np.rint(windings)).all(axis=1).any()
    return bool(closes) or band.cluster.shortest_period(band.lattice) < LEAST_PERIOD - 1e-6
