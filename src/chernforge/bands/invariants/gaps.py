"""Gaps and bandwidths, by branch and bound over patches of the zone."""

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline
from chernforge.bands.invariants.harmonics import Family, Harmonics
from chernforge.bands.invariants.patches import Patches, Survey, Surveyor, first_mesh
from chernforge.bands.invariants.touching import bands_touch, touching_gap

GAP_NAMES = ("direct_gap", "indirect_gap", "bandwidth")
SIGN_ONLY = 1.0
"""The tolerance with which only the sign of the indirect gap is settled."""
DEEPEST = 36
BEAM = 256
"""Beyond this many, only the best patches are split for one extremum: on a flat band they all tie."""
NARROW = 1e-3
"""A direct gap under this share of the largest hopping may be a touching."""
RESOLUTION = 1e-10
"""The least error sought, in units of the largest hopping."""


def band_gaps(family: Family, coefficients: Array, bands: range, tolerances: tuple[float, ...]) -> Array:
    """The direct gap, indirect gap and width of `bands`, (samples, 3), each to its relative tolerance.

    A quantity with an infinite tolerance means nothing. The gaps are infinite if there are no other bands.
    """
    cuts = (bands.start, bands.stop)
    if tolerances[2] == np.inf and (inner := [cut for cut in cuts if 0 < cut < family.orbitals]):
        # The ends of the spectrum bear only on the width, and their bounds cost the most.
        cuts = (inner[0], inner[-1])
    gaps = np.empty((len(coefficients), 3))
    mesh = first_mesh(family.reach, 4 * int(np.clip(family.reach.max(), 1, 8)))
    step = max(1, 2**19 // (family.entries * mesh[0] * mesh[1]))
    for start in range(0, len(coefficients), step):
        harmonics = family.harmonics(coefficients[start : start + step])
        patches = Patches.covering(len(harmonics), mesh)
        gaps[start : start + step] = _refine(harmonics, patches, cuts, np.array(tolerances))
    return gaps


def _refine(harmonics: Harmonics, patches: Patches, cuts: tuple[int, int], tolerances: Array) -> Array:
    count = len(harmonics)
    least, narrowest, gaps = np.full((count, 2, 3), np.inf), np.zeros((count, 2, 2)), np.empty((count, 3))
    survey = Surveyor(harmonics, cuts)
    for _ in range(DEEPEST):
        found = survey(patches)
        _record(patches.sample, patches.centre, found.levels, cuts, least, narrowest)
        gaps[:, 0] = least[:, :, 0].min(axis=1)
        gaps[:, 1] = (least[:, :, 1] + least[:, :, 2]).min(axis=1)
        gaps[:, 2] = -least[:, 1, 1] - least[:, 0, 2]
        scratch, split = np.empty(len(patches)), np.zeros(len(patches), dtype=bool)
        _choose(patches.sample, found, cuts, tolerances, least, gaps, scratch, split)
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


@njit(cache=True, nogil=True, _nrt=False)
def _choose(
    sample: Array,
    found: Survey,
    cuts: tuple[int, int],
    tolerances: Array,
    least: Array,
    gaps: Array,
    scores: Array,
    split: Array,
) -> None:
    """Mark in `split` the patches that may change a gap by more than its tolerance."""
    levels, bounds, drift, _ = found
    start = stop = 0
    while start < len(sample):
        s = sample[start]
        while stop < len(sample) and sample[stop] == s:
            stop += 1
        # A band that is flat to rounding on a fine mesh has no extremum to find.
        is_flat = gaps[s, 2] <= RESOLUTION and stop - start > BEAM
        width_slack = np.inf if is_flat else tolerances[2] * max(gaps[s, 2], RESOLUTION) / 2
        for side, cut in enumerate(cuts):
            slacks = (np.inf, np.inf)
            if 0 < cut < levels.shape[1]:
                slacks = _indirect_slacks(
                    least[s, side], bounds[start:stop, side], drift[s], gaps[s, 1], tolerances[1]
                )
            for kind in range(3):
                # The value that a patch must be able to undercut to be worth splitting.
                if kind == 0:
                    target = _direct_target(gaps[s, 0], tolerances[0])
                else:
                    slack = min(slacks[kind - 1], width_slack if kind + side == 2 else np.inf)
                    target = least[s, side, kind] - slack - RESOLUTION + drift[s]
                if least[s, side, kind] < np.inf and target > -np.inf:
                    hopes = bounds[start:stop, side, kind]
                    _mark(hopes, target, levels[start:stop], cut, kind, scores, split[start:stop])
        start = stop


@inline
def _mark(
    hopes: Array, target: float, levels: Array, cut: int, kind: int, scores: Array, split: Array
) -> None:
    """Mark the patches with hopes under `target`; if they are too many, the best by hope and by value."""
    hopeful = 0
    for n in range(len(hopes) if len(hopes) > BEAM else 0):
        hopeful += hopes[n] < target
    if hopeful <= BEAM:
        for n in range(len(hopes)):
            split[n] |= hopes[n] < target
        return
    for by_hope in (True, False):
        for n in range(len(hopes)):
            score = hopes[n] if by_hope else _values(levels, n, cut)[kind]
            scores[n] = score if hopes[n] < target else np.inf
        _mark_least(scores, split)


@inline
def _values(levels: Array, patch: int, cut: int) -> tuple[float, float, float]:
    """The three things to minimise at a cut: the direct gap, minus the band below, and the band above."""
    below = levels[patch, cut - 1] if cut > 0 else -np.inf
    above = levels[patch, cut] if cut < levels.shape[1] else np.inf
    return above - below, -below, above


@inline
def _indirect_slacks(
    least: Array, bounds: Array, drift: float, gap: float, tolerance: float
) -> tuple[float, float]:
    """The errors allowed in the band edges below and above a cut, given the `bounds` of the open patches.

    A patch that is dropped stays dropped, so they derive from a size that the gap cannot fall under.
    """
    below, above = least[1], least[2]
    for n in range(len(bounds)):
        below, above = min(below, bounds[n, 1] - drift), min(above, bounds[n, 2] - drift)
    if below + above >= gap or (tolerance >= SIGN_ONLY and max(below + above, -gap) > 0):
        return np.inf, np.inf
    if tolerance >= SIGN_ONLY:
        return max(least[1] + above, 0.0), max(least[2] + below, 0.0)
    share = tolerance * max(below + above, -gap, 0.0) / 2
    return share, share


@inline
def _direct_target(gap: float, tolerance: float) -> float:
    target = gap - tolerance * max(gap, RESOLUTION) - RESOLUTION
    return target if target > 0 else -np.inf


@inline
def _mark_least(scores: Array, split: Array) -> None:
    """Mark about BEAM patches with the least finite scores, found by bisection."""
    low, high = np.inf, -np.inf
    for n in range(len(split)):
        if scores[n] < np.inf:
            low, high = min(low, scores[n]), max(high, scores[n])
    for _ in range(20):
        middle, count = (low + high) / 2, 0
        for n in range(len(split)):
            count += scores[n] <= middle
        low, high = (middle, high) if count < BEAM else (low, middle)
    room = BEAM
    for limit in (low, high):
        for n in range(len(split)):
            if scores[n] <= limit and room > 0:
                split[n], scores[n], room = True, np.inf, room - 1
