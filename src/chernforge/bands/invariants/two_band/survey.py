"""The survey of patches for two bands."""

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline
from chernforge.bands.invariants.lanes import LANES, Real, constant, deal, get, phase, put, workspace
from chernforge.simd import maximum, sqrt

Pauli = tuple[Real, Real, Real, Real]
"""d0 and d"""


@njit(cache=True, nogil=True)
def survey_two_bands(
    sample: Array,
    centre: Array,
    cells: Array,
    factors: Array,
    waves: Array,
    error: Array,
    cuts: Array,
    levels: Array,
    bounds: Array,
) -> None:
    """The exact levels of H = d0 + d.sigma and its bounds at two `cuts`; E is `error` times the identity.

    The diagonal blocks are d0 -+ n.d, with n the direction of d at the centre.
    """
    work, zero = workspace(6), constant(0.0)
    cursor, patch = np.zeros(3, np.int64), np.zeros(LANES, np.int64)
    while deal(work, 0, sample, centre, cursor, patch):
        s, (x, y) = sample[patch[0]], get(work, 0)
        middle = h = _pauli_term(waves, s, 0, constant(1.0), zero)
        g1 = g2 = g12 = (zero, zero, zero, zero)
        for r in range(1, len(cells)):
            cosine, sine = phase(x * constant(1.0 * cells[r, 0]) + y * constant(1.0 * cells[r, 1]))
            value, slope = (
                _pauli_term(waves, s, r, cosine, sine),
                _pauli_term(waves, s, r, zero - sine, cosine),
            )
            h, middle = _plus(h, 1.0, value), _plus(middle, 1 + factors[4, r].real, value)
            g1, g2 = _plus(g1, factors[1, r].imag, slope), _plus(g2, factors[2, r].imag, slope)
            g12 = _plus(g12, factors[3, r].real, value)
        e, length = constant(error[s]), sqrt(_along(h, h))
        inverse = constant(1.0) / (length + constant(1e-100))
        overlap = below = above = top = bottom = constant(-np.inf)
        for corner in range(4):
            east, north = 2.0 * (corner & 1) - 1, (corner & 2) - 1.0
            point = _plus(_plus(_plus(middle, east, g1), north, g2), east * north, g12)
            inner, outer = e - _along(point, h) * inverse, e + sqrt(_along(point, point))
            overlap = maximum(overlap, inner + inner)
            below, above = maximum(below, inner + point[0]), maximum(above, inner - point[0])
            top, bottom = maximum(top, outer + point[0]), maximum(bottom, outer - point[0])
        # After the levels, the three bounds at each of the cuts 0, 1 and 2.
        nothing = constant(np.inf)
        put(work, 0, (h[0] - length, h[0] + length))
        put(work, 1, (nothing, nothing))
        put(work, 2, (zero - bottom, zero - overlap))
        put(work, 3, (zero - below, zero - above))
        put(work, 4, (nothing, zero - top))
        put(work, 5, (nothing, nothing))
        for lane in range(LANES):
            levels[patch[lane], 0], levels[patch[lane], 1] = work[lane], work[LANES + lane]
            for column in range(2):
                for kind in range(3):
                    bounds[patch[lane], column, kind] = work[(2 + 3 * cuts[column] + kind) * LANES + lane]


@inline
def _pauli_term(waves: Array, s: int, r: int, cosine: Real, sine: Real) -> Pauli:
    return (
        cosine * constant(waves[s, r, 0, 0]) + sine * constant(waves[s, r, 1, 0]),
        cosine * constant(waves[s, r, 0, 1]) + sine * constant(waves[s, r, 1, 1]),
        cosine * constant(waves[s, r, 0, 2]) + sine * constant(waves[s, r, 1, 2]),
        cosine * constant(waves[s, r, 0, 3]) + sine * constant(waves[s, r, 1, 3]),
    )


@inline
def _plus(a: Pauli, factor: float, b: Pauli) -> Pauli:
    f = constant(factor)
    return a[0] + f * b[0], a[1] + f * b[1], a[2] + f * b[2], a[3] + f * b[3]


@inline
def _along(a: Pauli, b: Pauli) -> Real:
    return a[1] * b[1] + a[2] * b[2] + a[3] * b[3]
