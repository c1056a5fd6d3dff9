"""A minimal model of each class, which counts only once the labeller has confirmed it."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from chernforge.arrays import Array, take_samples
from chernforge.learn.statistics.accumulators import Tally
from chernforge.learn.statistics.classes import Label, is_class
from chernforge.learn.statistics.labeller import Labeller
from chernforge.learn.statistics.scores import distribution
from chernforge.learn.statistics.simplify import GAP_TO_KEEP, Point, Simplifier
from chernforge.learn.statistics.space import Space
from chernforge.learn.statistics.ties import (
    averaged,
    equal_distributions,
    equally_strong,
    tied,
    with_correlated_signs,
)
from chernforge.models.model import Model
from chernforge.sampling.streams import unit_ball

NOISE_LEVELS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0)
_MOST_TRIALS = 64
_LEAST_BUDGET, _PLENTY, _LARGEST_BUDGET = 16, 500, 3000


@dataclass(frozen=True)
class Prototype:
    label: Label
    model: Model
    free_numbers: int
    """How many distinct magnitudes describe it, apart from zeros and values left at the reference."""
    gaps: dict[str, float]
    noise: float
    """The largest of `NOISE_LEVELS` at which all `trials` disturbed copies kept the label, or 0."""
    trials: int
    mean_is_in_class: bool
    """Whether the plain mean of the class has the class's label."""


def prototype(tally: Tally, label: Label, labeller: Labeller, budget: int | None = None) -> Prototype | None:
    """The simplest model of a class that about `budget` labels find; None if the labeller confirms none.

    The default budget grows with the number of samples, so that it costs less than labelling them did.
    """
    space = tally.space
    if budget is None:
        share = max(tally.total // (4 * len(tally.counts)), labeller.cheap, _LEAST_BUDGET)
        budget = min(share, _LARGEST_BUDGET)
    trials = min(max(budget // 8, 3), _MOST_TRIALS)
    families = _candidates(tally, label, labeller.model.units, max(trials, (budget - _PLENTY) // 4))
    starts = [start for points in families for start in _best_of(points, space, labeller, label, trials)]
    if not starts:
        return None
    if budget < _PLENTY:
        starts = [max(starts, key=lambda start: start.merit)]
    simplifier = Simplifier(
        space, labeller.model.parameters, partial(_merits, space, labeller, label), budget
    )
    ends = [simplifier.simplify(start) for start in starts]
    best = simplifier.rounded(_simplest(ends, simplifier))
    sample = space.samples(best.coordinates[:, None])
    verdict = labeller.judge(sample, label)
    if np.isnan(verdict.merits[0]):
        return None
    model = labeller.model.at(sample, 0)
    return Prototype(
        label=label,
        model=model,
        free_numbers=simplifier.free_numbers(best.coordinates),
        gaps={name: float(values[0]) for name, values in verdict.gaps.items()},
        noise=surviving_noise(model, label, space, labeller, trials),
        trials=trials,
        mean_is_in_class=bool(is_class(labeller.labels(space.samples(tally[label].mean[:, None])), label)[0]),
    )


def surviving_noise(model: Model, label: Label, space: Space, labeller: Labeller, trials: int) -> float:
    """The noise that leaves the label of `model` alone in all `trials`, found by bisecting `NOISE_LEVELS`.

    Noise r moves each varied parameter at once, uniformly within r times half its sampled width.
    """
    steps = {}
    for name in space.parameters:
        direction = unit_ball(0, f"noise {name}", 0, trials, space.is_complex(name))
        steps[name] = direction * space.width(name) / 2

    def destroys(noise: float) -> bool:
        copies = {name: model.parameters[name] + noise * step for name, step in steps.items()}
        return not is_class(labeller.labels(copies), label).all()

    return (0.0, *NOISE_LEVELS)[bisect_left(NOISE_LEVELS, True, key=destroys)]


def _simplest(points: list[Point], simplifier: Simplifier) -> Point:
    """Of the points with the fewest free numbers, the first whose merit is not far below the best of them."""
    sizes = [simplifier.free_numbers(point.coordinates) for point in points]
    simplest = [point for point, size in zip(points, sizes, strict=True) if size == min(sizes)]
    best = max(point.merit for point in simplest)
    return next(point for point in simplest if point.merit >= GAP_TO_KEEP * best)


def _merits(space: Space, labeller: Labeller, label: Label, points: Array) -> Array:
    return labeller.judge(space.samples(points.T), label).merits


def _best_of(points: Array, space: Space, labeller: Labeller, label: Label, most: int) -> list[Point]:
    """The firmest of the first `most` points that have the label, if any has. Gaps cost more than labels."""
    if len(points) > most:
        points = points[is_class(labeller.labels(space.samples(points.T)), label)][:most]
    merits = _merits(space, labeller, label, points) if len(points) else np.empty(0)
    return [] if np.isnan(merits).all() else [Point(points[np.nanargmax(merits)], np.nanmax(merits))]


def _candidates(tally: Tally, label: Label, units: Mapping[str, str], count: int) -> list[Array]:
    """Families of starting points (points, coordinates), from the most typical to the safest.

    The mean and the peaks are the paper's choice, but can lie outside a class that is not convex. Samples
    made to obey the class's ties may too; the samples themselves cannot.
    """
    space = tally.space
    histograms = [distribution(tally, label, feature) for feature in space.coordinates]
    peaks = [(edges[:-1] + edges[1:])[shares.argmax()] / 2 for edges, shares in histograms]
    centres = space.samples(np.transpose([tally[label].mean, peaks]))
    widest = np.argsort(-tally.kept_gaps(label), kind="stable")[:count]
    samples = take_samples(tally.kept(label), widest)
    families = [centres, samples]
    if ties := equal_distributions(tally, label, units):
        signed = with_correlated_signs(tally, label, ties)
        symmetric = [way(samples, ties) for way in (averaged, tied, equally_strong)]
        flipped = [] if signed == ties else [averaged(samples, signed)]
        families = [averaged(centres, ties), *symmetric, *flipped, samples]
    low, high = np.array(list(space.box.values())).T
    return [np.clip(space.matrix(family).T, low, high) for family in families]
