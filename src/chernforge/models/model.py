"""What every family of Bloch Hamiltonians offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import Array, Samples
from chernforge.errors import InputError, located
from chernforge.lattice.lattice import Lattice
from chernforge.models.parameters import Value, matching, read_number, read_real


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """A family H(k) = sum_a c_a(parameters) M_a(k), at one point of its parameters."""

    name: str = "model"
    parameters: Mapping[str, Value]
    units: Mapping[str, str] = field(default_factory=dict)
    """The unit of each parameter that has one, and those of "energy" and "length"."""

    def set(self, /, **values: object) -> Self:
        """A copy with other parameter values. A real parameter stays real and a complex one complex.

        A name may hold wildcards: "t2_*" sets all that match.
        """
        parameters = dict(self.parameters)
        for pattern, value in values.items():
            for name in matching(pattern, parameters):
                with located(f"parameter {name}"):
                    is_complex = isinstance(parameters[name], complex)
                    parameters[name] = read_number(value) if is_complex else read_real(value)
        return replace(self, parameters=parameters)

    def at(self, samples: Samples, index: int) -> Self:
        """The model at one of `samples`."""
        return self.set(**{name: values[index].item() for name, values in samples.items()})

    @property
    @abstractmethod
    def lattice(self) -> Lattice: ...

    @property
    @abstractmethod
    def band_parameters(self) -> tuple[str, ...]:
        """The parameters that enter H(k), as opposed to the interaction alone."""

    @abstractmethod
    def energies(self, k: ArrayLike) -> Array:
        """Ascending band energies (..., bands) at reduced momenta (..., dimension)."""

    @abstractmethod
    def document(self) -> dict[str, Any]:
        """The content of a model file that gives this model."""

    def _momenta(self, k: ArrayLike) -> Array:
        k = np.asarray(k, dtype=float)
        if k.shape[-1:] != (self.lattice.dimension,):
            raise InputError(f"a momentum of this model has {self.lattice.dimension} components")
        return k


def require_model(given: object) -> None:
    """Commands take a model's name or path, so a script is easily written with one too."""
    if not isinstance(given, Model):
        raise InputError(f"expected a model, got {given!r:.80}; open it with chernforge.model(...)")
