"""The lattices that are known by name: their vectors, and their sites in reduced coordinates."""

from math import sqrt

SQUARE = [[1.0, 0.0], [0.0, 1.0]]
TRIANGULAR = [[1.0, 0.0], [0.5, sqrt(3) / 2]]

NAMED_LATTICES: dict[str, tuple[list[list[float]], dict[str, list[float]]]] = {
    "square": (SQUARE, {"A": [0, 0]}),
    "triangular": (TRIANGULAR, {"A": [0, 0]}),
    "honeycomb": (TRIANGULAR, {"A": [0, 0], "B": [1 / 3, 1 / 3]}),
    "checkerboard": (SQUARE, {"A": [0, 0], "B": [0.5, 0.5]}),
    "kagome": (TRIANGULAR, {"A": [0, 0], "B": [0.5, 0], "C": [0, 0.5]}),
    "lieb": (SQUARE, {"A": [0, 0], "B": [0.5, 0], "C": [0, 0.5]}),
}
