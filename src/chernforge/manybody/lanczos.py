"""One Lanczos run from a random start, in all of an operator's lanes at once.

The recurrence is not reorthogonalised. It sees each distinct level once, so copies of a degenerate level
are left to further runs, in which the vectors already found are projected out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.manybody.recurrence import MOST_STEPS, AnyOperator, Checkpoint, Recurrence, Start
from chernforge.manybody.tridiagonal import Ritz, clearance, cleared_below, lowest_ritz

ESTIMATES = 4
"""How many further levels a run estimates."""
_FIRST_LOOK = 8


class Task(NamedTuple):
    """Converge the `wanted` lowest levels below `ceiling`, or show that there is none.

    Only a random start can show that. With none wanted, the run also ends as soon as it sees a level.
    """

    wanted: int
    ceiling: float
    tolerance: float
    """The residual at which a level is converged."""
    start: Start
    vectors: bool = True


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


def run(
    operator: AnyOperator, tasks: Sequence[Task], memory: int, checkpoint: Checkpoint | None = None
) -> list[Outcome]:
    """Do one task in each lane. Up to `memory` bytes store Lanczos vectors, which saves a second pass."""
    stored = operator.storage(memory) if any(task.wanted and task.vectors for task in tasks) else ()
    recurrence = Recurrence(operator, [task.start for task in tasks], stored, checkpoint)
    outcomes: dict[int, Outcome] = {}
    due, waits = dict.fromkeys(range(len(tasks)), _FIRST_LOOK), [MOST_STEPS] * len(tasks)
    while True:
        steps, exhausted = recurrence.steps, recurrence.exhausted
        for lane in [lane for lane, step in due.items() if steps and (step <= steps or exhausted[lane])]:
            verdict = _examine(recurrence, lane, tasks[lane])
            if isinstance(verdict, Outcome):
                if not memory:
                    # Levels that converged unasked would take vectors for which there is no room.
                    verdict.converged = min(verdict.converged, tasks[lane].wanted)
                outcomes[lane] = verdict
                del due[lane]
            else:
                # A copy that passes a converged level raises its residual only for a moment.
                waits[lane] = min(verdict, max(waits[lane], 4, steps // 40))
                due[lane] = min(steps + waits[lane], MOST_STEPS)
        if not due:
            break
        recurrence.advance(MOST_STEPS)
    _attach_vectors(
        recurrence, {lane: one for lane, one in outcomes.items() if one.converged and tasks[lane].vectors}
    )
    return [outcomes[lane] for lane in range(len(tasks))]


def _examine(recurrence: Recurrence, lane: int, task: Task) -> Outcome | int:
    """The lane's outcome, or how many more steps it needs at the least."""
    dimension, step = recurrence.operator.dimension, recurrence.steps
    alphas, betas = recurrence.coefficients(lane)
    rounding = 8 * float(np.finfo(recurrence.operator.dtype).eps) * (np.abs(alphas).max() + 2 * betas.max())
    cleared = clearance(alphas, betas, min(task.ceiling + rounding, 1e9), dimension)
    settled = cleared >= 1 or (cleared < 0 and task.wanted == 0) or step == MOST_STEPS
    if 0 < cleared < 1 and step < 250 and betas[-1] > 1e2 * rounding:
        return max(2, int(-np.log(cleared) / 1.5))
    resolution = max(task.tolerance / 4, 4 * rounding)
    ritz = lowest_ritz(alphas, betas, task.wanted + ESTIMATES, dimension, resolution)
    below = max(1, int((ritz.values < task.ceiling).sum()))
    worst = ritz.residuals[: min(below, max(task.wanted, 1))].max(initial=0.0)
    if worst > task.tolerance and not settled:
        return max(2, step // 40, int(np.log(worst / task.tolerance) / 0.6))
    converged = int(np.cumprod(ritz.residuals[:below] <= task.tolerance).sum())
    floor = cleared_below(alphas, betas, ritz.values[0], dimension) - rounding
    return Outcome(ritz, converged if task.wanted and cleared < 1 else 0, floor, rounding)


def _attach_vectors(recurrence: Recurrence, outcomes: dict[int, Outcome]) -> None:
    count = max((outcome.converged for outcome in outcomes.values()), default=0)
    steps = max((outcome.ritz.coefficients.shape[1] for outcome in outcomes.values()), default=0)
    weights = np.zeros((count, recurrence.operator.lanes, steps))
    for lane, outcome in outcomes.items():
        coefficients = outcome.ritz.coefficients[: outcome.converged]
        weights[: len(coefficients), lane, : coefficients.shape[1]] = coefficients
    blocks = recurrence.finish(weights)
    for lane, outcome in outcomes.items():
        outcome.vectors = [recurrence.operator.get(block, lane) for block in blocks[: outcome.converged]]
