"""The Z2 invariant of Kane and Mele, from a proof over half of the zone.

Z2 counts, modulo 2, by how many turns the Berry flux through half the zone differs from the Berry phases
along its two edges, in a gauge where the frame at -k is the time reverse of that at k (Fu and Kane). Where
time reversal is only approximate, the gap is also proved open all the way from H to its symmetric part.
"""

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.invariants.atlas import Atlas, batches, cover, proof_mesh, smaller_side
from chernforge.bands.invariants.flux import face_flux, faces_of, overlap, triangle_flux
from chernforge.bands.invariants.harmonics import Family, Harmonics
from chernforge.bands.invariants.outcomes import Outcome
from chernforge.bands.invariants.patches import Patches
from chernforge.bands.invariants.time_reversal import (
    EXACT,
    INVARIANT_MOMENTA,
    MOST_BROKEN,
    even_and_odd,
    find_time_reversal,
)


def z2_invariants(
    family: Family, coefficients: Array, occupied: int, budget: int
) -> tuple[Array, Array, Array]:
    """Z2, the `Outcome` and the error of time reversal for each row of finite `coefficients`."""
    count = len(coefficients)
    z2, outcome, error = np.zeros(count, np.int64), np.zeros(count, np.int8), np.empty(count)
    mesh = proof_mesh(family)
    for batch in batches(family, count, budget):
        harmonics = family.harmonics(coefficients[batch])
        operators, error[batch] = find_time_reversal(harmonics)
        even, odd = even_and_odd(harmonics, operators)
        exact, magnetic = error[batch] <= EXACT, error[batch] > MOST_BROKEN
        outcome[batch][magnetic] = Outcome.MAGNETIC
        for chosen, swing in ((exact, None), (~exact & ~magnetic, odd[~exact & ~magnetic])):
            if occupied < family.orbitals and chosen.any():
                half = Patches.covering(chosen.sum(), mesh, rows=mesh[1] // 2)
                atlas = cover(even[chosen], occupied, half, budget, swing)
                z2[batch][chosen] = _parity(atlas, even[chosen], operators[chosen], occupied, mesh)
                outcome[batch][chosen] = atlas.outcome
    return z2, outcome, error


def _parity(atlas: Atlas, even: Harmonics, operators: Array, cut: int, mesh: tuple[int, int]) -> Array:
    parity, proved = np.zeros(len(even), np.int64), atlas.outcome == Outcome.PROVED
    if not proved.any():
        return parity
    sample, faces, (x, y), frames = _faces_of_half_zone(atlas, operators, mesh)
    side = (y == 0).astype(int) - (y == 0.5)
    # On each edge, a path of frames runs through k1 in [0, 1/2], and its time reverse through the rest.
    on_path, inside = (side != 0) & (x > 0) & (x < 0.5), (side == 0) | (x > 0.5)
    turns = np.zeros(len(faces))
    turns[inside] = face_flux(frames, faces[inside])
    turns[on_path] = -2 * _link_phase(frames[faces[on_path, 2]], frames[faces[on_path, 3]])

    ends = np.flatnonzero(~inside & ~on_path)
    which = np.rint(2 * x[ends] + 4 * y[ends]).astype(int)
    kramers = _kramers_frames(even, operators, cut)[sample[ends], which]
    around = np.concatenate([*frames[faces[ends].T], kramers])
    (sw, se, nw, ne, middle), at_start = np.arange(len(around)).reshape(5, -1), x[ends] == 0
    beside = np.where(at_start, (nw, sw), (se, ne))
    link = np.where(at_start, (middle, ne), (nw, middle))
    turns[ends] = triangle_flux(around, middle, ne, nw) + triangle_flux(around, middle, *beside)
    turns[ends] -= 2 * _link_phase(*around[link])

    total = np.bincount(sample, np.where(side < 0, -turns, turns), len(even))
    return np.rint(total / (2 * np.pi)).astype(np.int64) % 2


def _faces_of_half_zone(
    atlas: Atlas, operators: Array, mesh: tuple[int, int]
) -> tuple[Array, Array, Array, Array]:
    """Samples, frame numbers and momenta (2, faces) of the faces with k2 in [0, 1/2], and the frames.

    The other half of the zone is the time reverse of the atlas: its nodes in reverse order.
    """
    nodes = len(atlas.children)
    mirrored = np.where(atlas.children < 0, -1, 2 * nodes - 4 - atlas.children)
    proved = np.flatnonzero(atlas.outcome == Outcome.PROVED)
    roots = np.arange(len(operators) * mesh[0] * mesh[1] // 2).reshape(len(operators), -1, mesh[0])[proved]
    roots = np.concatenate([roots, 2 * nodes - 1 - roots[:, ::-1, ::-1]], axis=1)
    sample, faces, places = faces_of(np.concatenate([atlas.children, mirrored[::-1]]), roots)
    kept = places[:, 1] <= mesh[1] / 2
    sample, faces = proved[sample[kept]], faces[kept]
    face, corner = np.nonzero(faces >= nodes)
    reversed_ = atlas.frames[2 * nodes - 1 - faces[face, corner]].conj() @ operators[sample[face]].swapaxes(
        1, 2
    )
    faces[face, corner] = nodes + np.arange(len(face))
    return sample, faces, (places[kept] / mesh).T, np.concatenate([atlas.frames, reversed_])


def _kramers_frames(even: Harmonics, operators: Array, cut: int) -> Array:
    """Frames (u, T u, v, T v, ...) at the invariant momenta. Any two at one momentum have overlap det = 1."""
    states = smaller_side(cut, even.orbitals)
    vectors = np.linalg.eigh(even.series(even.phases(INVARIANT_MOMENTA)))[1]
    remaining, pairs = vectors[..., states].swapaxes(-1, -2), []
    for _ in range(len(states) // 2):
        norms = np.linalg.norm(remaining, axis=-1, keepdims=True)
        longest = np.take_along_axis(remaining, norms.argmax(axis=-2, keepdims=True), axis=-2)
        state = longest / norms.max(axis=-2, keepdims=True)
        pairs.append(np.concatenate([state, state.conj() @ operators[:, None].swapaxes(-1, -2)], axis=-2))
        remaining = remaining - overlap(remaining, pairs[-1]).conj() @ pairs[-1]
    return np.concatenate(pairs, axis=-2)


def _link_phase(start: Array, end: Array) -> Array:
    return np.angle(np.linalg.det(overlap(start, end)))
