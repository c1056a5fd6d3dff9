"""Names and helpers for the arrays that pass between packages."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

Samples = Mapping[str, Array]
"""The varied parameters: one real or complex array for each, all of one length."""


class Coded(NamedTuple):
    """A column of strings held as indices into `names`, which is cheap for millions of samples."""

    codes: Array
    names: tuple[str, ...]


Columns = dict[str, Array | Coded]
"""Results by name; the first axis of each is the sample."""


def sample_count(samples: Samples) -> int:
    """How many samples there are; varying nothing leaves the one reference point."""
    return len(next(iter(samples.values()))) if samples else 1


def take_samples(samples: Samples, rows: Any) -> dict[str, Array]:
    return {name: values[rows] for name, values in samples.items()}


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Array:
    """Zeros that start on a cache line, since vector loads that straddle two cost twice."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, dtype=np.uint8)
    start = -memory.ctypes.data % 64
    return memory[start : start + size].view(dtype).reshape(shape)


def adjoint(matrices: Array) -> Array:
    """The Hermitian conjugate of each matrix in a stack."""
    return matrices.conj().swapaxes(-1, -2)
