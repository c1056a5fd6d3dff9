"""A band with the Chern number 2."""

import chernforge


def two_layers(diagonal=0.3):
    """Two checkerboard layers that a translation exchanges, as in Yang, Gu, Sun and Das Sarma (2012)."""
    phases = {(0, 1): -1, (0, -1): -1, (1, 0): 1, (-1, 0): 1}
    diagonals = [("A", (1, 1), "t"), ("A", (-1, 1), "-t"), ("B", (1, 1), "-t"), ("B", (-1, 1), "t")]
    return chernforge.tight_binding(
        lattice=[[1, 0], [0, 1]],
        orbitals={"A": [0, 0], "B": [0, 0]},
        parameters={"t": diagonal},
        hoppings=[("A", "B", cell, f"exp({sign}j * pi / 4)") for cell, sign in phases.items()]
        + [(name, name, cell, value) for name, cell, value in diagonals],
    )
