"""The [design] table."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from chernforge.label.manybody_settings import ClusterField
from chernforge.models.parameters import ExpressionField, RealField, ValueField
from chernforge.schema import Table, listed

SHAPES = ("band_gap", "flatness", "trace")
"""The targets that need no diagonalization."""

Clusters = Annotated[tuple[ClusterField, ...], BeforeValidator(listed)]


class DesignSettings(Table):
    target: Literal["fci", "cdw", "moore_read", "read_rezayi", "band_gap", "flatness", "trace"] = "fci"
    over: Literal["parameters", "bloch", "latent"] = "parameters"
    """What is varied: the model's parameters, its Bloch vectors, or the latent point of `vae`."""
    chern: int | None = None
    """The band's Chern number; by default the model's own, or +-1 if a fractional state needs one."""
    order: tuple[RealField, RealField] | None = None
    """The reduced ordering vector of a charge density wave."""
    clusters: Clusters = ()
    """Clusters to optimise on, beside that of [manybody]."""
    verify: Clusters = ()
    """Clusters that only label the result; by default one is chosen."""
    steps: Annotated[int, Field(ge=1)] = 60
    """The most evaluations in one climb."""

    vary: Annotated[tuple[str, ...] | None, BeforeValidator(listed)] = None
    bounds: dict[str, tuple[ValueField, ValueField]] = Field(default_factory=dict)
    tie: dict[str, ExpressionField] = Field(default_factory=dict)
    sparsity: Annotated[float, Field(ge=0)] = 0.0
    """The objective that a parameter must earn to be as large as all the hoppings together."""
    isolation: Annotated[float, Field(gt=0, lt=1)] | None = None
    """The least ratio of the band gap to the spectral width."""
    starts: Annotated[int, Field(ge=1, le=1000)] = 4
    seed: Annotated[int, Field(ge=0)] = 0
    prototypes: Path | tuple[dict[str, ValueField], ...] = ()
    """Further starts: parameter values, or the summary.json of a study with [statistics]."""

    reach: Annotated[int, Field(ge=1, le=8)] = 2
    """How many shells of lattice and reciprocal vectors a change of the Bloch vectors holds."""
    vae: Path | None = None


KEYS_OF = {
    "parameters": ("vary", "bounds", "tie", "sparsity", "isolation", "starts", "seed", "prototypes"),
    "bloch": ("reach",),
    "latent": ("vae",),
}
"""The keys that apply to one value of `over` alone."""
