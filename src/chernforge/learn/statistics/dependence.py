"""How pairs of features depend on each other within a class."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from chernforge.arrays import Array, sample_count
from chernforge.learn.statistics.accumulators import Tally
from chernforge.learn.statistics.classes import Label
from chernforge.learn.statistics.distances import bin_numbers, bins_for
from chernforge.learn.statistics.space import Feature

JOINT_BINS = 16


def pearson(tally: Tally, label: Label, features: Sequence[Feature] | None = None) -> Array:
    """cov(X, Y) / (sigma_X sigma_Y) in a class, NaN for a constant; by default between all coordinates.

    Real and imaginary parts use every sample; moduli and phases use the samples that were kept.
    """
    space = tally.space
    features = features or space.coordinates
    if all(feature in space.box for feature in features):
        rows = [space.coordinates.index(feature) for feature in features]
        covariance = tally[label].covariance[np.ix_(rows, rows)]
    else:
        covariance = np.atleast_2d(np.cov(space.matrix(tally.kept(label), features), bias=True))
    widths = np.array([np.ptp(space.limits(feature)) for feature in features])
    variances = np.diag(covariance)
    sigmas = np.sqrt(np.where((variances > (1e-6 * widths) ** 2) & (widths > 0), variances, np.nan))
    return np.clip(covariance / np.outer(sigmas, sigmas), -1, 1)


def joint_distribution(tally: Tally, label: Label, first: Feature, second: Feature) -> Array:
    """The share of a class in each cell of a grid over the limits of two features, (first, second)."""
    (x, y), bins = _binned(tally, label, [first, second])
    return _joint_counts(x, y, bins) / len(x)


def redundancy(tally: Tally, label: Label, features: Sequence[Feature] | None = None) -> Array:
    """I(X;Y) / H(X,Y) in a class: 0 for independent features and 1 where each fixes the other.

    Histograms overstate I; the value that the same samples give with one feature shuffled is taken off.
    """
    numbers, bins = _binned(tally, label, features or tally.space.coordinates)
    result = np.eye(len(numbers))
    for i, j in combinations(range(len(numbers)), 2):
        joint = _entropy(_joint_counts(numbers[i], numbers[j], bins))
        # Kept samples are in random order, so a shift is a shuffle.
        independent = _entropy(_joint_counts(numbers[i], np.roll(numbers[j], 1), bins))
        result[i, j] = result[j, i] = np.clip((independent - joint) / joint, 0, 1) if joint > 0 else 0.0
    return result


def _binned(tally: Tally, label: Label, features: Sequence[Feature]) -> tuple[list[Array], int]:
    space, samples = tally.space, tally.kept(label)
    bins = bins_for(sample_count(samples) // (2 * JOINT_BINS), JOINT_BINS)
    return [bin_numbers(space.values(f, samples), space.limits(f), bins) for f in features], bins


def _joint_counts(first: Array, second: Array, bins: int) -> Array:
    return np.bincount(first * bins + second, minlength=bins**2).reshape(bins, bins)


def _entropy(counts: Array) -> float:
    shares = counts[counts > 0] / counts.sum()
    return float(-(shares * np.log(shares)).sum())
