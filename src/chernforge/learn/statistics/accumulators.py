"""Everything that the statistics need of the samples, gathered in one pass and in bounded memory."""

from collections.abc import Iterator, Mapping

import numpy as np

from chernforge.arrays import Array, Coded, Samples, sample_count
from chernforge.errors import InputError
from chernforge.learn.statistics.classes import TRIVIAL, Label, in_order, members
from chernforge.learn.statistics.counting import BINS, Binning
from chernforge.learn.statistics.reservoir import Kept, Reservoir, tickets
from chernforge.learn.statistics.space import Feature, Space

KEPT = 20_000
"""How many samples of each class are kept whole, for the analyses that histograms cannot serve."""

TALLY_FILE = "tally.npz"

_KEPT_NUMBERS = 2_000_000
_IN_CACHE = 4096


class ClassTally:
    """The histograms and moments of all the samples of one class, and a uniform subset of them."""

    def __init__(self, space: Space) -> None:
        self.count = 0
        self.histograms = np.zeros((len(space.features), BINS), dtype=np.int64)
        self.reservoir = Reservoir(min(KEPT, _KEPT_NUMBERS // len(space.box)))
        # Moments are taken about the middle of the box, so that a narrow cloud loses no digits.
        self._origin = np.array([sum(ends) / 2 for ends in space.box.values()])
        self._sums = np.zeros_like(self._origin)
        self._products = np.zeros((len(self._origin),) * 2)

    def add(self, samples: Kept, histograms: Array) -> None:
        shifted = samples.coordinates - self._origin[:, None]
        self.count += len(samples.tickets)
        self.histograms += histograms
        self._sums += shifted.sum(axis=1)
        self._products += shifted @ shifted.T
        self.reservoir.add(samples)

    def merge(self, other: "ClassTally") -> None:
        self.count += other.count
        self.histograms += other.histograms
        self._sums += other._sums
        self._products += other._products
        self.reservoir.add(other.reservoir.contents())

    def arrays(self) -> dict[str, Array]:
        moments = {"histograms": self.histograms, "sums": self._sums, "products": self._products}
        return moments | self.reservoir.contents()._asdict()

    def restore(self, arrays: Mapping[str, Array]) -> None:
        self.histograms, self._sums, self._products = arrays["histograms"], arrays["sums"], arrays["products"]
        self.count = int(self.histograms[0].sum())
        self.reservoir.add(Kept(*(arrays[name] for name in Kept._fields)))

    @property
    def mean(self) -> Array:
        return self._origin + self._sums / self.count

    @property
    def covariance(self) -> Array:
        return self._products / self.count - np.outer(self._sums, self._sums) / self.count**2


class Tally:
    """Labelled samples by class. Chunks may be added in any order, or tallied apart and merged."""

    def __init__(self, space: Space) -> None:
        self.space = space
        self.total = 0
        self._classes: dict[Label, ClassTally] = {}
        self._binning = Binning(space)

    def add(
        self, samples: Samples, labels: Array | Coded, start: int | None = None, gaps: Array | None = None
    ) -> None:
        """Count a chunk. `start` is the place of its first sample in the whole set; by default it comes next.

        `gaps`, if known, are the gaps that protect the labels; they stay with the samples that are kept.
        """
        count = sample_count(samples)
        if (labelled := len(labels.codes if isinstance(labels, Coded) else labels)) != count:
            raise InputError(f"there are {count} samples but {labelled} labels")
        start = self.total if start is None else start
        gaps = np.full(count, np.nan) if gaps is None else gaps
        for label, positions in members(labels).items():
            tally = self._of(label)
            for first in range(0, len(positions), _IN_CACHE):
                rows = positions[first : first + _IN_CACHE]
                coordinates = self.space.matrix({name: samples[name][rows] for name in self.space.parameters})
                tally.add(
                    Kept(tickets(start + rows), coordinates, gaps[rows]), self._binning.count(coordinates)
                )
        self.total += count

    def merge(self, other: "Tally") -> None:
        """Add what `other` has counted of other samples of the same set."""
        if other.space != self.space:
            raise InputError("tallies over different spaces have different bins, so they cannot be merged")
        self.total += other.total
        for label in other:
            self._of(label).merge(other[label])

    def __iter__(self) -> Iterator[Label]:
        return iter(in_order(self._classes))

    def __getitem__(self, label: Label) -> ClassTally:
        if label not in self._classes:
            raise InputError(f"no sample has the label {label!r}; the classes are {list(self)}")
        return self._classes[label]

    @property
    def counts(self) -> dict[Label, int]:
        return {label: self[label].count for label in self}

    @property
    def trivial(self) -> Label | None:
        """Class 0 or `none`, if a sample has it."""
        return next((label for label in self if label in TRIVIAL), None)

    def rivals(self, label: Label) -> list[Label]:
        """What a class is compared with: the trivial class, or all the others where that one is missing."""
        if self.trivial is None:
            return [other for other in self if other != label]
        return [] if label == self.trivial else [self.trivial]

    def kept(self, *labels: Label, most: int = KEPT) -> Samples:
        """A uniform subset, in random order, of the samples of the given classes, or of all of them."""
        reservoirs = [self[label].reservoir for label in labels or self]
        parts, most = [reservoir.contents() for reservoir in reservoirs], min(most, reservoirs[0].size)
        order = np.argsort(np.concatenate([part.tickets[:most] for part in parts]))[:most]
        return self.space.samples(np.hstack([part.coordinates[:, :most] for part in parts])[:, order])

    def kept_gaps(self, label: Label) -> Array:
        """The gaps of `kept(label)`; NaN where they were not given."""
        return self[label].reservoir.contents().gaps

    def arrays(self) -> dict[str, Array]:
        """The whole state, as `numpy.savez` takes it."""
        return {
            "coordinates": np.array(self.space.coordinates),
            "box": np.array(list(self.space.box.values())),
            "total": np.array(self.total),
            "labels": np.array(list(self)),
            **{f"{label}.{name}": array for label in self for name, array in self[label].arrays().items()},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Tally":
        box = zip(arrays["coordinates"].tolist(), arrays["box"].tolist(), strict=True)
        result = cls(Space({Feature(*feature): (low, high) for feature, (low, high) in box}))
        result.total = int(arrays["total"])
        for label in arrays["labels"].tolist():
            prefix = f"{label}."
            own = {name.removeprefix(prefix): arrays[name] for name in arrays if name.startswith(prefix)}
            result._of(label).restore(own)
        return result

    def _of(self, label: Label) -> ClassTally:
        if label not in self._classes:
            self._classes[label] = ClassTally(self.space)
        return self._classes[label]


def tally(samples: Samples, labels: Array | Coded, gaps: Array | None = None) -> Tally:
    """The tally of samples that are all in memory."""
    samples = {name: np.asarray(values) for name, values in samples.items()}
    result = Tally(Space.spanning([samples]))
    result.add(samples, labels, gaps=None if gaps is None else np.asarray(gaps))
    return result
