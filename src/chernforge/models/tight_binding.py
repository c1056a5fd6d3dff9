"""Tight-binding models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import Array, Samples, sample_count
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice
from chernforge.models.expression import Expression
from chernforge.models.model import Model
from chernforge.models.parameters import Value, write_value, write_values


@dataclass(frozen=True, eq=False)
class Links:
    """Sparse terms: link n joins orbital i[n] in cell 0 to j[n] in cell[n] by weight[n] * values[term[n]].

    Links that join the same orbitals add up. Many links can share one expression, so that a model with
    10^5 hoppings and a few knobs stays cheap.
    """

    values: tuple[Expression, ...]
    term: Array
    i: Array
    j: Array
    cell: Array
    weight: Array

    @classmethod
    def of(cls, links: Sequence[tuple[int, int, Sequence[int], Expression]], dimension: int) -> "Links":
        """Links of weight 1 from rows (i, j, cell, value)."""
        terms = {value: term for term, value in enumerate(dict.fromkeys(link[3] for link in links))}
        table = [(terms[value], i, j, *cell) for i, j, cell, value in links]
        columns = np.array(table, dtype=np.int64).reshape(-1, 3 + dimension)
        term, i, j = columns[:, :3].T
        return cls(tuple(terms), term, i, j, columns[:, 3:], np.ones(len(links), dtype=complex))

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(value.names for value in self.values))

    @cached_property
    def is_onsite(self) -> Array:
        return (self.i == self.j) & ~self.cell.any(axis=1)

    def coefficients(self, parameters: dict[str, Value | Array], count: int) -> Array:
        """The expressions' values, (count, terms)."""
        coefficients = np.empty((len(self.values), count), dtype=complex)
        for row, value in zip(coefficients, self.values, strict=True):
            row[:] = value(parameters)
        return coefficients.T


@dataclass(frozen=True, eq=False, kw_only=True)
class TightBinding(Model):
    """H_ij(k) = sum_R t_ij(R) exp(2 pi i k.R), with t_ij(R) = <i, 0|H|j, R>.

    Each of `hoppings` implies its Hermitian partner, unless it is an on-site energy. Each of `bonds` is
    an interaction value * n(i, 0) n(j, cell). `positions` are reduced.
    """

    bravais: Lattice
    orbitals: tuple[str, ...]
    positions: Array
    hoppings: Links
    bonds: Links

    def __post_init__(self) -> None:
        self._require_finite(self.hoppings, self.hoppings.is_onsite, "on-site energy")
        self._require_finite(self.bonds, np.ones(len(self.bonds.term), dtype=bool), "bond")

    @property
    def lattice(self) -> Lattice:
        return self.bravais

    @property
    def band_parameters(self) -> tuple[str, ...]:
        used = self.hoppings.names
        return tuple(name for name in self.parameters if name in used)

    def coefficients(self, samples: Samples) -> Array:
        """c_a for each sample, (samples, terms); NaN where an on-site energy would not be real."""
        links = self.hoppings
        coefficients = links.coefficients({**self.parameters, **samples}, sample_count(samples))
        for term in np.unique(links.term[links.is_onsite]):
            column = coefficients[:, term]
            column[_is_complex(column)] = np.nan
        return coefficients

    def amplitudes(self, links: Links) -> Array:
        """The value of each of `links` at the model's parameters."""
        return links.coefficients(dict(self.parameters), 1)[0, links.term] * links.weight

    @cached_property
    def hopping_matrices(self) -> tuple[Array, Array]:
        """Cells R (cells, dimension) and t(R) (cells, orbitals, orbitals), Hermitian partners included."""
        links, size = self.hoppings, len(self.orbitals)
        amplitudes = self.amplitudes(links) * np.where(links.is_onsite, 0.5, 1.0)
        cells, where = np.unique(np.concatenate([links.cell, -links.cell]), axis=0, return_inverse=True)
        forward, backward = where.reshape(2, -1)
        matrices = np.zeros((len(cells), size, size), dtype=complex)
        np.add.at(matrices, (forward, links.i, links.j), amplitudes)
        np.add.at(matrices, (backward, links.j, links.i), amplitudes.conj())
        return cells, matrices

    def hamiltonian(self, k: ArrayLike) -> Array:
        """H(k) (..., orbitals, orbitals), periodic in k: orbital positions do not enter."""
        cells, matrices = self.hopping_matrices
        k = np.asarray(k, dtype=float)
        if k.shape[-1:] != (self.lattice.dimension,):
            raise InputError(f"a momentum of this model has {self.lattice.dimension} components")
        return np.tensordot(np.exp(2j * np.pi * k @ cells.T), matrices, axes=1)

    def energies(self, k: ArrayLike) -> Array:
        return np.linalg.eigvalsh(self.hamiltonian(k))

    def document(self) -> dict[str, Any]:
        hoppings = self._rows(self.hoppings)
        onsite = [row for row in hoppings if row["i"] == row["j"] and not any(row["cell"])]
        return {
            "name": self.name,
            "lattice": self.lattice.vectors.tolist(),
            "orbitals": dict(zip(self.orbitals, self.positions.tolist(), strict=True)),
            "parameters": write_values(self.parameters),
            "units": dict(self.units),
            "onsite": {row["i"]: row["value"] for row in onsite},
            "hoppings": [row for row in hoppings if row["i"] != row["j"] or any(row["cell"])],
            "bonds": self._rows(self.bonds),
        }

    def _rows(self, links: Links) -> list[dict[str, Any]]:
        """`links` as a model file lists them: one row for each pair of orbitals, partners merged."""
        sums: dict[tuple[int, int, tuple[int, ...]], list[str]] = {}
        columns = (links.term, links.i, links.j, links.cell, links.weight)
        for term, i, j, cell, weight in zip(*(column.tolist() for column in columns), strict=True):
            text = links.values[term].text
            if weight != 1:
                factor = write_value(weight if weight.imag else weight.real)
                text = str(factor) if text == "1" else f"({factor}) * ({text})"
            partner = (j, i, tuple(-step for step in cell))
            if partner in sums and partner != (i, j, tuple(cell)):
                sums[partner].append(f"conj({text})")
            else:
                sums.setdefault((i, j, tuple(cell)), []).append(text)
        return [
            {"i": self.orbitals[i], "j": self.orbitals[j], "cell": list(cell), "value": " + ".join(texts)}
            for (i, j, cell), texts in sums.items()
        ]

    def _require_finite(self, links: Links, must_be_real: Array, kind: str) -> None:
        amplitudes = self.amplitudes(links)
        for link in np.flatnonzero(~np.isfinite(amplitudes))[:1]:
            raise InputError(f"{links.values[links.term[link]].text!r} is not finite at these parameters")
        for link in np.flatnonzero(must_be_real & _is_complex(amplitudes))[:1]:
            raise InputError(
                f"the {kind} {links.values[links.term[link]].text!r} of orbital "
                f"{self.orbitals[links.i[link]]!r} must be real, but is {amplitudes[link]:.6g}"
            )


def _is_complex(numbers: Array) -> Array:
    return np.abs(numbers.imag) > 1e-12 * np.abs(numbers.real) + 1e-15
