"""Hamiltonians of one sector as a matrix-free operator, and the algebra on its vectors."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody import kernels
from chernforge.manybody.kernels import LANES
from chernforge.manybody.sector import Sector, Table
from chernforge.resources import map_threads
from chernforge.simd import weaving_order, width

# How many complex numbers of a column of V are summed in registers at once.
_TILES = {np.complex64: (8, 16, 24, 32), np.complex128: (8, 12, 16, 20)}


_local = threading.local()


@dataclass(frozen=True)
class Tables:
    """A sector's tables, which are built again for each product unless they are `kept`."""

    sector: Sector
    kept: Sequence[Table] = ()

    def __len__(self) -> int:
        return len(self.sector.pieces)

    def __getitem__(self, piece: int) -> Table:
        return self.kept[piece] if self.kept else self.sector.table(piece)


class Operator:
    """sum A^dagger V A for one set of blocks V, or for up to LANES of them at once in single precision.

    A block of vectors holds one vector for each lane. The eigensolver handles blocks only through these
    methods, so that they can live on another device.
    """

    def __init__(self, tables: Tables, matrices: Sequence[Array], dtype: Any, threads: int = 1) -> None:
        self.tables, self.dtype = tables, dtype
        self.dimension = tables.sector.dimension
        self.lanes = 1 if len(matrices) == 1 else LANES
        self._real = np.finfo(dtype).dtype
        self._size = -(-self.dimension * self.lanes // LANES) * kernels.STRIDE
        self.block_bytes = self._size * self._real.itemsize
        self._amplitudes = tables.sector.amplitudes.astype(self._real)
        self._matrices, self._tile = self._lay_out(matrices)
        # Rows of different tables scatter to the same places, so each further thread needs its own output.
        self._outputs = [self.zeros() for _ in range(min(threads, len(tables)) - 1)]

    def zeros(self) -> Array:
        return aligned_zeros(self._size, self._real)

    def storage(self, size: int) -> Sequence[Array]:
        """Uninitialised blocks within `size` bytes. A thread reuses them, since fresh pages are slow."""
        if not (count := size // self.block_bytes):
            return ()
        if len(getattr(_local, "memory", ())) < size:
            _local.memory = aligned_zeros(size, np.uint8)
        return _local.memory[: count * self.block_bytes].view(self._real).reshape(count, self._size)

    def put(self, block: Array, lane: int, vector: Array) -> None:
        self._lane(block, lane)[:] = np.ascontiguousarray(vector, dtype=complex).view(float).reshape(-1, 2)

    def get(self, block: Array, lane: int) -> Array:
        """One lane as a complex vector in double precision, which may share the block's memory."""
        return np.ascontiguousarray(self._lane(block, lane), dtype=float).view(complex).ravel()

    def dot(self, x: Array, y: Array) -> Array:
        """Re <x|y> for each lane."""
        return kernels.dot(x, y, self.lanes)

    def combine(self, out: Array, a: Array, x: Array, b: Array, y: Array) -> None:
        """out = a x + b y, with real a and b for each lane."""
        kernels.combine(out, a, x, b, y)

    def apply(self, x: Array, out: Array) -> None:
        """out += H x."""
        outputs = [out, *self._outputs]

        def work(thread: int) -> None:
            # A fixed share keeps the rounding the same each time, which a repeated recurrence relies on.
            for piece in range(thread, len(self.tables), len(outputs)):
                arguments = (*self.tables[piece], self._amplitudes, self._matrices, x, outputs[thread])
                if self.lanes == 1:
                    kernels.apply_one(*arguments, self._tile)
                else:
                    kernels.apply_lanes(*arguments)

        map_threads(work, range(len(outputs)), len(outputs))
        for output in self._outputs:
            out += output
            output.fill(0)

    def times(self, vector: Array) -> Array:
        """H times one complex vector, for an operator of one lane."""
        x, out = self.zeros(), self.zeros()
        self.put(x, 0, vector)
        self.apply(x, out)
        return self.get(out, 0)

    def _lane(self, block: Array, lane: int) -> Array:
        return block.reshape(-1, 2, self.lanes)[: self.dimension, :, lane]

    def _lay_out(self, matrices: Sequence[Array]) -> tuple[Array, tuple[int, ...]]:
        blocks, pairs, _ = matrices[0].shape
        if self.lanes == 1:
            tile = min(_TILES[self.dtype], key=lambda tile: -(-pairs // tile) * (tile + 2))
            tiles = -(-pairs // tile)
            padded = np.pad(matrices[0], [(0, 0), (0, tiles * tile - pairs), (0, 0)])
            tiled = padded.reshape(blocks, tiles, tile, pairs).transpose(0, 1, 3, 2)
            tiled = tiled[..., weaving_order(tile, 8 * self._real.itemsize)]
            columns = aligned_zeros((blocks, tiles, pairs, 2, tile), self._real)
            columns[..., 0, :], columns[..., 1, :] = tiled.real, tiled.imag
            return columns, width(tile)
        lanes = aligned_zeros((blocks, pairs, pairs, 2, LANES), self._real)
        for lane, matrix in enumerate(matrices):
            lanes[..., 0, lane], lanes[..., 1, lane] = matrix.real, matrix.imag
        return lanes, ()


def aligned_zeros(shape: int | tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, since vector loads that straddle two cost twice."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, dtype=np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)
