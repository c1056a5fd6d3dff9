"""The first, uniform mesh of the two-band proof, which settles most cells: a sample to a SIMD lane."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from chernforge.arrays import Array, aligned_zeros
from chernforge.bands.invariants.compiled import inline, inner
from chernforge.bands.invariants.harmonics import Family
from chernforge.bands.invariants.lanes import LANES, WIDTH, Real
from chernforge.bands.invariants.two_band.points import dot, total
from chernforge.simd import copysign, load, maximum, minimum, splat, store

SINGLE_ROUNDING = 2e-7
"""For each harmonic, a bound on the rounding of the mesh."""
DOUBTFUL_TURN = 1e-7
"""Above this, the sign of a cross product of points of the mesh is exact."""


class Waves(NamedTuple):
    """Cosines and sines on the mesh. Cells that share R_1 are summed once for a whole row."""

    along: Array
    """(columns, distinct R_1, 2)"""
    across: Array
    """(rows, cells, 2)"""
    group: Array
    """(cells,): which R_1 each has. The first is 0."""


class Mesh(NamedTuple):
    """The mesh of `LANES` samples in single precision. The last axis of each array is the lane."""

    terms: Array
    row_terms: Array
    bound: Array
    """The error of a cell, with that of rounding."""
    points: Array
    """(rows + 1, columns + 1, 3): d, on both edges of the zone."""
    settled: Array
    """(rows, columns): 1 or 0."""
    settled_rows: Array
    turns: Array
    """(2,): those of the settled cells about the ray, and about its opposite."""


def empty_mesh(family: Family) -> Mesh:
    (columns, rows), terms = first_shape(family), (len(family.cells), 6)
    shapes = (terms, terms, (), (rows + 1, columns + 1, 3), (rows, columns), (rows,), (2,))
    return Mesh(*(aligned_zeros((*shape, LANES), np.float32) for shape in shapes))


def first_shape(family: Family) -> tuple[int, int]:
    """The columns and rows of the first mesh."""
    columns, rows = (2 ** round(np.log2(np.clip(14 * reach, 4, 64))) for reach in family.reach)
    return columns, rows


@lru_cache(maxsize=8)
def mesh_waves(family: Family) -> Waves:
    distinct, group = np.unique(family.cells[:, 0], return_inverse=True)
    along, across = (
        np.exp(2j * np.pi * (np.outer(range(side), steps) % side) / side)[..., None].view(float)
        for side, steps in zip(first_shape(family), (distinct, family.cells[:, 1]), strict=True)
    )
    return Waves(along.astype(np.float32), across.astype(np.float32), group)


@inner
def fill_mesh(mesh: Mesh, waves: Waves) -> None:
    """Fill the `points` from the `terms`."""
    (along, across, group), terms, sums, points = waves, mesh.terms, mesh.row_terms, mesh.points
    rows, columns, zero = len(across), len(along), _single(0.0)
    for row in range(rows + 1):
        for n in range(2 * along.shape[1]):
            _put(sums, n, (zero, zero, zero))
        for r in range(len(group)):
            cosine, sine = across[row & rows - 1, r, 0], across[row & rows - 1, r, 1]
            a, b, n = _get(terms, 2 * r), _get(terms, 2 * r + 1), 2 * group[r]
            _put(sums, n, _add_wave(_get(sums, n), cosine, a, sine, b))
            _put(sums, n + 1, _add_wave(_get(sums, n + 1), cosine, b, -sine, a))
        for column in range(0, columns, 2):
            one = two = _get(sums, 0)
            for m in range(1, along.shape[1]):
                a, b = _get(sums, 2 * m), _get(sums, 2 * m + 1)
                one = _add_wave(one, along[column, m, 0], a, along[column, m, 1], b)
                two = _add_wave(two, along[column + 1, m, 0], a, along[column + 1, m, 1], b)
            # Adding 0 turns -0 into +0, so that a sign bit means what a comparison does.
            _put(points, row * (columns + 1) + column, (one[0], one[1] + zero, one[2]))
            _put(points, row * (columns + 1) + column + 1, (two[0], two[1] + zero, two[2]))
        _put(points, row * (columns + 1) + columns, _get(points, row * (columns + 1)))


@inner
def settle_mesh(mesh: Mesh) -> None:
    """Settle the cells whose corners clear the plane across their mean, and count their turns.

    Both cells at an edge that may meet a ray are left to `cells.settle`, so that they count it alike.
    """
    points, (rows, columns) = mesh.points, mesh.settled.shape[:2]
    zero, one, bound = _single(0.0), _single(1.0), load(mesh.bound, 0, WIDTH)
    net = both = zero
    for row in range(rows):
        p, q, whole = row * (columns + 1), (row + 1) * (columns + 1), one
        west, west_turn = _half_crossing(_get(points, p), _get(points, q))
        for n in range(columns):
            sw, se = _get(points, p + n), _get(points, p + n + 1)
            nw, ne = _get(points, q + n), _get(points, q + n + 1)
            (below, below_turn), (above, above_turn) = _half_crossing(sw, se), _half_crossing(nw, ne)
            east, east_turn = _half_crossing(se, ne)
            winding = (below - above) + (east - west)
            least_turn = minimum(minimum(below_turn, above_turn), minimum(east_turn, west_turn))
            normal = total((sw, se, nw, ne))
            least = minimum(dot(sw, normal), dot(se, normal))
            least = minimum(least, minimum(dot(nw, normal), dot(ne, normal)))
            margin = least * copysign(least, one) - (bound * bound * dot(normal, normal) + _single(1e-30))
            clear = maximum(copysign(one, minimum(margin, least_turn - _single(DOUBTFUL_TURN))), zero)
            store(mesh.settled, (row * columns + n) * LANES, clear)
            net, both = net + winding * copysign(clear, normal[2]), both + winding * clear
            west, west_turn, whole = east, east_turn, minimum(whole, clear)
        store(mesh.settled_rows, row * LANES, whole)
    store(mesh.turns, 0, (both + net) * _single(0.5))
    store(mesh.turns, LANES, (both - net) * _single(0.5))


@inline
def _half_crossing(a: Any, b: Any) -> tuple[Real, Real]:
    """`points.crossing` less half the rise, which cancels around a cell, and the size of the turn."""
    quarter, turn = _single(0.25), a[0] * b[1] - a[1] * b[0]
    return copysign(copysign(quarter, b[1]) - copysign(quarter, a[1]), turn), copysign(turn, quarter)


@inline
def _add_wave(d: Any, cosine: float, a: Any, sine: float, b: Any) -> Any:
    c, s = _single(cosine), _single(sine)
    return d[0] + c * a[0] + s * b[0], d[1] + c * a[1] + s * b[1], d[2] + c * a[2] + s * b[2]


@inline
def _single(number: float) -> Real:
    return splat(np.float32(number), WIDTH)


@inline
def _get(array: Array, point: int) -> Any:
    at = 3 * LANES * point
    return load(array, at, WIDTH), load(array, at + LANES, WIDTH), load(array, at + 2 * LANES, WIDTH)


@inline
def _put(array: Array, point: int, d: Any) -> None:
    store(array, 3 * LANES * point, d[0])
    store(array, 3 * LANES * point + LANES, d[1])
    store(array, 3 * LANES * point + 2 * LANES, d[2])
