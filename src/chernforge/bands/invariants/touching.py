"""The hunt for a momentum at which two bands touch."""

import numpy as np

from chernforge.arrays import Array, adjoint
from chernforge.bands.invariants.harmonics import Harmonics
from chernforge.bands.topology import TOUCHING

STEPS = 60
MOST_STALLS = 5
LONGEST_STEP = 0.1


def touching_gap(harmonics: Harmonics) -> Array:
    return TOUCHING * harmonics.hopping_moduli.sum(axis=(1, 2, 3))


def bands_touch(harmonics: Harmonics, cut: int, starts: Array) -> Array:
    """Whether a descent from each sample's start finds bands `cut - 1` and `cut` touching.

    Near k the two bands are a two-level system d.sigma, and Gauss-Newton steps seek d = 0. They converge
    on cones, on nodal lines and, by halves, on quadratic touchings.
    """
    threshold = touching_gap(harmonics)
    k, best, step = starts.copy(), np.full(len(starts), np.inf), np.zeros_like(starts)
    stalls = np.zeros(len(starts), dtype=int)
    for _ in range(STEPS):
        if not len(active := np.flatnonzero((best > threshold) & (stalls < MOST_STALLS))):
            break
        gap, onward, foreseen = _gap_and_step(harmonics[active], cut, k[active] + step[active])
        stalls[active] = np.where(gap < 0.9 * best[active], 0, stalls[active] + 1)
        stalls[active[foreseen > 0.95 * gap]] = MOST_STALLS
        better = gap < best[active]
        moved = active[better]
        k[moved] += step[moved]
        step[active] /= 3
        best[moved], step[moved] = gap[better], onward[better]
    return best <= threshold


def _gap_and_step(harmonics: Harmonics, cut: int, k: Array) -> tuple[Array, Array, Array]:
    """The gap at k, the step from there, and the gap that the linear model foresees after it."""
    factors = np.vstack([np.ones(len(harmonics.cells)), 2j * np.pi * harmonics.cells.T])
    terms = harmonics.series(factors * harmonics.phases(k)[:, None])
    levels, vectors = np.linalg.eigh(terms[:, 0])
    gap, pair = levels[:, cut] - levels[:, cut - 1], vectors[:, None, :, cut - 1 : cut + 1]
    slopes = adjoint(pair) @ terms[:, 1:] @ pair
    mixing, splitting = slopes[..., 0, 1], (slopes[..., 1, 1] - slopes[..., 0, 0]).real / 2
    jacobian = np.stack([splitting, mixing.real, mixing.imag], axis=1)
    step = -np.linalg.pinv(jacobian, rcond=1e-9)[..., 0] * gap[:, None] / 2
    foreseen = np.sqrt(np.maximum(gap * (gap + 2 * (splitting * step).sum(axis=1)), 0))
    shortening = LONGEST_STEP / np.maximum(np.abs(step).max(axis=1, keepdims=True), LONGEST_STEP)
    return gap, step * shortening, foreseen
