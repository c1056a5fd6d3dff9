"""Small complex matrices of several patches at once, one in each SIMD lane.

A workspace is a flat array of slots, and a slot holds the real parts of all lanes, then the imaginary ones.
An n x n matrix takes n^2 slots from its `base`, by rows.
"""

from typing import Any

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline, inner
from chernforge.simd import copysign, largest, load, maximum, splat, sqrt, store, width

LANES = 8
SLOT = 2 * LANES
WIDTH = width(LANES)
MOST_SWEEPS = 30

Real = Any
Complex = tuple[Real, Real]


@inline
def deal(work: Array, slot: int, sample: Array, centre: Array, cursor: Array, patch: Array) -> bool:
    """Give each lane its next `patch`, with the centre in `slot`; False when none is left.

    `cursor` starts at zero and holds the range of one sample's patches and the step within it. Each lane
    walks through a run of that range, so that its patches are mostly neighbours. Spare lanes repeat one.
    """
    cursor[2] += 1
    if cursor[2] * LANES >= cursor[1] - cursor[0]:
        cursor[0], cursor[2] = cursor[1], 0
        while cursor[1] < len(sample) and sample[cursor[1]] == sample[cursor[0]]:
            cursor[1] += 1
    if cursor[0] == len(sample):
        return False
    run = (cursor[1] - cursor[0] + LANES - 1) // LANES
    for lane in range(LANES):
        patch[lane] = n = min(cursor[0] + lane * run + cursor[2], cursor[1] - 1)
        work[SLOT * slot + lane], work[SLOT * slot + LANES + lane] = centre[n, 0], centre[n, 1]
    return True


