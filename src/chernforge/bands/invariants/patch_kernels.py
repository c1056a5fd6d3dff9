"""The kernels of `patches.Surveyor`. A workspace holds the terms, the eigenvectors and a scratch matrix."""

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline, inner
from chernforge.bands.invariants.lanes import (
    LANES,
    SLOT,
    Real,
    add_product,
    change_basis,
    constant,
    deal,
    diagonalize,
    get,
    phase,
    put,
    set_identity,
    top_bound,
    workspace,
)
from chernforge.simd import maximum, store

FRESH_START = 32
"""A patch starts from its neighbour's eigenvectors, but not for so long that rounding builds up."""
PROOF_SLACK = 0.15
"""A proof holds for any frame, so H0 is diagonalized only so far that the rest cannot close the gap."""


@njit(cache=True, nogil=True)
def survey_small(
    sample: Array,
    centre: Array,
    cells: Array,
    factors: Array,
    waves: Array,
    envelope: Array,
    corners: Array,
    cuts: Array,
    first_state: int,
    levels: Array,
    bounds: Array,
    frames: Array,
) -> None:
    """Survey patches of small matrices from start to end, `LANES` patches of one sample at a time."""
    n, terms = levels.shape[1], corners.shape[1]
    vectors, scratch, spare = terms * n * n, (terms + 1) * n * n, (terms + 2) * n * n
    work = workspace(spare + 1 + len(factors) * len(cells))
    cursor, patch = np.zeros(3, np.int64), np.zeros(LANES, np.int64)
    while deal(work, spare, sample, centre, cursor, patch):
        _sum_series(work, spare, cells, factors, waves, envelope, sample[patch[0]])
        if cursor[2] % FRESH_START == 0:
            set_identity(work, vectors, n)
        change_basis(work, 0, vectors, scratch, n, 0, n)
        diagonalize(work, 0, vectors, n, cuts[0], PROOF_SLACK if frames.shape[1] else 0.0)
        for term in range(1, terms):
            change_basis(work, term * n * n, vectors, scratch, n, cuts[0], cuts[-1])
        _bound(work, n, corners, cuts, bounds, patch)
        for lane in range(LANES):
            for i in range(n):
                levels[patch[lane], i] = work[SLOT * i * (n + 1) + lane]
            for state in range(frames.shape[1]):
                for i in range(n):
                    at = SLOT * (vectors + (first_state + state) * n + i) + lane
                    frames[patch[lane], state, i] = complex(work[at], work[at + LANES])


@njit(cache=True, nogil=True)
def bound_large(levels: Array, others: Array, corners: Array, cuts: Array, bounds: Array) -> None:
    """Bound patches from the `levels` of H0 and the `others` of their terms, (terms, patches, n, n)."""
    count, n = levels.shape
    work = workspace((len(others) + 3) * n * n + 1)
    for start in range(0, count, LANES):
        patch = np.arange(start, min(start + LANES, count))
        for i in range(n):
            for lane in range(len(patch)):
                work[SLOT * i * (n + 1) + lane] = levels[start + lane, i]
            for term in range(len(others)):
                for j in range(i, cuts[-1] if i < cuts[0] else n):
                    at = SLOT * (((term + 1) * n + i) * n + j)
                    for lane in range(len(patch)):
                        entry = others[term, start + lane, i, j]
                        work[at + lane], work[at + LANES + lane] = entry.real, entry.imag
        _bound(work, n, corners, cuts, bounds, patch)


@inline
def _sum_series(
    work: Array, spare: int, cells: Array, factors: Array, waves: Array, envelope: Array, sample: int
) -> None:
    """Fill the terms' transposes at the momenta in slot `spare`; the slots after it take the weights."""
    n, zero, (x, y) = envelope.shape[1], constant(0.0), get(work, spare)
    for r in range(len(cells)):
        wave = phase(x * constant(1.0 * cells[r, 0]) + y * constant(1.0 * cells[r, 1]))
        for term in range(len(factors)):
            factor = (constant(factors[term, r].real), constant(factors[term, r].imag))
            put(work, spare + 1 + term * len(cells) + r, add_product((zero, zero), factor, wave))
    for i in range(n):
        for j in range(i, n):
            for term in range(len(factors) + 1):
                if term == len(factors):
                    re, im = constant(envelope[sample, i, j].real), constant(envelope[sample, i, j].imag)
                else:
                    re = im = zero
                    # R = 0 has no slope.
                    for r in range(1 if term else 0, len(cells)):
                        cosine, sine = get(work, spare + 1 + term * len(cells) + r)
                        even, odd = waves[sample, r, 0, i, j], waves[sample, r, 1, i, j]
                        re = re + cosine * constant(even.real) + sine * constant(odd.real)
                        im = im + cosine * constant(even.imag) + sine * constant(odd.imag)
                put(work, (term * n + i) * n + j, (re, zero - im))
                put(work, (term * n + j) * n + i, (re, im))


@inner
def _bound(work: Array, n: int, corners: Array, cuts: Array, bounds: Array, patch: Array) -> None:
    """Fill `bounds` with the worst over the corners of minus the gap, the ceiling and minus the floor."""
    for column in range(len(cuts)):
        overlap = below = above = constant(-np.inf)
        for corner in range(len(corners)):
            lower = _block_top(work, n, corners, corner, cuts[column], 1.0)
            upper = _block_top(work, n, corners, corner, n - cuts[column], -1.0)
            overlap, below, above = (
                maximum(overlap, lower + upper),
                maximum(below, lower),
                maximum(above, upper),
            )
        at = (corners.shape[1] + 1) * n * n
        put(work, at, (overlap, below))
        store(work, SLOT * (at + 1), above)
        for lane in range(len(patch)):
            for kind in range(3):
                bounds[patch[lane], column, kind] = -work[SLOT * at + kind * LANES + lane]


@inline
def _block_top(work: Array, n: int, corners: Array, corner: int, size: int, sign: float) -> Real:
    """The top of the block of the first `size` states, or for a negative `sign` of minus the last ones."""
    terms = corners.shape[1]
    block = (terms + 1) * n * n
    for i in range(size):
        for j in range(i, size):
            at = i * n + j if sign > 0 else (n - 1 - j) * n + n - 1 - i
            re, im = get(work, (terms - 1) * n * n + at)
            for term in range(terms - 1):
                weight, entry = constant(sign * corners[corner, term]), get(work, term * n * n + at)
                re, im = re + weight * entry[0], im + weight * entry[1]
            put(work, block + i * size + j, (re, im))
    return top_bound(work, block, size)
