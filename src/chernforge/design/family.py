"""What the optimiser needs of anything that it varies."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import NamedTuple

from chernforge.arrays import Array
from chernforge.bands.adjoint import BandGradient
from chernforge.bands.projected import ProjectedBand
from chernforge.label.topology import SAMPLE_FAULTS
from chernforge.lattice.cluster import Cluster
from chernforge.models.model import Model

NO_BAND = SAMPLE_FAULTS
"""What a point raises where its model is not valid, its band touches another, or a solver gives up."""


class Restraint(NamedTuple):
    """What a point pays, in the units of the objective, for being near what is not allowed."""

    guards: int
    penalty: float = 0.0
    gradient: Array | float = 0.0
    cost: float = 0.0
    """The part of the penalty that also counts when results are ranked."""
    isolation: float = float("nan")


class Candidate(ABC):
    """One point of a family. Where it has no band, its methods raise `InputError`."""

    suffix: str
    """That of the file that `save` writes."""

    @property
    @abstractmethod
    def chern(self) -> int | None: ...

    @abstractmethod
    def band(self, cluster: Cluster) -> ProjectedBand: ...

    @abstractmethod
    def pull_back(self, band: ProjectedBand, gradient: BandGradient) -> Array:
        """The gradient by the family's variables, from that by one of this point's bands."""

    @abstractmethod
    def source(self, cluster: Cluster) -> Model | ProjectedBand:
        """What the labeller is given, which is what it would read from the saved file."""

    @abstractmethod
    def save(self, path: Path, cluster: Cluster | None) -> None:
        """Write a model file, or the form factors on `cluster`."""

    @abstractmethod
    def restraint(self) -> Restraint: ...


class Family(ABC):
    """Bands as a function of real variables, for which 1 is a moderate step."""

    start: Array
    bounds: Array
    """(variables, 2)"""

    @abstractmethod
    def at(self, x: Array) -> Candidate: ...

    def tidied(self, x: Array) -> Array:
        """The point that is reported for `x`."""
        return x
