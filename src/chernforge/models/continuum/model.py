"""Continuum models."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import Array
from chernforge.errors import InputError, located
from chernforge.lattice.lattice import Lattice
from chernforge.models.continuum.cutoffs import Cutoffs
from chernforge.models.continuum.terms import Terms, UnconvergedBand
from chernforge.models.expression import Expression
from chernforge.models.interactions import Interaction, Scope, check_interaction
from chernforge.models.links import Links
from chernforge.models.model import Model
from chernforge.models.parameters import write_values

LISTED_BANDS = 8


@dataclass(frozen=True, eq=False, kw_only=True)
class Continuum(Model):
    """A Hamiltonian of plane waves (see `Terms`), with infinitely many bands.

    Band 0 is the usual one, and the numbers rise with the energy of the particles, which may be holes.
    """

    definitions: Mapping[str, Expression]
    vectors: tuple[tuple[Expression, ...], ...]
    components: tuple[str, ...]
    centres: Array
    links: Links
    carriers: Literal["electrons", "holes"]
    usual_band: int
    interaction: Interaction | None

    def __post_init__(self) -> None:
        typical = self.terms.typical
        for link in np.flatnonzero(self.links.is_onsite & (np.abs(typical.imag) > 1e-12 * self.terms.scale)):
            raise InputError(
                f"the diagonal term {self.links.values[self.links.term[link]].text!r} must be real"
            )
        if self.interaction is not None:
            check_interaction(self.interaction, self.scope)

    def __getstate__(self) -> dict[str, Any]:
        """What a worker process needs; it finds the cutoffs again."""
        return {name: value for name, value in vars(self).items() if name != "_cutoffs"}

    @cached_property
    def scope(self) -> Scope:
        values: dict[str, Any] = dict(self.parameters)
        for name, definition in self.definitions.items():
            values[name] = definition(values)
            if not np.isfinite(values[name]):
                raise InputError(f"{name} = {definition.text} is not finite at these parameters")
        return Scope(values, self.units)

    @cached_property
    def terms(self) -> Terms:
        vectors = [[self.scope.real("lattice", entry) for entry in row] for row in self.vectors]
        with located("lattice"):
            lattice = Lattice(vectors)
        return Terms(
            lattice=lattice,
            centres=self.centres,
            links=self.links,
            values=self.scope.values,
            sign=-1 if self.carriers == "holes" else 1,
            usual_band=self.usual_band,
        )

    @property
    def lattice(self) -> Lattice:
        return self.terms.lattice

    @property
    def band_parameters(self) -> tuple[str, ...]:
        used = self.links.names.union(*(entry.names for row in self.vectors for entry in row))
        for name, definition in reversed(list(self.definitions.items())):
            if name in used:
                used |= definition.names
        return tuple(name for name in self.parameters if name in used)

    def cutoffs(self, bands: range) -> Cutoffs:
        """The bases for `bands`, which the model keeps, so that a second projection need not search again."""
        if bands not in self._cutoffs:
            self._cutoffs[bands] = Cutoffs(self.terms, bands)
        return self._cutoffs[bands]

    @property
    def listed_bands(self) -> range:
        """The bands that `energies` lists: those around neutrality, or those nearest the band edge."""
        first = -self.usual_band - (LISTED_BANDS // 2 if self.terms.has_sea else 0)
        return range(min(first, 0), max(first + LISTED_BANDS, 1))

    def energies(self, k: ArrayLike) -> Array:
        """The ascending electron energies of `listed_bands`."""
        k = self._momenta(k)
        cutoff = self.cutoffs(self.listed_bands).within(1e-8)
        if cutoff.drift > 1e-6 * self.terms.scale:
            raise UnconvergedBand(f"at the largest cutoff the energies still move by {cutoff.drift:.1e}")
        levels = cutoff.solve(k.reshape(-1, 2)).levels[:, 1:-1]
        return np.sort(self.terms.sign * levels).reshape(*k.shape[:-1], -1)

    def document(self) -> dict[str, Any]:
        links, names = self.links, self.components
        rows = zip(links.i, links.j, links.cell.tolist(), links.term, strict=True)
        interaction = self.interaction and self.interaction.model_dump(mode="json", exclude_none=True)
        return {
            "kind": "continuum",
            "name": self.name,
            "carriers": self.carriers,
            "usual_band": self.usual_band,
            "lattice": [[entry.text for entry in row] for row in self.vectors],
            "components": dict(zip(names, self.centres.tolist(), strict=True)),
            "parameters": write_values(self.parameters),
            "definitions": {name: definition.text for name, definition in self.definitions.items()},
            "units": dict(self.units),
            "terms": [
                {"i": names[i], "j": names[j], "g": g, "value": links.values[term].text}
                for i, j, g, term in rows
            ],
            **({"interaction": interaction} if interaction else {}),
        }

    @cached_property
    def _cutoffs(self) -> dict[range, Cutoffs]:
        return {}
