"""The plane of a three-dimensional Brillouin zone on which an invariant is taken."""

import re
from dataclasses import dataclass

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.models.parameters import read_real


@dataclass(frozen=True)
class Plane:
    """The momenta whose reduced component `axis` (from 0) is `height`. A 2D zone is the plane k3 = 0."""

    axis: int = 2
    height: float = 0.0

    @classmethod
    def parse(cls, text: str | None, dimension: int = 3) -> "Plane":
        """The plane written like "k3=0" or "k1=1/2"."""
        if text is None:
            return cls()
        if not (match := re.fullmatch(r"\s*k([123])\s*=(.+)", text, re.IGNORECASE)):
            raise InputError(f"a plane is written like k3=0 or k1=1/2, in reduced momenta; got {text!r}")
        plane = cls(int(match[1]) - 1, read_real(match[2]))
        if dimension == 2 and plane != cls():
            raise InputError(f"the model is two-dimensional, so it has no plane {text}")
        return plane

    def __str__(self) -> str:
        return f"k{self.axis + 1}={self.height:g}"

    def restrict(self, cells: Array) -> tuple[Array, Array]:
        """The in-plane part of each cell R, in cyclic order, and the phase exp(2 pi i k.R) of the rest."""
        if cells.shape[1] == 2:
            return cells, np.ones(len(cells))
        inside = [(self.axis + 1) % 3, (self.axis + 2) % 3]
        return cells[:, inside], np.exp(2j * np.pi * (self.height * cells[:, self.axis] % 1))
