"""Hamiltonians of one sector as a matrix-free operator, and the algebra on its vectors."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any

import numpy as np

from chernforge.arrays import Array, aligned_zeros
from chernforge.manybody import kernels
from chernforge.manybody.kernels import LANES
from chernforge.manybody.sector import Sector
from chernforge.manybody.table import Table
from chernforge.resources import map_threads
from chernforge.simd import weaving_order, width

# How many complex numbers of a column of V are summed in registers at once.
_TILES = {np.complex64: (8, 16, 24, 32), np.complex128: (8, 12, 16, 20)}
_CACHED_BYTES, _AHEAD = 2**21, 16
"""Larger blocks are fetched so many entries ahead, and their algebra is shared among the threads."""

LEAST_NORM = 1e-15
"""The norm given to a vector of a recurrence that has ended."""

_local = threading.local()


@dataclass(frozen=True)
class Tables:
    """A sector's tables, which are built again for each product unless they are `kept`."""

    sector: Sector
    kept: Sequence[Table] = ()

    def __len__(self) -> int:
        return len(self.kept or self.sector.pieces)

    def __getitem__(self, piece: int) -> Table:
        return self.kept[piece] if self.kept else self.sector.table(piece)


class Operator:
    """sum A^dagger V A for one set of blocks V, or for up to LANES of them at once in single precision.

    A block of vectors holds one vector for each lane. The eigensolver handles blocks only through the methods
    that `CudaOperator` also has.
    """

    page_length = 1
    """How many blocks of a recurrence are made at a time, and lie together as a page."""

    def __init__(self, tables: Tables, matrices: Sequence[Array], dtype: Any, threads: int = 1) -> None:
        self.tables, self.dtype = tables, dtype
        self.dimension = tables.sector.dimension
        self.lanes = 1 if len(matrices) == 1 else LANES
        self._real = np.finfo(dtype).dtype
        self._zeros, self._ones = np.zeros(self.lanes), np.ones(self.lanes)
        self._size = -(-self.dimension * self.lanes // LANES) * kernels.STRIDE
        self.block_bytes = self._size * self._real.itemsize
        self._amplitudes = tables.sector.amplitudes.astype(self._real).ravel()
        self._matrices, self._widths = self._lay_out(matrices)
        # Rows of different tables scatter to the same places, so each further thread needs its own output.
        self._outputs = [self.zeros(1)[0] for _ in range(min(threads, len(tables)) - 1)]
        shares = max(1, min(threads, self.block_bytes // _CACHED_BYTES))
        edges = [self._size // kernels.STRIDE * n // shares * kernels.STRIDE for n in range(shares + 1)]
        self._slices = [slice(*ends) for ends in pairwise(edges)]

    def zeros(self, count: int) -> Array:
        """`count` blocks."""
        return aligned_zeros((count, self._size), self._real)

    def storage(self, size: int) -> Sequence[Array]:
        """Uninitialised pages within `size` bytes. A thread reuses them, since fresh memory is slow."""
        if not (count := size // self.block_bytes):
            return ()
        if len(getattr(_local, "memory", ())) < size:
            _local.memory = aligned_zeros((size,), np.uint8)
        return _local.memory[: count * self.block_bytes].view(self._real).reshape(count, 1, self._size)

    def put(self, block: Array, lane: int, vector: Array) -> None:
        self._lane(block, lane)[:] = np.ascontiguousarray(vector, dtype=complex).view(float).reshape(-1, 2)

    def get(self, block: Array, lane: int) -> Array:
        """One lane as a complex vector in double precision, which may share the block's memory."""
        return np.ascontiguousarray(self._lane(block, lane), dtype=float).view(complex).ravel()

    def recur(
        self, first: int, latest: Sequence[Array], page: Array, excluded: Array, norms: Sequence[Array]
    ) -> tuple[Array, Array]:
        """Fill `page` with the Lanczos vectors from u_first on, after the two `latest` with these `norms`.

        u_0 is there already, and a page of one may overwrite the earlier of the `latest`. The vectors are
        left unnormalised, so that a step takes three passes over memory, and are orthogonal to `excluded`.
        Returns the alphas of the steps that make them, and their norms, each as (len(page), lanes).
        """
        (previous, current), (earlier, norm), following, alpha = latest, norms, page[0], self._zeros
        if first:
            coupling = -(norm**2) / earlier if first > 1 else self._zeros
            self.combine(following, coupling, previous, self._zeros, previous)
            self.apply(current, following)
            alpha = self.dot(current, following) / norm**2
            self.combine(following, 1 / norm, following, -alpha / norm, current)
        for n in range(len(excluded)):
            self.combine(following, self._ones, following, -self.dot(excluded[n], following), excluded[n])
        return alpha[None], np.maximum(np.sqrt(self.dot(following, following)), LEAST_NORM)[None]

    def add_up(self, totals: Array, weights: Array, page: Array) -> None:
        """totals[n] += sum_j weights[j, n, lane] page[j]."""
        for n in range(len(totals)):
            self.combine(totals[n], self._ones, totals[n], weights[0, n], page[0])

    def dot(self, x: Array, y: Array) -> Array:
        """Re <x|y> for each lane."""
        return reduce(np.add, self._by_slices(lambda at: kernels.dot(x[at], y[at], self.lanes)))

    def combine(self, out: Array, a: Array, x: Array, b: Array, y: Array) -> None:
        """out = a x + b y, with real a and b for each lane."""
        self._by_slices(lambda at: kernels.combine(out[at], a, x[at], b, y[at]))

    def apply(self, x: Array, out: Array) -> None:
        """out += H x."""
        outputs = [out, *self._outputs]
        kernel: Any = kernels.apply_one if self.lanes == 1 else kernels.apply_lanes

        def work(thread: int) -> None:
            # A fixed share keeps the rounding the same each time, which a repeated recurrence relies on.
            for piece in range(thread, len(self.tables), len(outputs)):
                kernel(
                    *self.tables[piece], self._amplitudes, self._matrices, x, outputs[thread], *self._widths
                )

        def collect(at: slice) -> None:
            for output in self._outputs:
                out[at] += output[at]
                output[at] = 0

        map_threads(work, range(len(outputs)), len(outputs))
        if self._outputs:
            self._by_slices(collect)

    def times(self, vector: Array) -> Array:
        """H times one complex vector, for an operator of one lane."""
        x, out = self.zeros(1)[0], self.zeros(1)[0]
        self.put(x, 0, vector)
        self.apply(x, out)
        return self.get(out, 0)

    def _by_slices(self, work: Callable[[slice], Any]) -> list[Any]:
        return map_threads(work, self._slices, len(self._slices))

    def _lane(self, block: Array, lane: int) -> Array:
        return block.reshape(-1, 2, self.lanes)[: self.dimension, :, lane]

    def _lay_out(self, matrices: Sequence[Array]) -> tuple[Array, tuple[tuple[int, ...], ...]]:
        """The matrices as the kernel takes them, and its further arguments."""
        blocks, pairs, _ = matrices[0].shape
        if self.lanes > 1:
            return self._with_amplitudes(np.stack(matrices, axis=-1), LANES), ()
        tile = min(_TILES[self.dtype], key=lambda tile: -(-pairs // tile) * (tile + 2))
        tiles = -(-pairs // tile)
        padded = np.pad(matrices[0], [(0, 0), (0, tiles * tile - pairs), (0, 0)])
        order = weaving_order(tile, 8 * self._real.itemsize)
        tiled = padded.reshape(blocks, tiles, tile, pairs).mT[..., order]
        ahead = _AHEAD if self.block_bytes > _CACHED_BYTES else 0
        return self._with_amplitudes(tiled, tile), (width(tile), width(tiles), width(ahead))

    def _with_amplitudes(self, columns: Array, size: int) -> Array:
        """Complex (..., pairs, at most `size`) as real (..., pairs, weight codes, re | im, size)."""
        amplitudes = self.tables.sector.amplitudes
        scaled = aligned_zeros((*columns.shape[:-2], *amplitudes.shape, 2, size), self._real)
        for n, part in enumerate((columns.real, columns.imag)):
            np.multiply(part[..., None, :], amplitudes[..., None], out=scaled[..., n, : columns.shape[-1]])
        return scaled
