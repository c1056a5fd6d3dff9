"""The [[sample]] blocks of a study: disc, box, grid and points.

`resolve(model)` checks a block against a model and gives its canonical form, in which `names` and `count`
are known and `draw(reference, block, start, stop)` gives the samples numbered `start` to `stop`.
`extremes(reference, name)` are values whose bounding box holds all that the block gives one of its names.
"""

from collections.abc import Iterable, Mapping
from math import prod
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Discriminator, Field, StrictBool, Tag

from chernforge.arrays import Array
from chernforge.errors import InputError, located, unknown_name
from chernforge.models.model import Model
from chernforge.models.parameters import RealField, Value, ValueField, matching, read_real
from chernforge.sampling.streams import uniform, unit_ball
from chernforge.schema import Table, listed

MOST_SAMPLES = 10**12

Reference = Mapping[str, Value]


Count = Annotated[int, Field(ge=1, le=MOST_SAMPLES)]
Seed = Annotated[int, Field(ge=0)]
Radius = Annotated[float, Field(ge=0, le=1e100), BeforeValidator(read_real)]


class Disc(Table):
    """Each complex parameter uniform in a disc around its reference, each real one in an interval.

    The radius is `radius` * |reference|, unless `absolute` gives one: a table by name, or one number for
    all the parameters whose reference is 0.
    """

    method: Literal["disc"] = "disc"
    count: Count
    seed: Seed = 0
    vary: Annotated[tuple[str, ...] | None, BeforeValidator(listed)] = None
    radius: Radius | None = None
    absolute: Annotated[
        Annotated[dict[str, Radius], Tag("table")] | Annotated[Radius, Tag("number")],
        Discriminator(lambda given: "table" if isinstance(given, Mapping) else "number"),
    ] = Field(default_factory=dict)

    @property
    def radii(self) -> dict[str, float]:
        return self.absolute if isinstance(self.absolute, dict) else {}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.radii)

    def resolve(self, model: Model) -> Self:
        if self.vary is not None:
            names = [
                *(name for given in self.vary for name in matching(given, model.parameters)),
                *self.radii,
            ]
        else:
            names = [*(() if self.radius is None and self.radii else model.band_parameters), *self.radii]
        radii = {name: self._radius(name, model.parameters[name]) for name in _known(names, model)}
        return self.model_copy(update={"vary": None, "radius": None, "absolute": radii})

    def draw(self, reference: Reference, block: int, start: int, stop: int) -> dict[str, Array]:
        samples = {}
        for name, radius in self.radii.items():
            is_complex = isinstance(reference[name], complex)
            values = unit_ball(self.seed, f"{block} {name}", start, stop, is_complex)
            values *= radius
            values += reference[name]
            samples[name] = values
        return samples

    def extremes(self, reference: Reference, name: str) -> list[Value]:
        reach = self.radii[name] * (1 + 1j if isinstance(reference[name], complex) else 1)
        return [reference[name] - reach, reference[name] + reach]

    def _radius(self, name: str, reference: Value) -> float:
        if name in self.radii:
            return self.radii[name]
        if reference == 0 and not isinstance(self.absolute, dict):
            return self.absolute
        if self.radius is None:
            raise InputError(f"the key 'radius' is missing, and {name!r} has no absolute radius")
        return self.radius * abs(reference)


class Box(Table):
    """Each parameter uniform between two ends; those of a complex one are the corners of a rectangle."""

    method: Literal["box"] = "box"
    count: Count
    seed: Seed = 0
    ranges: dict[str, tuple[ValueField, ValueField]]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.ranges)

    def resolve(self, model: Model) -> Self:
        ranges = {name: _typed(model, name, self.ranges[name]) for name in _known(self.ranges, model)}
        return self.model_copy(update={"ranges": ranges})

    def draw(self, reference: Reference, block: int, start: int, stop: int) -> dict[str, Array]:
        samples = {}
        for name, (low, high) in self.ranges.items():
            span = high - low
            sides = np.array([span.real, span.imag] if isinstance(span, complex) else [span])
            steps = uniform(self.seed, f"{block} {name}", start, stop, len(sides)) * sides
            samples[name] = low + steps.view(type(span))[:, 0]
        return samples

    def extremes(self, reference: Reference, name: str) -> list[Value]:
        return list(self.ranges[name])


