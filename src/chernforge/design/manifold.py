"""The ground states that a phase has on a cluster."""

from dataclasses import dataclass

import numpy as np

from chernforge.errors import InputError
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice
from chernforge.manybody.criteria import momentum_text
from chernforge.manybody.diagnostics.counting import Cut, cut_for
from chernforge.manybody.fractional import filling, fractional_states
from chernforge.manybody.space import Space

Order = tuple[float, float]


@dataclass(frozen=True)
class Manifold:
    degeneracy: int
    momenta: tuple[int, ...] | None
    """The total momentum of each state; None where no rule predicts them, so that the lowest states count."""
    cut: Cut
    count: int | None
    """How many entanglement levels lie below the gap, where a principle counts them."""
    rival_count: int | None
    """The same for the phase that can share its momenta: a wave for a fractional state, and the reverse."""


def manifold_of(
    space: Space, phase: str, chern: int | None, order: Order | None = None, kept: int | None = None
) -> Manifold:
    """The manifold of `phase` in the solved picture `space`. A wave needs its `order`."""
    states = fractional_states(space, chern)
    state = next((state for state in states if phase in (state.phase, "cdw")), None)
    cut = cut_for(space, state if state and state.principle and phase != "cdw" else None, states, kept)
    count = cut.predicted(state, state.degeneracy) if state and state.principle and cut.kept else None
    if phase == "cdw":
        assert order is not None
        momenta = _wave_momenta(space, order)
        return Manifold(len(momenta), momenta, cut, cut.predicted(None, len(momenta)), count)
    if state is None:
        others = " or ".join(f'"{name}"' for name in [*(state.phase for state in states), "cdw"])
        raise InputError(f'filling {filling(space)} has no "{phase}" state; the target can be {others}')
    return Manifold(state.degeneracy, state.momenta, cut, count, cut.predicted(None, state.degeneracy))


def wave_order(space: Space, lattice: Lattice, given: Order | None) -> Order:
    """`given`, or else the cluster's longest momentum whose wave has the period that the filling needs."""
    cluster, period = space.cluster, filling(space).denominator
    if period == 1 or space.flavours > 1:
        raise InputError("a charge density wave can be designed only at a fractional filling of one band")
    fitting = [k for k in range(cluster.sites) if len(set(_multiples(cluster, k))) == period]
    if given is None:
        if not fitting:
            raise InputError(f"the cluster {cluster} holds no wave of period {period}")
        lengths = np.linalg.norm(
            lattice.nearest_origin(cluster.momenta[fitting]) @ lattice.reciprocal, axis=1
        )
        first, second = cluster.momenta[fitting[int(lengths.round(9).argmax())]].tolist()
        return first, second
    if not cluster.holds(given) or cluster.index(given) not in fitting:
        known = ", ".join(momentum_text(cluster.momenta[k]) for k in fitting) or "none"
        raise InputError(
            f"order must be a momentum of the cluster {cluster} with the period {period}; those are: {known}"
        )
    return given


def _multiples(cluster: Cluster, k: int) -> list[int]:
    return cluster.index(np.arange(cluster.sites)[:, None] * cluster.momenta[k]).tolist()


def _wave_momenta(space: Space, order: Order) -> tuple[int, ...]:
    """A crystal's momentum up to multiples of `order`: 0 for bosons; fermions fill folded bands."""
    cluster = space.cluster
    multiples = sorted(set(_multiples(cluster, int(cluster.index(order)))))
    folded = np.unique(cluster.add[:, multiples].min(axis=1))
    bands = 0 if space.bosons else filling(space).numerator
    total = cluster.index(bands * cluster.momenta[folded].sum(axis=0))
    return tuple(sorted(cluster.add[total, multiples].tolist()))
