"""Minima and maxima that stay differentiable where levels cross or are degenerate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import Array


class Extreme(NamedTuple):
    value: float
    weights: Array
    """The derivative by each entry. Equal entries have equal weights, and most have none."""


def smooth_min(entries: ArrayLike, width: float) -> Extreme:
    """The least of w.entries + width (w.w - 1) / 2 over weights w >= 0 that sum to 1.

    It is the minimum itself where the next entry is `width` higher, and never more than width / 2 below it.
    Unlike a Boltzmann sum, it does not depend on the entries above `waterline`, which need not be known.
    """
    entries = np.asarray(entries, dtype=float)
    weights = np.maximum(waterline(entries, width) - entries, 0) / width
    weights /= weights.sum()
    used = weights > 0
    return Extreme(float(weights[used] @ entries[used] + width * ((weights**2).sum() - 1) / 2), weights)


def smooth_max(entries: ArrayLike, width: float) -> Extreme:
    value, weights = smooth_min(np.negative(entries), width)
    return Extreme(-value, weights)


def waterline(entries: Array, width: float) -> float:
    """The height h with sum max(h - entries, 0) = width. Further or lower entries can only lower it."""
    filled = width + np.cumsum(np.sort(entries, axis=None))
    return float((filled / np.arange(1, entries.size + 1)).min(initial=np.inf))
