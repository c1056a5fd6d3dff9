"""The proof of `degree` on a CUDA card, one thread to a sample.

The card demands a wider clearance than the CPU and gives up sooner. So it proves only what the CPU proves,
and close calls, whose outcome might turn on rounding, are all decided by the CPU.
"""

import numpy as np
from numba import cuda

from chernforge.arrays import Array
from chernforge.bands.invariants.harmonics import Family
from chernforge.bands.invariants.lanes import LANES
from chernforge.bands.invariants.two_band import degree
from chernforge.bands.invariants.two_band.cells import (
    DEEPEST_STACK,
    FINEST,
    Stack,
    d_at,
    quarter,
    settle,
    unit_circle,
)
from chernforge.bands.invariants.two_band.first_mesh import SINGLE_ROUNDING, first_shape
from chernforge.bands.invariants.two_band.series import series_of
from chernforge.cuda_runtime import arrays, launch, to_card, to_host

MOST_SPLITS = degree.MOST_SPLITS // 4
ROUNDING = 3 * SINGLE_ROUNDING
BLOCK = 2**23


def degrees_on_card(family: Family, coefficients: Array) -> tuple[Array, Array]:
    """The degree of d for each sample, and whether it is proved."""
    count, step = len(coefficients), max(1, BLOCK // (family.entries + family.terms))
    columns, rows = first_shape(family)
    mesh = to_card(family.cells, np.int64), to_card(unit_circle()), FINEST // columns, FINEST // rows
    found, by_term = np.empty((count, 2), np.int64), np.ascontiguousarray(coefficients.T)
    for start in range(0, count, step):
        samples = range(count)[start : start + step]
        series, error = map(to_card, series_of(family, by_term, samples))
        results = arrays().zeros((len(samples), 2), np.int64)
        launch(prove_degrees, len(samples), series, error, *mesh, results)
        found[start : start + step] = to_host(results)
    return found[:, 0], found[:, 1] == 1


@cuda.jit
def prove_degrees(
    series: Array, error: Array, cells: Array, circle: Array, width: int, height: int, results: Array
) -> None:
    """Fill `results` with rows (degree, proved)."""
    stack = (
        cuda.local.array((DEEPEST_STACK, 4, 3), np.float64),
        cuda.local.array((DEEPEST_STACK, 3), np.int64),
    )
    for sample in range(cuda.grid(1), len(results), cuda.gridsize(1)):
        terms, own = series[sample // LANES, :, :, sample % LANES], error[sample // LANES, sample % LANES]
        results[sample, 0], results[sample, 1] = _degree(terms, cells, circle, width, height, own, stack)


@cuda.jit(device=True)
def _degree(
    terms: Array, cells: Array, circle: Array, width: int, height: int, error: float, stack: Stack
) -> tuple[int, int]:
    margin, places = ROUNDING * (len(cells) + 8), stack[1]
    tally, splits = (0, 0, 0), 0
    for y in range(0, FINEST, height):
        se, ne = d_at(terms, cells, circle, 0, y), d_at(terms, cells, circle, 0, y + height)
        for x in range(0, FINEST, width):
            sw, se = se, d_at(terms, cells, circle, x + width, y)
            nw, ne = ne, d_at(terms, cells, circle, x + width, y + height)
            tally = settle((sw, se, nw, ne), error + margin, (x, y, 0), stack, tally)
            while tally[2] > 0:
                top, splits = tally[2] - 1, splits + 1
                depth = places[top, 2] + 1
                place, dx, dy = (places[top, 0], places[top, 1], depth), width >> depth, height >> depth
                if dx == 0 or dy == 0 or splits > MOST_SPLITS:
                    return 0, 0
                finer = error / (1 << 2 * depth) + margin
                tally = quarter(terms, cells, circle, place, dx, dy, finer, stack, tally)
    return tally[0], int(tally[0] == -tally[1])
