"""A search of products of parameters for features that separate a class better than any one parameter."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array, Samples
from chernforge.learn.statistics.accumulators import Tally
from chernforge.learn.statistics.classes import Label
from chernforge.learn.statistics.distances import bhattacharyya, bins_for, noise_floor
from chernforge.learn.statistics.scores import best_parts, importance
from chernforge.learn.statistics.space import SPELLING, TAKE_PART, Part

_SMALLEST_CLASS = 100
_MOST_PARAMETERS = 12
_SEARCHED = 1500
"""The samples of each side that steer the search; the rest score its result."""
_BEAM = 6
_BINS = 16


class Factor(NamedTuple):
    parameter: str
    conjugate: bool

    def __str__(self) -> str:
        return f"conj({self.parameter})" if self.conjugate else self.parameter


Monomial = tuple[Factor, ...]


@dataclass(frozen=True)
class Product:
    """`score` is D_B on samples that the search did not see, and `best_factor` that of any one factor."""

    label: Label
    feature: str
    score: float
    noise_floor: float
    best_factor: float


def product_features(tally: Tally, label: Label, *, degree: int = 3, count: int = 3) -> list[Product]:
    """The best `count` real or imaginary parts of products of 2 to `degree` parameters and conjugates.

    All pairs of the most important parameters are tried, and the best products then grow by one factor at a
    time. A product counts by how much it gains over its factors, and is dropped unless held-out samples
    confirm a gain above the noise floor.
    """
    rivals = tally.rivals(label)
    size = min(tally[label].count, sum(tally[rival].count for rival in rivals))
    if size < _SMALLEST_CLASS or not tally.space.varied:
        return []
    rows = [row for row in importance(tally, [label]) if row.parameter in tally.space.varied]
    singles = {row.parameter: row.score for row in reversed(rows)}
    names = [row.parameter for row in best_parts(rows)[:_MOST_PARAMETERS]]
    factors = [
        Factor(name, conjugate)
        for name in names
        for conjugate in ((False, True) if tally.space.is_complex(name) else (False,))
    ]
    sides, cut = (tally.kept(label), tally.kept(*rivals)), min(size // 2, _SEARCHED)
    seen, unseen = (
        _Contest(*({n: side[n][rows] for n in names} for side in sides))
        for rows in (slice(cut), slice(cut, None))
    )
    found = []
    for monomial, part in _search(seen, factors, singles, degree)[:count]:
        best_factor = max(singles[factor.parameter] for factor in monomial)
        found.append(Product(label, *unseen.result(monomial, part), best_factor))
    confirmed = [product for product in found if product.score > product.best_factor + product.noise_floor]
    return sorted(confirmed, key=lambda product: -product.score)


def _search(
    contest: "_Contest", factors: list[Factor], singles: dict[str, float], degree: int
) -> list[tuple[Monomial, Part]]:
    """Beam search. The features that beat what they grew from, in the order of their gain over one factor."""
    gains: dict[tuple[Monomial, Part], float] = {}
    beam: dict[Monomial, float] = {(factor,): singles[factor.parameter] for factor in factors}
    for _ in range(degree - 1):
        rising = sorted(beam, key=lambda monomial: beam[monomial])
        bars = {
            _canonical((*parent, factor), factors): beam[parent] for parent in rising for factor in factors
        }
        scores = contest.scores(bars)
        grown = {key: score - max(singles[f.parameter] for f in key[0]) for key, score in scores.items()}
        gains |= {key: gain for key, gain in grown.items() if scores[key] > bars[key[0]]}
        beam = {key[0]: scores[key] for key in sorted(grown, key=lambda key: grown[key])[-_BEAM:]}
    return sorted(gains, key=lambda key: -gains[key])


def _canonical(monomial: Monomial, factors: list[Factor]) -> Monomial:
    """One spelling for a product and its complex conjugate, whose parts separate classes equally."""
    mirrored = [
        Factor(f.parameter, not f.conjugate and Factor(f.parameter, True) in factors) for f in monomial
    ]
    return min(tuple(sorted(monomial)), tuple(sorted(mirrored)))


class _Contest:
    """The samples of a class and those of its rivals, between which a feature is scored."""

    def __init__(self, own: Samples, others: Samples) -> None:
        self._values: dict[Factor, Array] = {}
        for name in own:
            values = np.concatenate([own[name], others[name]])
            self._values |= {Factor(name, False): values, Factor(name, True): values.conj()}
        sizes = [len(next(iter(side.values()), ())) for side in (own, others)]
        self._bins = bins_for(min(sizes), _BINS)
        self._offsets = np.repeat([0, self._bins], sizes)

    def scores(self, monomials: Iterable[Monomial]) -> dict[tuple[Monomial, Part], float]:
        histograms: dict[tuple[Monomial, Part], Array] = {}
        for monomial in sorted(monomials):
            values = self._product(monomial)
            is_real = (
                not np.iscomplexobj(values) or np.abs(values.imag).max() <= 1e-12 * np.abs(values.real).max()
            )
            parts: tuple[Part, ...] = ("re",) if is_real else ("re", "im")
            histograms |= {(monomial, part): self._histograms(TAKE_PART[part](values)) for part in parts}
        own, others = np.reshape(list(histograms.values()), (-1, 2, self._bins)).swapaxes(0, 1)
        return dict(zip(histograms, bhattacharyya(own, others).tolist(), strict=True))

    def result(self, monomial: Monomial, part: Part) -> tuple[str, float, float]:
        """A feature's name, score and noise floor."""
        values, text = self._product(monomial), " * ".join(map(str, monomial))
        own, others = self._histograms(TAKE_PART[part](values))
        feature = SPELLING[part].format(text) if np.iscomplexobj(values) else text
        return feature, float(bhattacharyya(own, others)), float(noise_floor(own, others))

    def _product(self, monomial: Monomial) -> Array:
        values = self._values[monomial[0]]
        for factor in monomial[1:]:
            values = values * self._values[factor]
        return values

    def _histograms(self, values: Array) -> Array:
        """Products have long tails, so the bins are equal in x / (|x| + mean |x|), with x centred."""
        centred = values - values.mean()
        sizes = np.abs(centred)
        bins = (centred / (sizes + max(sizes.mean(), 1e-300)) + 1) * (self._bins / 2)
        return np.bincount(bins.astype(np.intp) + self._offsets, minlength=2 * self._bins).reshape(2, -1)
