"""A random forest's permutation importance, as a check on the Bhattacharyya scores."""

from dataclasses import dataclass

import numpy as np

from chernforge.errors import require_extra
from chernforge.learn.statistics.accumulators import Tally
from chernforge.learn.statistics.training import balanced_accuracy, training_split


@dataclass(frozen=True)
class ForestImportance:
    accuracy: float
    """The balanced accuracy on held-out samples."""
    losses: dict[str, float]
    """How much of it is lost when each parameter is shuffled, the largest first."""


def forest_importance(tally: Tally, threads: int = 1) -> ForestImportance | None:
    """Train a forest on the kept samples; None without two sizeable classes.

    All parts of a parameter are shuffled together, since Re and Im would stand in for modulus and phase.
    """
    require_extra("ml", "sklearn")
    from sklearn.ensemble import RandomForestClassifier

    if (split := training_split(tally)) is None:
        return None
    train, test = split
    forest = RandomForestClassifier(
        100, min_samples_leaf=3, class_weight="balanced", random_state=0, n_jobs=threads
    ).fit(train.features.T, train.classes)
    accuracy = balanced_accuracy(test.classes, forest.predict(test.features.T))
    order = np.random.default_rng(0).permutation(len(test.classes))
    losses = {}
    for name in tally.space.parameters:
        is_own = np.array([feature.parameter == name for feature in tally.space.features])
        shuffled = np.where(is_own[:, None], test.features[:, order], test.features)
        losses[name] = accuracy - balanced_accuracy(test.classes, forest.predict(shuffled.T))
    return ForestImportance(accuracy, dict(sorted(losses.items(), key=lambda item: -item[1])))