@njit(nogil=True)
def workspace(slots: int) -> Array:
    """A workspace whose slots start on cache lines."""
    room = np.zeros(SLOT * slots + 8)
    return room[-(np.int64(room.ctypes.data) // 8) % 8 :]


@inline
def constant(number: float) -> Real:
    return splat(number, WIDTH)


@inline
def get(work: Array, slot: int) -> Complex:
    return load(work, SLOT * slot, WIDTH), load(work, SLOT * slot + LANES, WIDTH)


@inline
def put(work: Array, slot: int, number: Complex) -> None:
    store(work, SLOT * slot, number[0])
    store(work, SLOT * slot + LANES, number[1])


@inline
def add_product(total: Complex, a: Complex, b: Complex) -> Complex:
    return total[0] + a[0] * b[0] - a[1] * b[1], total[1] + a[0] * b[1] + a[1] * b[0]


@inline
def add_conjugate_product(total: Complex, a: Complex, b: Complex) -> Complex:
    """total + conj(a) b"""
    return total[0] + a[0] * b[0] + a[1] * b[1], total[1] + a[0] * b[1] - a[1] * b[0]


@inline
def phase(turns: Real) -> Complex:
    """exp(2 pi i turns), as the square of a Taylor series at half the angle."""
    rounder = constant(1.5 * 2.0**52)
    angle = (turns - ((turns + rounder) - rounder)) * constant(3.141592653589793)
    one = cosine = sine = constant(1.0)
    for order in range(20, 0, -2):
        cosine = one - angle * angle * constant(1 / (order * (order - 1))) * cosine
        sine = one - angle * angle * constant(1 / (order * (order + 1))) * sine
    sine = sine * angle
    return cosine * cosine - sine * sine, (cosine + cosine) * sine


@inline
def set_identity(work: Array, matrix: int, n: int) -> None:
    for i in range(n):
        for j in range(n):
            put(work, matrix + i * n + j, (constant(1.0 * (i == j)), constant(0.0)))


@inner
def diagonalize(work: Array, matrix: int, vectors: int, n: int, cut: int, slack: float) -> None:
    """Jacobi's method on a Hermitian matrix, given in the basis of the rows of `vectors`, which turn along.

    The diagonal ends up ascending. With `slack`, it stops once the squared norm above the diagonal
    is that share of the squared gap at `cut`.

    """
    for _ in range(MOST_SWEEPS):
        for p in range(n):
            for q in range(p + 1, n):
                _rotate(work, matrix, vectors, n, p, q)
        excess = constant(-1e-25)
        for p in range(n):
            for q in range(p + 1, n):
                re, im = get(work, matrix + p * n + q)
                disorder = get(work, matrix + p * n + p)[0] - get(work, matrix + q * n + q)[0]
                excess = excess + re * re + im * im + disorder * maximum(disorder, constant(0.0))
        if slack:
            gap = get(work, matrix + cut * (n + 1))[0] - get(work, matrix + (cut - 1) * (n + 1))[0]
            excess = excess - constant(slack) * gap * gap
        if largest(excess) <= 0:
            break


@inline
def _rotate(work: Array, matrix: int, vectors: int, n: int, p: int, q: int) -> None:
    """Clear entry (p, q), leaving the lower level at p. Only the upper triangle is kept."""
    zero, half = constant(0.0), constant(0.5)
    first, second = get(work, matrix + p * n + p)[0], get(work, matrix + q * n + q)[0]
    re, im = get(work, matrix + p * n + q)
    re = re + copysign(constant(1e-60), re)
    coupling, mean, lead = re * re + im * im, (first + second) * half, (second - first) * half
    radius = sqrt(lead * lead + coupling)
    # radius + lead, without cancellation
    along = coupling / (radius + copysign(lead, half)) + maximum(lead + lead, zero)
    scale = constant(1.0) / sqrt(along * along + coupling)
    c, s, conjugate = along * scale, (re * scale, im * scale), (re * scale, zero - im * scale)
    put(work, matrix + p * n + p, (mean - radius, zero))
    put(work, matrix + q * n + q, (mean + radius, zero))
    put(work, matrix + p * n + q, (zero, zero))
    for k in range(q + 1, n):
        _mix(work, matrix + p * n + k, matrix + q * n + k, c, conjugate)
    for k in range(p + 1, q):
        a, b = get(work, matrix + p * n + k), get(work, matrix + k * n + q)
        put(
            work,
            matrix + p * n + k,
            add_conjugate_product((c * a[0], c * a[1]), b, (zero - s[0], zero - s[1])),
        )
        put(work, matrix + k * n + q, add_conjugate_product((c * b[0], c * b[1]), a, s))
    for k in range(p):
        _mix(work, matrix + k * n + p, matrix + k * n + q, c, s)
    for k in range(n):
        _mix(work, vectors + p * n + k, vectors + q * n + k, c, s)


@inline
def _mix(work: Array, first: int, second: int, c: Real, s: Complex) -> None:
    """(a, b) -> (c a - conj(s) b, s a + c b)"""
    a, b = get(work, first), get(work, second)
    put(work, first, (c * a[0] - s[0] * b[0] - s[1] * b[1], c * a[1] - s[0] * b[1] + s[1] * b[0]))
    put(work, second, add_product((c * b[0], c * b[1]), s, a))


@inner
def change_basis(work: Array, matrix: int, vectors: int, scratch: int, n: int, low: int, high: int) -> None:
    """From the transpose of a Hermitian M in `matrix`, put <i|M|j> in its upper triangle.

    Rows under `low` are left out from column `high` on.
    """
    for row in range(n):
        _overlaps(work, matrix + row * n, vectors, n, 0, n, scratch + row, n)
    for i in range(n):
        _overlaps(work, scratch + i * n, vectors, n, i, high if i < low else n, matrix + i * n, 1)


@inline
def _overlaps(
    work: Array, bra: int, kets: int, n: int, first: int, stop: int, target: int, stride: int
) -> None:
    """Put <bra|ket j> in slot `target + j stride`, for j from `first` to `stop`; two kets share each load."""
    zero = constant(0.0)
    for j in range(first, stop, 2):
        other = min(j + 1, stop - 1)
        one = two = (zero, zero)
        for k in range(n):
            entry = get(work, bra + k)
            one = add_conjugate_product(one, entry, get(work, kets + j * n + k))
            two = add_conjugate_product(two, entry, get(work, kets + other * n + k))
        put(work, target + j * stride, one)
        put(work, target + other * stride, two)


@inline
def top_bound(work: Array, matrix: int, n: int) -> Real:
    """A bound on the largest eigenvalue, tight if the diagonal dominates and ascends. Spoils the matrix.

    Cholesky's elimination of (bound - matrix) raises the bound whenever a pivot is smaller than its row.
    """
    bound = constant(-1e300)
    for j in range(n):
        bound = maximum(bound, get(work, matrix + j * n + j)[0])
    for j in range(n - 1):
        row, diagonal = constant(1e-200), get(work, matrix + j * n + j)[0]
        for k in range(j + 1, n):
            re, im = get(work, matrix + j * n + k)
            row = row + re * re + im * im
        pivot = maximum(bound - diagonal, sqrt(row))
        bound, inverse = diagonal + pivot, constant(1.0) / pivot
        for k in range(j + 1, n):
            re, im = get(work, matrix + j * n + k)
            factor = (re * inverse, im * inverse)
            for m in range(k, n):
                entry, above = get(work, matrix + k * n + m), get(work, matrix + j * n + m)
                put(work, matrix + k * n + m, add_conjugate_product(entry, factor, above))
    return maximum(bound, get(work, matrix + n * n - 1)[0]) if n else bound