class Span(Table):
    """`count` values from `start` to `stop`, both included, in equal steps or, with `log`, equal ratios."""

    start: RealField
    stop: RealField
    count: Count
    log: StrictBool = False

    def __len__(self) -> int:
        return self.count

    def take(self, steps: Array) -> Array:
        start, stop, last = self.start, self.stop, max(self.count - 1, 1)
        values = (
            start * (stop / start) ** (steps / last) if self.log else steps * ((stop - start) / last) + start
        )
        return np.where(steps == last, stop, values)


Axis = Annotated[
    Annotated[Span, Tag("span")] | Annotated[tuple[ValueField, ...], Field(min_length=1), Tag("values")],
    Discriminator(lambda given: "span" if isinstance(given, Mapping | Span) else "values"),
    BeforeValidator(lambda given: [given] if isinstance(given, str | int | float | complex) else given),
]


class Grid(Table):
    """Every combination of the values on `axes`; the last axis runs fastest."""

    method: Literal["grid"] = "grid"
    axes: dict[str, Axis]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(axis) for axis in self.axes.values())

    @property
    def count(self) -> int:
        return prod(self.shape)

    def resolve(self, model: Model) -> Self:
        _known(self.axes, model)
        axes: dict[str, Any] = dict(self.axes)
        for name, axis in self.axes.items():
            if not isinstance(axis, Span):
                axes[name] = _typed(model, name, axis)
            elif axis.log and axis.start * axis.stop <= 0:
                raise InputError(f"{name}: the ends of a logarithmic axis must have one sign and not be 0")
        return self.model_copy(update={"axes": axes})

    def draw(self, reference: Reference, block: int, start: int, stop: int) -> dict[str, Array]:
        steps = np.unravel_index(np.arange(start, stop), self.shape)
        return {
            name: (axis if isinstance(axis, Span) else np.array(axis))
            .take(step)
            .astype(type(reference[name]))
            for (name, axis), step in zip(self.axes.items(), steps, strict=True)
        }

    def extremes(self, reference: Reference, name: str) -> list[Value]:
        axis = self.axes[name]
        return [axis.start, axis.stop] if isinstance(axis, Span) else list(axis)


class Points(Table):
    """The listed points; a parameter that a point leaves out keeps its reference value."""

    method: Literal["points"] = "points"
    points: Annotated[tuple[dict[str, ValueField], ...], Field(min_length=1)]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.points[0])

    @property
    def count(self) -> int:
        return len(self.points)

    def resolve(self, model: Model) -> Self:
        used = {name for point in self.points for name in point}
        names = _known(used, model) if used else []
        points = tuple(
            {name: _typed(model, name, [point.get(name, model.parameters[name])])[0] for name in names}
            for point in self.points
        )
        return self.model_copy(update={"points": points})

    def draw(self, reference: Reference, block: int, start: int, stop: int) -> dict[str, Array]:
        return {name: np.array([point[name] for point in self.points[start:stop]]) for name in self.names}

    def extremes(self, reference: Reference, name: str) -> list[Value]:
        return [point[name] for point in self.points]


Block = Disc | Box | Grid | Points
METHODS: dict[str, type[Block]] = {"disc": Disc, "box": Box, "grid": Grid, "points": Points}


def read_block(content: Mapping[str, Any]) -> Block:
    """The block that a [[sample]] table describes."""
    if "method" not in content:
        raise InputError(f"the key 'method' is missing (one of {', '.join(METHODS)})")
    if (method := str(content["method"])) not in METHODS:
        raise unknown_name("method", method, METHODS)
    return METHODS[method].parse(content)


def _known(names: Iterable[str], model: Model) -> list[str]:
    """`names` in the model's order, so that the order they were typed in does not matter."""
    wanted = set(names)
    for name in sorted(wanted - model.parameters.keys()):
        raise unknown_name("parameter", name, model.parameters)
    if not wanted:
        raise InputError("there is no parameter to vary")
    return [name for name in model.parameters if name in wanted]


def _typed(model: Model, name: str, values: Iterable[Value]) -> tuple[Value, ...]:
    """`values` with the type of the parameter `name`."""
    if isinstance(model.parameters[name], complex):
        return tuple(map(complex, values))
    with located(f"parameter {name}"):
        return tuple(read_real(value) if isinstance(value, complex) else value for value in values)
