"""The simplest point near a given one that keeps its label and most of its gap.

A point is a vector of coordinates. Each coordinate may have a neutral value, which costs nothing to state.
The others are the point's free numbers, and those of one kind and magnitude count as one.
"""

from collections import defaultdict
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
_WORTH_A_FLIP, _UNCHANGED = 1.05, 0.98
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
        self, space: Space, reference: Mapping[str, Value], merits: Callable[[Array], Array], budget: int
    ) -> None:
        self._merits, self._budget = merits, budget
        self._low, self._high = np.array(list(space.box.values())).T
        self._widths = self._high - self._low
        self._kinds = _kinds(space)
        self._is_imaginary = np.array([feature.part == "im" for feature in space.coordinates])
        own = np.array([TAKE_PART[part](reference[name]) for name, part in space.coordinates])
        neutral = np.where(self._in_range(0 * own), 0.0, np.where(self._in_range(own), own, np.nan))
        self._neutral = np.where(self._widths > 0, neutral, self._low)

    def free_numbers(self, coordinates: Array) -> int:
        return len(self._groups(coordinates))

    def simplify(self, point: Point) -> Point:
        """Remove free numbers while the label survives, for as long as the budget of labels lasts.

        Where none can go, a change of sign that widens the gap may open the way again. Imaginary values
        become real ones where that is only a change of gauge.
        """
        least = 0.0
        while self._budget > 0:
            least = max(least, GAP_TO_KEEP * point.merit)
            following = self._step(point, self._moves(point.coordinates), least)
            if following is None and point.merit > 0:
                following = self._step(point, self._flips(point.coordinates), _WORTH_A_FLIP * point.merit)
            if following is None:
                following = self._step(point, self._turns(point.coordinates), _UNCHANGED * point.merit)
            if following is None:
                break
            point = following
        return point

    def rounded(self, point: Point) -> Point:
        """`point` with as few digits as keep nearly all of its merit."""
        exact = point.coordinates
        for digits in (1, 2, 3, 5):
            trial = np.where(exact == self._neutral, exact, [float(f"{x:.{digits}g}") for x in exact])
            if (trial == exact).all():
                break
            is_near = (np.abs(trial - exact) <= _ALIKE * self._widths).all()
            if is_near and self._in_range(trial).all():
                (merit,) = self._merits(trial[None])
                if merit >= _GAP_TO_KEEP_IN_ROUNDING * point.merit:
                    return Point(trial, merit)
        return point

    def _step(self, point: Point, moves: list[Move], least: float) -> Point | None:
        """The point after as many of the best `moves` as leave a merit of `least`."""
        if 1 < len(moves) <= self._budget:
            merits = self._try([_moved(point.coordinates, [move]) for move in moves])
            passing = [moves[n] for n in np.argsort(-merits, kind="stable") if merits[n] >= least]
            moves = passing[: (len(passing) + 2) // 3]
        # Runs of 1, 2, 4, ... moves at once keep the cost near linear in the number of parameters.
        trials = [_moved(point.coordinates, moves[: 2**power]) for power in range(len(moves).bit_length())]
        merits = self._try(trials)
        passed = np.flatnonzero(merits >= least)
        return Point(trials[passed[-1]], merits[passed[-1]]) if len(passed) else None

    def _try(self, trials: list[Array]) -> Array:
        self._budget -= len(trials)
        return self._merits(np.array(trials)) if trials else np.empty(0)

    def _flips(self, coordinates: Array) -> list[Move]:
        allowed = (coordinates != self._neutral) & self._in_range(-coordinates)
        return [{int(n): -coordinates[n]} for n in np.flatnonzero(allowed)]

    def _turns(self, coordinates: Array) -> list[Move]:
        """For each group of purely imaginary values, the move that divides them by i or by -i."""
        turns = []
        for group in self._groups(coordinates):
            if all(self._is_imaginary[n] and coordinates[n - 1] == self._neutral[n] == 0 for n in group):
                values = coordinates[group] * (-1 if coordinates[group].sum() < 0 else 1)
                turns.append(dict.fromkeys(group, 0.0) | dict(zip(group - 1, values, strict=True)))
        return [turn for turn in turns if self._in_range(_moved(coordinates, [turn])).all()]

    def _in_range(self, coordinates: Array) -> Array:
        return (self._low <= coordinates) & (coordinates <= self._high)

    def _groups(self, coordinates: Array) -> list[Array]:
        """The coordinates that share each free number, by kind and then by rising magnitude."""
        groups = defaultdict(list)
        for n in np.flatnonzero(coordinates != self._neutral):
            groups[self._kinds[n], abs(coordinates[n])].append(n)
        return [np.array(groups[key]) for key in sorted(groups)]

    def _moves(self, coordinates: Array) -> list[Move]:
        """Each way to lose one free number, the smallest change first."""
        groups = self._groups(coordinates)
        moves = [
            {n: self._neutral[n] for n in group}
            for group in groups
            if np.isfinite(self._neutral[group]).all()
        ]
        for first, second in pairwise(groups):
            if self._kinds[first[0]] == self._kinds[second[0]]:
                joined = np.concatenate([first, second])
                magnitude = np.abs(coordinates[joined]).mean()
                move = {n: np.copysign(magnitude, coordinates[n]) for n in joined}
                if self._in_range(_moved(coordinates, [move])).all():
                    moves.append(move)
        return sorted(
            moves, key=lambda move: sum(abs(x - coordinates[n]) / self._widths[n] for n, x in move.items())
        )


def _kinds(space: Space) -> Array:
    """For each coordinate, the first of its kind: the same part of a parameter sampled as widely."""
    types = np.array([f"{part} {space.is_complex(name)}" for name, part in space.coordinates])
    widths = np.ptp(list(space.box.values()), axis=1)
    return ((types[:, None] == types) & np.isclose(widths[:, None], widths, _ALIKE, 0)).argmax(axis=1)


def _moved(coordinates: Array, moves: list[Move]) -> Array:
    """`coordinates` after each of `moves` that touches nothing which an earlier one has."""
    moved, touched = coordinates.copy(), set[int]()
    for move in moves:
        if touched.isdisjoint(move):
            moved[list(move)] = list(move.values())
            touched.update(move)
    return moved
