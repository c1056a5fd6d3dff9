"""The catalogue's tight-binding models."""

from math import pi, sqrt

from chernforge.models.builder import tight_binding
from chernforge.models.tight_binding import TightBinding

TRIANGULAR = [[1.0, 0.0], [0.5, sqrt(3) / 2]]


def haldane() -> TightBinding:
    """Haldane's honeycomb model; the lower band has C = -1 while |m| < 3 sqrt(3) t2 sin(phi)."""
    nearest = [(0, 0), (-1, 0), (0, -1)]
    second = [(1, 0), (-1, 1), (0, -1)]
    return tight_binding(
        name="haldane",
        lattice=TRIANGULAR,
        orbitals={"A": [0, 0], "B": [1 / 3, 1 / 3]},
        parameters={"m": 0.5, "t1": 1 + 0j, "t2": 0.2, "phi": pi / 2, "V": 1.0},
        units={"phi": "rad"},
        onsite={"A": "-m", "B": "m"},
        hoppings=[("A", "B", cell, "t1") for cell in nearest]
        + [("A", "A", cell, "t2 * exp(1j * phi)") for cell in second]
        + [("B", "B", cell, "t2 * exp(-1j * phi)") for cell in second],
        bonds=[("A", "B", cell, "V") for cell in nearest],
    )


def checkerboard() -> TightBinding:
    """The checkerboard lattice with staggered flux; its lower band is nearly flat, with C = -1."""
    phases = {(0, 0): "-", (-1, -1): "-", (-1, 0): "", (0, -1): ""}
    return tight_binding(
        name="checkerboard",
        lattice=[[1, 0], [0, 1]],
        orbitals={"A": [0, 0], "B": [0.5, 0.5]},
        parameters={"m": 0.0, "t1": 1.0, "t2": 1 - 1 / sqrt(2), "phi": pi / 4, "V": 1.0},
        units={"phi": "rad"},
        onsite={"A": "-m", "B": "m"},
        hoppings=[("A", "B", cell, f"t1 * exp({sign}1j * phi)") for cell, sign in phases.items()]
        + [("A", "A", (1, 0), "t2"), ("A", "A", (0, 1), "-t2")]
        + [("B", "B", (1, 0), "-t2"), ("B", "B", (0, 1), "t2")],
        bonds=[("A", "B", cell, "V") for cell in phases],
    )
