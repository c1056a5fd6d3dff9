"""Density-density interactions that any model can carry. Values are expressions of its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from chernforge.arrays import Array
from chernforge.errors import InputError, located, unknown_name
from chernforge.models.expression import Expression
from chernforge.models.parameters import ExpressionField, read_real
from chernforge.schema import Table

COULOMB_MEV_NM = 1439.9645468667816
"""e^2 / (4 pi eps0)"""
_MEV = {"meV": 1.0, "eV": 1000.0}
_NM = {"nm": 1.0, "Angstrom": 0.1, "angstrom": 0.1, "\u00c5": 0.1, "bohr": 0.0529177210544}


@dataclass(frozen=True)
class Scope:
    """The names that an interaction may use, and the units it works in."""

    values: Mapping[str, Any]
    units: Mapping[str, str]

    def real(self, key: str, expression: Expression) -> float:
        with located(key):
            expression.require_names(self.values)
            return read_real(complex(expression(self.values)))

    def positive(self, key: str, expression: Expression) -> float:
        if (value := self.real(key, expression)) <= 0:
            raise InputError(f"{key} must be positive, got {value:g}")
        return value

    @property
    def coulomb(self) -> float:
        """e^2 / (4 pi eps0) in the model's units, or 1 in a model that has none."""
        energy, length = self.units.get("energy"), self.units.get("length")
        if energy is None and length is None:
            return 1.0
        if energy is None or length is None:
            raise InputError(
                "a Coulomb interaction needs the model's units of both energy and length: give them under "
                "[units] or, for a Wannier90 model, keep the .win file with its lattice beside it"
            )
        for kind, name, known in (("energy", energy, _MEV), ("length", length, _NM)):
            if name not in known:
                raise unknown_name(f"unit of {kind}", name, known)
        return COULOMB_MEV_NM / (_MEV[energy] * _NM[length])


class Potential(Table):
    """An isotropic V(q). Its term at q = 0 is cancelled by the background."""

    spread: ExpressionField | None = None
    """In a tight-binding model an orbital's density is exp(-r^2 / 2 spread^2)."""

    def __call__(self, q: Array, scope: Scope) -> Array:
        """V at the lengths q > 0, in energy times area."""
        raise NotImplementedError


class Coulomb(Potential):
    """V(q) = e^2 S / (2 eps0 epsilon q), where S = tanh(q gate) between two gates, 1 - exp(-2 q gate)
    beside one, and 1 without a `gate`."""

    kind: Literal["coulomb"]
    epsilon: ExpressionField
    gate: ExpressionField | None = None
    gates: Literal[1, 2] = 2

    def __call__(self, q: Array, scope: Scope) -> Array:
        bare = 2 * np.pi * scope.coulomb / (scope.positive("epsilon", self.epsilon) * q)
        if self.gate is None:
            return bare
        distance = q * scope.positive("gate", self.gate)
        return bare * (np.tanh(distance) if self.gates == 2 else -np.expm1(-2 * distance))


class Keldysh(Potential):
    """V(q) = e^2 / (2 eps0 epsilon q (1 + r0 q))"""

    kind: Literal["keldysh"]
    epsilon: ExpressionField
    r0: ExpressionField

    def __call__(self, q: Array, scope: Scope) -> Array:
        screening = scope.positive("epsilon", self.epsilon) * (1 + scope.positive("r0", self.r0) * q)
        return 2 * np.pi * scope.coulomb / (screening * q)


class Formula(Potential):
    """V(q) = `value`, an expression that may use q."""

    kind: Literal["formula"]
    value: ExpressionField

    def __call__(self, q: Array, scope: Scope) -> Array:
        values = {**scope.values, "q": q}
        self.value.require_names(values)
        potential = np.broadcast_to(self.value(values), q.shape)
        if not np.isfinite(potential).all() or np.iscomplex(potential).any():
            raise InputError(f"{self.value.text!r} is not real and finite at every q > 0")
        return potential.real


class Shells(Table):
    """The energy strengths[n] for two particles at the n-th shortest distance, and `onsite` at none."""

    kind: Literal["shells"]
    strengths: tuple[ExpressionField, ...] = Field(default=(), max_length=50)
    onsite: ExpressionField | None = None

    def energies(self, scope: Scope) -> Array:
        """The energy of each shell, the on-site one first."""
        onsite = 0.0 if self.onsite is None else scope.real("onsite", self.onsite)
        return np.array([onsite, *(scope.real("strengths", strength) for strength in self.strengths)])


Interaction = Annotated[Coulomb | Keldysh | Formula | Shells, Field(discriminator="kind")]


def check_interaction(interaction: Potential | Shells, scope: Scope) -> None:
    """Refuse an interaction whose values are unknown or out of range."""
    with located("interaction"):
        if isinstance(interaction, Shells):
            interaction.energies(scope)
        else:
            interaction(np.ones(1), scope)
