"""One Landau level, seen as a flat Chern band whose unit cell holds one flux quantum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import Laguerre
from numpy.typing import ArrayLike
from pydantic import Field

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.lattice.lattice import Lattice
from chernforge.models.model import Model
from chernforge.models.parameters import write_values
from chernforge.schema import Table

HIGHEST_LEVEL = 30
PSEUDOPOTENTIALS = tuple(f"V{m}" for m in range(8))
LARGEST_ASPECT = 1000


@dataclass(frozen=True, eq=False, kw_only=True)
class LandauLevel(Model):
    """The Landau level number `level`, at zero energy. Lengths are in units of the magnetic length l.

    The cell's second side is `aspect` times its first, at `angle` degrees to it. Only the shape of the
    torus matters to a spectrum: the cluster 4x6 is a square at aspect = 2/3.
    """

    level: int

    def __post_init__(self) -> None:
        if not 0 <= self.level <= HIGHEST_LEVEL:
            raise InputError(f"level must lie between 0 and {HIGHEST_LEVEL}, got {self.level}")
        aspect, angle = self._real("aspect"), self._real("angle")
        if not 1 / LARGEST_ASPECT <= aspect <= LARGEST_ASPECT:
            raise InputError(
                f"aspect must lie between 1/{LARGEST_ASPECT} and {LARGEST_ASPECT}, got {aspect:g}"
            )
        if not 5 <= angle <= 175:
            raise InputError(f"angle is in degrees, and must lie between 5 and 175; got {angle:g}")

    @cached_property
    def lattice(self) -> Lattice:
        second = self._real("aspect") * np.exp(1j * np.radians(self._real("angle")))
        return Lattice(np.sqrt(2 * np.pi / second.imag) * np.array([[1, 0], [second.real, second.imag]]))

    @property
    def band_parameters(self) -> tuple[str, ...]:
        return ()

    def energies(self, k: ArrayLike) -> Array:
        return np.zeros((*self._momenta(k).shape[:-1], 1))

    def form_factor(self, q: Array) -> Array:
        """F(q) = L_n(q^2 / 2) exp(-q^2 / 4), at the lengths q."""
        return Laguerre.basis(self.level)(q**2 / 2) * np.exp(-(q**2) / 4)

    def projected_interaction(self, q: Array) -> Array:
        """V(q) F(q)^2 = coulomb (2 pi / q) F^2 + 4 pi sum_m V_m L_m(q^2) exp(-q^2 / 2).

        A pair of relative angular momentum m has the energy V_m. The Coulomb term at q = 0 is left out.
        """
        coulomb = np.divide(2 * np.pi * self.form_factor(q) ** 2, q, out=np.zeros_like(q), where=q > 0)
        contact = Laguerre([self._real(name) for name in PSEUDOPOTENTIALS])(q**2) * np.exp(-(q**2) / 2)
        return self._real("coulomb") * coulomb + 4 * np.pi * contact

    def document(self) -> dict[str, Any]:
        return {
            "kind": "landau",
            "name": self.name,
            "level": self.level,
            "parameters": write_values(self.parameters),
        }

    def _real(self, name: str) -> float:
        return self.parameters[name].real


class LandauTable(Table):
    name: str = "landau"
    level: int = 0
    parameters: dict[str, Any] = Field(default_factory=dict)


def landau_level(**description: Any) -> LandauLevel:
    """A Landau level from the keys of a model file. By default it has Coulomb forces, on a square cell."""
    table = LandauTable.parse(description)
    defaults = {"aspect": 1.0, "angle": 90.0, "coulomb": 1.0, **dict.fromkeys(PSEUDOPOTENTIALS, 0.0)}
    units = {"angle": "degrees", "energy": "e^2/l", "length": "l"}
    return LandauLevel(name=table.name, level=table.level, parameters=defaults, units=units).set(
        **table.parameters
    )
