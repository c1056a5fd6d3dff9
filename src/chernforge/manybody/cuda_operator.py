"""The `Operator` whose blocks of vectors live on a CUDA card."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from math import comb
from typing import Any

import numpy as np
from numba import cuda

from chernforge.arrays import Array
from chernforge.cuda_runtime import WARP, arrays, launch, to_card, to_host
from chernforge.manybody import cuda_kernels
from chernforge.manybody.basis import Basis, basis_of
from chernforge.manybody.operator import Operator, Tables
from chernforge.manybody.space import Pairs, Space

_MOST_SHARES = 2**15
_FULL_SCALE = 2.0**62


class CudaOperator(Operator):
    """One lane for each of `matrices`. Only single vectors and a few numbers a step cross to the host."""

    def __init__(self, tables: Tables, matrices: Sequence[Array], dtype: Any) -> None:
        sector = tables.sector
        self.tables, self.dtype = tables, dtype
        self.dimension, self.lanes = sector.dimension, len(matrices)
        self._real, self._size = np.finfo(dtype).dtype, self.dimension * self.lanes
        self.block_bytes = self._size * np.dtype(dtype).itemsize
        self._constants = (
            *_space_on_card(sector.space),
            to_card(sector.offset),
            tuple(map(int, sector.totals)),
            to_card(sector.amplitudes[0], self._real),
            to_card(np.stack(matrices, axis=-1), dtype),
        )
        self._work = WARP * len(sector.offset) * len(sector.space.pairs.size)
        # sum A^dagger A counts the pairs of particles, which bounds |H| by that many times the largest |V|.
        largest = np.linalg.norm(matrices, axis=(2, 3)).max(axis=1)
        self._norms = comb(sector.space.particles, 2) * largest
        self._sums = arrays().zeros((2, self._size), np.int64)
        self._shares = arrays().zeros(min(self.dimension, _MOST_SHARES // self.lanes) * self.lanes)

    def zeros(self) -> Array:
        return arrays().zeros(self._size, self.dtype)

    def storage(self, size: int) -> Sequence[Array]:
        return _Blocks(size // self.block_bytes, self.zeros)

    def put(self, block: Array, lane: int, vector: Array) -> None:
        block[lane :: self.lanes] = to_card(vector, self.dtype)

    def get(self, block: Array, lane: int) -> Array:
        return np.asarray(to_host(block[lane :: self.lanes]), dtype=complex)

    def dot(self, x: Array, y: Array) -> Array:
        launch(cuda_kernels.partial_dots, len(self._shares), x, y, self._shares)
        return to_host(self._shares).reshape(-1, self.lanes).sum(axis=0)

    def combine(self, out: Array, a: Array, x: Array, b: Array, y: Array) -> None:
        launch(cuda_kernels.combine, self._size, to_card(np.stack([a, b]), self._real), x, y, out)

    def apply(self, x: Array, out: Array) -> None:
        # No entry of H x exceeds |H| |x|, so the sums cannot overflow.
        scales = to_card(_FULL_SCALE / np.maximum(self._norms * np.sqrt(self.dot(x, x)), 1e-200))
        launch(
            cuda_kernels.scatter_products, self._work, *self._constants, x, scales, self._sums, threads=WARP
        )
        launch(cuda_kernels.collect_products, self._size, self._sums, scales, out)


class _Blocks(Sequence[Array]):
    """Room for `count` blocks, each allocated when it is first used, as most runs need far fewer."""

    def __init__(self, count: int, allocate: Callable[[], Array]) -> None:
        self._numbers, self._blocks = range(count), defaultdict[int, Array](allocate)

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, number: Any) -> Any:
        return self._blocks[self._numbers[number]]


@lru_cache(maxsize=2)
def _space_on_card(space: Space) -> tuple[Basis, Pairs]:
    """Numba's own device arrays, which it is known to take inside named tuples."""

    def copied(fields: tuple) -> list[Any]:
        return [cuda.to_device(np.array(f, order="C")) if np.ndim(f) else int(f) for f in fields]

    return Basis(*copied(basis_of(space))), Pairs(*copied(space.pairs))
