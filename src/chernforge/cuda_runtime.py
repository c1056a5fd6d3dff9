"""Arrays on the card and kernel launches, once `cuda.require_device` has passed.

Under Numba's simulator (NUMBA_ENABLE_CUDASIM=1), NumPy and the host's memory stand in for the card.
"""

import threading
from importlib import import_module
from typing import Any

import numpy as np
from numba import cuda

from chernforge.arrays import Array
from chernforge.resources import available_memory

SIMULATED = bool(cuda.config.ENABLE_CUDASIM)
WARP = 32
# Numba warns of a grid of under 128 blocks.
_FEWEST_BLOCKS, _MOST_BLOCKS = 128, 2**20
# The simulator runs one kernel at a time, as does a card's default stream.
_launching = threading.Lock()


def arrays() -> Any:
    """The namespace whose arrays live on the card."""
    return import_module("numpy" if SIMULATED else "cupy")


def to_card(array: Array, dtype: Any = None) -> Any:
    return arrays().asarray(np.ascontiguousarray(array, dtype=dtype))


def to_host(array: Any) -> Array:
    return np.array(array) if SIMULATED else arrays().asnumpy(array)


def card_memory() -> int:
    """The bytes that are free on the card, or that this process holds in its pool."""
    if SIMULATED:
        return available_memory()
    free, _ = arrays().cuda.runtime.memGetInfo()
    return free + arrays().get_default_memory_pool().total_bytes()


def launch(kernel: Any, work: int, *arguments: Any, threads: int = 4 * WARP) -> None:
    """Start about `work` threads in blocks of `threads`. Kernels stride, so any grid is right."""
    with _launching:
        kernel[_grid(work, threads)](*arguments)


def _grid(work: int, threads: int) -> tuple[int, int]:
    if SIMULATED:
        return 2, 2
    return min(max(-(-work // threads), _FEWEST_BLOCKS), _MOST_BLOCKS), threads
