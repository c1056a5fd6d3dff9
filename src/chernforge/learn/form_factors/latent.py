"""Moving about the latent space of a trained autoencoder."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chernforge.arrays import Array
from chernforge.formats.form_factor_file import FormFactors
from chernforge.learn.form_factors.bands import Findings, geometry, joined
from chernforge.learn.form_factors.dataset import FormFactorSet
from chernforge.learn.form_factors.supervised import nearest_samples
from chernforge.learn.form_factors.vae import Vae

POINTS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class LatentSpace:
    """An autoencoder together with the samples that populate its latent space."""

    vae: Vae
    data: FormFactorSet

    @cached_property
    def points(self) -> Array:
        """The latent point of each sample."""
        return self.vae.encode(self.data)

    def generate(self, points: Array) -> FormFactors:
        """The form factors at `points`, each with the interaction and dispersion of the nearest sample."""
        return self.data.like(nearest_samples(self.points, points), self.vae.decode(points))

    def reconstruct(self, rows: Array) -> FormFactors:
        """The samples `rows`, encoded and decoded."""
        return self.data.like(rows, self.vae.decode(self.points[rows]))

    def extrapolate(self, count: int, width: float = 2.0, seed: int = 0) -> Array:
        """`count` latent points from a normal distribution `width` times as wide as the prior."""
        return width * np.random.default_rng(seed).standard_normal((count, self.vae.recipe.latent))

    def survey(self, points: Array) -> Findings:
        """The `geometry` of the form factors at `points`, however many."""
        batches = np.split(points, range(POINTS_AT_ONCE, len(points), POINTS_AT_ONCE))
        return joined(geometry(self.data.layout, self.vae.decode(batch)) for batch in batches)

    def filter(self, points: Array, *, chern: int, metric: tuple[float, float] = (0.0, np.inf)) -> Array:
        """Those of `points` whose form factor has this Chern number, and Wu's metric in this range."""
        found = self.survey(points)
        within = (metric[0] <= found["wu_metric"]) & (found["wu_metric"] <= metric[1])
        return points[within & (found["chern"] == chern)]


def interpolate(anchors: Array, count: int) -> Array:
    """`count` points along the straight lines that join the rows of `anchors`, both ends included."""
    places = np.linspace(0, len(anchors) - 1, count)
    return np.stack([np.interp(places, np.arange(len(anchors)), axis) for axis in np.transpose(anchors)], 1)
