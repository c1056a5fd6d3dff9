"""What a design job returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from chernforge.bands.projected import ProjectedBand
from chernforge.design.checks import Check, Labelled
from chernforge.design.family import Candidate, Family
from chernforge.design.job import Job
from chernforge.design.parameter_family import ModelCandidate, ParameterFamily
from chernforge.errors import InputError
from chernforge.lattice.cluster import Cluster
from chernforge.models.model import Model
from chernforge.plain import plain


@dataclass(frozen=True)
class Climb:
    """The accepted points of one climb. `step` counts its evaluations from 0, rejected ones too."""

    name: str
    clusters: list[str]
    evaluations: int
    step: list[int]
    score: list[float]
    """Gap less splitting over the starting interaction scale, or the shape's objective."""
    gap: list[float]
    splitting: list[float]
    entanglement_gap: list[float]
    isolation: list[float]


@dataclass(frozen=True, kw_only=True, repr=False)
class Design:
    """`best` is the result if `found`, and else the closest attempt. `start` is the model as it was given."""

    job: Job
    family: Family
    chern: int | None
    start: Labelled | None = None
    best: Labelled | None = None
    climbs: Sequence[Climb] = ()

    def __repr__(self) -> str:
        outcome = f"checks={[(one.cluster, one.gap) for one in self.checks]}" if self.found else self.reason
        return f"Design(target={self.job.settings.target!r}, found={self.found}, {outcome})"

    @property
    def found(self) -> bool:
        return not self.reason

    @property
    def reason(self) -> str:
        """Why nothing was found."""
        if self.best is None:
            wanted = "+1 or -1" if self.chern is None else self.chern
            return f"no start has an isolated band with the Chern number {wanted}"
        return "; ".join(self.best.faults)

    @property
    def checks(self) -> list[Check]:
        """The labels of `best`, on the job's cluster first."""
        return self.best.checks if self.best else []

    @property
    def diagonalizations(self) -> int:
        """How many Hamiltonians the optimiser tried, on clusters of any size."""
        return sum(climb.evaluations * len(climb.clusters) for climb in self.climbs)

    @property
    def model(self) -> Model:
        candidate = self._result()
        if not isinstance(candidate, ModelCandidate):
            raise InputError("this design is a set of form factors, not a model: use band(cluster)")
        return candidate.model

    def band(self, cluster: Cluster | str) -> ProjectedBand:
        """The designed band on `cluster`, as `diagonalize` takes it."""
        candidate, cluster = self._result(), Cluster.of(cluster)
        if isinstance(candidate, ModelCandidate):
            return replace(candidate.band(cluster), topology=candidate.topology)
        return cast(ProjectedBand, candidate.source(cluster))

    @property
    def suffix(self) -> str:
        """That of the file that `save` writes: .toml for a model, and .nc for form factors."""
        return self._result().suffix

    def save(self, path: Path | str, cluster: Cluster | str | None = None) -> None:
        """Write the model file, or the form factors on `cluster`, by default the job's."""
        own = next(iter(self.job.clusters), None)
        self._result().save(Path(path), own if cluster is None else Cluster.of(cluster))

    def summary(self) -> dict[str, Any]:
        """Plain values. `parameters` is None unless a model was found; `closest` then holds the attempt's."""
        best, family = _plain(self.best), self.family
        return {
            **best,
            **({} if self.found else {"parameters": None, "closest": best["parameters"]}),
            "target": self.job.settings.target,
            "found": self.found,
            "reason": self.reason,
            "chern": self.chern,
            "bands": [self.job.bands.start, self.job.bands.stop],
            "least_isolation": family.isolation if isinstance(family, ParameterFamily) else None,
            "varied": family.variables.names if isinstance(family, ParameterFamily) else [],
            "diagonalizations": self.diagonalizations,
            "start": self.start and _plain(self.start),
        }

    def _result(self) -> Candidate:
        if self.best is None or self.best.faults:
            raise InputError(f"nothing was found: {self.reason}")
        return self.best.candidate


def _plain(point: Labelled | None) -> dict[str, Any]:
    if point is None:
        return {"parameters": None, "checks": [], "band": None}
    return plain({"parameters": point.parameters, "checks": point.checks, "band": point.band})
