"""The simplest point near a given one that keeps its label and most of its gap.

A point is a vector of coordinates. Each coordinate may have a neutral value, which costs nothing to state.
The others are the point's free numbers, and those of equal magnitude count as one.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from chernforge.arrays import Array
from chernforge.learn.statistics.space import TAKE_PART, Space
from chernforge.models.parameters import Value

GAP_TO_KEEP = 0.5
"""The share of the best merit so far that a simpler point must keep."""
_GAP_TO_KEEP_IN_ROUNDING = 0.9
_SLACK = 0.01
"""Random samples stop just short of the ends of their range."""
_ALIKE = 0.05

Move = dict[int, float]
"""New values of some coordinates."""


@dataclass(frozen=True)
class Point:
    coordinates: Array
    merit: float


class Simplifier:
    """`merits` tells how firmly each row of coordinates has the label, with NaN if it does not."""

    def __init__(
        self, space: Space, reference: Mapping[str, Value], merits: Callable[[Array], Array]
    ) -> None:
        self._merits = merits
        low, high = np.array(list(space.box.values())).T
        self._widths = high - low
        self._low, self._high = low - _SLACK * self._widths, high + _SLACK * self._widths
        self._parts = [feature.part for feature in space.coordinates]
        own = np.array([TAKE_PART[part](reference[name]) for name, part in space.coordinates])
        neutral = np.where(self._in_range(0 * own), 0.0, np.where(self._in_range(own), own, np.nan))
        self._neutral = np.where(self._widths > 0, neutral, low)

    def free_numbers(self, coordinates: Array) -> int:
        return len(self._groups(coordinates))

    def simplify(self, point: Point, budget: int) -> Point:
        """Remove free numbers while the label survives, in about `budget` labels, and round the others."""
        least = 0.0
        while budget > 0 and (moves := self._moves(point.coordinates)):
            least = max(least, GAP_TO_KEEP * point.merit)
            if len(moves) <= budget:
                budget -= len(moves)
                moves = self._most_promising(point.coordinates, moves, least)
            # Runs of 1, 2, 4, ... moves at once keep the cost near linear in the number of parameters.
            runs = [moves[: 2**power] for power in range(len(moves).bit_length())]
            trials = np.array([_moved(point.coordinates, run) for run in runs])
            merits = self._merits(trials) if runs else np.empty(0)
            budget -= len(runs)
            if not len(passed := np.flatnonzero(merits >= least)):
                break
            point = Point(trials[passed[-1]], merits[passed[-1]])
        return self._rounded(point)

    def _in_range(self, coordinates: Array) -> Array:
        return (self._low <= coordinates) & (coordinates <= self._high)

    def _groups(self, coordinates: Array) -> list[Array]:
        """The coordinates that share each free number, from the smallest magnitude to the largest."""
        free = np.flatnonzero(coordinates != self._neutral)
        magnitudes = np.abs(coordinates[free])
        return [free[magnitudes == magnitude] for magnitude in np.unique(magnitudes)]

    def _moves(self, coordinates: Array) -> list[Move]:
        """Each way to lose one free number, the smallest change first."""
        groups = self._groups(coordinates)
        moves = [
            {n: self._neutral[n] for n in group}
            for group in groups
            if np.isfinite(self._neutral[group]).all()
        ]
        for kind in self._kinds(groups):
            for joined in map(np.concatenate, pairwise(kind)):
                magnitude = np.abs(coordinates[joined]).mean()
                move = {n: np.copysign(magnitude, coordinates[n]) for n in joined}
                if (self._in_range(_moved(coordinates, [move])) >= self._in_range(coordinates)).all():
                    moves.append(move)
        return sorted(
            moves, key=lambda move: sum(abs(x - coordinates[n]) / self._widths[n] for n, x in move.items())
        )

    def _kinds(self, groups: list[Array]) -> list[list[Array]]:
        """Groups that may be made equal: the same part of parameters that were sampled equally widely."""
        kinds: dict[int, list[Array]] = {}
        for group in groups:
            n = group[0]
            alike = (
                k
                for k in kinds
                if self._parts[k] == self._parts[n] and abs(self._widths[k] / self._widths[n] - 1) < _ALIKE
            )
            kinds.setdefault(next(alike, n), []).append(group)
        return list(kinds.values())

    def _most_promising(self, coordinates: Array, moves: list[Move], least: float) -> list[Move]:
        """The best third of the moves that pass on their own, the best first."""
        merits = self._merits(np.array([_moved(coordinates, [move]) for move in moves]))
        passing = [moves[n] for n in np.argsort(-merits, kind="stable") if merits[n] >= least]
        return passing[: (len(passing) + 2) // 3]

    def _rounded(self, point: Point) -> Point:
        exact = point.coordinates
        for digits in (1, 2, 3, 5):
            trial = np.where(exact == self._neutral, exact, [float(f"{x:.{digits}g}") for x in exact])
            if (trial == exact).all():
                break
            is_near = (np.abs(trial - exact) <= _ALIKE * self._widths).all()
            if is_near and (self._in_range(trial) >= self._in_range(exact)).all():
                (merit,) = self._merits(trial[None])
                if merit >= _GAP_TO_KEEP_IN_ROUNDING * point.merit:
                    return Point(trial, merit)
        return point


def _moved(coordinates: Array, moves: list[Move]) -> Array:
    """`coordinates` after each of `moves` that touches nothing which an earlier one has."""
    moved, touched = coordinates.copy(), set[int]()
    for move in moves:
        if touched.isdisjoint(move):
            moved[list(move)] = list(move.values())
            touched.update(move)
    return moved
