"""The operator whose blocks of vectors live on a CUDA card."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import comb
from typing import Any

import numpy as np
from numba import cuda

from chernforge.arrays import Array
from chernforge.cuda_runtime import (
    MOST_BLOCKS,
    MOST_THREADS,
    arrays,
    launch,
    launch_together,
    to_card,
    to_host,
)
from chernforge.manybody import cuda_kernels
from chernforge.manybody.cuda_product import Product, Rows, list_rows, rows_of
from chernforge.manybody.operator import Tables
from chernforge.manybody.sizes import CARD_PAGE_BYTES, card_column_words
from chernforge.manybody.space import Space

_FULL_SCALE = 2.0**62
_LONGEST_PAGE = 8


class CudaOperator:
    """As `Operator`, with one lane for each of `matrices`. A page sends only a few numbers to the host."""

    def __init__(self, tables: Tables, matrices: Sequence[Array], dtype: Any, keeps_table: bool) -> None:
        sector, space = tables.sector, tables.sector.space
        self.dtype, self.dimension, self.lanes = dtype, sector.dimension, len(matrices)
        self._size = self.dimension * self.lanes
        self.block_bytes = self._size * np.dtype(dtype).itemsize
        self.page_length = min(max(CARD_PAGE_BYTES // self.block_bytes, 1), _LONGEST_PAGE)
        rows, count = _rows_on_card(space)
        self._work, height = self.lanes * max(count, self.dimension), card_column_words(space)
        if not keeps_table:
            self._work = min(self._work, CARD_PAGE_BYTES // (8 * height))
        product = Product(
            rows,
            int(sector.totals[2]),
            self.lanes,
            to_card(sector.offset),
            arrays().empty((height, count if keeps_table else self._work + MOST_THREADS), np.uint64),
            keeps_table,
            to_card(sector.amplitudes.ravel(), np.finfo(dtype).dtype),
            to_card(np.stack(matrices, axis=-1).ravel(), dtype),
            arrays().zeros(2 * self._size, np.int64),
        )
        if keeps_table:
            launch(list_rows, count, product.rows, product.momentum, product.offset, product.table)
        # sum A^dagger A counts the pairs of particles, which bounds |H| by that many times the largest |V|.
        # No entry of H x exceeds |H| |x|, so the sums cannot overflow.
        bounds = comb(space.particles, 2) * np.linalg.norm(matrices, axis=(2, 3)).max(axis=1)
        scales = to_card(_FULL_SCALE / np.maximum(bounds, 1.0))
        self._constants = product, scales, arrays().empty((2, MOST_BLOCKS, self.lanes))

    def zeros(self, count: int) -> Array:
        return arrays().zeros((count, self._size), self.dtype)

    def storage(self, size: int) -> Sequence[Array]:
        return _Pages(size // (self.page_length * self.block_bytes), lambda: self.zeros(self.page_length))

    def put(self, block: Array, lane: int, vector: Array) -> None:
        block[lane :: self.lanes] = to_card(vector, self.dtype)

    def get(self, block: Array, lane: int) -> Array:
        return np.asarray(to_host(block[lane :: self.lanes]), dtype=complex)

    def recur(
        self, first: int, latest: Sequence[Array], page: Array, excluded: Array, norms: Sequence[Array]
    ) -> tuple[Array, Array]:
        given = np.zeros((2, 2 + len(page), self.lanes))
        given[1, :2] = norms
        coefficients = to_card(given)
        arguments = *self._constants, first, *latest, page, excluded, coefficients
        launch_together(cuda_kernels.recur, self._work, self.lanes, *arguments)
        found = to_host(coefficients)
        return found[0, 2:], found[1, 2:]

    def add_up(self, totals: Array, weights: Array, page: Array) -> None:
        launch(cuda_kernels.add_up, self._size, to_card(weights), page, totals)

    def times(self, vector: Array) -> Array:
        """H times one complex vector, from the first step of a recurrence."""
        page = self.zeros(2)
        self.put(page[0], 0, vector)
        alphas, norms = self.recur(0, (page[0], page[0]), page, self.zeros(0), [np.ones(self.lanes)] * 2)
        return norms[0, 0] * self.get(page[1], 0) + alphas[1, 0] * vector


class _Pages(Sequence[Array]):
    """Room for `count` pages, each allocated when it is first used, as most runs need far fewer."""

    def __init__(self, count: int, allocate: Callable[[], Array]) -> None:
        self._numbers, self._pages = range(count), defaultdict[int, Array](allocate)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, number: Any) -> Any:
        return self._pages[self._numbers[number]]


@lru_cache(maxsize=2)
def _rows_on_card(space: Space) -> tuple[Rows, int]:
    """The rows and their number, in Numba's own device arrays, which cost each launch less than CuPy's."""

    def copied(value: Any) -> Any:
        if isinstance(value, tuple):
            return type(value)(*map(copied, value))
        return cuda.to_device(np.array(value, order="C")) if np.ndim(value) else int(value)

    rows = rows_of(space)
    return copied(rows), int(rows.ends[-1])
