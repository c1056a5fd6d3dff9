"""A decision tree small enough to read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array
from chernforge.learn.statistics.accumulators import Tally
from chernforge.learn.statistics.classes import Label
from chernforge.learn.statistics.distances import bin_numbers
from chernforge.learn.statistics.training import Examples, balanced_accuracy, training_split

_BINS = 32
_SMALLEST_LEAF = 5


@dataclass(frozen=True)
class Leaf:
    label: Label
    purity: float
    """The share of the class among the cloud's samples that end here, from held-out samples."""


@dataclass(frozen=True)
class Split:
    feature: str
    threshold: float
    below: "Split | Leaf"
    above: "Split | Leaf"


@dataclass(frozen=True)
class DecisionTree:
    root: Split | Leaf
    accuracy: float
    """The mean over classes of the share of held-out samples that are classed correctly."""
    chance: float

    def text(self, name: Callable[[Label], str] = str) -> str:
        return "\n".join(_lines(self.root, name))


def decision_tree(tally: Tally, depth: int = 3) -> DecisionTree | None:
    """Grow a tree by Gini impurity with all classes weighted equally; None without two sizeable classes."""
    if (split := training_split(tally)) is None:
        return None
    grower = _Grower(tally, *split)
    train, test = (np.arange(len(examples.classes)) for examples in split)
    root = grower.grow(train, test, depth)
    return DecisionTree(root, balanced_accuracy(split[1].classes, grower.predicted), 1 / len(split[0].labels))


class _Grower:
    """Held-out samples go down the tree as it grows, and have no say in its shape."""

    def __init__(self, tally: Tally, train: Examples, test: Examples) -> None:
        self.space, self.train, self.test = tally.space, train, test
        self.limits = [self.space.limits(feature) for feature in self.space.features]
        self.bins = np.array(
            [bin_numbers(*pair, _BINS) for pair in zip(train.features, self.limits, strict=True)]
        )
        self.weights = 1 / np.bincount(train.classes)
        self.abundance = np.array([tally[label].count for label in test.labels]) / np.bincount(test.classes)
        self.predicted = np.zeros_like(test.classes)

    def grow(self, train: Array, test: Array, depth: int) -> Split | Leaf:
        if depth and (cut := self._best_cut(train)):
            feature, threshold = cut
            left, held = (
                examples.features[feature, rows] < threshold
                for examples, rows in ((self.train, train), (self.test, test))
            )
            below = self.grow(train[left], test[held], depth - 1)
            above = self.grow(train[~left], test[~held], depth - 1)
            if not (isinstance(below, Leaf) and isinstance(above, Leaf) and below.label == above.label):
                return Split(self.space.name(self.space.features[feature]), threshold, below, above)
        size = len(self.weights)
        winner = int((np.bincount(self.train.classes[train], minlength=size) * self.weights).argmax())
        self.predicted[test] = winner
        arrivals = np.bincount(self.test.classes[test], minlength=size) * self.abundance
        return Leaf(
            self.train.labels[winner], float(arrivals[winner] / arrivals.sum()) if len(test) else np.nan
        )

    def _best_cut(self, rows: Array) -> tuple[int, float] | None:
        classes, size = self.train.classes[rows], len(self.weights)
        if len(rows) < 2 * _SMALLEST_LEAF or np.ptp(classes) == 0:
            return None
        counts = [np.bincount(bins[rows] * size + classes, minlength=_BINS * size) for bins in self.bins]
        below = np.reshape(counts, (-1, _BINS, size)).cumsum(axis=1)
        sides = np.array([below, below[:, -1:] - below])
        weighted = sides * self.weights
        purity = ((weighted**2).sum(axis=-1) / np.maximum(weighted.sum(axis=-1), 1e-300)).sum(axis=0)
        purity[(sides.sum(axis=-1) < _SMALLEST_LEAF).any(axis=0)] = 0
        if not purity.any():
            return None
        feature, last = divmod(int(purity.argmax()), _BINS)
        low, high = self.limits[feature]
        digits = 2 - int(np.floor(np.log10(high - low)))
        return feature, round(low + (high - low) * (last + 1) / _BINS, digits) + 0.0


def _lines(node: Split | Leaf, name: Callable[[Label], str]) -> list[str]:
    if isinstance(node, Leaf):
        purity = "" if np.isnan(node.purity) else f"  ({node.purity:.1%} of the samples here)"
        return [name(node.label) + purity]
    below, above = (["    " + line for line in _lines(side, name)] for side in (node.below, node.above))
    return [f"if {node.feature} < {node.threshold:g}:", *below, "else:", *above]
