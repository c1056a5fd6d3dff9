"""One Hamiltonian under examination, and the phases that it might be in."""

from dataclasses import dataclass, field

from chernforge.arrays import Array
from chernforge.bands.projected import ProjectedBand
from chernforge.errors import NotConverged
from chernforge.manybody.criteria import Criterion, cuts_multiplet, gap_and_splitting
from chernforge.manybody.diagnostics.hall import Hall, hall_number
from chernforge.manybody.diagnostics.twists import Projector
from chernforge.manybody.entanglement import Entanglement
from chernforge.manybody.fractional import FractionalState, fractional_states
from chernforge.manybody.spectrum import Spectrum, State, complete_lowest, complete_states
from chernforge.manybody.workspace import Budget

LARGEST_MANIFOLD = 12
"""The most ground states that are looked for where no rule says how many there are."""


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

    @property
    def strength(self) -> float:
        """The entanglement gap, rounded so that equals tie. A gap among pairs alone outweighs no counting."""
        return 0.0 if self.state and self.state.pair_rule else round(self.entanglement_gap or 0.0, 3)


@dataclass(eq=False)
class Case:
    """One Hamiltonian to be judged. `chern` is its band's Chern number, if that is known."""

    spectrum: Spectrum
    band: ProjectedBand
    chern: int | None
    hypotheses: list[Hypothesis] = field(default_factory=list)
    project: Projector | None = None
    halls: dict[int, Hall] = field(default_factory=dict)
    """The Hall numbers computed so far, by the size of the manifold."""

    @property
    def states(self) -> tuple[FractionalState, ...]:
        return fractional_states(self.spectrum.hamiltonian.space, self.chern)

    @property
    def usual(self) -> Hypothesis | None:
        """That of the filling's usual fractional state."""
        return next((one for one in self.hypotheses if one.state in self.states[:1]), None)

    @property
    def best(self) -> Hypothesis | None:
        """Of those that no criterion refutes, the one with the largest entanglement gap."""
        standing = (one for one in self.hypotheses if not one.refuted)
        return max(standing, key=lambda one: one.strength, default=None)

    def degeneracy(self, budget: Budget) -> int:
        """How many ground states the phase has; without a phase, how many stand out most clearly."""
        if self.best:
            return self.best.degeneracy
        if self.usual and any(criterion.passed for criterion in self.usual.criteria):
            return self.usual.degeneracy
        complete_lowest({self.spectrum: LARGEST_MANIFOLD + 1}, (), budget)
        levels = self.spectrum.lowest(LARGEST_MANIFOLD + 1)
        margins = {size: gap_and_splitting(levels, size) for size in range(1, len(levels))}
        return max(margins, key=lambda size: margins[size][0] - margins[size][1], default=1)

    def lowest_states(self, size: int, budget: Budget) -> list[State]:
        complete_lowest({self.spectrum: size + 1}, (), budget)
        complete_states({self.spectrum: self.spectrum.lowest(size)}, budget)
        if not self.spectrum.converged:
            raise NotConverged(f"the eigensolver did not converge the lowest {size} states")
        return self.spectrum.states(self.spectrum.lowest(size))

    def hall(self, size: int, budget: Budget) -> Hall:
        """The many-body Chern number for each of the lowest `size` states."""
        if self.project is None:
            return Hall(None, "the Hall number needs a model, since a bare band holds no Bloch states")
        if size not in self.halls:
            states = self.lowest_states(size, budget)
            if cuts_multiplet(self.spectrum, size):
                self.halls[size] = Hall(None, f"there is no gap above the lowest {size} state(s)")
            else:
                self.halls[size] = hall_number(self.spectrum, states, self.band, self.project, budget)
        return self.halls[size]
