"""The choice of the plane-wave cutoff."""

from dataclasses import dataclass
from threading import Lock

import numpy as np

from chernforge.arrays import Array
from chernforge.models.continuum.plane_waves import PlaneWaves, Solution
from chernforge.models.continuum.terms import Terms, UnconvergedBand

PROBES = np.array([[0.07, 0.11], [0.37, -0.29]])
"""Generic momenta, at which no symmetry makes bands meet."""
FIRST_RADIUS = 1.87
"""In reciprocal vectors. No wave of a symmetric momentum lies on this circle, or a whole step beyond."""
MOST_STATES = 2500
NOISE = 1e-11
"""Over the model's energy scale: a drift that the solver cannot tell from none."""


@dataclass(frozen=True, kw_only=True)
class Cutoff:
    """A basis for some bands, and how far the next larger one moves them at the probes."""

    basis: PlaneWaves
    bands: range
    shift: float
    gap: float
    """The smallest gap to a neighbour at the probes."""
    drift: float
    """An energy: the error of the levels, and over a gap that of the states."""
    final: bool
    """No larger basis is allowed or would do better."""

    def solve(self, k: Array) -> Solution:
        return self.basis.solve(k, self.bands, self.shift)


class Cutoffs:
    """Ever larger bases for `bands`, each probed when it is first needed."""

    def __init__(self, terms: Terms, bands: range) -> None:
        self._terms, self._bands = terms, bands
        # Each step must let the longest coupling reach a new plane wave.
        self._step = max(terms.shortest_vector, np.linalg.norm(terms.kicks, axis=1).max())
        self._known: list[Cutoff] = []
        self._lock = Lock()
        basis = PlaneWaves(terms, FIRST_RADIUS * self._step)
        while basis.size < 4 * max(abs(bands.start), abs(bands.stop), abs(terms.usual_band)):
            basis = self._after(basis)
        if basis.size > MOST_STATES:
            raise UnconvergedBand(f"these bands need more than the cap of {MOST_STATES} plane-wave states")
        self._basis, self._probed = basis, basis.solve(PROBES, bands, None)

    def within(self, tolerance: float, gap: float = np.inf) -> Cutoff:
        """The first cutoff that drifts by under `tolerance` times its gap and `gap`, or the final one."""
        with self._lock:
            while True:
                for cutoff in self._known:
                    if cutoff.final or cutoff.drift <= tolerance * min(gap, cutoff.gap):
                        return cutoff
                self._known.append(self._probe())

    def _after(self, basis: PlaneWaves) -> PlaneWaves:
        return PlaneWaves(self._terms, basis.radius + self._step)

    def _probe(self) -> Cutoff:
        basis, smaller = self._basis, self._probed
        self._basis = self._after(basis)
        self._probed = larger = self._basis.solve(PROBES, self._bands, _shift(smaller.levels))
        gaps = edge_gaps(larger.levels).min(axis=1)
        moved = np.abs(larger.levels[:, 1:-1] - smaller.levels[:, 1:-1]).max(axis=1)
        drift = float(np.maximum(moved, gaps * _redistribution(basis, smaller, self._basis, larger)).max())
        return Cutoff(
            basis=basis,
            bands=self._bands,
            shift=_shift(larger.levels),
            gap=float(gaps.min()),
            drift=drift,
            final=drift <= NOISE * self._terms.scale or self._after(self._basis).size > MOST_STATES,
        )


def edge_gaps(levels: Array) -> Array:
    """The gaps (..., 2) below and above the bands whose `levels` lie between their neighbours'."""
    return levels[..., [1, -1]] - levels[..., [0, -2]]


def _shift(levels: Array) -> float:
    """An energy near the bands, but off them: a flat band on the shift would drown out its neighbours."""
    return float(levels[:, 1:-1].mean() - 0.031 * np.diff(levels[:, 1:]).mean(axis=1).min())


def _redistribution(small: PlaneWaves, smaller: Solution, large: PlaneWaves, larger: Solution) -> Array:
    """sum_G |change of |u(G)|^2| at each probe. Like an energy, it is of first order in the error of the
    large coefficients and of second order in the tail that is cut."""
    change = (np.abs(larger.coefficients) ** 2).mean(axis=1)
    shared = (np.abs(large.waves) <= small.waves[-1]).all(axis=1)
    change[:, shared] -= (np.abs(smaller.coefficients) ** 2).mean(axis=1)
    return np.abs(change).sum(axis=(1, 2))
