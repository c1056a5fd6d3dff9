"""One climb: L-BFGS that turns back at forbidden points, and resumes from its own record."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from enum import IntFlag

import numpy as np

from chernforge.arrays import Array
from chernforge.files import Files

PATIENCE = 8
LEAST_GAIN = 2e-3
"""A climb ends once PATIENCE evaluations have raised the objective by less than this share of it."""
SECONDS_BETWEEN_SAVES = 2.0


class Guard(IntFlag):
    """What a result must meet."""

    ISOLATED = 1
    NO_RIVAL = 2
    IN_PHASE = 4
    FULL_SCALE = 8
    WALLS = ISOLATED | NO_RIVAL | IN_PHASE
    """Those that a climb never gives up, once it meets them."""
    ALL = WALLS | FULL_SCALE


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation:
    """The objective at the point `x`. A point without the wanted band has the value -inf."""

    x: Array
    value: float
    """Smooth, and with the penalties."""
    gradient: Array
    score: float = -np.inf
    """Sharp, which is what results are ranked by."""
    guards: int = 0
    gap: float = np.nan
    splitting: float = np.nan
    entanglement_gap: float = np.nan
    isolation: float = np.nan

    @property
    def merit(self) -> tuple[bool, float]:
        admissible = bool(self.guards == Guard.ALL)
        return admissible, self.score if admissible else self.value

    def may_follow(self, other: "Evaluation") -> bool:
        return bool(np.isfinite(self.value)) and not other.guards & Guard.WALLS & ~self.guards


Objective = Callable[[Array], Evaluation]


class Record:
    """The evaluations of one climb. Those found in `files` are replayed, which restores the optimiser."""

    def __init__(self, name: str, files: Files | None) -> None:
        self.name, self.evaluations = name, list[Evaluation]()
        self._files, self._saved_at = files, time.monotonic()
        self._file = f"{name.replace(' ', '_')}.npz"
        columns = files.read_arrays(self._file) if files and self._file in files else {}
        self._stored = [
            Evaluation(
                **{key: column[n] if column.ndim > 1 else column[n].item() for key, column in columns.items()}
            )
            for n in range(len(columns.get("x", ())))
        ]

    def evaluate(self, objective: Objective, x: Array) -> Evaluation:
        step = len(self.evaluations)
        if step >= len(self._stored) or not np.array_equal(self._stored[step].x, x):
            self._stored[step:] = [objective(x.copy())]
        self.evaluations.append(self._stored[step])
        if time.monotonic() - self._saved_at > SECONDS_BETWEEN_SAVES:
            self.save()
        return self.evaluations[-1]

    def save(self) -> None:
        if self._files:
            keys = [field.name for field in fields(Evaluation)]
            self._files.write_arrays(
                self._file, {key: [getattr(one, key) for one in self._stored] for key in keys}
            )
        self._saved_at = time.monotonic()


class _Finished(Exception):
    """The steps are used up, or the objective has stopped rising."""


def accepted(evaluations: Sequence[Evaluation]) -> list[int]:
    """The numbers of the evaluations on the path: each is higher than the last, and keeps its guards."""
    path = [0]
    for n, one in enumerate(evaluations):
        if one.may_follow(evaluations[path[-1]]) and one.value > evaluations[path[-1]].value:
            path.append(n)
    return path


def best_of(evaluations: Sequence[Evaluation]) -> Evaluation:
    return max(evaluations, key=lambda one: one.merit)


def climb(
    objective: Objective, start: Array, bounds: Array, steps: int, record: Record, tick: Callable[[int], None]
) -> None:
    """Maximise `objective` within `bounds` (variables, 2), by at most `steps` evaluations in `record`.

    The first step has the length 1, which sets the scale that the variables should have.
    """
    from scipy.optimize import minimize

    top = record.evaluate(objective, start)
    heights = [top.value]

    def descent(x: Array, unit: float) -> tuple[float, Array]:
        nonlocal top
        if np.array_equal(x, top.x):
            return -top.value / unit, -top.gradient / unit
        tick(len(heights))
        gain = heights[-1] - heights[-PATIENCE - 1] if len(heights) > PATIENCE else np.inf
        if len(heights) >= steps or gain < LEAST_GAIN * max(abs(top.value), 1e-2):
            raise _Finished
        one = record.evaluate(objective, x)
        value, gradient = (one.value, one.gradient) if one.may_follow(top) else _wall(top, x)
        top = one if one.may_follow(top) and one.value > top.value else top
        heights.append(top.value)
        return -value / unit, -gradient / unit

    before = None
    # A line search that ends at a wall or a kink may get further without its memory of the curvature.
    with suppress(_Finished):
        while top is not before and (slope := float(np.linalg.norm(top.gradient))) > 1e-9:
            before, options = top, {"maxcor": 30, "maxls": 6, "ftol": 1e-9, "gtol": 1e-7}
            minimize(descent, top.x, (slope,), "L-BFGS-B", jac=True, bounds=bounds, options=options)


def _wall(top: Evaluation, x: Array) -> tuple[float, Array]:
    """A parabola from `top` whose peak lies a third of the way to the forbidden `x`."""
    step = x - top.x
    rise = abs(float(top.gradient @ step))
    return top.value - rise / 2, -2 * rise * step / (step @ step)
