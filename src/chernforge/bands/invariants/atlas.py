"""A cover of the zone by patches on each of which a gap is proved open."""

from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.invariants.harmonics import Family, Harmonics
from chernforge.bands.invariants.outcomes import Outcome
from chernforge.bands.invariants.patches import Patches, Surveyor, first_mesh
from chernforge.bands.invariants.touching import bands_touch

BATCH_BYTES = 2**29
"""The patches of one batch stay under this even if every sample spends its whole budget."""
MOST_FRAME_BYTES = 2**30
"""No single sample may keep more, whatever its budget."""
DEEPEST = 36
HUNT_EVERY = 7
CROWDED = 2000
"""A touching is hunted every few levels, and when this many patches are open, as along a nodal line."""
ROUNDING = 1e-13
"""Times the orbitals and the summed |entries| of H (1 if H = 0): far more than rounding can move a bound."""


@dataclass(frozen=True, eq=False)
class Atlas:
    """A quadtree of patches for each sample; the first nodes are the roots.

    Throughout a leaf, the bands on one side of the cut stay within 45 degrees of the leaf's frame (the
    tan 2 theta theorem of Davis and Kahan). Only samples whose outcome is PROVED have a complete tree.
    """

    children: Array
    """(nodes,): the first of a node's four quarters, or -1 for a leaf."""
    frames: Array
    """(nodes, states, orbitals)"""
    outcome: Array


def batches(family: Family, count: int, budget: int) -> list[slice]:
    step = max(1, BATCH_BYTES // ((8 * family.orbitals**2 + 100) * budget))
    return [slice(start, start + step) for start in range(0, count, step)]


def proof_mesh(family: Family) -> tuple[int, int]:
    """The first mesh, finer for more orbitals since their gaps are smaller, until patches become dear."""
    side = min(max(2 * family.orbitals, 6), 16) if family.orbitals <= 16 else 8
    return first_mesh(family.reach, side)


def smaller_side(cut: int, orbitals: int) -> range:
    """The bands below the cut or those above it, whichever are fewer. Either set fixes the invariants."""
    return range(cut) if 2 * cut <= orbitals else range(cut, orbitals)


def cover(
    harmonics: Harmonics, cut: int, patches: Patches, budget: int, swing: Harmonics | None = None
) -> Atlas:
    """Split `patches` until the gap at `cut` is proved on each, at most `budget` of them for one sample.

    With a `swing`, the proof holds for all Hamiltonians between H - swing and H + swing.
    """
    count, states = len(harmonics), smaller_side(cut, harmonics.orbitals)
    margin = ROUNDING * harmonics.orbitals * np.maximum(np.abs(harmonics.matrices).sum(axis=(1, 2, 3)), 1)
    budget = min(budget, MOST_FRAME_BYTES // (16 * len(states) * harmonics.orbitals))
    outcome = np.full(count, Outcome.PROVED, dtype=np.int8)
    spent = np.bincount(patches.sample, minlength=count)
    # Only the pages that are written take up memory.
    frames = np.empty((len(patches) + count * budget, len(states), harmonics.orbitals), dtype=complex)
    children, nodes = [], 0
    survey = Surveyor(harmonics, (cut,), states, swing)
    for depth in range(1, DEEPEST + 1):
        found = survey(patches, frames[nodes : nodes + len(patches)])
        settled = found.bounds[:, 0, 0] > margin[patches.sample]
        wanted = 4 * np.bincount(patches.sample[~settled], minlength=count)
        spent += wanted
        outcome[(wanted > 0) & (spent > budget)] = Outcome.OVER_BUDGET
        if depth == DEEPEST:
            outcome[wanted > 0] = Outcome.UNRESOLVED
        if swing is not None and wanted.any():
            samples, centres = _least(patches, found.bounds[:, 0, 0], wanted > 0)
            points = Patches(samples, centres, np.zeros(2))
            outcome[samples[survey(points).bounds[:, 0, 0] <= 0]] = Outcome.FRAGILE
        suspect = (wanted > 0) & (
            (outcome != Outcome.PROVED) | (depth % HUNT_EVERY == 0) | (wanted > CROWDED)
        )
        if suspect.any():
            gaps = np.where(settled, np.inf, found.levels[:, cut] - found.levels[:, cut - 1])
            samples, centres = _least(patches, gaps, suspect)
            outcome[samples[bands_touch(harmonics[samples], cut, centres)]] = Outcome.TOUCHING
        split = ~settled & (outcome[patches.sample] == Outcome.PROVED)
        nodes += len(patches)
        children.append(np.where(split, nodes + 4 * (np.cumsum(split) - 1), -1))
        if not len(patches := patches.quarters(split)):
            break
    return Atlas(np.concatenate(children), frames[:nodes], outcome)


def _least(patches: Patches, gaps: Array, chosen: Array) -> tuple[Array, Array]:
    """The samples that the mask `chosen` marks, and for each the centre of its patch with the least gap."""
    theirs = np.flatnonzero(chosen[patches.sample])
    theirs = theirs[np.lexsort((gaps[theirs], patches.sample[theirs]))]
    samples, first = np.unique(patches.sample[theirs], return_index=True)
    return samples, patches.centre[theirs[first]]
