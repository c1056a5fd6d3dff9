"""Values of d as tuples, which stay in registers. Sums and products also take SIMD vectors."""

from chernforge.bands.invariants.compiled import portable

Point = tuple[float, float, float]
Quad = tuple[Point, Point, Point, Point]
"""d at the south-west, south-east, north-west and north-east corners of a cell."""


@portable
def total(quad: Quad) -> Point:
    a, b, c, d = quad
    return a[0] + b[0] + c[0] + d[0], a[1] + b[1] + c[1] + d[1], a[2] + b[2] + c[2] + d[2]


@portable
def minus(a: Point, b: Point) -> Point:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@portable
def dot(a: Point, b: Point) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@portable
def cross(a: Point, b: Point) -> Point:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@portable
def crossing(a: Point, b: Point) -> int:
    """+1 if the segment, seen from above, crosses the positive x axis anticlockwise, and -1 if clockwise."""
    rise, turn = int(b[1] >= 0) - int(a[1] >= 0), a[0] * b[1] - a[1] * b[0]
    return rise * (rise * turn > 0)
