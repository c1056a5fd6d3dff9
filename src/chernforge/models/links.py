"""Sparse lists of hoppings or bonds, whose values are expressions of the parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.models.expression import Expression

Row = tuple[int, int, Sequence[int], Expression]
Ends = tuple[int, int, tuple[int, ...]]
"""Orbital i in cell 0, and orbital j in a cell."""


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
    def of(cls, links: Sequence[Row], dimension: int, weights: Sequence[complex] | None = None) -> "Links":
        """Links from rows (i, j, cell, value), by default of weight 1."""
        terms = {value: term for term, value in enumerate(dict.fromkeys(link[3] for link in links))}
        table = [(terms[value], i, j, *cell) for i, j, cell, value in links]
        columns = np.array(table, dtype=np.int64).reshape(-1, 3 + dimension)
        term, i, j = columns[:, :3].T
        weight = np.array(np.ones(len(links)) if weights is None else weights, dtype=complex)
        return cls(tuple(terms), term, i, j, columns[:, 3:], weight)

    @classmethod
    def sharing(cls, value: Expression | str, i: Array, j: Array, cell: Array, weight: Array) -> "Links":
        """Links that are all multiples of one `value`."""
        term = np.zeros(len(weight), dtype=np.int64)
        return cls((Expression.parse(value),), term, i, j, cell, weight.astype(complex))

    @classmethod
    def of_matrices(cls, cells: Array, matrices: Array, value: str = "1") -> "Links":
        """The hoppings `value` * t(R) of Hermitian matrices t(-R) = t(R)^dagger, each partner left out."""
        block, i, j = np.nonzero(np.triu(matrices))
        leading = np.take_along_axis(cells, (cells != 0).argmax(axis=1)[:, None], axis=1)[:, 0]
        links = cls.sharing(value, i, j, cells[block], matrices[block, i, j])
        return links.take((i < j) | (leading[block] >= 0))

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(value.names for value in self.values))

    @cached_property
    def is_onsite(self) -> Array:
        return (self.i == self.j) & ~self.cell.any(axis=1)

    def coefficients(self, parameters: Mapping[str, Any], count: int) -> Array:
        """The expressions' values, (count, terms)."""
        coefficients = np.empty((len(self.values), count), dtype=complex)
        for row, value in zip(coefficients, self.values, strict=True):
            row[:] = value(parameters)
        return coefficients.T

    def take(self, chosen: Array) -> "Links":
        """The links that a mask or indices pick, without the expressions that fall out of use."""
        used, term = np.unique(self.term[chosen], return_inverse=True)
        values = tuple(self.values[n] for n in used)
        return Links(values, term, self.i[chosen], self.j[chosen], self.cell[chosen], self.weight[chosen])

    def mapped(self, template: str) -> "Links":
        """The links with each expression put in place of the {} of `template`."""
        values = tuple(Expression.parse(template.format(value.text)) for value in self.values)
        return replace(self, values=values)

    def plus(self, *others: "Links") -> "Links":
        """The sum of lists of links. Like links are merged, and those of no weight dropped."""
        parts = (self, *others)
        values = dict.fromkeys(value for part in parts for value in part.values)
        terms = {value: term for term, value in enumerate(values)}
        tables = []
        for part in parts:
            renumbered = np.array([terms[value] for value in part.values], dtype=np.int64)
            tables.append(np.column_stack([renumbered[part.term], part.i, part.j, part.cell]))
        table, where = unique_rows(np.concatenate(tables))
        weight = np.zeros(len(table), dtype=complex)
        np.add.at(weight, where, np.concatenate([part.weight for part in parts]))
        term, i, j = table[:, :3].T
        return Links(tuple(terms), term, i, j, table[:, 3:], weight).take(weight != 0)


def refuse_repeat(listed: Mapping[Ends, str], i: int, j: int, cell: tuple[int, ...]) -> None:
    """Refuse a link that is among those `listed` with their places, as it is or as its Hermitian partner."""
    if earlier := listed.get((i, j, cell)):
        raise InputError(f"it repeats {earlier}; give their sum once")
    if earlier := listed.get((j, i, tuple(-step for step in cell))):
        raise InputError(f"it is the Hermitian partner of {earlier}, which is implied; remove one")


def unique_rows(rows: Array) -> tuple[Array, Array]:
    """The distinct rows of integers in lexicographic order, and the place of each row among them."""
    low = rows.min(axis=0, initial=0)
    spans = (rows.max(axis=0, initial=0) - low + 1).tolist()
    if prod(spans) >= 2**62:
        distinct, where = np.unique(rows, axis=0, return_inverse=True)
        return distinct, where.ravel()
    # Sorting one key for each row is ten times faster than sorting rows.
    keys = np.ravel_multi_index(tuple((rows - low).T), spans)
    if prod(spans) <= len(rows):
        present = np.bincount(keys, minlength=prod(spans)) > 0
        return np.argwhere(present.reshape(spans)) + low, (np.cumsum(present) - 1)[keys]
    _, first, where = np.unique(keys, return_index=True, return_inverse=True)
    return rows[first], where
