"""The keys of [learn]."""

from typing import Annotated, Literal

from pydantic import Field

from chernforge.schema import Table

Count = Annotated[int, Field(ge=1, le=10**6)]
Positive = Annotated[float, Field(gt=0)]
GaugeName = Literal["wu", "independent"]
FEWEST_SAMPLES = 6


class VaeSettings(Table):
    network: Literal["subspace", "wu", "fully_connected", "transformer"] = "subspace"
    latent: Annotated[int, Field(ge=1, le=64)] = 3
    seeds: Count = 3
    """How many networks are trained; the one with the lowest training loss is kept."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    epochs: Count | None = None
    batch: Count | None = None
    learning_rate: Positive | None = None
    kl_weight: Positive | None = None
    """By default 1, as in the paper, and less if the data vary so little that 1 would erase them."""


class ExperimentSettings(VaeSettings):
    components: Count = 20
    """How many principal components a truncated form factor keeps."""
    generated: Annotated[int, Field(ge=2, le=10**4)] | None = None
    """How many form factors each experiment diagonalizes: by default 16, and fewer in a small study."""
    draws: Count = 1000
    width: Positive = 2.0
    """The standard deviation of the `draws` that extrapolate, in units of the prior's."""
    decoders: Count = 1
    """The most networks that are searched for a charge density wave. All but the first are trained for it."""
    anchors: Annotated[tuple[dict[str, float | str], ...], Field(min_length=2)] | None = None
    """The parameter values whose nearest samples the interpolation joins."""


class LearnSettings(ExperimentSettings):
    gauge: GaugeName = "wu"
    shells: Annotated[int, Field(ge=1, le=12)] = 6
    """Shells of Brillouin zones around the first that a continuum model's form factors cover."""
    samples: Annotated[int, Field(ge=FEWEST_SAMPLES, le=20_000)] = 2000
    """The most samples to learn from; a larger study is thinned at random."""
