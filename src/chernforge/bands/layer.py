"""A model as a two-dimensional layer, which is what has Bloch states on a cluster."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.models.continuum import Continuum
from chernforge.models.continuum.terms import UnconvergedBand
from chernforge.models.model import Model, require_model
from chernforge.models.plane import plane as model_on_plane
from chernforge.models.plane import read_plane
from chernforge.models.tight_binding import TightBinding

VACUUM = 1e-4
"""The share of the summed |hoppings| that may cross what is taken for vacuum."""


class Layer(NamedTuple):
    model: TightBinding | Continuum
    separations: Array | float = 0.0
    """(orbitals, orbitals): distances across the layer."""

    @classmethod
    def of(cls, model: Model, plane: str | None = None) -> "Layer":
        """A three-dimensional model needs a `plane` such as "k3=0", unless its third axis spans vacuum."""
        require_model(model)
        if not isinstance(model, TightBinding | Continuum):
            raise InputError(f"this needs a tight-binding or continuum model, which {model.name!r} is not")
        if isinstance(model, Continuum):
            if plane is not None:
                raise InputError(f"the model is two-dimensional, so it has no plane {plane}")
            return cls(model)
        if model.lattice.dimension == 2:
            return cls(model_on_plane(model, plane))
        strengths = np.abs(model.amplitudes(model.hoppings))
        if plane is None and strengths[model.hoppings.cell[:, 2] != 0].sum() > VACUUM * strengths.sum():
            raise InputError('the model hops along its third axis, so choose a plane, as in plane = "k3=0"')
        axis = read_plane(plane)[0] - 1
        thickness = 2 * np.pi / np.linalg.norm(model.lattice.reciprocal[axis])
        steps = model.positions[:, axis] - model.positions[:, axis, None]
        separations = thickness * np.abs(steps - np.rint(steps))
        return cls(model_on_plane(model, plane), separations)

    def bands(self, band: int | Sequence[int] | None) -> range:
        """One band, or several consecutive ones, that the model has; by default band 0."""
        numbers = np.atleast_1d(0 if band is None else band).tolist()
        if not numbers or numbers != list(range(numbers[0], numbers[0] + len(numbers))):
            raise InputError(f"several bands must be consecutive and ascending, as in [0, 1]; got {numbers}")
        model, first, last = self.model, numbers[0], numbers[-1]
        if isinstance(model, TightBinding):
            for number in (first, last):
                model.require_band(number)
        elif not model.terms.has_sea:
            if model.usual_band < 0:
                raise UnconvergedBand(
                    "at these parameters there is no sea of bands for the usual one to lie in"
                )
            if first < -model.usual_band:
                raise InputError(f"there is no band {first}: the model's bands start at {-model.usual_band}")
        return range(first, last + 1)

    @property
    def neutrality(self) -> int:
        """The first band that is empty at charge neutrality; a lattice model is taken to be half filled."""
        model = self.model
        return -model.usual_band if isinstance(model, Continuum) else len(model.orbitals) // 2
