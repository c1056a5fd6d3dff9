"""A model's free parameters as a vector of real numbers, with their bounds, ties and sparsity."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from chernforge.arrays import Array
from chernforge.bands.adjoint import interaction_parameters
from chernforge.bands.projection import ProjectionSettings
from chernforge.design.settings import DesignSettings
from chernforge.errors import InputError, located
from chernforge.models.continuum import Continuum
from chernforge.models.derivatives import no_gradient, pull_back
from chernforge.models.model import Model
from chernforge.models.parameters import Value, matching
from chernforge.models.ties import resolve_ties
from chernforge.models.tight_binding import TightBinding

UNIT = 0.1
"""One unit of a variable changes the matrix elements of H by about this share of their norm."""
ROUNDED_WITHIN = 0.01
"""In units: where the cusp of the sparsity penalty is rounded. What ends within five times this is zero."""


class Variables:
    """x[n] * units[n] is the real (`parts[n]` = 1) or imaginary (1j) part of the parameter `owners[n]`."""

    def __init__(self, model: Model, settings: DesignSettings, projection: ProjectionSettings) -> None:
        self.model, self.sparsity = model, settings.sparsity
        self.ties = resolve_ties(settings.tie, model.parameters, model.parameters)
        self.names = _free_names(model, settings, projection, set(self.ties))
        limits = _limits(model, settings.bounds, self.names)
        self._start = {name: _clipped(model.parameters[name], *limits[name]) for name in self.names}
        with located("tie" if self.ties else "bounds"):
            elements = _elements(self._with(self._start))
        slots = [
            (n, part, unit)
            for n, name in enumerate(self.names)
            for part in ((1, 1j) if isinstance(model.parameters[name], complex) else (1,))
            if (unit := self._unit(name, part, elements))
        ]
        if not slots:
            raise InputError(f"the model is not valid at any other value of {', '.join(self.names)}")
        self.owners, self.parts, self.units = (np.array(column) for column in zip(*slots, strict=True))
        self._limits = np.array([[_part(end, part) for end in limits[self.names[n]]] for n, part, _ in slots])
        self.bounds = self._limits / self.units[:, None]
        self.start = self.coordinates(self._start)

    def model_at(self, x: Array) -> Model:
        values = {name: complex(value) for name, value in self._start.items()}
        # Fifteen digits take away what dividing by a unit and multiplying by it again has added.
        sizes = np.clip([float(f"{size:.15g}") + 0.0 for size in x * self.units], *self._limits.T)
        for n, part, size in zip(self.owners, self.parts, sizes, strict=True):
            value = values[self.names[n]]
            values[self.names[n]] = complex(size, value.imag) if part == 1 else complex(value.real, size)
        return self._with(values)

    def coordinates(self, values: Mapping[str, Value]) -> Array:
        """The point within the bounds that is nearest to `values`."""
        sizes = [_part(values[self.names[n]], part) for n, part in zip(self.owners, self.parts, strict=True)]
        return np.clip(sizes / self.units, *self.bounds.T)

    def pull_back(self, model: Model, gradient: Mapping[str, Value]) -> Array:
        """The gradient by x from that by the parameters. A slope that is not finite counts as none."""
        total = no_gradient()
        total.update(gradient)
        for name, expression in self.ties.items():
            pull_back(expression, model.parameters, total[name], total)
        slopes = [_part(total[self.names[n]], part) for n, part in zip(self.owners, self.parts, strict=True)]
        return np.nan_to_num(slopes * self.units, posinf=0.0, neginf=0.0)

    def cost(self, x: Array) -> tuple[float, Array]:
        """sparsity * sum |parameter|, each in units of the norm of H, and its gradient."""
        moduli = np.sqrt(np.bincount(self.owners, x**2) + ROUNDED_WITHIN**2)
        weight = self.sparsity * UNIT
        return weight * float((moduli - ROUNDED_WITHIN).sum()), weight * x / moduli[self.owners]

    def tidied(self, x: Array) -> Array:
        """`x` rounded to a millionth of a unit or so, with what sparsity has switched off at exactly zero."""
        vanishes = (np.bincount(self.owners, x**2) < (5 * ROUNDED_WITHIN) ** 2)[self.owners]
        grain = 10.0 ** np.floor(np.log10(self.units) - 5) / self.units
        rounded = np.where(vanishes & (self.sparsity > 0), 0.0, np.rint(x / grain) * grain)
        return np.clip(rounded, *self.bounds.T)

    def _with(self, free: Mapping[str, Value]) -> Model:
        values = {**self.model.parameters, **free}
        tied = {name: complex(expression(values)) for name, expression in self.ties.items()}
        return self.model.set(**free, **tied)

    def _unit(self, name: str, part: complex, elements: Array) -> float:
        """The unit of one part of a parameter; 0 if it cannot move, as in an on-site energy."""

        def change(step: float) -> float:
            for sign in (1, -1):
                with suppress(InputError):
                    moved = self._with({**self._start, name: self._start[name] + sign * part * step})
                    return float(np.linalg.norm(_elements(moved) - elements))
            return np.nan

        size, wanted = abs(self._start[name]) or 1.0, UNIT * float(np.linalg.norm(elements))
        slope = change(1e-3 * size) / (1e-3 * size)
        if np.isnan(slope):
            return 0.0
        # A phase of a weak hopping never changes H by that much, nor does a parameter at a stationary point.
        is_linear = slope > 0 and 0.5 * wanted < change(wanted / slope) < 2 * wanted
        return wanted / slope if is_linear else UNIT * size


def _free_names(
    model: Model, settings: DesignSettings, projection: ProjectionSettings, tied: set[str]
) -> list[str]:
    if settings.vary is None:
        fixed = interaction_parameters(model, projection) | tied
        names = [name for name in model.band_parameters if name not in fixed]
    else:
        with located("vary"):
            if both := tied.intersection(settings.vary):
                raise InputError(f"{min(both)} is tied, so it cannot be varied as well")
            wanted = {name for pattern in settings.vary for name in matching(pattern, model.parameters)}
        names = [name for name in model.parameters if name in wanted - tied]
    if not names:
        raise InputError(
            "there is nothing to vary: no free parameter enters H(k) without also entering the interaction "
            'or the lattice; name some in `vary`, or use over = "bloch"'
        )
    return names


def _limits(
    model: Model, bounds: Mapping[str, tuple[Value, Value]], names: list[str]
) -> dict[str, tuple[complex, complex]]:
    """The corners of each parameter's box. Real bounds hold for both parts of a complex one."""
    limits = dict.fromkeys(names, (complex(-np.inf, -np.inf), complex(np.inf, np.inf)))
    for pattern, ends in bounds.items():
        with located(f"bounds.{pattern}"):
            varied = [name for name in matching(pattern, model.parameters) if name in names]
            if not varied:
                raise InputError("this parameter is not varied")
            is_box = any(end.imag for end in ends)
            low, high = (complex(end) if is_box else complex(end.real, end.real) for end in ends)
            if low.real > high.real or low.imag > high.imag:
                raise InputError("the lower bound exceeds the upper one")
        limits |= dict.fromkeys(varied, (low, high))
    return limits


def _clipped(value: Value, low: complex, high: complex) -> Value:
    real, imaginary = np.clip([value.real, value.imag], [low.real, low.imag], [high.real, high.imag]).tolist()
    return complex(real, imaginary) if isinstance(value, complex) else real


def _part(value: Value, part: complex) -> float:
    return value.real if part == 1 else value.imag


def _elements(model: Model) -> Array:
    if isinstance(model, Continuum):
        return model.terms.typical
    assert isinstance(model, TightBinding)
    return model.amplitudes(model.hoppings)
