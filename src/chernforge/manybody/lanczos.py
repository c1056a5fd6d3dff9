"""One Lanczos run from a random start, in all of an operator's lanes at once.

The recurrence is not reorthogonalised. It sees each distinct level once, so copies of a degenerate level
are left to further runs, in which the vectors already found are projected out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody.operator import Operator
from chernforge.manybody.tridiagonal import Ritz, clearance, cleared_below, lowest_ritz

MOST_STEPS = 6000
ESTIMATES = 4
"""How many further levels a run estimates."""


class Task(NamedTuple):
    """Converge the `count` lowest levels below `ceiling`, or show that there is none.

    With a count of 0, the run also ends as soon as it sees that there is one.
    """

    count: int
    ceiling: float
    tolerance: float
    """The residual at which a level is converged."""
    found: Sequence[Array]
    """Vectors to project out."""
    start: int | Array
    """The seed of a random start, or a vector, after which the outcome's floor means nothing."""


@dataclass
class Outcome:
    ritz: Ritz
    converged: int
    """How many of the first Ritz pairs are levels that the task asked for."""
    floor: float
    """No level lies below this, apart from those projected out."""
    rounding: float
    """The error that the precision of the run leaves in an energy."""
    vectors: list[Array] = field(default_factory=list)


class Recurrence:
    """Lanczos vectors u_j, kept unnormalised so that a step takes three passes over memory."""

    def __init__(self, operator: Operator, tasks: Sequence[Task], stored: Sequence[Array]) -> None:
        self.operator, self.tasks, self.stored = operator, tasks, stored
        self.alphas, self.norms = np.zeros((2, operator.lanes, MOST_STEPS + 1))
        self.step = 0
        self._ones, self._zeros = np.ones(operator.lanes), np.zeros(operator.lanes)
        self._excluded = self._blocks_of_found()
        self._spare: list[Array] = []
        self.restart()

    def restart(self) -> None:
        operator, start = self.operator, self.block(0)
        start.fill(0)
        seeds = {task.start for task in self.tasks if isinstance(task.start, int)}
        random = {seed: _random_vector(seed, operator.dimension) for seed in seeds}
        for lane, task in enumerate(self.tasks):
            operator.put(start, lane, random[task.start] if isinstance(task.start, int) else task.start)
        self.step = 0
        self._close(start)

    def block(self, step: int) -> Array:
        """Where u_step lives: among the stored vectors, or else in one of two that take turns."""
        if step < len(self.stored):
            return self.stored[step]
        self._spare = self._spare or [self.operator.zeros(), self.operator.zeros()]
        return self._spare[step % 2]

    def advance(self) -> None:
        operator, step = self.operator, self.step
        current, following, norm = self.block(step), self.block(step + 1), self.norms[:, step]
        previous = self.block(max(step - 1, 0))
        coupling = -(norm**2) / self.norms[:, step - 1] if step else self._zeros
        operator.combine(following, coupling, previous, self._zeros, previous)
        operator.apply(current, following)
        self.alphas[:, step] = alpha = operator.dot(current, following) / norm**2
        operator.combine(following, 1 / norm, following, -alpha / norm, current)
        self.step += 1
        self._close(following)

    def coefficients(self, lane: int) -> tuple[Array, Array]:
        return self.alphas[lane, : self.step], self.norms[lane, 1 : self.step + 1]

    def assemble(self, weights: Array) -> list[Array]:
        """The blocks sum_j weights[n, lane, j] u_j / |u_j|; vectors that were not stored are made again."""
        operator, steps = self.operator, weights.shape[2]
        weights = np.ascontiguousarray((weights / self.norms[:, :steps]).transpose(2, 0, 1))
        sums = [operator.zeros() for _ in weights[0]]
        for step in range(steps):
            if step >= len(self.stored):
                if step == 0:
                    self.restart()
                else:
                    self.step = step - 1
                    self.advance()
            for total, weight in zip(sums, weights[step], strict=True):
                operator.combine(total, self._ones, total, weight, self.block(step))
        self._spare = []
        return sums

    def _close(self, block: Array) -> None:
        for excluded in self._excluded:
            self.operator.combine(block, self._ones, block, -self.operator.dot(excluded, block), excluded)
        self.norms[:, self.step] = np.maximum(np.sqrt(self.operator.dot(block, block)), 1e-15)

    def _blocks_of_found(self) -> list[Array]:
        """Each found vector v as v and i v, so that real inner products suffice to project it out."""
        blocks = [self.operator.zeros() for _ in range(2 * max(len(task.found) for task in self.tasks))]
        for lane, task in enumerate(self.tasks):
            for n, vector in enumerate(task.found):
                self.operator.put(blocks[2 * n], lane, vector)
                self.operator.put(blocks[2 * n + 1], lane, 1j * vector)
        return blocks


