"""Design over the latent point of an autoencoder of form factors."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.adjoint import BandGradient
from chernforge.bands.form_factors import with_form_factors
from chernforge.bands.projected import ProjectedBand
from chernforge.bands.projection import project
from chernforge.design.family import Family
from chernforge.design.form_factor_candidate import FormFactorCandidate, one_sample
from chernforge.design.job import Job
from chernforge.errors import InputError
from chernforge.formats.form_factor_file import FormFactors
from chernforge.lattice.cluster import Cluster
from chernforge.learn.form_factors.bands import geometry
from chernforge.learn.form_factors.physical import nearest_physical
from chernforge.learn.form_factors.vae import Vae

LATENT_UNIT = 0.3
LATENT_BOUND = 3.0
"""In standard deviations of the prior. Further out, the decoder has seen no data."""


class LatentFamily(Family):
    """The form factors that an autoencoder decodes, with the model's interaction and dispersion."""

    def __init__(self, job: Job) -> None:
        if job.settings.vae is None:
            raise InputError('over = "latent" needs `vae`, the file of an autoencoder that [learn] trained')
        self.vae = Vae.load(job.settings.vae)
        self.layout = layout = self.vae.gauge.layout
        self.require_own([*job.clusters, *job.settings.verify])
        if not np.allclose(*(one.vectors / np.sqrt(one.area) for one in (layout.lattice, job.lattice))):
            raise InputError("the autoencoder was trained on a lattice of another shape")
        self.own = project(job.model, layout.cluster, job.projection, transfers=layout.transfers)
        point = self.vae.encode(self.own.form_factors[None, ..., 0, 0])[0].astype(float)
        self.bounds = np.tile([-LATENT_BOUND, LATENT_BOUND], (len(point), 1)) / LATENT_UNIT
        self.start = np.clip(point / LATENT_UNIT, *self.bounds.T)

    def at(self, x: Array) -> "LatentCandidate":
        return LatentCandidate(self, x * LATENT_UNIT)

    def require_own(self, clusters: list[Cluster]) -> None:
        if set(clusters) != {own := self.layout.cluster}:
            raise InputError(f"the autoencoder's form factors exist on the cluster {own} alone")


@dataclass(frozen=True, eq=False)
class LatentCandidate(FormFactorCandidate):
    """The climb sees the decoder's output; the nearest physical form factor is labelled and written."""

    family: LatentFamily
    point: Array

    @property
    def chern(self) -> int:
        return int(self._geometry["chern"])

    def is_resolved(self) -> bool:
        return bool(self._geometry["resolved"])

    def band(self, cluster: Cluster) -> ProjectedBand:
        return self._decoded

    def pull_back(self, band: ProjectedBand, gradient: BandGradient) -> Array:
        slopes = self.family.vae.pull_back(self.point, gradient.form_factors[..., 0, 0])
        return LATENT_UNIT * slopes.astype(float)

    def written(self, cluster: Cluster) -> FormFactors:
        self.family.require_own([cluster])
        return self._physical

    @cached_property
    def _decoded(self) -> ProjectedBand:
        return with_form_factors(self.family.own, self.family.vae.decode(self.point[None])[0])

    @cached_property
    def _geometry(self) -> dict[str, Array]:
        return geometry(self.family.layout, self._decoded.form_factors[..., 0, 0])

    @cached_property
    def _physical(self) -> FormFactors:
        family = self.family
        nearest = nearest_physical(family.layout, self._decoded.form_factors[..., 0, 0])
        return one_sample(family.layout, with_form_factors(family.own, nearest))
