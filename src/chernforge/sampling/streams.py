"""Random numbers that depend only on a seed, the name of a stream and a position in it."""

import math

import numpy as np
from numba import njit

from chernforge.arrays import Array

_STEPS = 1 << 12
_COARSE = np.exp(2j * np.pi * np.arange(_STEPS) / _STEPS)
_FINE = np.exp(2j * np.pi * (np.arange(_STEPS) + 0.5) / _STEPS**2)
_CACHED = 1 << 13


def uniform(seed: int, stream: str, start: int, stop: int, width: int = 1) -> Array:
    """Rows `start` to `stop` of an endless table, `width` wide, of numbers uniform in [0, 1).

    Any way of cutting a range into pieces gives the same rows, so chunks and threads change nothing.
    """
    return np.random.Generator(_bits(seed, stream, start * width)).random((stop - start, width))


def unit_disc(seed: int, stream: str, start: int, stop: int) -> Array:
    """Complex numbers uniform in the unit disc, sqrt(u) exp(2 pi i v), with 40 bits of u and 24 of v.

    Sines would cost a third as much as the Chern numbers, so the phase is a product from two tables.
    """
    bits = _bits(seed, stream, start)
    points = np.empty(stop - start, dtype=complex)
    for first in range(0, len(points), _CACHED):
        piece = points[first : first + _CACHED]
        _fill_disc(bits.random_raw(len(piece)).view(np.int64), _COARSE, _FINE, piece)
    return points


@njit(cache=True, nogil=True)
def _fill_disc(words: Array, coarse: Array, fine: Array, points: Array) -> None:
    for n in range(len(words)):
        phase = coarse[words[n] & _STEPS - 1] * fine[words[n] >> 12 & _STEPS - 1]
        modulus = math.sqrt((words[n] >> 24) * 2.0**-40 + 0.5)
        points[n] = complex(modulus * phase.real, modulus * phase.imag)


def unit_ball(seed: int, stream: str, start: int, stop: int, is_complex: bool) -> Array:
    """Numbers of modulus up to 1: uniform in the disc if they are complex, and else in the interval."""
    if is_complex:
        return unit_disc(seed, stream, start, stop)
    return 2 * uniform(seed, stream, start, stop)[:, 0] - 1


def _bits(seed: int, stream: str, position: int) -> np.random.PCG64:
    bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=tuple(stream.encode())))
    bits.advance(int(position))
    return bits
