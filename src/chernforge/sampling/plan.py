"""Blocks of samples, one after another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError, located
from chernforge.models.model import Model, require_model
from chernforge.sampling.blocks import MOST_SAMPLES, Block, Box, Disc, Reference, read_block

LARGEST_VALUE = 1e150
"""Beyond it, the squares and differences of sampled values overflow."""


@dataclass(frozen=True)
class Plan:
    """Every sample of a study, drawn on demand. Sample i of a block depends only on (seed, block, i)."""

    reference: Reference
    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, model: Model, blocks: Sequence[Block | Mapping[str, Any]]) -> "Plan":
        """The plan of `blocks`, or of the [[sample]] tables that describe them, around `model`."""
        require_model(model)
        resolved = []
        for number, block in enumerate(blocks, 1):
            with located(f"sample[{number}]"):
                resolved.append((read_block(block) if isinstance(block, Mapping) else block).resolve(model))
                _check_reach(resolved[-1], model)
        if (count := sum(block.count for block in resolved)) > MOST_SAMPLES:
            raise InputError(f"{count:.3g} samples are past the limit of {MOST_SAMPLES:.0e}")
        reference = {
            name: complex(value) if isinstance(value, complex) else float(value)
            for name, value in model.parameters.items()
        }
        return cls(reference, tuple(resolved))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The parameters that any block varies, in the model's order."""
        varied = {name for block in self.blocks for name in block.names}
        return tuple(name for name in self.reference if name in varied)

    @cached_property
    def ranges(self) -> tuple[range, ...]:
        """The sample numbers of each block."""
        edges = accumulate((block.count for block in self.blocks), initial=0)
        return tuple(range(start, stop) for start, stop in pairwise(edges))

    @property
    def count(self) -> int:
        return sum(block.count for block in self.blocks)

    @property
    def stuck(self) -> tuple[str, ...]:
        """The parameters that a disc is meant to vary, but whose radius is 0."""
        discs = [block for block in self.blocks if isinstance(block, Disc)]
        return tuple(name for name in self.names if any(disc.radii.get(name) == 0 for disc in discs))

    def corners(self) -> dict[str, Array]:
        """For each varied parameter, the lower left and upper right corners of a box around its samples."""
        corners = {}
        for name in self.names:
            centre = self.reference[name]
            reached = [b.extremes(self.reference, name) if name in b.names else [centre] for b in self.blocks]
            values = np.concatenate(reached)
            real, imaginary = (np.array([part.min(), part.max()]) for part in (values.real, values.imag))
            corners[name] = real + 1j * imaginary if isinstance(centre, complex) else real
        return corners

    def draw(self, start: int = 0, stop: int | None = None) -> dict[str, Array]:
        """The samples numbered `start` to `stop`. What a block does not vary keeps its reference value."""
        stop = self.count if stop is None else stop
        pieces: dict[str, list[Array]] = {name: [] for name in self.names}
        for number, (block, held) in enumerate(zip(self.blocks, self.ranges, strict=True)):
            first, last = max(start, held.start) - held.start, min(stop, held.stop) - held.start
            if first < last:
                drawn = block.draw(self.reference, number, first, last)
                for name, piece in pieces.items():
                    piece.append(
                        drawn[name] if name in drawn else np.full(last - first, self.reference[name])
                    )
        return {
            name: piece[0] if len(piece) == 1 else np.concatenate(piece) for name, piece in pieces.items()
        }


def _check_reach(block: Block, model: Model) -> None:
    """Refuse a block that overflows, or whose complex parameters would make every sample unphysical."""
    for name in block.names:
        if np.abs(block.extremes(model.parameters, name)).max() > LARGEST_VALUE:
            raise InputError(f"{name} reaches past the limit of {LARGEST_VALUE:.0e}")
    if isinstance(block, Disc | Box):
        first = block.draw(model.parameters, 0, 0, 1)
        try:
            model.at({name: values for name, values in first.items() if values.imag.any()}, 0)
        except InputError as error:
            raise InputError(
                f"{error} in a sample: a parameter in quotes is complex, so declare a real one as a number"
            ) from None


def sample(model: Model, method: str, **settings: Any) -> dict[str, Array]:
    """The samples of one block, whose `method` and `settings` are those of a [[sample]] table.

    For example `sample(model, "disc", radius=2, count=1000, seed=1)`. To stream many, use `Plan.draw`.
    """
    return Plan.of(model, [{"method": method, **settings}]).draw()
