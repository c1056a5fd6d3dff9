"""Histograms of every feature in one sweep over the samples."""

import math

import numpy as np
from numba import njit

from chernforge.arrays import Array
from chernforge.learn.statistics.space import Feature, Space

BINS = 64

_LINEAR, _MODULUS, _PHASE = range(3)


class Binning:
    """`BINS` equal bins over the limits of each feature of a space, which all classes share."""

    def __init__(self, space: Space) -> None:
        row = {feature: number for number, feature in enumerate(space.coordinates)}
        recipes = []
        for feature in space.features:
            real, imaginary = (row.get(Feature(feature.parameter, part), -1) for part in ("re", "im"))
            kind = {"abs": _MODULUS, "arg": _PHASE}.get(feature.part, _LINEAR)
            recipes.append((kind, row.get(feature, real), imaginary))
        self._recipes = np.array(recipes)
        self._limits = np.array([space.limits(feature) for feature in space.features], dtype=float)

    def count(self, coordinates: Array) -> Array:
        """(features, BINS) from the samples' coordinates (coordinates, samples)."""
        counts = np.zeros((len(self._recipes), BINS), dtype=np.int64)
        _count(coordinates, self._recipes, self._limits, counts, np.empty(coordinates.shape[1]))
        return counts


@njit(cache=True, nogil=True, error_model="numpy")
def _count(coordinates: Array, recipes: Array, limits: Array, counts: Array, values: Array) -> None:
    for feature in range(len(recipes)):
        kind, x, y = recipes[feature, 0], coordinates[recipes[feature, 1]], coordinates[recipes[feature, 2]]
        low, high = limits[feature, 0], limits[feature, 1]
        if kind == _PHASE:
            middle = (low + high) / 2
            cos, sin = math.cos(middle), math.sin(middle)
            for n in range(len(x)):
                values[n] = middle + _angle(x[n] * cos + y[n] * sin, y[n] * cos - x[n] * sin)
        elif kind == _MODULUS:
            is_complex = 1.0 if recipes[feature, 2] >= 0 else 0.0
            for n in range(len(x)):
                values[n] = math.sqrt(x[n] * x[n] + is_complex * y[n] * y[n])
        source = x if kind == _LINEAR else values
        scale = BINS / (high - low) if high > low else 0.0
        histogram = counts[feature]
        for n in range(len(x)):
            histogram[np.uint64(min(max(int((source[n] - low) * scale), 0), BINS - 1))] += 1


@njit(inline="always", error_model="numpy")
def _angle(x: float, y: float) -> float:
    """atan2(y, x) in a form that vectorises: a Taylor series on an eighth of pi, good to 2e-7."""
    small, large = min(abs(x), abs(y)), max(abs(x), abs(y))
    is_far = small > 0.41421356 * large
    t = (small - large if is_far else small) / max(small + large if is_far else large, 1e-300)
    s = t * t
    angle = t * (1 - s * (1 / 3 - s * (1 / 5 - s * (1 / 7 - s * (1 / 9 - s * (1 / 11 - s / 13))))))
    angle = angle + math.pi / 4 if is_far else angle
    angle = math.pi / 2 - angle if abs(y) > abs(x) else angle
    return math.copysign(math.pi - angle if x < 0 else angle, y)
