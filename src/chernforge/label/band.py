"""The band that a many-body job is about, with its topology."""

from dataclasses import replace

import numpy as np

from chernforge.bands.projected import ProjectedBand
from chernforge.bands.projection import BandTouching, project
from chernforge.label.manybody_settings import ManyBodySettings
from chernforge.label.topology import topology
from chernforge.models.model import Model
from chernforge.models.tight_binding import TightBinding


def labelled_band(model: Model, settings: ManyBodySettings) -> ProjectedBand:
    """The projected band, with the `topology` of its first flavour. A band that is not isolated is refused."""
    band = project(model, settings.cluster, settings)
    if band.topology is not None:
        return band
    numbers = np.ravel(settings.band or 0)
    # A continuum model's gaps come as estimates with its Chern number; refining them would cost more than a label.
    found = topology(model, band=int(numbers[0]), gaps=isinstance(model, TightBinding), plane=settings.plane)
    if found.status == "gapless" and len(numbers) == 1:
        raise BandTouching(f"band {numbers[0]} touches its neighbour, so there is no projection onto it")
    return replace(band, topology=found)
