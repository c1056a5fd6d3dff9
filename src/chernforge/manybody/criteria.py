"""The single tests that a phase must pass, each with its margin."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.projected import ProjectedBand
from chernforge.lattice.cluster import MOST_SITES, Cluster
from chernforge.manybody.diagnostics.hall import Hall
from chernforge.manybody.entanglement import Entanglement
from chernforge.manybody.spectrum import Level, Spectrum

LEAST_ENTANGLEMENT_GAP = 0.5
LEAST_STIFFNESS = 0.2
"""Of a state without a counting: the gap over the energy that a particle gains from the correlations."""
_TIED_PEAKS = 1e-3


@dataclass(frozen=True)
class Criterion:
    """`passed` is None where the test says nothing, as when the margin is within its error."""

    name: str
    passed: bool | None
    margin: float | None
    detail: str

    @classmethod
    def of(cls, name: str, margin: float, error: float, detail: str) -> "Criterion":
        if abs(margin) <= error:
            return cls(name, None, margin, f"{detail}, which is within the error of {error:.2g}")
        return cls(name, bool(margin > 0), margin, detail)


def gap_and_splitting(levels: Sequence[Level], degeneracy: int) -> tuple[float, float]:
    top = levels[degeneracy - 1].energy
    return levels[degeneracy].energy - top, top - levels[0].energy


def energy_gap(name: str, spectrum: Spectrum, degeneracy: int) -> Criterion:
    """E(d+1) - E(d) > E(d) - E(1)."""
    levels = spectrum.lowest(degeneracy + 1)
    gap, splitting = gap_and_splitting(levels, degeneracy)
    error = _energy_error(spectrum, levels)
    detail = f"the gap above {degeneracy} states is {gap:.4g} and their splitting {splitting:.4g}"
    if max(gap, splitting) <= error:
        detail = f"{degeneracy} states cut a degenerate multiplet: {detail}"
    return Criterion.of(f"{name}: energy gap", gap - splitting, error, detail)


def cuts_multiplet(spectrum: Spectrum, size: int) -> bool:
    """Whether the next level is degenerate with the highest of the lowest `size`."""
    levels = spectrum.lowest(size + 1)
    return len(levels) > size and gap_and_splitting(levels, size)[0] <= _energy_error(spectrum, levels)


def ground_sectors(name: str, spectrum: Spectrum, momenta: Sequence[int]) -> Criterion:
    """The lowest states have the predicted `momenta`: the next level in any sector lies above them all."""

    def least(momentum: int, rank: int) -> float:
        levels = spectrum.sectors[momentum]
        return float(levels.energies[rank : rank + 1].min(initial=levels.floor))

    counts, cluster = Counter(momenta), spectrum.hamiltonian.space.cluster
    highest = max(least(k, count - 1) for k, count in counts.items())
    intruder = min(least(k, counts[k]) for k in range(cluster.sites))
    levels = spectrum.lowest(len(momenta) + 1)
    found = sorted(level.momentum for level in levels[:-1])
    detail = f"the lowest states lie at {_listed(cluster, found)}"
    detail += ", as predicted" if found == sorted(momenta) else f", not at {_listed(cluster, momenta)}"
    return Criterion.of(f"{name}: sectors", intruder - highest, _energy_error(spectrum, levels), detail)


def entanglement_gap(name: str, entanglement: Entanglement | None, count: int) -> Criterion:
    """The entanglement spectrum has a gap of LEAST_ENTANGLEMENT_GAP or more above `count` levels."""
    name = f"{name}: entanglement gap"
    if entanglement is None:
        return Criterion(name, None, None, "there are too few particles for an entanglement spectrum")
    if count >= len(entanglement.levels):
        detail = f"the count of {count} entanglement levels is the whole space, so it tests nothing"
        return Criterion(name, None, None, detail)
    gap, error = entanglement.gap_at(count)
    detail = f"the entanglement gap above {count} levels is {gap:.4g}, against {LEAST_ENTANGLEMENT_GAP}"
    return Criterion.of(name, gap - LEAST_ENTANGLEMENT_GAP, min(error, LEAST_ENTANGLEMENT_GAP / 2), detail)


def stiffness(name: str, spectrum: Spectrum, degeneracy: int) -> Criterion:
    """The gap is a fair share of (the mean of all levels - the ground energy) / particles.

    In a band like a Landau level every state has the degeneracy and the Hall number of the filling, and a
    finite cluster always has some gap. A small one proves nothing either way, so this test never fails.
    """
    levels, hamiltonian = spectrum.lowest(degeneracy + 1), spectrum.hamiltonian
    if hamiltonian.space.particles < 2:
        return Criterion(f"{name}: size of the gap", None, None, "one particle has no correlations")
    gain = (hamiltonian.reduced[0] - levels[0].energy) / hamiltonian.space.particles
    share = gap_and_splitting(levels, degeneracy)[0] / gain
    detail = (
        f"the gap is {share:.2g} of a particle's correlation energy, and a verdict needs {LEAST_STIFFNESS}"
    )
    return Criterion(f"{name}: size of the gap", bool(share >= LEAST_STIFFNESS) or None, None, detail)


def hall_conductance(name: str, hall: Hall, expected: Fraction) -> Criterion:
    """The many-body Chern number for each ground state has the `expected` magnitude."""
    name = f"{name}: Hall number"
    if hall.number is None:
        return Criterion(name, None, None, hall.reason)
    found = Fraction(hall.number).limit_denominator(MOST_SITES)
    detail = f"the Hall number is {found} for each state, and a magnitude of {expected} is predicted"
    return Criterion(name, abs(found) == expected, None, detail)


def ordering_vectors(cluster: Cluster, momenta: Sequence[int]) -> Array:
    """Whether each q could order these states: a wave at q has states at K, K + q, K + 2q and so on."""
    multiples = cluster.index(np.arange(cluster.sites)[:, None, None] * cluster.momenta)
    orders = np.asarray(np.isin(cluster.add[np.array(momenta)][:, multiples], momenta).all(axis=1))
    orders[:, 0] = False
    return np.asarray(orders.any(axis=0) & orders.any(axis=1).all())


def order_peak(name: str, band: ProjectedBand, factor: Array, orders: Array) -> tuple[Criterion, Array]:
    """The structure factor is highest at one of the ordering vectors. Also returns that vector."""
    classes = band.cluster.index(band.transfers)
    best = int(np.where(orders[classes], factor, -np.inf).argmax())
    rival = float(factor[~orders[classes] & (classes != 0)].max(initial=0.0))
    vector = band.cluster.momenta[classes[best]]
    detail = (
        f"the structure factor is {factor[best]:.4g} at the ordering vector "
        f"{_listed(band.cluster, [classes[best]])} and at most {rival:.4g} elsewhere"
    )
    margin = float(factor[best] - rival)
    return Criterion(f"{name}: structure factor", margin > -_TIED_PEAKS * rival, margin, detail), vector


def _energy_error(spectrum: Spectrum, levels: Sequence[Level]) -> float:
    return 4 * max(level.error + spectrum.sectors[level.momentum].tie for level in levels)


def _listed(cluster: Cluster, momenta: Sequence[int]) -> str:
    return " ".join(momentum_text(cluster.momenta[k]) for k in momenta)


def momentum_text(momentum: Sequence[float] | Array) -> str:
    return f"({', '.join(str(Fraction(float(k)).limit_denominator(MOST_SITES)) for k in momentum)})"
