"""The Chern number of the lower band is the degree of d, a signed count of ray crossings.

A cell of the zone is settled when d at its four corners clears a plane through the origin by more than the
error of bilinear interpolation, for then d stays on that side throughout. Other cells are quartered. The
settled cells, with a sliver triangle for each bisected edge, form a closed surface of the same degree as d.
"""

import numpy as np
from numba import njit
from numba.cpython.unsafe.numbers import trailing_zeros

from chernforge.arrays import Array
from chernforge.bands.invariants.compiled import inline
from chernforge.bands.invariants.harmonics import Family
from chernforge.bands.invariants.lanes import LANES
from chernforge.bands.invariants.two_band.cells import (
    DEEPEST_STACK,
    FINEST,
    ROUNDING,
    Stack,
    Tally,
    quarter,
    settle,
    unit_circle,
)
from chernforge.bands.invariants.two_band.first_mesh import (
    SINGLE_ROUNDING,
    Mesh,
    Waves,
    empty_mesh,
    fill_mesh,
    mesh_waves,
    settle_mesh,
)
from chernforge.bands.invariants.two_band.points import Point
from chernforge.bands.invariants.two_band.series import series_of

MOST_SPLITS = 3000
BLOCK = 2**13
"""How many harmonics, of all samples together, are held at once."""


def degrees(family: Family, coefficients: Array) -> tuple[Array, Array, Array]:
    """The degree of d for each sample, whether it is proved, and if not where the proof got stuck."""
    count, step = len(coefficients), LANES * max(1, BLOCK // (LANES * len(family.cells)))
    degree, proved, stuck = np.empty(count, np.int64), np.empty(count, np.bool_), np.zeros((count, 2))
    columns, mesh = np.ascontiguousarray(coefficients.T), empty_mesh(family)
    most = mesh.settled[..., 0].size + DEEPEST_STACK
    stack = np.empty((most, 4, 3)), np.empty((most, 3), np.int64)
    tables = family.cells, mesh_waves(family), unit_circle()
    for start in range(0, count, step):
        part = slice(start, start + step)
        series, error = series_of(family, columns, range(count)[part])
        _prove(series, error, *tables, mesh, stack, degree[part], proved[part], stuck[part])
    return degree, proved, stuck / FINEST


@njit(cache=True, nogil=True, _nrt=False)
def _prove(
    series: Array,
    error: Array,
    cells: Array,
    waves: Waves,
    circle: Array,
    mesh: Mesh,
    stack: Stack,
    degree: Array,
    proved: Array,
    stuck: Array,
) -> None:
    width, height = FINEST // len(waves.along), FINEST // len(waves.across)
    coarse, places = SINGLE_ROUNDING * (len(cells) + 8), stack[1]
    for sample in range(len(degree)):
        group, lane = sample // LANES, sample % LANES
        if lane == 0:
            _round(series, error, group, 2 * coarse, mesh)
            fill_mesh(mesh, waves)
            settle_mesh(mesh)
        terms, first_error = series[group, :, :, lane], error[group, lane]
        tally = _settle_rest(mesh, lane, width, height, first_error + coarse, stack)
        for _ in range(MOST_SPLITS):
            if tally[2] == 0:
                break
            x, y, depth = places[tally[2] - 1, 0], places[tally[2] - 1, 1], places[tally[2] - 1, 2] + 1
            dx, dy = width >> depth, height >> depth
            stuck[sample, 0], stuck[sample, 1] = x + dx, y + dy
            if dx == 0 or dy == 0:
                break
            touches_mesh = (x + 2 * dx) & (width - 1) <= 2 * dx and (y + 2 * dy) & (height - 1) <= 2 * dy
            finer = first_error / (1 << 2 * depth) + (coarse if touches_mesh else ROUNDING)
            tally = quarter(terms, cells, circle, (x, y, depth), dx, dy, finer, stack, tally)
        # The opposite ray must give the same degree, which it would not after a tie in rounding.
        degree[sample], proved[sample] = tally[0], tally[2] == 0 and tally[0] == -tally[1]


@inline
def _round(series: Array, error: Array, group: int, rounding: float, mesh: Mesh) -> None:
    for r in range(series.shape[1]):
        for n in range(6):
            for lane in range(LANES):
                mesh.terms[r, n, lane] = series[group, r, n, lane]
    for lane in range(LANES):
        mesh.bound[lane] = error[group, lane] + rounding


@inline
def _settle_rest(mesh: Mesh, lane: int, width: int, height: int, error: float, stack: Stack) -> Tally:
    """One sample's tally on the first mesh, with a second try at each cell that is still open."""
    tally = (int(mesh.turns[0, lane]), int(mesh.turns[1, lane]), 0)
    rows = _zeros_of(mesh.settled_rows, lane)
    while rows:
        y, rows = trailing_zeros(rows), rows & rows - 1
        columns = _zeros_of(mesh.settled[y], lane)
        while columns:
            x, columns = trailing_zeros(columns), columns & columns - 1
            sw, se = _at(mesh.points, x, y, lane), _at(mesh.points, x + 1, y, lane)
            nw, ne = _at(mesh.points, x, y + 1, lane), _at(mesh.points, x + 1, y + 1, lane)
            tally = settle((sw, se, nw, ne), error, (x * width, y * height, 0), stack, tally)
    return tally


@inline
def _at(d: Array, x: int, y: int, lane: int) -> Point:
    return np.float64(d[y, x, 0, lane]), np.float64(d[y, x, 1, lane]), np.float64(d[y, x, 2, lane])


@inline
def _zeros_of(flags: Array, lane: int) -> int:
    """A bit for each flag that is 0, found without the branches that a processor could not foresee."""
    bits = 0
    for n in range(len(flags)):
        bits |= int(flags[n, lane] == 0) << n
    return bits
