"""H(k) on a plane as a short Fourier series, which is all that the invariants see of a model."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from chernforge.arrays import Array, adjoint
from chernforge.lattice.lattice import shortest_basis
from chernforge.models.links import unique_rows
from chernforge.models.spin import PAULI
from chernforge.models.tight_binding import TightBinding
from chernforge.resources import require_memory

_TRACES = np.array(list(PAULI.values())).swapaxes(1, 2).reshape(4, 4).T
TO_PAULI = np.stack([np.hstack([part.real, -part.imag]) for part in (_TRACES, 1j * _TRACES)], 1).reshape(8, 8)
"""From the real and imaginary parts of T to the cosine and sine terms of Re tr(sigma T) exp(i phi)."""


@dataclass(frozen=True, eq=False)
class Harmonics:
    """H(k) / unit = sum_R (T_R exp(2 pi i k.R) + h.c.) for several samples, over half of the cells R.

    The first cell is R = 0. H has no mean trace, and `unit` makes its entries of order one.
    """

    cells: Array
    """(cells, 2)"""
    matrices: Array
    """(samples, cells, orbitals, orbitals)"""
    unit: Array
    """(samples,)"""

    def __len__(self) -> int:
        return len(self.matrices)

    def __getitem__(self, samples: Array | slice) -> "Harmonics":
        return replace(self, matrices=self.matrices[samples], unit=self.unit[samples])

    @property
    def orbitals(self) -> int:
        return self.matrices.shape[-1]

    @cached_property
    def hopping_moduli(self) -> Array:
        """|T_R| entry by entry, without the on-site energies."""
        moduli = np.abs(self.matrices)
        moduli[:, 0] *= 1 - np.eye(self.orbitals)
        return moduli

    @cached_property
    def mean_hoppings(self) -> Array:
        """tr T_R / orbitals, (samples, cells): the part of H that moves all bands alike."""
        return np.einsum("srii->sr", self.matrices) / self.orbitals

    @cached_property
    def mean_amplitudes(self) -> Array:
        """How far each harmonic moves all bands alike, (samples, cells)."""
        return 2 * np.abs(self.mean_hoppings)

    @cached_property
    def pauli_waves(self) -> Array:
        """For two bands, the cosine and sine terms (samples, cells, 2, 4) of H = d0 + d.sigma."""
        return (self.matrices.view(float).reshape(-1, 8) @ TO_PAULI).reshape(len(self), -1, 2, 4)

    @cached_property
    def amplitudes(self) -> Array:
        """For two bands, the largest |d| of each harmonic, (samples, cells)."""
        t = self.matrices
        diagonal, upper, lower = (t[..., 0, 0] - t[..., 1, 1]) / 2, t[..., 0, 1], t[..., 1, 0]
        norm = 2 * np.abs(diagonal) ** 2 + np.abs(upper) ** 2 + np.abs(lower) ** 2
        return np.sqrt(norm + 2 * np.abs(diagonal**2 + upper * lower))

    @cached_property
    def envelopes(self) -> Array:
        """For each R, a matrix above +-(T exp(i phi) + h.c.) at any phi, for the traceless part T of T_R.

        T D^-1 T^dagger + D is one for any positive D, and D = |T| is the best. One Newton step towards that
        root, from the norms of T's rows and columns, comes close, and is exact for single bonds.
        """
        identity = np.eye(self.orbitals)
        hopping = self.matrices - self.mean_hoppings[..., None, None] * identity
        squares = hopping.real**2 + hopping.imag**2
        floor = 1e-4 * np.sqrt(squares.max(axis=(-2, -1)))[..., None, None] + 1e-100
        rows, columns = (np.sqrt(squares.sum(axis=axis, keepdims=True)) + floor for axis in (-1, -2))
        root = (adjoint(hopping) @ (hopping * (1 / rows)) + columns * identity) * 0.5
        return (hopping @ np.linalg.solve(root, adjoint(hopping)) + root) * (1 + 1e-6)

    @cached_property
    def waves(self) -> Array:
        """The matrices that go with each cosine and each sine, (samples, cells, 2, orbitals, orbitals)."""
        waves = np.empty((*self.matrices.shape[:2], 2, self.orbitals, self.orbitals), dtype=complex)
        partners = adjoint(self.matrices)
        np.add(self.matrices, partners, out=waves[:, :, 0])
        np.multiply(self.matrices - partners, 1j, out=waves[:, :, 1])
        return waves

    def joined(self, other: "Harmonics") -> "Harmonics":
        """The sum of two series, with their terms kept apart."""
        cells = np.concatenate([self.cells, other.cells])
        return Harmonics(cells, np.concatenate([self.matrices, other.matrices], axis=1), self.unit)

    def phases(self, k: Array) -> Array:
        """exp(2 pi i k.R), (..., cells)."""
        return np.exp(2j * np.pi * (k @ self.cells.T))

    def series(self, factors: Array) -> Array:
        """sum_R (factors_R T_R + h.c.), for complex factors (samples or 1, points, cells)."""
        half = factors @ self.matrices.reshape(len(self), len(self.cells), -1)
        half = half.reshape(len(self), -1, self.orbitals, self.orbitals)
        return half + adjoint(half)


@dataclass(frozen=True, eq=False)
class Family:
    """The linear map from a model's coefficients to its harmonics: T[slot] += weight * c[term].

    Where `conjugated`, the product is conjugated. The cells are in the basis that makes the hoppings
    shortest, and `orientation` is the sign between that basis and Cartesian space.
    """

    cells: Array
    orbitals: int
    terms: int
    orientation: int
    reach: Array
    """The root mean square range of the hoppings along each axis, in cells: how fast H varies with k."""
    slot: Array
    term: Array
    weight: Array
    conjugated: Array

    @property
    def entries(self) -> int:
        return len(self.cells) * self.orbitals**2

    def matrices(self, coefficients: Array) -> Array:
        """T_R, (samples, cells, orbitals, orbitals), in the model's units and with T_0 Hermitian."""
        values = coefficients[:, self.term] * self.weight
        np.conjugate(values, out=values, where=self.conjugated)
        flat = np.zeros((len(values), self.entries), dtype=complex)
        np.add.at(flat.T, self.slot, values.T)
        matrices = flat.reshape(len(values), len(self.cells), self.orbitals, self.orbitals)
        matrices[:, 0] = (matrices[:, 0] + adjoint(matrices[:, 0])) / 2
        return matrices

    def harmonics(self, coefficients: Array) -> Harmonics:
        """The samples with these finite `coefficients`, (samples, terms)."""
        matrices = self.matrices(coefficients)
        onsite = np.einsum("sii->si", matrices[:, 0])
        onsite -= onsite.mean(axis=1, keepdims=True)
        unit = np.maximum(np.abs(matrices).max(axis=(1, 2, 3)), np.finfo(float).tiny)
        return Harmonics(self.cells, matrices / unit[:, None, None, None], unit)


