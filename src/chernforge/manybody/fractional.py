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
    """The rule that counts its entanglement levels, which above half filling are those of holes."""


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
    states = []
    flux = abs(chern or 1) * (1 if space.bosons else 2)
    if abs(chern or 1) > 1 and minority == Fraction(1, flux + 1):
        return (FractionalState(f"1/{q} state of a band with |C| = {abs(chern or 1)}", "fci", q, None, None),)
    if p == 1 and q % 2 != space.bosons and 1 < q <= _MOST_LAUGHLIN_DENOMINATOR:
        states.append(_clustered(space, "Laughlin", "fci", Principle(1, q, space.bosons), conjugate))
    elif 1 < p <= _MOST_JAIN_NUMERATOR and _is_jain(p, q, space.bosons):
        patterns = evenly_spaced(int(minority * space.cluster.sites), space.cluster.sites)
        states.append(FractionalState("Jain", "fci", q, _momenta(space, patterns, conjugate), None))
    for k, name, phase in ((2, "Moore-Read", "moore_read"), (3, "Read-Rezayi", "read_rezayi")):
        principle = Principle(k, 2 if space.bosons else k + 2, space.bosons)
        if (rule_filling := Fraction(k, principle.window)) in (nu, nu if space.bosons else 1 - nu):
            states.append(_clustered(space, name, phase, principle, rule_filling != nu))
    return tuple(state for state in states if state.degeneracy)


def _is_jain(p: int, q: int, bosons: bool) -> bool:
    """Whether p/q = p / (m p +- 1), with an even number m of attached fluxes for fermions and an odd for bosons."""
    return any(abs(q - m * p) == 1 for m in ((1, 3) if bosons else (2, 4)))


def _clustered(space: Space, name: str, phase: str, principle: Principle, conjugate: bool) -> FractionalState:
    sites = space.cluster.sites
    patterns = admissible(principle, sites * principle.most // principle.window, sites)
    # The entanglement spectrum is that of the solved picture, whose particles may not be those of the rule.
    counted = principle if conjugate == space.holes else None
    return FractionalState(name, phase, len(patterns), _momenta(space, patterns, conjugate), counted)


def _momenta(space: Space, patterns: Array, conjugate: bool) -> tuple[int, ...]:
    cluster = space.cluster
    momenta = np.repeat(np.arange(cluster.sites), sector_counts(patterns, cluster, space.bosons))
    if conjugate:
        filled = reduce(lambda total, k: cluster.add[total, k], range(cluster.sites))
        momenta = cluster.add[filled, cluster.negative[momenta]]
    return tuple(sorted(momenta.tolist()))
