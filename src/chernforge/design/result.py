"""What a design job returns."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chernforge.bands.projected import ProjectedBand
from chernforge.design.checks import BandFacts, Check
from chernforge.design.family import Candidate
from chernforge.design.parameter_family import ModelCandidate
from chernforge.errors import InputError
from chernforge.lattice.cluster import Cluster
from chernforge.models.model import Model
from chernforge.models.parameters import write_values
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


@dataclass(frozen=True, kw_only=True)
class Labelled:
    """A point with what the labeller says of it. `faults` is empty if it is all that was asked for."""

    candidate: Candidate = field(repr=False)
    checks: list[Check]
    band: BandFacts | None
    faults: list[str]

    def summary(self) -> dict[str, Any]:
        is_model = isinstance(self.candidate, ModelCandidate)
        parameters = write_values(self.candidate.model.parameters) if is_model else None  # type: ignore[attr-defined]
        return plain({"parameters": parameters, "checks": self.checks, "band": self.band})


@dataclass(frozen=True, kw_only=True)
class Design:
    """`best` is the result if `found`, and else the closest attempt. `start` is where the search began."""

    target: str
    found: bool
    reason: str
    cluster: Cluster | None
    chern: int | None
    least_isolation: float | None
    varied: list[str]
    start: Labelled | None = field(repr=False)
    best: Labelled | None
    climbs: list[Climb] = field(repr=False)

    @property
    def diagonalizations(self) -> int:
        """How many Hamiltonians the optimiser tried, on clusters of any size."""
        return sum(climb.evaluations * len(climb.clusters) for climb in self.climbs)

    @property
    def checks(self) -> list[Check]:
        return self.best.checks if self.best else []

    @property
    def model(self) -> Model:
        candidate = self._result()
        if not isinstance(candidate, ModelCandidate):
            raise InputError("this design is a set of form factors, not a model: use band(cluster)")
        return candidate.model

    def band(self, cluster: Cluster | str | None = None) -> ProjectedBand:
        """The designed band on `cluster`, by default the job's, as `diagonalize` takes it."""
        if cluster is None and self.cluster is None:
            raise InputError("give a cluster: this design had none")
        candidate, cluster = self._result(), Cluster.of(cluster or self.cluster)  # type: ignore[arg-type]
        source = candidate.source(cluster)
        return source if isinstance(source, ProjectedBand) else candidate.band(cluster)

    @property
    def suffix(self) -> str:
        """That of the file that `save` writes: .toml for a model, and .nc for form factors."""
        return self._result().suffix

    def save(self, path: Path | str) -> None:
        self._result().save(Path(path), self.cluster)

    def summary(self) -> dict[str, Any]:
        """Plain values. `parameters` is None unless a model was found."""
        best = self.best.summary() if self.best else {"parameters": None, "checks": [], "band": None}
        return {
            **best,
            **({} if self.found else {"parameters": None, "closest": best["parameters"]}),
            **{key: getattr(self, key) for key in ("target", "found", "reason", "chern", "least_isolation")},
            "varied": self.varied,
            "diagonalizations": self.diagonalizations,
            "start": self.start and self.start.summary(),
        }

    def _result(self) -> Candidate:
        if not self.found or self.best is None:
            raise InputError(f"nothing was found: {self.reason}")
        return self.best.candidate
