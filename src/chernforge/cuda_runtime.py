"""Arrays on the card and kernel launches, once `cuda.require_device` has passed.

Under Numba's simulator (NUMBA_ENABLE_CUDASIM=1), NumPy and the host's memory stand in for the card.
"""

import threading
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from numba import cuda

from chernforge.arrays import Array
from chernforge.resources import available_memory

SIMULATED = bool(cuda.config.ENABLE_CUDASIM)
MOST_THREADS, MOST_BLOCKS = 256, 2**11
"""In a block, and in a grid. Kernels stride, so any grid is right."""
_REGISTERS = 128
"""For each thread, so that a multiprocessor holds at least two blocks."""
# A small job or a small card has few blocks, which is nothing to warn of.
cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0
# The simulator runs one kernel at a time, as does a card's default stream.
_launching = threading.Lock()
_compiled: dict[tuple, Any] = {}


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


def launch(kernel: Any, work: int, *arguments: Any) -> None:
    """Start about `work` threads."""
    blocks, threads = (2, 2) if SIMULATED else (min(-(-work // MOST_THREADS), MOST_BLOCKS), MOST_THREADS)
    with _launching:
        _specialised(kernel, arguments)[blocks, threads](*arguments)


def launch_together(kernel: Any, work: int, lanes: int, *arguments: Any) -> None:
    """Start up to `work` threads that wait for each other; a block has a power of two for each lane."""
    threads = lanes << (1 if SIMULATED else (MOST_THREADS // lanes).bit_length() - 1)
    with _launching:
        kernel = _specialised(kernel, arguments)
        blocks = min(-(-work // threads), MOST_BLOCKS, _resident_blocks(kernel, threads))
        kernel[blocks, threads](*arguments)


def _specialised(kernel: Any, arguments: tuple) -> Any:
    """`kernel` for contiguous arrays of these dtypes, which spares Numba typing each launch's arguments."""
    if SIMULATED:
        return kernel
    key = kernel, *(getattr(argument, "dtype", None) for argument in arguments)
    if key not in _compiled:
        signature = tuple(map(kernel.typeof_pyval, arguments))
        _compiled[key] = cuda.jit(signature, cache=True, max_registers=_REGISTERS)(kernel.py_func)
    return _compiled[key]


@cache
def _resident_blocks(kernel: Any, threads: int) -> int:
    """How many blocks the card runs at once. More than that cannot wait for each other."""
    return 1 if SIMULATED else kernel.overloads[kernel.signatures[0]].max_cooperative_grid_blocks(threads)
