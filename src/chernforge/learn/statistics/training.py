"""The kept samples as a training set and a held-out set."""

from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.learn.statistics.accumulators import Tally
from chernforge.learn.statistics.classes import Label

SMALLEST_CLASS = 10
_SMALLEST_SHARE = 1e-3
_PER_CLASS = 4000


class Examples(NamedTuple):
    features: Array
    """(features, samples), in the order of the space's features."""
    classes: Array
    """Each sample's place in `labels`."""
    labels: list[Label]


def training_split(tally: Tally) -> tuple[Examples, Examples] | None:
    """Two halves of the classes that are large enough to learn from; None unless there are two such."""
    least = max(SMALLEST_CLASS, _SMALLEST_SHARE * sum(tally.counts.values()))
    labels = [label for label, count in tally.counts.items() if count >= least]
    if len(labels) < 2:
        return None
    space = tally.space
    blocks = [space.matrix(tally.kept(label, most=_PER_CLASS), space.features) for label in labels]
    features = np.hstack(blocks)
    classes = np.repeat(np.arange(len(labels)), [block.shape[1] for block in blocks])
    return Examples(features[:, ::2], classes[::2], labels), Examples(
        features[:, 1::2], classes[1::2], labels
    )


def balanced_accuracy(classes: Array, predicted: Array) -> float:
    """The mean over classes of the share of each that is predicted correctly."""
    return float(np.mean(np.bincount(classes, predicted == classes) / np.bincount(classes)))
