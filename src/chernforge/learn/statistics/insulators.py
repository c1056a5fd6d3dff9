"""Insulators apart from metals, whose bands have a Chern number too."""

import numpy as np

from chernforge.arrays import Array, Samples, sample_count
from chernforge.learn.statistics.accumulators import Tally
from chernforge.learn.statistics.labeller import BandLabeller
from chernforge.learn.statistics.space import Space


class Conduction:
    """One tally of the samples with a positive indirect gap, and one of the others."""

    def __init__(self, space: Space) -> None:
        self.insulators, self.metals = Tally(space), Tally(space)

    def add(self, samples: Samples, labels: Array, insulating: Array) -> None:
        self.insulators.add(samples, np.where(insulating, labels, np.nan))
        self.metals.add(samples, np.where(insulating, np.nan, labels))


def conduction(tally: Tally, labeller: BandLabeller, count: int) -> Conduction:
    """Sort up to `count` kept samples of each class into insulators and metals."""
    result = Conduction(tally.space)
    for label in tally:
        samples = tally.kept(label, most=count)
        result.add(samples, np.full(sample_count(samples), float(label)), labeller.insulating(samples))
    return result
