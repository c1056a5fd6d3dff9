"""Distances between histograms, and how large chance alone makes them. Bins run along the last axis."""

from functools import cache

import numpy as np

from chernforge.arrays import Array

_FEWEST_BINS = 4
_HANDFUL = 64
_SIGMAS = 3.09
"""The normal deviate that chance exceeds once in a thousand times."""


def bhattacharyya(first: Array, second: Array) -> Array:
    """D_B = -ln sum sqrt(p q) between two histograms of counts on common bins.

    With n and m samples, one shared sample gives an overlap of 1 / sqrt(n m). Histograms that do not
    overlap at all are given half of that, so that the distance is finite and grows with the evidence.
    """
    scale = np.sqrt(first.sum(axis=-1, dtype=float) * second.sum(axis=-1))
    overlap = np.sqrt(np.multiply(first, second, dtype=float)).sum(axis=-1)
    return np.maximum(np.log(scale / np.maximum(overlap, 0.5)), 0.0)


def hellinger(distance: Array) -> Array:
    """sqrt(1 - exp(-D_B)), which unlike D_B obeys the triangle inequality."""
    return np.sqrt(-np.expm1(-distance))


def noise_floor(first: Array, second: Array) -> Array:
    """The D_B that two sets of these sizes, drawn from one distribution, exceed once in a thousand times.

    1 - exp(-D_B) = sum (sqrt p - sqrt q)^2 / 2 has nearly independent terms, each that of a Poisson count.
    A gamma distribution with the mean and variance of their sum gives its upper quantile. That fails for a
    handful of samples, whose labels are shuffled instead.
    """
    n, m = first.sum(axis=-1, dtype=float), second.sum(axis=-1, dtype=float)
    if min(n.max(), m.max()) < _HANDFUL:
        return np.apply_along_axis(_largest_shuffled, -1, first + second, int(n.max()))
    effective = n * m / (n + m)
    expected = (first + second) * (effective / (n + m))[..., None]
    rates, means, variances = _poisson_moments()
    occupied = np.count_nonzero(expected, axis=-1)
    free = np.maximum(occupied - 1, 1) / occupied
    mean, variance = (np.interp(expected, rates, moment).sum(axis=-1) * free for moment in (means, variances))
    spread = variance / (9 * mean**2)
    quantile = mean * (1 - spread + _SIGMAS * np.sqrt(spread)) ** 3  # Wilson and Hilferty's approximation
    overlap = np.maximum(1 - quantile / (2 * effective), 0.5 / np.sqrt(n * m))
    return np.where(occupied > 1, -np.log(overlap), 0.0)


def bins_for(count: int, most: int) -> int:
    """`most`, halved until it is within 2 sqrt(count): more bins would add noise faster than detail."""
    bins = most
    while bins > _FEWEST_BINS and bins**2 > 4 * count:
        bins //= 2
    return bins


def coarsen(histograms: Array, bins: int) -> Array:
    return histograms.reshape(*histograms.shape[:-1], bins, -1).sum(axis=-1)


def bin_numbers(values: Array, limits: tuple[float, float], bins: int) -> Array:
    """Which of `bins` equal bins between `limits` holds each value; the end bins take what lies outside."""
    low, high = limits
    scale = bins / (high - low) if high > low else 0.0
    return np.clip((values - low) * scale, 0, bins - 1).astype(np.intp)


def _largest_shuffled(pooled: Array, count: int) -> Array:
    drawn = np.random.default_rng(0).multivariate_hypergeometric(pooled, count, size=1000)
    return bhattacharyya(drawn, pooled - drawn).max()


@cache
def _poisson_moments() -> tuple[Array, Array, Array]:
    """Rates r, with the mean and variance of (sqrt X - sqrt r)^2 for a Poisson count X of that rate."""
    rates, counts = np.geomspace(1e-6, 200, 120)[:, None], np.arange(400)
    log_factorials = np.cumsum(np.log(np.maximum(counts, 1)))
    weights = np.exp(counts * np.log(rates) - rates - log_factorials)
    terms = (np.sqrt(counts) - np.sqrt(rates)) ** 2
    means = (weights * terms).sum(axis=1)
    variances = (weights * terms**2).sum(axis=1) - means**2
    return np.append(0, rates), np.append(0, means), np.append(0, variances)
