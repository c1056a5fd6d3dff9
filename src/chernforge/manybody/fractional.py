"""The fractional states that a filling can host, and what each of them predicts on a cluster."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, reduce

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody.pauli import Principle, admissible, evenly_spaced, sector_counts
from chernforge.manybody.space import Space

_MOST_JAIN_NUMERATOR = 4
_MOST_LAUGHLIN_DENOMINATOR = 9


@dataclass(frozen=True)
class FractionalState:
    name: str
    phase: str
    degeneracy: int
    momenta: tuple[int, ...] | None
    """The total momentum of each ground state, where that is known."""
    principle: Principle | None
    """The rule that counts its quasiholes and entanglement levels. Without one, the Hall number decides."""
    conjugate: bool = False
    """Whether the rule is that of the band's holes."""
    pair_rule: Principle | None = None
    """Of a Jain state: the attached flux suppresses the pairs that this forbids."""


def filling(space: Space) -> Fraction:
    """Physical particles per unit cell."""
    return Fraction(space.orbitals - space.particles if space.holes else space.particles, space.cluster.sites)


@lru_cache(maxsize=64)
def fractional_states(space: Space, chern: int | None = None) -> tuple[FractionalState, ...]:
    """The states that have a rule at this filling of a band, the filling's usual one first."""
    nu, polarised = filling(space), space.particles_up in (0, space.particles)
    if not polarised or nu == 0 or (nu >= 1 and not space.bosons) or (space.holes and space.flavours > 1):
        return ()
    conjugate = not space.bosons and nu > Fraction(1, 2)
    minority = 1 - nu if conjugate else nu
    p, q = minority.numerator, minority.denominator
    size, states = abs(chern or 1), []
    if size > 1 and _attached_flux(p, q, space.bosons, size):
        states.append(FractionalState(f"|C| = {size} composite fermion", "fci", q, None, None, conjugate))
    if p == 1 and q % 2 != space.bosons and 1 < q <= _MOST_LAUGHLIN_DENOMINATOR:
        states.append(_clustered(space, "Laughlin", "fci", Principle(1, q, space.bosons), conjugate))
    elif size == 1 and (flux := _attached_flux(p, q, space.bosons, 1)):
        patterns = evenly_spaced(int(minority * space.cluster.sites), space.cluster.sites)
        momenta = ground_momenta(space, patterns, conjugate)
        pair_rule = Principle(1, flux + 1, space.bosons)
        states.append(FractionalState("Jain", "fci", q, momenta, None, conjugate, pair_rule))
    for k, name, phase in ((2, "Moore-Read", "moore_read"), (3, "Read-Rezayi", "read_rezayi")):
        principle = Principle(k, 2 if space.bosons else k + 2, space.bosons)
        if nu == Fraction(k, principle.window):
            states.append(_clustered(space, name, phase, principle, conjugate=False))
        if not space.bosons and 1 - nu == Fraction(k, principle.window):
            states.append(_clustered(space, f"conjugate {name}", phase, principle, conjugate=True))
    return tuple(state for state in states if state.degeneracy)


def _attached_flux(p: int, q: int, bosons: bool, chern: int) -> int | None:
    """The m for which p/q = p / (m p |C| +- 1), which is even for fermions and odd for bosons."""
    if q == 1 or p > _MOST_JAIN_NUMERATOR:
        return None
    attached = ((1, 3) if bosons else (2, 4))[: 2 if chern == 1 else 1]
    return next((m for m in attached if abs(q - m * p * chern) == 1), None)


def _clustered(space: Space, name: str, phase: str, principle: Principle, conjugate: bool) -> FractionalState:
    sites = space.cluster.sites
    patterns = admissible(principle, sites * principle.most // principle.window, sites)
    momenta = ground_momenta(space, patterns, conjugate)
    return FractionalState(name, phase, len(patterns), momenta, principle, conjugate)


def ground_momenta(space: Space, patterns: Array, conjugate: bool) -> tuple[int, ...]:
    """The physical total momenta of the states that `patterns`, of holes if `conjugate`, stand for."""
    cluster = space.cluster
    momenta = np.repeat(np.arange(cluster.sites), sector_counts(patterns, cluster, space.bosons))
    if conjugate:
        filled = reduce(lambda total, k: cluster.add[total, k], range(cluster.sites))
        momenta = cluster.add[filled, cluster.negative[momenta]]
    return tuple(sorted(momenta.tolist()))
