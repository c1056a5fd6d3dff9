"""Design over a model's parameters."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.adjoint import BandGradient, parameter_gradient
from chernforge.bands.layer import Layer
from chernforge.bands.projected import ProjectedBand
from chernforge.bands.projection import ProjectionSettings, project
from chernforge.bands.topology import Topology
from chernforge.design.ascent import Guard
from chernforge.design.family import Candidate, Family, Restraint
from chernforge.design.settings import DesignSettings
from chernforge.design.shape import Shape
from chernforge.design.variables import Variables
from chernforge.errors import InputError
from chernforge.files import Files
from chernforge.formats.model_file import write_model
from chernforge.label.topology import topology
from chernforge.lattice.cluster import Cluster
from chernforge.models.model import Model
from chernforge.models.tight_binding import TightBinding

USUAL_ISOLATION, LEAST_ISOLATION = 0.1, 0.02
"""The default is the usual one, unless the model starts below it."""
ISOLATION_MARGIN = 1.2
"""The penalty sets in at this multiple of the least isolation, since it always gives way a little."""
LEAST_SCALE = 0.9
"""The share of its spectral width that a model must keep: shrinking H(k) would fake a flat band."""
STIFFNESS = 20.0
TETHER = 0.01
"""A flat band does not depend on the scale of H(k), which would drift upwards without this weak pull."""


class ParameterFamily(Family):
    def __init__(self, model: Model, settings: DesignSettings, projection: ProjectionSettings) -> None:
        self.projection, self.bands = projection, Layer.of(model, projection.plane).bands(projection.band)
        self.variables = Variables(model, settings, projection)
        self.start, self.bounds = self.variables.start, self.variables.bounds
        first = Shape(Layer.of(self.variables.model_at(self.start), projection.plane), self.bands)
        if not np.isfinite(first.sharp_gap):
            raise InputError("no band lies outside the projection, so no parameter shapes its Bloch states")
        if not first.sharp_spectral_width > 0:
            raise InputError("H(k) vanishes at the model's parameters; start from some hoppings")
        self.spectral_width = first.spectral_width.value
        own = float(np.floor(90 * first.sharp_gap / first.sharp_spectral_width) / 100)
        self.isolation = settings.isolation or min(USUAL_ISOLATION, max(own, LEAST_ISOLATION))

    def at(self, x: Array) -> "ModelCandidate":
        return ModelCandidate(self, x, self.variables.model_at(x))

    def tidied(self, x: Array) -> Array:
        return self.variables.tidied(x)


@dataclass(frozen=True, eq=False)
class ModelCandidate(Candidate):
    family: ParameterFamily
    x: Array
    model: Model
    suffix = ".toml"

    @cached_property
    def topology(self) -> Topology:
        # A continuum model's gaps come as estimates with its Chern number, and refining them is slow.
        gaps, plane = isinstance(self.model, TightBinding), self.family.projection.plane
        return topology(self.model, band=self.family.bands[0], gaps=gaps, plane=plane)

    @cached_property
    def shape(self) -> Shape:
        return Shape(Layer.of(self.model, self.family.projection.plane), self.family.bands)

    @property
    def chern(self) -> int | None:
        return self.topology.chern

    @property
    def band_gap(self) -> float:
        """The least direct gap around the projected bands."""
        refined = self.topology.direct_gap if len(self.family.bands) == 1 else None
        return min(self.shape.sharp_gap, np.inf if refined is None else refined)

    def band(self, cluster: Cluster) -> ProjectedBand:
        return project(self.model, cluster, self.family.projection)

    def pull_back(self, band: ProjectedBand, gradient: BandGradient) -> Array:
        variables = self.family.variables
        names = {*variables.names, *variables.ties}
        return variables.pull_back(
            self.model, parameter_gradient(self.model, self.family.projection, band, gradient, names)
        )

    def source(self, cluster: Cluster) -> Model:
        return self.model

    def save(self, path: Path, cluster: Cluster | None) -> None:
        with Files(path.parent).writing(path.name) as draft:
            write_model(self.model, draft)

    def restraint(self) -> Restraint:
        family, shape = self.family, self.shape
        penalty, slopes = 0.0, np.zeros_like(shape.direct_gap.slopes)
        for size, least in (
            (shape.direct_gap.over(shape.spectral_width), ISOLATION_MARGIN * family.isolation),
            (shape.spectral_width, family.spectral_width),
        ):
            shortfall = max(0.0, 1 - size.value / least)
            penalty += STIFFNESS * shortfall**2
            slopes -= 2 * STIFFNESS * shortfall / least * size.slopes
        if (growth := shape.spectral_width.value / family.spectral_width) > 1:
            penalty += TETHER * np.log(growth) ** 2
            slopes += 2 * TETHER * np.log(growth) / shape.spectral_width.value * shape.spectral_width.slopes
        cost, by_cost = family.variables.cost(self.x)
        isolation = self.band_gap / shape.sharp_spectral_width
        return Restraint(
            penalty=penalty + cost,
            gradient=family.variables.pull_back(self.model, shape.gradient(slopes)) + by_cost,
            cost=cost,
            guards=Guard.ISOLATED * (isolation >= family.isolation)
            | Guard.FULL_SCALE * (shape.sharp_spectral_width >= LEAST_SCALE * family.spectral_width),
            isolation=isolation,
        )
