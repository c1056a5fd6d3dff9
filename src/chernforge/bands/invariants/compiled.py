"""Decorators for functions that only kernels call.

They allocate nothing, so they go without reference counts, whose atomic updates would dominate inner loops,
and without the wrappers for Python, which take long to compile.
"""

from numba import njit
from numba.extending import register_jitable

_INNER = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}

inner = njit(**_INNER)
inline = njit(forceinline=True, **_INNER)
inline_fast = njit(forceinline=True, fastmath=True, **_INNER)
"""For finite numbers, where it does not matter in which order sums are rounded."""

portable = register_jitable(forceinline=True, **_INNER)
"""Like `inline`, for CUDA kernels too. The function stays plain Python, which their simulator needs."""
portable_fused = register_jitable(forceinline=True, fastmath={"contract"}, **_INNER)
"""Products fuse with sums, but sums keep their order, so that every copy rounds alike."""
