"""The catalogue's tight-binding models."""

from math import pi, sqrt

from chernforge.models.builder import tight_binding
from chernforge.models.tight_binding import TightBinding

# The cells of a honeycomb's neighbours: from A to B, within a sublattice, and across the hexagon.
_NEAREST = [(0, 0), (-1, 0), (0, -1)]
_SECOND = [(1, 0), (-1, 1), (0, -1)]
_THIRD = [(-1, 1), (-1, -1), (1, -1)]


def haldane() -> TightBinding:
    """Haldane's honeycomb model; the lower band has C = -1 while |m| < 3 sqrt(3) t2 sin(phi)."""
    return tight_binding(
        name="haldane",
        lattice="honeycomb",
        parameters={"m": 0.5, "t1": 1 + 0j, "t2": 0.2, "phi": pi / 2, "V": 1.0},
        units={"phi": "rad"},
        onsite={"A": "-m", "B": "m"},
        hoppings=[("A", "B", cell, "t1") for cell in _NEAREST]
        + [("A", "A", cell, "t2 * exp(1j * phi)") for cell in _SECOND]
        + [("B", "B", cell, "t2 * exp(-1j * phi)") for cell in _SECOND],
        bonds=[("A", "B", cell, "V") for cell in _NEAREST],
    )


def checkerboard() -> TightBinding:
    """The checkerboard lattice with staggered flux; its lower band is nearly flat, with C = -1."""
    phases = {(0, 0): "-", (-1, -1): "-", (-1, 0): "", (0, -1): ""}
    return tight_binding(
        name="checkerboard",
        lattice="checkerboard",
        parameters={"m": 0.0, "t1": 1.0, "t2": 1 - 1 / sqrt(2), "phi": pi / 4, "V": 1.0},
        units={"phi": "rad"},
        onsite={"A": "-m", "B": "m"},
        hoppings=[("A", "B", cell, f"t1 * exp({sign}1j * phi)") for cell, sign in phases.items()]
        + [("A", "A", (1, 0), "t2"), ("A", "A", (0, 1), "-t2")]
        + [("B", "B", (1, 0), "-t2"), ("B", "B", (0, 1), "t2")],
        bonds=[("A", "B", cell, "V") for cell in phases],
    )


def honeycomb() -> TightBinding:
    """Haldane's model with complex hoppings up to third neighbours, which can flatten its band."""
    return tight_binding(
        name="honeycomb",
        lattice="honeycomb",
        parameters={"m": 0.0, "t1": 1 + 0j, "t2": 0.05j, "t3": 0j, "V": 1.0},
        onsite={"A": "-m", "B": "m"},
        hoppings=[("A", "B", cell, "t1") for cell in _NEAREST]
        + [("A", "A", cell, "t2") for cell in _SECOND]
        + [("B", "B", cell, "conj(t2)") for cell in _SECOND]
        + [("A", "B", cell, "t3") for cell in _THIRD],
        bonds=[("A", "B", cell, "V") for cell in _NEAREST],
    )


def kagome() -> TightBinding:
    """The kagome lattice with complex first and second hoppings; its lowest band has C = -1."""
    nearest = [("A", "B", (0, 0)), ("B", "C", (0, 0)), ("C", "A", (0, 0))]
    nearest += [("A", "B", (-1, 0)), ("B", "C", (1, -1)), ("C", "A", (0, 1))]
    second = [("A", "B", (0, -1)), ("B", "C", (1, 0)), ("C", "A", (-1, 1))]
    second += [("A", "B", (-1, 1)), ("B", "C", (0, -1)), ("C", "A", (1, 0))]
    return tight_binding(
        name="kagome",
        lattice="kagome",
        parameters={"t1": 1.0, "lambda1": 1.0, "t2": 0.0, "lambda2": 0.0, "V": 1.0},
        hoppings=[(*pair, "-t1 + 1j * lambda1") for pair in nearest]
        + [(*pair, "-t2 - 1j * lambda2") for pair in second],
        bonds=[(*pair, "V") for pair in nearest],
    )


def kane_mele() -> TightBinding:
    """Kane and Mele's spin Hall model; at lambda_r = 0 it has Z2 = 1 while |m| < 3 sqrt(3) lambda_so."""
    # Rashba coupling is i lambda_r (s x d)_z, for the unit vector d of each bond.
    directions = [("sqrt(3) / 2", "1 / 2"), ("-sqrt(3) / 2", "1 / 2"), ("0", "-1")]
    nearest = [
        {"s0": "t", "sx": f"1j * lambda_r * {y}", "sy": f"-1j * lambda_r * {x}"} for x, y in directions
    ]
    return tight_binding(
        name="kane_mele",
        lattice="honeycomb",
        spinful=True,
        parameters={"m": 0.1, "t": 1.0, "lambda_so": 0.06, "lambda_r": 0.05, "V": 1.0},
        onsite={"A": "-m", "B": "m"},
        hoppings=[("A", "B", cell, value) for cell, value in zip(_NEAREST, nearest, strict=True)]
        + [("A", "A", cell, {"sz": "1j * lambda_so"}) for cell in _SECOND]
        + [("B", "B", cell, {"sz": "-1j * lambda_so"}) for cell in _SECOND],
        bonds=[("A", "B", cell, "V") for cell in _NEAREST],
    )
