"""What is maximised, as functions of a family's variables."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.design.ascent import Evaluation, Guard
from chernforge.design.family import NO_BAND, Candidate, Family
from chernforge.design.parameter_family import ModelCandidate
from chernforge.design.smooth import smooth_min
from chernforge.design.tracker import Tracker
from chernforge.manybody.criteria import LEAST_ENTANGLEMENT_GAP


class Merit(NamedTuple):
    """An objective before the restraints; `readings` are further fields of its `Evaluation`."""

    value: float
    gradient: Array
    score: float
    guards: int = Guard.NO_RIVAL | Guard.IN_PHASE
    readings: Mapping[str, float] = {}


def evaluate(family: Family, chern: int, merit_of: Callable[[Candidate], Merit], x: Array) -> Evaluation:
    """The merit at `x` less the family's restraints, or -inf if the band there lacks the Chern number."""
    with suppress(*NO_BAND):
        if (candidate := family.at(x)).chern == chern:
            restraint, merit = candidate.restraint(), merit_of(candidate)
            return Evaluation(
                x=x,
                value=merit.value - restraint.penalty,
                gradient=merit.gradient - restraint.gradient,
                score=merit.score - restraint.cost,
                guards=merit.guards | restraint.guards,
                isolation=restraint.isolation,
                **merit.readings,
            )
    return Evaluation(x=x, value=-np.inf, gradient=np.zeros_like(x))


def shape_merit(weights: Mapping[str, float], candidate: Candidate) -> Merit:
    """A weighted sum of indirect gap / spectral width, -bandwidth / direct gap, and |C| - int tr g / 2 pi."""
    assert isinstance(candidate, ModelCandidate)
    shape, variables = candidate.shape, candidate.family.variables
    value, gradient = 0.0, np.zeros(len(candidate.x))
    for target, weight in weights.items():
        if target == "trace":
            size, slopes = shape.metric()
            size -= abs(candidate.chern or 0)
        else:
            top, bottom = (
                (shape.indirect_gap, shape.spectral_width)
                if target == "band_gap"
                else (shape.bandwidth, shape.direct_gap)
            )
            if bottom.value <= 0:
                raise ArithmeticError("the gap is within the smoothing")
            size, by_levels = top.over(bottom)
            slopes = shape.gradient(by_levels)
        signed = weight if target == "band_gap" else -weight
        value, gradient = (
            value + signed * size,
            gradient + signed * variables.pull_back(candidate.model, slopes),
        )
    return Merit(value, gradient, value)


class PhaseMerit:
    """The least gap less splitting of several clusters over `scale`, and whether the states fit the phase."""

    def __init__(self, trackers: Sequence[Tracker], scale: float, width: float) -> None:
        self.trackers, self.scale, self.width = trackers, scale, width * scale

    def __call__(self, candidate: Candidate) -> Merit:
        bands = [candidate.band(tracker.cluster) for tracker in self.trackers]
        gaps = [tracker.gap(band, self.width) for tracker, band in zip(self.trackers, bands, strict=True)]
        value, weights = smooth_min([gap.value for gap in gaps], self.width)
        gradient = sum(
            weight * candidate.pull_back(band, gap.gradient(band, tracker.budget))
            for weight, band, gap, tracker in zip(weights, bands, gaps, self.trackers, strict=True)
            if weight
        )
        worst = min(gaps, key=lambda gap: gap.gap - gap.splitting)
        own, rival = np.transpose(
            [
                gap.entanglement_gaps(tracker.manifold, tracker.threads)
                for tracker, gap in zip(self.trackers, gaps, strict=True)
            ]
        )
        # A gap that no rule counts is NaN, and fails no comparison here.
        has_rival = any(rival > np.maximum(own, LEAST_ENTANGLEMENT_GAP))
        in_phase = worst.gap > worst.splitting and not has_rival and not any(own < LEAST_ENTANGLEMENT_GAP)
        return Merit(
            value / self.scale,
            np.divide(gradient, self.scale),
            (worst.gap - worst.splitting) / self.scale,
            Guard.NO_RIVAL * (not has_rival) | Guard.IN_PHASE * in_phase,
            {"gap": worst.gap, "splitting": worst.splitting, "entanglement_gap": float(own.min())},
        )
