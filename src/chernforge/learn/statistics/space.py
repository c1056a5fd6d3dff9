"""The sampled region of parameter space, and the real features that describe a point in it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np

from chernforge.arrays import Array, Samples
from chernforge.errors import InputError

Part = Literal["re", "im", "abs", "arg"]
PARTS: tuple[Part, ...] = ("re", "im", "abs", "arg")
TAKE_PART: dict[Part, Callable[[Any], Array]] = {"re": np.real, "im": np.imag, "abs": np.abs, "arg": np.angle}
SPELLING = {"re": "Re({})", "im": "Im({})", "abs": "|{}|", "arg": "arg({})"}


class Feature(NamedTuple):
    """One real number taken from a parameter."""

    parameter: str
    part: Part

    def __str__(self) -> str:
        return SPELLING[self.part].format(self.parameter)


@dataclass(frozen=True)
class Space:
    """The least and the greatest value of each coordinate: Re of every parameter, and Im of a complex one."""

    box: Mapping[Feature, tuple[float, float]]

    @classmethod
    def spanning(cls, chunks: Iterable[Samples]) -> "Space":
        """The smallest box that holds all the samples."""
        box: dict[Feature, tuple[float, float]] = {}
        for samples in chunks:
            for name, values in samples.items():
                for part in PARTS[: 2 if np.iscomplexobj(values) else 1]:
                    column = np.ascontiguousarray(TAKE_PART[part](values))
                    low, high = box.get(Feature(name, part), (np.inf, -np.inf))
                    box[Feature(name, part)] = float(column.min(initial=low)), float(column.max(initial=high))
        if not box:
            raise InputError("statistics need at least one varied parameter")
        for feature, ends in box.items():
            if not np.isfinite(ends).all():
                raise InputError(f"the samples of {feature.parameter} are missing or not all finite")
        return cls(box)

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(feature.parameter for feature in self.box))

    @cached_property
    def coordinates(self) -> tuple[Feature, ...]:
        return tuple(self.box)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        """All four parts of a complex parameter; the value and the modulus of a real one."""
        return tuple(
            Feature(name, part)
            for name in self.parameters
            for part in PARTS
            if self.is_complex(name) or part in ("re", "abs")
        )

    @cached_property
    def varied(self) -> tuple[str, ...]:
        """The parameters that take more than one value."""
        return tuple(name for name in self.parameters if self.width(name) > 0)

    def is_complex(self, name: str) -> bool:
        return Feature(name, "im") in self.box

    def corners(self, name: str) -> tuple[complex, complex]:
        """The lower left and the upper right corner of a parameter's rectangle in the complex plane."""
        real, imaginary = self.box[Feature(name, "re")], self.box.get(Feature(name, "im"), (0.0, 0.0))
        return complex(real[0], imaginary[0]), complex(real[1], imaginary[1])

    def width(self, name: str) -> float:
        low, high = self.corners(name)
        return max((high - low).real, (high - low).imag)

    def clip(self, name: str, value: complex) -> complex:
        """The point of a parameter's rectangle that is nearest to `value`."""
        low, high = self.corners(name)
        return complex(min(max(value.real, low.real), high.real), min(max(value.imag, low.imag), high.imag))

    def limits(self, feature: Feature) -> tuple[float, float]:
        """The range of a feature. A phase runs on past pi rather than break in the middle of the samples."""
        if feature in self.box:
            return self.box[feature]
        low, high = self.corners(feature.parameter)
        corners = np.array([complex(*c) for c in product((low.real, high.real), (low.imag, high.imag))])
        nearest = abs(self.clip(feature.parameter, 0))
        if feature.part == "abs":
            return nearest, float(np.abs(corners).max())
        if nearest == 0:
            return -np.pi, np.pi
        angles = np.angle(low + high) + np.angle(corners / (low + high))
        return float(angles.min()), float(angles.max())

    def varies(self, feature: Feature) -> bool:
        low, high = self.limits(feature)
        return high - low > 1e-12 * max(abs(low), abs(high))

    def values(self, feature: Feature, samples: Samples) -> Array:
        """A feature of each sample, within its `limits`."""
        values = samples[feature.parameter]
        if feature.part != "arg":
            return TAKE_PART[feature.part](values)
        middle = sum(self.limits(feature)) / 2
        return middle + np.angle(values * np.exp(-1j * middle))

    def matrix(self, samples: Samples, features: Iterable[Feature] | None = None) -> Array:
        """(features, samples); by default the features are the coordinates."""
        rows = [self.values(feature, samples) for feature in features or self.coordinates]
        return np.array(rows, dtype=float)

    def samples(self, matrix: Array) -> Samples:
        """The inverse of `matrix`."""
        rows = dict(zip(self.coordinates, matrix, strict=True))
        return {
            name: rows[Feature(name, "re")] + 1j * rows[Feature(name, "im")]
            if self.is_complex(name)
            else rows[Feature(name, "re")]
            for name in self.parameters
        }

    def name(self, feature: Feature) -> str:
        """A feature as a person writes it, which is also an expression of a model file's parameters."""
        is_value = feature.part == "re" and not self.is_complex(feature.parameter)
        return feature.parameter if is_value else str(feature)
