"""The band that a many-body job is about, with its topology."""

from dataclasses import replace

import numpy as np

from chernforge.bands.projected import ProjectedBand
from chernforge.bands.projection import BandTouching, ProjectionSettings, project
from chernforge.errors import InputError
from chernforge.label.manybody_settings import ManyBodySettings
from chernforge.label.topology import topology
from chernforge.manybody.diagnostics.twists import Projector
from chernforge.models.model import Model
from chernforge.models.tight_binding import TightBinding


def labelled_band(model: Model, settings: ManyBodySettings) -> ProjectedBand:
    """The projected band, with the `topology` of its first flavour. One that is not isolated is refused."""
    band = project(model, settings.cluster, settings)
    if band.topology is not None:
        return band
    numbers = np.ravel(settings.band or 0)
    # A continuum model's gaps come as estimates; refining them would cost more than a label.
    found = topology(model, band=int(numbers[0]), gaps=isinstance(model, TightBinding), plane=settings.plane)
    if found.status == "gapless" and len(numbers) == 1:
        raise BandTouching(f"band {numbers[0]} touches its neighbour, so there is no projection onto it")
    return replace(band, topology=found)


def projector(source: Model | ProjectedBand, settings: ManyBodySettings) -> Projector | None:
    """The same projection at any twist, which only a model can give."""
    return (lambda cluster: project(source, cluster, settings)) if isinstance(source, Model) else None


def given_band(band: ProjectedBand, settings: ManyBodySettings) -> ProjectedBand:
    """A band that is projected already can be made flat; the other keys of a projection need a model."""
    for key, field in ProjectionSettings.model_fields.items():
        if key != "flat" and getattr(settings, key) != field.default:
            raise InputError(f"{key} needs a model; this band is projected already")
    if settings.twist not in (None, band.cluster.twist):
        raise InputError("twist needs a model; this band is projected already")
    if not settings.flat:
        return band
    if band.flavours > 1:
        raise InputError("flat needs a model where there are several bands; give it to project")
    return replace(band, energies=np.zeros_like(band.energies))
