"""out += H x, with H = sum_Q A_Q^dagger V_Q A_Q, and the vector algebra of the eigensolver.

Vectors are flat real arrays (states, re | im, lanes). Each row of a table gathers its few amplitudes,
multiplies them by the small matrix V_Q and scatters the result to the same places.
"""

from typing import Any

import numpy as np
from numba import njit
from numba.extending import register_jitable

from chernforge.arrays import Array
from chernforge.manybody.table import pair_of, pair_place_of, place_of, term_of
from chernforge.simd import add_complex_product, following, load, prefetch, splat, store, weave, width

LANES = 8
STRIDE = 2 * LANES
_LANES_AHEAD = 16
_COMPLEX, _THREE, _FOUR, _REALS, _ROW = map(width, (2, 3, 4, LANES, STRIDE))
# Unsigned indices spare Numba its check for negative ones.
_ZERO, _ONE, _TWO, _STEP = np.array([0, 1, 2, LANES], dtype=np.uint64)


@njit(cache=True, nogil=True)
def apply_one(
    groups: Array,
    entries: Array,
    amplitudes: Array,
    columns: Array,
    x: Array,
    out: Array,
    tile: tuple[int, ...],
    tiles: tuple[int, ...],
    ahead: tuple[int, ...],
) -> None:
    """One Hamiltonian, with SIMD across pairs.

    columns is (blocks, tiles, pairs, weight codes, re | im, len(tile)): those of V times each amplitude.
    The tuples' lengths are compiled in. Amplitudes are fetched len(ahead) entries early.
    """
    size = len(tile)
    products = _aligned(2 * len(tiles) * size, x)
    zero, n, last = splat(amplitudes[0], tile), _ZERO, np.uint64(len(entries) - 1)
    for group in range(len(groups)):
        matrix, length = columns[groups[group, 0]], np.uint64(groups[group, 1])
        products[:] = 0
        behind = _ZERO
        for _ in range(groups[group, 2]):
            first, sums = n, (zero, zero)
            # The row before is scattered meanwhile, so that its loads overlap with this one's arithmetic.
            while True:
                if len(ahead):
                    _fetch(place_of(entries[min(n + np.uint64(len(ahead)), last)]), x, out)
                sums = _add_column(sums, entries[n], matrix[0], x, tile)
                _scatter_one(entries[n - behind], products, amplitudes, out)
                n = following(n, _ONE)
                if n == first + length:
                    break
            store(products, 0, weave(sums[0], sums[1]))
            behind = length
            if len(tiles) > 1:
                for part in range(1, np.int64(pair_of(entries[n - _ONE])) // size + 1):
                    m, sums = first, (zero, zero)
                    while m < n:
                        sums, m = _add_column(sums, entries[m], matrix[part], x, tile), following(m, _ONE)
                    store(products, 2 * part * size, weave(sums[0], sums[1]))
        m = n - length
        while m < n:
            _scatter_one(entries[m], products, amplitudes, out)
            m = following(m, _ONE)


@register_jitable(forceinline=True)
def _add_column(sums: Any, entry: int, columns: Array, x: Array, tile: Any) -> Any:
    at, column = place_of(entry), 2 * len(tile) * np.int64(term_of(entry))
    return add_complex_product(sums, columns, column, splat(x[at], tile), splat(x[at + _ONE], tile))


@register_jitable(forceinline=True)
def _scatter_one(entry: int, products: Array, amplitudes: Array, out: Array) -> None:
    at, amplitude = place_of(entry), splat(amplitudes[term_of(entry)], _COMPLEX)
    store(out, at, load(out, at, _COMPLEX) + load(products, pair_place_of(entry), _COMPLEX) * amplitude)


@njit(cache=True, nogil=True)
def apply_lanes(
    groups: Array, entries: Array, amplitudes: Array, matrices: Array, x: Array, out: Array
) -> None:
    """LANES Hamiltonians, with SIMD across them.

    matrices is (blocks, pairs, pairs, weight codes, re | im, LANES): V times each amplitude of its column.
    """
    first = _ZERO
    for group in range(len(groups)):
        matrix, length = matrices[groups[group, 0]], np.uint64(groups[group, 1])
        for _ in range(groups[group, 2]):
            row, n = (first, first + length), first
            while n < first + length:
                left = np.int64(first + length - n)
                if left % 3 and left > 3 and left != 5:
                    n = _add_outputs(entries, row, n, amplitudes, matrix, x, out, _FOUR)
                else:
                    n = _add_outputs(entries, row, n, amplitudes, matrix, x, out, _THREE)
            first += length


@register_jitable(forceinline=True)
def _add_outputs(
    entries: Array, row: Any, n: int, amplitudes: Array, matrix: Array, x: Array, out: Array, outputs: Any
) -> Any:
    """Those of len(outputs) entries from n on, which share their loads of x. Returns the next entry."""
    (m, stop), zero = row, splat(amplitudes[0], _REALS)
    if n + np.uint64(_LANES_AHEAD + len(outputs)) < len(entries):
        for ahead in range(len(outputs)):
            _fetch(_STEP * place_of(entries[n + np.uint64(_LANES_AHEAD + ahead)]), x, out)
    a, b, c = entries[n], _within(entries, n + _ONE, stop), _within(entries, n + _TWO, stop)
    d = entries[n + np.uint64(len(outputs) - 1)] if len(outputs) == 4 else _ZERO
    of_a = of_b = of_c = of_d = (zero, zero)
    while True:
        at, column = np.int64(_STEP * place_of(entries[m])), STRIDE * np.int64(term_of(entries[m]))
        re, im = load(x, at, _REALS), load(x, at + LANES, _REALS)
        of_a = add_complex_product(of_a, matrix[pair_of(a)], column, re, im)
        of_b = add_complex_product(of_b, matrix[pair_of(b)], column, re, im)
        of_c = add_complex_product(of_c, matrix[pair_of(c)], column, re, im)
        of_d = add_complex_product(of_d, matrix[pair_of(d)], column, re, im)
        m = following(m, _ONE)
        if m == stop:
            break
    _scatter_lanes(a, of_a, amplitudes, out)
    _scatter_lanes(b, of_b, amplitudes, out)
    _scatter_lanes(c, of_c, amplitudes, out)
    if len(outputs) == 4:  # Otherwise the compiler drops this sum.
        _scatter_lanes(d, of_d, amplitudes, out)
    return n + np.uint64(len(outputs))


@register_jitable(forceinline=True)
def _within(entries: Array, n: int, stop: int) -> int:
    """Entry n, or beyond the row the entry 0, whose amplitude is 0."""
    return entries[min(n, stop - _ONE)] * np.uint64(n < stop)


@register_jitable(forceinline=True)
def _scatter_lanes(entry: int, sums: Any, amplitudes: Array, out: Array) -> None:
    at, amplitude = np.int64(_STEP * place_of(entry)), splat(amplitudes[term_of(entry)], _REALS)
    store(out, at, load(out, at, _REALS) + sums[0] * amplitude)
    store(out, at + LANES, load(out, at + LANES, _REALS) + sums[1] * amplitude)


@register_jitable(forceinline=True)
def _fetch(at: int, x: Array, out: Array) -> None:
    prefetch(x, at)
    prefetch(out, at)


@register_jitable
def _aligned(size: int, like: Array) -> Array:
    spare = np.empty(size + STRIDE, dtype=like.dtype)
    return spare[-spare.ctypes.data % 64 // spare.itemsize :]


@njit(cache=True, nogil=True)
def combine(out: Array, a: Array, x: Array, b: Array, y: Array) -> None:
    """out = a x + b y, with real a and b for each lane."""
    factors = np.empty(2 * STRIDE, dtype=x.dtype)
    for n in range(STRIDE):
        factors[n], factors[STRIDE + n] = a[n % len(a)], b[n % len(b)]
    first, second = load(factors, 0, _ROW), load(factors, STRIDE, _ROW)
    for at in range(0, len(x), STRIDE):
        store(out, at, first * load(x, at, _ROW) + second * load(y, at, _ROW))


@njit(cache=True, nogil=True)
def dot(x: Array, y: Array, lanes: int) -> Array:
    """Re <x|y> for each lane. Short partial sums keep single precision from drifting."""
    totals, partial = np.zeros(lanes), np.zeros(2 * STRIDE, dtype=x.dtype)
    for start in range(0, len(x), 256 * STRIDE):
        sums = load(partial, STRIDE, _ROW)
        for at in range(start, min(start + 256 * STRIDE, len(x)), STRIDE):
            sums = sums + load(x, at, _ROW) * load(y, at, _ROW)
        store(partial, 0, sums)
        for n in range(STRIDE):
            totals[n % lanes] += partial[n]
    return totals
