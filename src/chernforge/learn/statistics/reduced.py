"""The reduced model of a class: its parameters tied, and the cloud labelled again."""

from dataclasses import dataclass

from chernforge.arrays import Samples
from chernforge.learn.statistics.accumulators import Tally, tally
from chernforge.learn.statistics.classes import Label
from chernforge.learn.statistics.labeller import Labeller
from chernforge.learn.statistics.ties import Tie, equal_distributions, tied, with_correlated_signs


@dataclass(frozen=True)
class Reduction:
    label: Label
    ties: list[Tie]
    tally: Tally
    """The resampled cloud, over the parameters that are still free."""

    @property
    def share(self) -> float:
        return self.tally.counts.get(self.label, 0) / self.tally.total


def reduction(cloud: Tally, label: Label, labeller: Labeller, count: int) -> Reduction | None:
    """Tie the parameters that a class treats alike and label `count` samples; None if there is no tie.

    Parameters that can stand in for each other are negatively correlated too, and must not get opposite
    signs. So the signs that the correlations propose are used only if they give more of the class.
    """
    ties = equal_distributions(cloud, label, labeller.model.units)
    if not ties:
        return None
    signed = with_correlated_signs(cloud, label, ties)
    samples = cloud.kept(most=count)
    options = [ties] if signed == ties else [ties, signed]
    return max((_resampled(samples, label, option, labeller) for option in options), key=lambda r: r.share)


def _resampled(samples: Samples, label: Label, ties: list[Tie], labeller: Labeller) -> Reduction:
    followers = {tie.parameter for tie in ties}
    free = {name: values for name, values in samples.items() if name not in followers}
    return Reduction(label, ties, tally(free, labeller.labels(tied(free, ties))))
