"""Which features tell a class from the trivial one."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array
from chernforge.learn.statistics.accumulators import Tally
from chernforge.learn.statistics.classes import Label
from chernforge.learn.statistics.counting import BINS
from chernforge.learn.statistics.distances import bhattacharyya, bins_for, coarsen, hellinger, noise_floor
from chernforge.learn.statistics.space import Feature, Part


@dataclass(frozen=True)
class Importance:
    """`score` is the Bhattacharyya distance of one feature between a class and its rivals."""

    label: Label
    parameter: str
    part: Part
    score: float
    noise_floor: float
    hellinger: float

    @property
    def feature(self) -> Feature:
        return Feature(self.parameter, self.part)

    @property
    def is_significant(self) -> bool:
        return self.score > self.noise_floor


def importance(tally: Tally, labels: Collection[Label] | None = None) -> list[Importance]:
    """The score of every feature for each class, or each of `labels`, that has rivals; the highest first."""
    rows = []
    for label in tally:
        if (labels is not None and label not in labels) or not (rivals := tally.rivals(label)):
            continue
        own, others = tally[label].histograms, np.sum([tally[rival].histograms for rival in rivals], axis=0)
        bins = bins_for(min(own[0].sum(), others[0].sum()), BINS)
        own, others = coarsen(own, bins), coarsen(others, bins)
        scores, floors = bhattacharyya(own, others), noise_floor(own, others)
        for n in np.argsort(-scores, kind="stable"):
            numbers = float(scores[n]), float(floors[n]), float(hellinger(scores[n]))
            feature: Feature = tally.space.features[n]
            rows.append(Importance(label, feature.parameter, feature.part, *numbers))
    return rows


def ranked(rows: Iterable[Importance]) -> list[Importance]:
    """By the excess of the score over its noise floor; within noise, Re and Im go first."""
    return sorted(
        rows, key=lambda row: row.noise_floor * (2 if row.part in ("abs", "arg") else 1) - row.score
    )


def best_parts(rows: Iterable[Importance]) -> list[Importance]:
    """The first of the `ranked` rows for each parameter."""
    best: dict[str, Importance] = {}
    for row in ranked(rows):
        best.setdefault(row.parameter, row)
    return list(best.values())


def distribution(tally: Tally, label: Label, feature: Feature) -> tuple[Array, Array]:
    """Bin edges, and the share of a class in each bin, with as many bins as the class can fill."""
    own = tally[label]
    bins = bins_for(own.count // 8, BINS)
    counts = coarsen(own.histograms[tally.space.features.index(feature)], bins)
    return np.linspace(*tally.space.limits(feature), bins + 1), counts / own.count
