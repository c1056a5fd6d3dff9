"""Spin one half: the names of spin orbitals, and values that are 2x2 matrices."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from chernforge.errors import InputError, unknown_name
from chernforge.models.expression import Expression
from chernforge.models.parameters import Value

SPINS = ("up", "dn")
PAULI = {
    "s0": np.eye(2, dtype=complex),
    "sx": np.array([[0, 1], [1, 0]], dtype=complex),
    "sy": np.array([[0, -1j], [1j, 0]]),
    "sz": np.array([[1, 0], [0, -1]], dtype=complex),
}
_FACTORS = {1: "", -1: "-", 1j: "1j * ", -1j: "-1j * "}

SpinMatrix = dict[tuple[int, int], Expression]
"""The entries of a 2x2 matrix that are not zero, by row and column."""


def spin_names(orbitals: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"{name}_{spin}" for name in orbitals for spin in SPINS)


def read_spin_value(given: Any) -> Expression | SpinMatrix:
    """A scalar, a matrix [[a, b], [c, d]], or a sum of Pauli matrices {s0 = a, sz = b}."""
    if isinstance(given, np.ndarray):
        given = given.tolist()
    if isinstance(given, Mapping):
        return _from_pauli(given)
    if not isinstance(given, list | tuple):
        return Expression.parse(given)
    if len(given) != 2 or not all(isinstance(row, list | tuple) and len(row) == 2 for row in given):
        raise InputError(
            f'a value is a number such as 0.5 or "0.1+0.2j", an expression or a 2x2 matrix, got {given!r:.80}'
        )
    entries = {(a, b): Expression.parse(given[a][b]) for a, b in np.ndindex(2, 2)}
    return {place: entry for place, entry in entries.items() if entry.names or entry({}) != 0}


def require_hermitian(matrix: SpinMatrix, parameters: Mapping[str, Value]) -> None:
    """Refuse `matrix` unless it is Hermitian near `parameters`, and not just by chance at them."""
    nearby = {
        name: value + np.sqrt(n + 2) * (1e-3 + 1e-3j if isinstance(value, complex) else 1e-3)
        for n, (name, value) in enumerate(parameters.items())
    }
    upper, lower = (matrix[place](nearby) if place in matrix else 0 for place in ((0, 1), (1, 0)))
    if abs(upper - np.conj(lower)) > 1e-12 * abs(upper):
        raise InputError("an on-site matrix must be Hermitian: its lower entry is conj() of its upper")


def _from_pauli(components: Mapping[str, Any]) -> SpinMatrix:
    sums: dict[tuple[int, int], list[str]] = {}
    for name, given in components.items():
        if name not in PAULI:
            raise unknown_name("Pauli matrix", str(name), PAULI)
        text = Expression.parse(given).text
        for a, b in np.argwhere(PAULI[name]).tolist():
            sums.setdefault((a, b), []).append(f"{_FACTORS[PAULI[name][a, b]]}({text})")
    return {place: Expression.parse(" + ".join(texts)) for place, texts in sums.items()}