@lru_cache(maxsize=8)
def family_of(model: TightBinding) -> Family:
    """The family of a two-dimensional model."""
    links, size = model.hoppings, len(model.orbitals)
    change, reach = _shortest_hoppings(links.cell, np.abs(model.amplitudes(links)))
    cells = links.cell @ change.T
    backward = (cells[:, 0] < 0) | ((cells[:, 0] == 0) & (cells[:, 1] < 0))
    forward = np.concatenate([[[0, 0]], np.where(backward[:, None], -cells, cells)])
    distinct, which = unique_rows(forward)
    require_memory(
        160.0 * (len(distinct) + 25) * size**2, f"a model of {size} orbitals and {len(distinct)} cells"
    )
    row, column = np.where(backward, (links.j, links.i), (links.i, links.j))
    return Family(
        cells=distinct,
        orbitals=size,
        terms=len(links.values),
        orientation=model.lattice.orientation * round(np.linalg.det(change)),
        reach=reach,
        slot=(which[1:] * size + row) * size + column,
        term=links.term,
        weight=links.weight * np.where(links.is_onsite, 0.5, 1.0),
        conjugated=backward,
    )


def _shortest_hoppings(cells: Array, strengths: Array) -> tuple[Array, Array]:
    """The change of basis that minimises sum |t| R_i^2 along each axis, and the hoppings' reach in it."""
    # A hopping that vanishes at the reference point may not vanish in a sample.
    weights = strengths / (strengths.max(initial=0.0) or 1.0) + 0.1 / max(len(cells), 1)
    spread = (cells.T * weights) @ cells + 1e-6 * np.eye(2)
    change = shortest_basis(np.linalg.cholesky(spread))
    return change, np.sqrt(np.diag(change @ spread @ change.T) / (weights.sum() or 1.0))
