"""Drawing new samples from the distribution of good ones, to raise their yield."""

from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array, Samples, sample_count
from chernforge.errors import InputError
from chernforge.learn.statistics.classes import Label
from chernforge.learn.statistics.labeller import Labeller
from chernforge.learn.statistics.space import Space


def draw_like(examples: Samples, count: int, *, correlated: bool = True, seed: int = 0) -> Samples:
    """`count` new samples whose coordinates are each distributed as in `examples`.

    Without `correlated` the coordinates are independent, as in the paper. With it, their ranks are mapped
    to normal scores z, and a draw is sqrt(1 - h^2) z_i + h y: z_i is an example, y is Gaussian with the
    covariance of z, and h is Silverman's bandwidth. That keeps the correlations, and separate clusters.
    """
    from scipy.special import ndtr, ndtri

    space = Space.spanning([examples])
    matrix = space.matrix(examples)
    dimension, size = matrix.shape
    if size < 2:
        raise InputError("a distribution cannot be learned from one sample")
    random = np.random.default_rng(seed)
    levels = (np.arange(size) + 0.5) / size
    drawn = random.standard_normal((dimension, count))
    if correlated:
        scores = ndtri(levels)[matrix.argsort(axis=1, kind="stable").argsort(axis=1)]
        variances, axes = np.linalg.eigh(scores @ scores.T / size)
        width = (4 / ((dimension + 2) * size)) ** (1 / (dimension + 4))
        noise = axes @ (np.sqrt(np.maximum(variances, 0))[:, None] * drawn)
        drawn = np.sqrt(1 - width**2) * scores[:, random.integers(size, size=count)] + width * noise
    rows = zip(ndtr(drawn), np.sort(matrix), strict=True)
    return space.samples(np.array([np.interp(shares, levels, ordered) for shares, ordered in rows]))


@dataclass(frozen=True)
class Yields:
    """The share of `count` new samples that are what the `examples` were, by how they were drawn."""

    label: Label
    examples: int
    count: int
    independent: float
    correlated: float


def learned_yields(examples: Samples, label: Label, labeller: Labeller, count: int) -> Yields:
    """Label draws like `examples`. A hit is an insulator of the class or, for a phase, any member of it."""
    hits: list[Array] = [
        labeller.hits(draw_like(examples, count, correlated=correlated), label)
        for correlated in (False, True)
    ]
    return Yields(label, sample_count(examples), count, float(hits[0].mean()), float(hits[1].mean()))
