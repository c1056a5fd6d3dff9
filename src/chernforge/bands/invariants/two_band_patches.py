"""The survey of patches for two bands, which needs no eigenvectors."""

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline
from chernforge.bands.invariants.lanes import LANES, Real, constant, get, load_centres, phase, put, workspace
from chernforge.simd import copysign, maximum, sqrt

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
    work, zero, start = workspace(6), constant(0.0), 0
    while start < len(sample):
        count, s = load_centres(work, 0, sample, centre, start), sample[start]
        x, y = get(work, 0)
        h = g1 = g2 = sag = (zero, zero, zero, zero)
        for r in range(len(cells)):
            wave = (
                phase(x * constant(1.0 * cells[r, 0]) + y * constant(1.0 * cells[r, 1]))
                if r
                else (constant(1.0), zero)
            )
            value = _pauli_term(waves, s, r, wave[0], wave[1])
            slope = _pauli_term(waves, s, r, zero - wave[1], wave[0])
            h, sag = _plus(h, 1.0, value), _plus(sag, factors[3, r].real, value)
            g1, g2 = _plus(g1, factors[1, r].imag, slope), _plus(g2, factors[2, r].imag, slope)
        length = sqrt(_along(h, h))
        inverse, e = constant(1.0) / (length + constant(1e-100)), constant(error[s])
        d1, d2, d = _along(g1, h) * inverse, _along(g2, h) * inverse, length + _along(sag, h) * inverse
        mean, half_gap = h[0] + sag[0], d - _spread(d1, d2) - e
        # The outer edges are bounded through the largest |d|, which is in a corner.
        middle = _plus(h, 1.0, sag)
        top = bottom = constant(-np.inf)
        for corner in range(4):
            point = _plus(_plus(middle, 2.0 * (corner & 1) - 1, g1), (corner & 2) - 1.0, g2)
            outer = sqrt(_along(point, point)) + e
            top, bottom = maximum(top, outer + point[0]), maximum(bottom, outer - point[0])
        below = d - mean - _spread(g1[0] - d1, g2[0] - d2) - e
        above = d + mean - _spread(g1[0] + d1, g2[0] + d2) - e
        # After the levels, the three bounds at each of the cuts 0, 1 and 2.
        nothing = constant(np.inf)
        put(work, 0, (h[0] - length, h[0] + length))
        put(work, 1, (nothing, nothing))
        put(work, 2, (zero - bottom, half_gap + half_gap))
        put(work, 3, (below, above))
        put(work, 4, (nothing, zero - top))
        put(work, 5, (nothing, nothing))
        for lane in range(count):
            levels[start + lane, 0], levels[start + lane, 1] = work[lane], work[LANES + lane]
            for column in range(2):
                for kind in range(3):
                    bounds[start + lane, column, kind] = work[(2 + 3 * cuts[column] + kind) * LANES + lane]
        start += count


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


@inline
def _spread(first: Real, second: Real) -> Real:
    return copysign(first, constant(1.0)) + copysign(second, constant(1.0))
