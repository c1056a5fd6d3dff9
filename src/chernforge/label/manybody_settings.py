"""What a many-body job is: the [manybody] table, and the Hilbert space that it defines."""

from dataclasses import replace
from fractions import Fraction
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer, PlainValidator, ValidationInfo, field_validator

from chernforge.bands.projected import ProjectedBand
from chernforge.bands.projection import ProjectionSettings, check_projection
from chernforge.errors import InputError
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.diagnostics.hall import check_hall_size
from chernforge.manybody.fractional import fractional_states
from chernforge.manybody.sizes import check_size
from chernforge.manybody.space import Space
from chernforge.manybody.tensor import BareTensor
from chernforge.models.model import Model

MOST_GROUND_STATES = 100

Count = Annotated[int, Field(ge=1)]
ClusterField = Annotated[Cluster, PlainValidator(Cluster.of), PlainSerializer(str)]


def read_pair(given: Any) -> tuple[float, float]:
    """Two numbers or fractions, in a sequence or as text like "0,1/3"."""
    try:
        first, second = (
            float(Fraction(part)) for part in (given.split(",") if isinstance(given, str) else given)
        )
    except (TypeError, ValueError, ArithmeticError):
        raise InputError(f"{given!r} is not two numbers, like 0,1/3") from None
    return first, second


class ManyBodySettings(ProjectionSettings):
    twist: Annotated[tuple[float, float], BeforeValidator(read_pair)] | None = None
    """The boundary phase along each of the cluster's periods, in turns."""
    cluster: ClusterField
    particles: Count
    levels: Count = 3
    """How many levels of each sector a single diagonalization lists. Labels compute only what they need."""
    kept: Count | None = None
    """The particles kept in the entanglement spectrum; by default min(3, particles // 2)."""
    bosons: bool = False
    cap: Annotated[int, Field(ge=0)] | None = None
    """With several bands, the most particles in all but the first."""
    polarisation: int | None = None
    """With a spin or valley partner, the particles of the first kind less those of the second."""
    hall: bool = False
    """Also compute the many-body Chern number for each ground state."""
    degeneracy: Count | None = None
    """How many ground states the Hall number and the diagnostics take; by default those of the phase."""
    where: str | None = None
    """In a study, the condition on the single-particle results that picks the samples to diagonalize."""

    @field_validator("cluster")
    @classmethod
    def _with_twist(cls, cluster: Cluster, info: ValidationInfo) -> Cluster:
        return replace(cluster, twist=info.data["twist"]) if info.data.get("twist") else cluster

    @property
    def given(self) -> dict[str, Any]:
        """The keys that were set, as `diagonalize` takes them."""
        return {key: getattr(self, key) for key in self.model_fields_set}

    def changed(self, **keys: Any) -> "ManyBodySettings":
        """A copy with other `keys`, which are checked."""
        return self.parse(self.given | keys)

    def for_bare_bands(self) -> "ManyBodySettings":
        """Without the keys of the projection, which is done, or a Hall number, which needs other twists."""
        dropped = {*ProjectionSettings.model_fields, "hall"}
        return self.parse({key: value for key, value in self.given.items() if key not in dropped})


def check_manybody(source: Model | ProjectedBand, settings: ManyBodySettings) -> None:
    """Refuse, before any long work, a job that makes no sense or cannot fit in memory."""
    space = space_of(source, settings).smaller_picture()
    if settings.kept is not None and settings.kept > space.particles // 2:
        carriers = f"{space.particles} {'holes' if space.holes else 'particles'}"
        raise InputError(f"kept = {settings.kept} is more than half of the {carriers}")
    check_size(space, settings.levels)
    if settings.degeneracy and settings.degeneracy > min(space.states(), MOST_GROUND_STATES):
        raise InputError(f"degeneracy can be at most {min(space.states(), MOST_GROUND_STATES)} here")
    if settings.hall:
        usual = [state.degeneracy for state in fractional_states(space)[:1]]
        check_hall_size(space, settings.degeneracy or max(usual, default=1))
    if isinstance(source, BareTensor):
        source.require_hermitian(space)
    if isinstance(source, Model):
        check_projection(source, settings)
    elif source.cluster.rows != settings.cluster.rows:
        raise InputError(
            f"the form factors belong to the cluster {source.cluster}, not to {settings.cluster}"
        )


def space_of(source: Model | ProjectedBand, settings: ManyBodySettings) -> Space:
    if isinstance(source, Model):
        species, bands = 2 if settings.partner else 1, int(np.size(settings.band or 0))
    else:
        species, bands = source.species, source.flavours // source.species
    if settings.cap is not None and bands == 1:
        raise InputError("cap limits the particles in higher bands, but there is only one band")
    capped = settings.cap is not None and settings.cap < settings.particles
    space = Space(
        Cluster(settings.cluster.rows),
        settings.particles,
        settings.bosons,
        up=tuple(species == 2 and flavour < bands for flavour in range(species * bands)),
        particles_up=_particles_up(settings, species),
        higher=tuple(capped and band > 0 for band in range(bands)) * species,
        cap=(settings.cap or 0) if capped else 0,
    )
    if not space.states():
        raise InputError(
            f"{settings.particles} particles do not fit in the orbitals with this cap and polarisation"
        )
    return space


def _particles_up(settings: ManyBodySettings, species: int) -> int:
    if (settings.polarisation is None) != (species == 1):
        raise InputError("partner (spin or valley) and polarisation go together: give both or neither")
    if settings.polarisation is None:
        return 0
    up, odd = divmod(settings.particles + settings.polarisation, 2)
    if odd or abs(settings.polarisation) > settings.particles:
        raise InputError(
            f"{settings.particles} particles cannot have the polarisation {settings.polarisation}"
        )
    return up
