"""Gaps and bandwidths, by branch and bound over patches of the zone."""

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline
from chernforge.bands.invariants.harmonics import Family, Harmonics
from chernforge.bands.invariants.patches import Patches, Surveyor, first_mesh

GAP_NAMES = ("direct_gap", "indirect_gap", "bandwidth")
DEEPEST = 36
BEAM = 256
"""At most this many patches are split at once for one extremum: on a flat band every patch is a tie."""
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
    cuts = (bands.start, bands.stop)
    least = np.full((len(harmonics), 2, 3), np.inf)
    gaps = np.empty((len(harmonics), 3))
    survey = Surveyor(harmonics, cuts)
    for _ in range(DEEPEST):
        found = survey(patches)
        split = _promising(
            patches.sample, found.levels, found.bounds, found.drift, cuts, tolerances, least, gaps
        )
        if not len(patches := patches.quarters(split)):
            break
    return gaps * harmonics.unit[:, None]


@njit(cache=True, nogil=True)
def _promising(
    sample: Array,
    levels: Array,
    bounds: Array,
    drift: Array,
    cuts: tuple[int, int],
    tolerances: Array,
    least: Array,
    gaps: Array,
) -> Array:
    """Update the extrema and the gaps, and mark the patches that may still hold a better extremum.

    For each sample and cut, `least` holds the minima so far of the direct gap, of minus the band below,
    and of the band above.
    """
    split, hopes = np.zeros(len(sample), np.bool_), np.empty(len(sample))
    start = 0
    while start < len(sample):
        s, stop = sample[start], start
        while stop < len(sample) and sample[stop] == s:
            for side, cut in enumerate(cuts):
                below = levels[stop, cut - 1] if cut > 0 else -np.inf
                above = levels[stop, cut] if cut < levels.shape[1] else np.inf
                for kind, value in enumerate((above - below, -below, above)):
                    least[s, side, kind] = min(least[s, side, kind], value)
            stop += 1
        gaps[s, 0] = min(least[s, 0, 0], least[s, 1, 0])
        gaps[s, 1] = min(least[s, 0, 1] + least[s, 0, 2], least[s, 1, 1] + least[s, 1, 2])
        gaps[s, 2] = -least[s, 1, 1] - least[s, 0, 2]
        for side in range(2):
            for kind in range(3):
                if least[s, side, kind] == np.inf:
                    continue
                target = _target(least, gaps, tolerances, s, side, kind)
                for n in range(start, stop):
                    hopes[n] = bounds[n, side, kind] - (drift[s] if kind else 0.0)
                _mark(hopes, start, stop, target, split)
        start = stop
    return split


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
def _mark(hopes: Array, start: int, stop: int, target: float, split: Array) -> None:
    """Mark the patches whose hope is under `target`; if they overfill the beam, bisect for a lower one."""
    low, high = np.inf, target
    if stop - start > BEAM:
        for n in range(start, stop):
            low = min(low, hopes[n])
        for _ in range(30):
            count = 0
            for n in range(start, stop):
                count += hopes[n] < target
            if count <= BEAM and (target == high or count > BEAM // 2):
                break
            low, high = (target, high) if count <= BEAM else (low, target)
            target = (low + high) / 2
    room = BEAM
    for n in range(start, stop):
        if hopes[n] < target and room > 0:
            split[n], room = True, room - 1
