"""Gaps and bandwidths, by branch and bound over patches of the zone."""

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline
from chernforge.bands.invariants.harmonics import Family, Harmonics
from chernforge.bands.invariants.patches import Patches, Survey, Surveyor, first_mesh
from chernforge.bands.invariants.touching import bands_touch, touching_gap

GAP_NAMES = ("direct_gap", "indirect_gap", "bandwidth")
DEEPEST = 36
BEAM = 256
"""Beyond this many, only the best patches are split for one extremum: on a flat band they all tie."""
NARROW = 1e-3
"""A direct gap under this share of the largest hopping may be a touching."""
RESOLUTION = 1e-10
"""The least error sought, in units of the largest hopping."""


def band_gaps(family: Family, coefficients: Array, bands: range, tolerances: tuple[float, ...]) -> Array:
    """The direct gap, indirect gap and width of `bands`, (samples, 3), each to its relative tolerance.

    A tolerance of 1 settles the sign alone, and an infinite one leaves the quantity unrefined. The gaps are
    infinite if there are no other bands.
    """
    gaps = np.empty((len(coefficients), 3))
    step = max(1, 2**15 // family.entries)
    for start in range(0, len(coefficients), step):
        harmonics = family.harmonics(coefficients[start : start + step])
        patches = Patches.covering(len(harmonics), first_mesh(family.reach, 4))
        gaps[start : start + step] = _refine(harmonics, patches, bands, np.array(tolerances))
    return gaps


def _refine(harmonics: Harmonics, patches: Patches, bands: range, tolerances: Array) -> Array:
    count, cuts = len(harmonics), (bands.start, bands.stop)
    least, narrowest, gaps = np.full((count, 2, 3), np.inf), np.zeros((count, 2, 2)), np.empty((count, 3))
    survey = Surveyor(harmonics, cuts)
    for _ in range(DEEPEST):
        found = survey(patches)
        _record(patches.sample, patches.centre, found.levels, cuts, least, narrowest)
        gaps[:, 0] = least[:, :, 0].min(axis=1)
        gaps[:, 1] = (least[:, :, 1] + least[:, :, 2]).min(axis=1)
        gaps[:, 2] = -least[:, 1, 1] - least[:, 0, 2]
        split = _promising(patches.sample, found, cuts, tolerances, least, gaps)
        if not len(patches := patches.quarters(split)):
            break
    for side, cut in enumerate(cuts):
        # A touching at the end of a long valley escapes the beam.
        if len(narrow := np.flatnonzero(least[:, side, 0] < NARROW)):
            closed = narrow[bands_touch(harmonics[narrow], cut, narrowest[narrow, side])]
            gaps[closed, :2] = np.minimum(gaps[closed, :2], 0)
    gaps[np.abs(gaps) <= touching_gap(harmonics)[:, None]] = 0
    return gaps * harmonics.unit[:, None]


@njit(cache=True, nogil=True)
def _record(
    sample: Array, centre: Array, levels: Array, cuts: tuple[int, int], least: Array, narrowest: Array
) -> None:
    """Lower `least`, the minima of `_values` so far; `narrowest` is where the direct gap is least."""
    for side, cut in enumerate(cuts):
        for n, s in enumerate(sample):
            for kind, value in enumerate(_values(levels, n, cut)):
                if value < least[s, side, kind]:
                    least[s, side, kind] = value
                    if kind == 0:
                        narrowest[s, side, 0], narrowest[s, side, 1] = centre[n, 0], centre[n, 1]


@njit(cache=True, nogil=True)
def _promising(
    sample: Array, found: Survey, cuts: tuple[int, int], tolerances: Array, least: Array, gaps: Array
) -> Array:
    """Which patches may still hold an extremum that would change a gap beyond its tolerance."""
    levels, bounds, drift, _ = found
    split, scores = np.zeros(len(sample), np.bool_), np.empty(len(sample))
    start = stop = 0
    while start < len(sample):
        s = sample[start]
        while stop < len(sample) and sample[stop] == s:
            stop += 1
        for side, kind in np.ndindex(2, 3):
            target = _target(least, gaps, tolerances, s, side, kind) + (drift[s] if kind else 0.0)
            if least[s, side, kind] == np.inf or target == -np.inf:
                continue
            hopeful = 0
            for n in range(start, stop if stop - start > BEAM else start):
                hopeful += bounds[n, side, kind] < target
            if hopeful <= BEAM:
                for n in range(start, stop):
                    split[n] |= bounds[n, side, kind] < target
                continue
            # Keep both the patches that could be best and those that are best so far.
            for by_bound in (True, False):
                for n in range(start, stop):
                    score = bounds[n, side, kind] if by_bound else _values(levels, n, cuts[side])[kind]
                    scores[n] = score if bounds[n, side, kind] < target else np.inf
                _mark_least(scores, start, stop, split)
        start = stop
    return split


@inline
def _values(levels: Array, patch: int, cut: int) -> tuple[float, float, float]:
    """The three things to minimise at a cut: the direct gap, minus the band below, and the band above."""
    below = levels[patch, cut - 1] if cut > 0 else -np.inf
    above = levels[patch, cut] if cut < levels.shape[1] else np.inf
    return above - below, -below, above


@inline
def _target(least: Array, gaps: Array, tolerances: Array, s: int, side: int, kind: int) -> float:
    """The value that a patch must be able to undercut to be worth splitting."""
    if kind == 0:
        target = gaps[s, 0] - tolerances[0] * max(gaps[s, 0], RESOLUTION) - RESOLUTION
        return target if target > 0 else -np.inf
    slack = np.inf
    if gaps[s, 1] < np.inf and not (tolerances[1] >= 1 and gaps[s, 1] <= 0):
        lead = least[s, side, 1] + least[s, side, 2] - gaps[s, 1]
        slack = lead + tolerances[1] * max(abs(gaps[s, 1]), RESOLUTION)
    if kind + side == 2:
        slack = min(slack, tolerances[2] * max(gaps[s, 2], RESOLUTION))
    return least[s, side, kind] - slack / 2 - RESOLUTION


@inline
def _mark_least(scores: Array, start: int, stop: int, split: Array) -> None:
    """Mark about BEAM patches with the least finite scores, found by bisection."""
    low, high = np.inf, -np.inf
    for n in range(start, stop):
        if scores[n] < np.inf:
            low, high = min(low, scores[n]), max(high, scores[n])
    for _ in range(20):
        middle, count = (low + high) / 2, 0
        for n in range(start, stop):
            count += scores[n] <= middle
        low, high = (middle, high) if count < BEAM else (low, middle)
    room = BEAM
    for limit in (low, high):
        for n in range(start, stop):
            if scores[n] <= limit and room > 0:
                split[n], scores[n], room = True, np.inf, room - 1
