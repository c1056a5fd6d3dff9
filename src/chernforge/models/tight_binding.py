"""Tight-binding models."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import Array, Samples, sample_count
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice
from chernforge.models.links import Ends, Links, unique_rows
from chernforge.models.model import Model, require_model
from chernforge.models.parameters import write_value, write_values
from chernforge.resources import require_memory

MOST_ROWS = 300
"""A model file lists more weighted links than this as blocks of numbers, which read far faster."""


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

    def require_band(self, band: int) -> None:
        if not 0 <= band < len(self.orbitals):
            raise InputError(f"there is no band {band}: the model's bands are 0 to {len(self.orbitals) - 1}")

    def coefficients(self, samples: Samples) -> Array:
        """c_a for each sample, (samples, terms); NaN where an on-site energy would not be real."""
        links = self.hoppings
        coefficients = links.coefficients({**self.parameters, **samples}, sample_count(samples))
        for term in np.unique(links.term[links.is_onsite]):
            column = coefficients[:, term]
            if column.imag.any():
                column[_is_complex(column, np.abs(coefficients).max(axis=1))] = np.nan
        return coefficients

    def amplitudes(self, links: Links) -> Array:
        """The value of each of `links` at the model's parameters."""
        return links.coefficients(self.parameters, 1)[0, links.term] * links.weight

    @cached_property
    def hopping_matrices(self) -> tuple[Array, Array]:
        """Cells R (cells, dimension) and t(R) (cells, orbitals, orbitals), Hermitian partners included."""
        links, size = self.hoppings, len(self.orbitals)
        amplitudes = self.amplitudes(links) * np.where(links.is_onsite, 0.5, 1.0)
        cells, where = unique_rows(np.concatenate([links.cell, -links.cell]))
        require_memory(16 * len(cells) * size**2, f"a model of {size} orbitals and {len(cells)} cells")
        forward, backward = where.reshape(2, -1)
        matrices = np.zeros((len(cells), size, size), dtype=complex)
        np.add.at(matrices, (forward, links.i, links.j), amplitudes)
        np.add.at(matrices, (backward, links.j, links.i), amplitudes.conj())
        return cells, matrices

    def hamiltonian(self, k: ArrayLike) -> Array:
        """H(k) (..., orbitals, orbitals), periodic in k: orbital positions do not enter."""
        cells, matrices = self.hopping_matrices
        return np.tensordot(np.exp(2j * np.pi * self._momenta(k) @ cells.T), matrices, axes=1)

    def energies(self, k: ArrayLike) -> Array:
        return np.linalg.eigvalsh(self.hamiltonian(k))

    def document(self) -> dict[str, Any]:
        links = self.hoppings
        is_large = len(links.term) > MOST_ROWS and (links.weight != 1).any()
        hoppings = [] if is_large else self._rows(links)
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
            **({"blocks": _blocks(links)} if is_large else {}),
        }

    def _rows(self, links: Links) -> list[dict[str, Any]]:
        """`links` as a model file lists them: one row for each pair of orbitals, partners merged."""
        sums: dict[Ends, list[str]] = {}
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
        with np.errstate(all="ignore"):
            amplitudes = self.amplitudes(links)
        for link in np.flatnonzero(~np.isfinite(amplitudes))[:1]:
            raise InputError(f"{links.values[links.term[link]].text!r} is not finite at these parameters")
        largest = np.abs(amplitudes).max(initial=0)
        for link in np.flatnonzero(must_be_real & _is_complex(amplitudes, largest))[:1]:
            raise InputError(
                f"the {kind} {links.values[links.term[link]].text!r} of orbital "
                f"{self.orbitals[links.i[link]]!r} must be real, but is {amplitudes[link]:.6g}"
            )


def require_tight_binding(model: Model) -> TightBinding:
    require_model(model)
    if not isinstance(model, TightBinding):
        raise InputError(f"this needs a tight-binding model, and {model.name} is not one")
    return model


def _blocks(links: Links) -> list[dict[str, str]]:
    """For each expression, its multiples as lines "i j cell re im", with orbitals numbered from 1."""
    lines: list[list[str]] = [[] for _ in links.values]
    line = "%d " * (2 + links.cell.shape[1]) + "%r %r\n"
    columns = (links.term, links.i + 1, links.j + 1, *links.cell.T, links.weight.real, links.weight.imag)
    for term, *numbers in zip(*(column.tolist() for column in columns), strict=True):
        lines[term].append(line % tuple(numbers))
    return [
        {"value": value.text, "elements": "".join(own)}
        for value, own in zip(links.values, lines, strict=True)
        if own
    ]


def _is_complex(numbers: Array, largest: Array) -> Array:
    """Whether the imaginary parts exceed rounding errors, in a model whose `largest` term sets the unit."""
    return np.abs(numbers.imag) > 1e-12 * np.abs(numbers.real) + 1e-14 * largest
