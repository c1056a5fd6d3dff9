"""Which entanglement spectrum tests a phase, and how many of its levels the phase predicts."""

from collections.abc import Sequence
from math import comb
from typing import NamedTuple

from chernforge.manybody.diagnostics.pictures import LEAST_BAND_WEIGHT, in_first_band
from chernforge.manybody.entanglement import Entanglement, entanglement_spectrum
from chernforge.manybody.fractional import FractionalState
from chernforge.manybody.pauli import admissible
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import State


class Cut(NamedTuple):
    """`kept` of the `particles` in `space`, or with `conjugate` of those that fill the rest of the band."""

    space: Space
    conjugate: bool
    particles: int
    kept: int

    def predicted(self, state: FractionalState | None, degeneracy: int) -> int | None:
        """The levels that `state` has below its gap, if a rule counts them. None stands for a wave."""
        if state is None:
            return degeneracy * comb(self.particles, self.kept)
        rule = state.principle or state.pair_rule
        return len(admissible(rule, self.kept, self.space.cluster.sites)) if rule else None

    @property
    def one_band(self) -> int:
        """How many states the kept particles have in one band."""
        return comb(self.space.cluster.sites + (self.kept - 1) * self.space.bosons, self.kept)

    def spectrum(self, states: Sequence[State], threads: int) -> tuple[Entanglement | None, float]:
        """The spectrum, unless there is too little to cut, and the least weight of a state's part in it."""
        weights: Sequence[float] = [1.0]
        if self.conjugate:
            states, weights = zip(*(in_first_band(state, conjugate=True) for state in states), strict=True)
        is_counted = self.kept and min(weights) >= LEAST_BAND_WEIGHT
        return entanglement_spectrum(states, self.kept, threads) if is_counted else None, min(weights)


def cut_for(
    space: Space, state: FractionalState | None, states: Sequence[FractionalState], kept: int | None
) -> Cut:
    """The cut for one of the filling's `states`. A wave (None) is cut in the picture of the usual one."""
    picture = state or next(iter(states), None)
    conjugate = picture is not None and picture.conjugate != space.holes
    particles = space.cluster.sites - space.particles if conjugate else space.particles
    if state and state.pair_rule:
        kept = 2
    # A rule that admits k particles side by side constrains k + 1 or more.
    least = state.principle.most + 1 if state and state.principle else 0
    return Cut(space, conjugate, particles, min(kept or max(3, least), particles // 2))
