"""A continuum Hamiltonian in a finite basis."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.models.continuum.terms import Terms, UnconvergedBand

MOMENTA_AT_ONCE = 64
SLACK = 1e-10
"""The largest residual of an eigenvector, over the model's energy scale."""


class Elements(NamedTuple):
    """H[places[k, rows], places[k, columns]] = values[k], and its Hermitian partner; place -1 is cut."""

    values: Array
    """(k, links * waves)"""
    rows: Array
    columns: Array
    places: Array
    """(k, waves * components + 1)"""
    sizes: Array
    momenta: Array
    """(k, waves, components, 2): k + G - centre, Cartesian."""


class Solution(NamedTuple):
    momenta: Array
    """(k, 2): the images of the momenta asked for to which the coefficients belong."""
    levels: Array
    """(k, bands + 2): the energies, between those of the two neighbours (-inf where there is none)."""
    coefficients: Array
    """(k, bands, waves, components)"""


@dataclass(frozen=True, eq=False)
class PlaneWaves:
    """The waves with |k + G - centre| <= radius. A disc that follows k keeps every symmetry of the model."""

    terms: Terms
    radius: float

    @cached_property
    def waves(self) -> Array:
        """The reduced G (waves, 2) that any k may need, row by row, which makes H a band matrix."""
        return np.indices(2 * self._extent + 1).reshape(2, -1).T - self._extent

    @property
    def size(self) -> int:
        """About how many states there are at one k."""
        return round(self.radius**2 * self.terms.lattice.area / (4 * np.pi) * len(self.terms.centres))

    def solve(self, k: Array, bands: range, shift: float | None) -> Solution:
        """`bands` at reduced momenta (k, 2), near the energy `shift`; without one H is solved densely."""
        k = k - np.rint(k - self._middle)
        parts = [
            self._solve(k[start : start + MOMENTA_AT_ONCE], bands, shift)
            for start in range(0, len(k), MOMENTA_AT_ONCE)
        ]
        return Solution(k, *(np.concatenate(part) for part in zip(*parts, strict=True)))

    def elements(self, images: Array) -> Elements:
        """H at reduced momenta (k, 2) that lie where `solve` puts them."""
        momenta = (images @ self.terms.lattice.reciprocal)[:, None, None] + self._momenta
        inside = momenta[..., 0] ** 2 + momenta[..., 1] ** 2 <= self.radius**2
        kept = inside.reshape(len(images), -1)
        places = np.full((len(images), kept.shape[1] + 1), -1)
        places[:, :-1] = kept.cumsum(axis=1) * kept - 1
        return Elements(self._values(momenta, inside), *self._entries, places, kept.sum(axis=1), momenta)

    def _solve(self, k: Array, bands: range, shift: float | None) -> tuple[Array, Array]:
        from chernforge.models.continuum.lanczos import eigenpairs

        terms = self.terms
        values, rows, columns, places, sizes, momenta = self.elements(k)
        kept = places[:, :-1] >= 0
        inside = kept.reshape(momenta.shape[:-1])
        firsts = np.rint(inside.sum(axis=1) @ terms.sea).astype(np.int64) + terms.usual_band + bands.start
        if firsts.min() < 0 or (firsts + len(bands) >= sizes).any():
            raise UnconvergedBand("at these parameters the model has no such band")
        levels = np.zeros((len(k), len(bands) + 2))
        vectors = np.zeros((len(k), len(bands), sizes.max() + 1), dtype=complex)
        solved = np.zeros(len(k), dtype=bool)
        if shift is not None:
            slack = SLACK * terms.scale
            eigenpairs(values, rows, columns, places, sizes, firsts, shift, slack, levels, vectors, solved)
        for m in np.flatnonzero(~solved):
            _solve_densely(self._matrix(values[m], places[m]), firsts[m], levels[m], vectors[m])
        coefficients = np.zeros((len(k), kept.shape[1], len(bands)), dtype=complex)
        coefficients[kept] = vectors.swapaxes(1, 2)[np.arange(vectors.shape[2]) < sizes[:, None]]
        return levels, coefficients.swapaxes(1, 2).reshape(len(k), len(bands), *inside.shape[1:])

    def _values(self, momenta: Array, inside: Array) -> Array:
        """The matrix element of each of `_entries`, (k, entries)."""
        terms = self.terms
        values = np.empty((len(momenta), len(terms.typical), len(self.waves)), dtype=complex)
        values[:] = terms.typical[:, None]
        for link in np.flatnonzero(terms.varies).tolist():
            component = terms.links.j[link]
            kept = inside[:, :, component]
            values[:, link][kept] = terms.amplitude(link, momenta[:, :, component][kept])
        return values.reshape(len(momenta), -1)

    def _matrix(self, values: Array, place: Array) -> Array:
        rows, columns = (place[states] for states in self._entries)
        kept = (rows >= 0) & (columns >= 0)
        matrix = np.zeros((place.max() + 1,) * 2, dtype=complex)
        matrix[rows[kept], columns[kept]] = np.where(rows == columns, values / 2, values)[kept]
        return matrix + matrix.conj().T

    @cached_property
    def _middle(self) -> Array:
        return self.terms.centres.mean(axis=0)

    @cached_property
    def _extent(self) -> Array:
        terms = self.terms
        disc = self.radius * np.linalg.norm(terms.lattice.vectors, axis=1) / (2 * np.pi)
        return (disc + np.abs(terms.centres - self._middle).max(axis=0) + 0.5).astype(np.int64)

    @cached_property
    def _momenta(self) -> Array:
        """G - centre (waves, components, 2), Cartesian."""
        return (self.waves[:, None] - self.terms.centres) @ self.terms.lattice.reciprocal

    @cached_property
    def _entries(self) -> tuple[Array, Array]:
        """The row and column of each link at each wave; a row outside `waves` is -1."""
        links, components, extent = self.terms.links, len(self.terms.centres), self._extent
        targets = self.waves + links.cell[:, None]
        numbers = (targets + extent) @ [2 * extent[1] + 1, 1]
        rows = np.where((np.abs(targets) <= extent).all(axis=-1), numbers * components + links.i[:, None], -1)
        return rows.ravel(), (np.arange(len(self.waves)) * components + links.j[:, None]).ravel()


def _solve_densely(matrix: Array, first: int, levels: Array, vectors: Array) -> None:
    from scipy.linalg import eigh

    end = first + len(vectors)
    energies, states = eigh(matrix, subset_by_index=(max(first - 1, 0), end))
    levels[0] = -np.inf
    levels[-len(energies) :] = energies
    vectors[:, : len(matrix)] = states[:, -len(vectors) - 1 : -1].T
