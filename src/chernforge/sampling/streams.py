"""Random numbers that depend only on a seed, the name of a stream and a position in it."""

import numpy as np

from chernforge.arrays import Array


def uniform(seed: int, stream: str, start: int, stop: int, width: int = 1) -> Array:
    """Rows `start` to `stop` of an endless table, `width` wide, of numbers uniform in [0, 1).

    Any way of cutting a range into pieces gives the same rows, so chunks and threads change nothing.
    """
    bits = np.random.PCG64(np.random.SeedSequence(seed, spawn_key=tuple(stream.encode())))
    return np.random.Generator(bits.advance(int(start) * width)).random((stop - start, width))


def unit_disc(seed: int, stream: str, start: int, stop: int) -> Array:
    """Complex numbers uniform in the unit disc: sqrt(u) exp(2 pi i v)."""
    u, v = uniform(seed, stream, start, stop, 2).T
    return np.sqrt(u) * np.exp(2j * np.pi * v)
