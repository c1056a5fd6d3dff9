"""Classifiers and regressors, each scored on samples that it has not seen."""

from collections.abc import Callable
from typing import Any
from warnings import catch_warnings, simplefilter

import numpy as np
from threadpoolctl import threadpool_limits

from chernforge.arrays import Array
from chernforge.errors import require_extra

FOLDS = 10


def held_out_mask(count: int) -> Array:
    """Every tenth of `count` samples; a larger share of fewer than 100, so that a score means something."""
    stride = int(np.clip(count // 10, 4, 10))
    return np.arange(count) % stride == stride // 2


def supervised_baselines(features: Array, labels: Array, seed: int = 0) -> dict[str, dict[str, float]]:
    """The ten-fold cross-validated accuracy of each classifier, by classifier and by split.

    The folds are "random", or "stretches" of consecutive samples: neighbours along a sweep are near
    copies, which flatters a random split. "majority" always answers the commonest label.
    """
    require_extra("ml", "sklearn")
    stretches = np.arange(len(labels)) * FOLDS // len(labels)
    splits = {"random": np.random.default_rng(seed).permutation(stretches), "stretches": stretches}
    # One scale for all features, as a unit variance for each would blow rounding errors up.
    scaled = features.astype(float) * (10 / np.sqrt(features.var(axis=0).sum()))
    return {
        name: {split: _cross_validate(make, scaled, labels, folds) for split, folds in splits.items()}
        for name, make in _classifiers(seed).items()
    }


def nearest_samples(known: Array, points: Array) -> Array:
    """For each of `points`, the index of the nearest of the points `known`."""
    from scipy.spatial import KDTree

    return KDTree(known).query(points)[1]


def clusters(points: Array, count: int, seed: int = 0) -> Array:
    """For each point, the number of its k-means cluster, of which there are `count` at most."""
    from sklearn.cluster import KMeans

    return KMeans(min(count, len(np.unique(points, axis=0))), n_init=4, random_state=seed).fit_predict(points)


def latent_accuracy(latent: Array, labels: Array, held_out: Array) -> float:
    """The share of held-out samples with the label of the nearest training sample in the latent space."""
    nearest = nearest_samples(latent[~held_out], latent[held_out])
    return float((labels[~held_out][nearest] == labels[held_out]).mean())


def regress_parameters(latent: Array, parameters: Array, points: Array) -> Array:
    """The physical parameters (points, parameters) at latent `points`, from those of the samples at `latent`.

    The map is smooth along the data only, so this is the nearest samples' mean, weighted by 1 / distance.
    """
    require_extra("ml", "sklearn")
    from sklearn.neighbors import KNeighborsRegressor

    neighbours = KNeighborsRegressor(min(len(latent), 1 + min(latent.shape[1], parameters.shape[1])))
    return neighbours.set_params(weights="distance").fit(latent, parameters).predict(points)


def _classifiers(seed: int) -> dict[str, Callable[[], Any]]:
    from sklearn.dummy import DummyClassifier
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier
    from sklearn.svm import SVC

    return {
        "majority": DummyClassifier,
        "logistic": lambda: LogisticRegression(C=10, max_iter=300),
        "svm": lambda: SVC(kernel="linear", C=10),
        "network": lambda: MLPClassifier((32,), solver="lbfgs", alpha=1e-2, max_iter=100, random_state=seed),
    }


def _cross_validate(make: Callable[[], Any], features: Array, labels: Array, folds: Array) -> float:
    from sklearn.exceptions import ConvergenceWarning

    guesses = np.empty_like(labels)
    for fold in np.unique(folds):
        unseen = folds == fold
        if len(classes := np.unique(labels[~unseen])) == 1:
            guesses[unseen] = classes[0]
            continue
        with catch_warnings(), threadpool_limits(1):
            # The score is that of the classifier as it stands, converged or not.
            simplefilter("ignore", ConvergenceWarning)
            guesses[unseen] = make().fit(features[~unseen], labels[~unseen]).predict(features[unseen])
    return float((guesses == labels).mean())
