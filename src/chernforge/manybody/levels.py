"""What is known about the levels of one sector, and what must still be done to know enough."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody.hamiltonian import Hamiltonian
from chernforge.manybody.sector import Sector

PRECISE_RESIDUAL = 3e-8
ROUGH_RESIDUAL = 2e-5
"""Residuals at which levels count as converged, in units of the spread of the spectrum."""
ROUGH_ERROR = 1e-7
"""The error allowed in an energy found in single precision, in units of the interaction scale."""
_MOST_IDLE_RUNS = 40


@dataclass(eq=False)
class Levels:
    """What is known of one Hamiltonian's lowest levels in one sector. Energies are in its own units."""

    hamiltonian: Hamiltonian
    sector: Sector
    precise: bool = True
    allowed_error: float = 0.0
    """An error beyond `tie` that single precision may leave in an energy."""
    energies: Array = field(default_factory=lambda: np.empty(0))
    residuals: Array = field(default_factory=lambda: np.empty(0))
    vectors: list[Array] = field(default_factory=list)
    floor: float = -np.inf
    """All other levels lie above this."""
    estimates: Array = field(default_factory=lambda: np.empty(0))
    """Upper bounds on the next levels."""
    runs: int = 0
    failures: int = 0
    suspicious: bool = False
    """The last run saw a level that it did not converge."""

    @property
    def failed(self) -> bool:
        return self.failures > 2 or self.runs > 2 * len(self.energies) + _MOST_IDLE_RUNS

    @property
    def tie(self) -> float:
        """Levels closer than this may stand in for each other."""
        if self.sector.space.particles < 2:
            return 0.0
        finest = PRECISE_RESIDUAL * self.hamiltonian.reduced[1]
        return finest if self.precise else max(finest, ROUGH_ERROR * self.hamiltonian.interaction_scale)

    @property
    def errors(self) -> Array:
        """An estimate for each energy: the residual, or its square over the distance to the next level."""
        distances = self.estimates[:1].min(initial=np.inf) - self.energies
        rounding = 1e-14 * (np.abs(self.energies) + self.hamiltonian.interaction_scale)
        return self.residuals**2 / np.maximum(distances, self.residuals + 1e-300) + rounding

    def forget_energies_without_vectors(self) -> None:
        """The runs then repeat with the same seeds, so that a checkpoint spares their first pass."""
        if len(self.vectors) < len(self.energies):
            self.forget()
            self.runs = 0

    def forget(self) -> None:
        """Start again in double precision."""
        self.energies, self.residuals, self.vectors = np.empty(0), np.empty(0), []
        self.floor, self.estimates, self.precise, self.suspicious = -np.inf, np.empty(0), True, False


class Demand(NamedTuple):
    """One more run is needed: for `wanted` levels below `ceiling`, or with 0 to see that there is none."""

    levels: Levels
    wanted: int
    ceiling: float
    vectors: bool = True


def ceiling_of(group: Sequence[Levels], wanted: int) -> float:
    """An upper bound on the `wanted`-th level of a group, in which a sector may appear several times."""
    known = np.concatenate(
        [part for levels in group for part in (levels.energies, levels.estimates + levels.tie)]
    )
    return float(np.partition(known, wanted - 1)[wanted - 1]) if len(known) >= wanted else np.inf


def demand_on(levels: Levels, ceiling: float, expected: int) -> Demand | None:
    """What `levels` must still do to be complete below `ceiling`, where it is `expected` to hold so many."""
    if levels.failed:
        return None
    sighted = int((levels.estimates + levels.tie <= ceiling).sum())
    if levels.floor >= ceiling - levels.tie and not sighted:
        doubtful = levels.errors[levels.energies <= ceiling] > max(levels.tie, levels.allowed_error)
        if levels.precise or not doubtful.any():
            return None
        levels.forget()
    if len(levels.vectors) < len(levels.energies):
        expected = max(expected, len(levels.energies) + 1)
        levels.forget_energies_without_vectors()
    count = max(expected - len(levels.energies), sighted)
    probes = levels.precise and len(levels.energies) and not levels.suspicious and np.isfinite(ceiling)
    return Demand(levels, count or (0 if probes else 1), ceiling)