def run(operator: Operator, tasks: Sequence[Task], memory: Array) -> list[Outcome]:
    """Do one task in each lane. The bytes of `memory` store Lanczos vectors, which saves a second pass."""
    wants_vectors = any(task.count for task in tasks)
    recurrence = Recurrence(operator, tasks, operator.carve(memory, MOST_STEPS + 1 if wants_vectors else 0))
    outcomes: dict[int, Outcome] = {}
    due, waits = dict.fromkeys(range(len(tasks)), 8), [MOST_STEPS] * len(tasks)
    while due:
        recurrence.advance()
        exhausted = recurrence.norms[:, recurrence.step] < 1e3 * np.finfo(operator.dtype).eps
        for lane in [lane for lane, step in due.items() if step <= recurrence.step or exhausted[lane]]:
            verdict = _examine(recurrence, lane)
            if isinstance(verdict, Outcome):
                outcomes[lane] = verdict
                del due[lane]
            else:
                # A copy that passes a converged level raises its residual only for a moment.
                waits[lane] = min(verdict, max(waits[lane], 4, recurrence.step // 40))
                due[lane] = min(recurrence.step + waits[lane], MOST_STEPS)
    _attach_vectors(recurrence, outcomes)
    return [outcomes[lane] for lane in range(len(tasks))]


def _examine(recurrence: Recurrence, lane: int) -> Outcome | int:
    """The lane's outcome, or how many more steps it needs at the least."""
    task, dimension, step = recurrence.tasks[lane], recurrence.operator.dimension, recurrence.step
    alphas, betas = recurrence.coefficients(lane)
    rounding = 8 * float(np.finfo(recurrence.operator.dtype).eps) * (np.abs(alphas).max() + 2 * betas.max())
    cleared = clearance(alphas, betas, min(task.ceiling + rounding, 1e9), dimension)
    settled = cleared >= 1 or (cleared < 0 and task.count == 0) or step == MOST_STEPS
    if 0 < cleared < 1 and step < 250 and betas[-1] > 1e2 * rounding:
        return max(2, int(-np.log(cleared) / 1.5))
    resolution = max(task.tolerance / 4, 4 * rounding)
    ritz = lowest_ritz(alphas, betas, task.count + ESTIMATES, dimension, resolution)
    below = max(1, int((ritz.values < task.ceiling).sum()))
    worst = ritz.residuals[: min(below, max(task.count, 1))].max(initial=0.0)
    if worst > task.tolerance and not settled:
        return max(2, step // 40, int(np.log(worst / task.tolerance) / 0.6))
    converged = int(np.cumprod(ritz.residuals[:below] <= task.tolerance).sum())
    floor = cleared_below(alphas, betas, ritz.values[0], dimension) - rounding
    return Outcome(ritz, converged if task.count and cleared < 1 else 0, floor, rounding)


def _attach_vectors(recurrence: Recurrence, outcomes: dict[int, Outcome]) -> None:
    converged = {lane: outcome for lane, outcome in outcomes.items() if outcome.converged}
    if not converged:
        return
    count = max(outcome.converged for outcome in converged.values())
    steps = max(outcome.ritz.coefficients.shape[1] for outcome in converged.values())
    weights = np.zeros((count, recurrence.operator.lanes, steps))
    for lane, outcome in converged.items():
        coefficients = outcome.ritz.coefficients[: outcome.converged]
        weights[: len(coefficients), lane, : coefficients.shape[1]] = coefficients
    blocks = recurrence.assemble(weights)
    for lane, outcome in converged.items():
        outcome.vectors = [recurrence.operator.get(block, lane) for block in blocks[: outcome.converged]]


def _random_vector(seed: int, dimension: int) -> Array:
    return np.random.default_rng(seed).standard_normal(2 * dimension).view(complex)
