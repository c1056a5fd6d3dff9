"""The samples and the axes that a diagram of one block shows."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from chernforge.arrays import Array
from chernforge.sampling.blocks import Grid, Points
from chernforge.store.columns import decoded
from chernforge.store.results import Results, as_array

MOST_POINTS = 8000
MOST_CELLS_ACROSS = 400
MOST_CANDIDATES = 12
SHOWN = ("phase", "z2", "chern", "gap", "splitting")


@dataclass(frozen=True)
class View:
    """Some of a block's samples, with the real coordinates that vary among them, such as "Re t1"."""

    features: dict[str, Array]
    results: dict[str, Array]
    mesh: tuple[int, ...] | None
    """The shape of the samples, if they are a grid along two features."""

    def classes(self, column: str) -> tuple[list[int | str | None], Array]:
        """The classes of the result `column`, and the index of each sample's."""
        values = self.results[column]
        labels, indices = np.unique(values, return_inverse=True)
        if values.dtype != object:
            return [None if np.isnan(label) else int(label) for label in labels], indices
        return labels.tolist(), indices

    def telling(self, column: str, count: int) -> tuple[str, ...]:
        """The `count` features that together leave the least entropy in the class."""
        if len(self.features) <= count:
            return tuple(self.features)
        labels, classes = self.classes(column)
        bins = int(np.clip((len(classes) / 20) ** (1 / count), 2, 12))
        ranks = {
            name: np.searchsorted(np.sort(values), values) * bins // len(values)
            for name, values in self.features.items()
        }

        def entropy(names: tuple[str, ...]) -> float:
            cells = np.ravel_multi_index([ranks[name] for name in names], (bins,) * len(names))
            return _entropy(cells * len(labels) + classes) - _entropy(cells)

        likely = sorted(ranks, key=lambda name: entropy((name,)))[:MOST_CANDIDATES]
        return min(combinations([name for name in ranks if name in likely], count), key=entropy)


def view(results: Results, block: int) -> View:
    """A bounded number of samples of `block`, so that a diagram costs the same for any size of study."""
    sampler, held = results.plan.blocks[block], results.plan.ranges[block]
    mesh = tuple(length for length in sampler.shape if length > 1) if isinstance(sampler, Grid) else ()
    if len(mesh) == 2:
        rows, columns = (_spread(length, MOST_CELLS_ACROSS) for length in mesh)
        numbers, mesh = (held.start + rows[:, None] * mesh[1] + columns).ravel(), (len(rows), len(columns))
    else:
        numbers = as_array(held[:MOST_POINTS])
        if isinstance(sampler, Grid | Points) and len(held) > MOST_POINTS:
            numbers = held.start + np.random.default_rng(0).choice(len(held), MOST_POINTS, replace=False)
        selected = results.selected()
        if not isinstance(selected, range):
            numbers = np.append(
                numbers, selected[(held.start <= selected) & (selected < held.stop)][:MOST_POINTS]
            )
        numbers = np.unique(numbers)
    chunk = results.read([name for name in SHOWN if name in results.columns], sampler.names, numbers)
    parts: dict[str, Array] = {}
    for name, values in chunk.samples.items():
        parts |= (
            {f"Re {name}": values.real, f"Im {name}": values.imag}
            if values.imag.any()
            else {name: values.real}
        )
    features = {name: values for name, values in parts.items() if np.ptp(values) > 0}
    found = {name: decoded(column) for name, column in chunk.columns.items()}
    is_mesh = len(mesh) == 2 == len(features) == len(features.keys() & chunk.samples.keys())
    return View(features, found, mesh if is_mesh else None)


def _spread(length: int, most: int) -> Array:
    return np.rint(np.linspace(0, length - 1, min(length, most))).astype(np.int64)


def _entropy(cells: Array) -> float:
    shares = np.bincount(cells) / len(cells)
    return float(-shares @ np.log(np.where(shares > 0, shares, 1)))
