"""The Lanczos recurrence, which can be saved and taken up again."""

import hashlib
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from chernforge.arrays import Array
from chernforge.files import Files
from chernforge.manybody.operator import Operator

MOST_STEPS = 6000
SECONDS_BETWEEN_SAVES = 300.0


class Start(NamedTuple):
    vector: int | Array
    """A vector, or the seed of a random one."""
    excluded: Sequence[Array]
    """Vectors to project out."""


class Checkpoint(NamedTuple):
    files: Files
    name: str

    @classmethod
    def of(cls, files: Files, description: object, *arrays: Array) -> "Checkpoint":
        """Named by all that defines a run, so that a different run never takes it up."""
        digest = hashlib.sha256(repr(description).encode() + b"".join(array.tobytes() for array in arrays))
        return cls(files, f"lanczos-{digest.hexdigest()[:20]}.npz")


class Recurrence:
    """Lanczos vectors u_j in each lane, kept unnormalised so that a step takes three passes over memory."""

    def __init__(
        self,
        operator: Operator,
        starts: Sequence[Start],
        stored: Sequence[Array],
        checkpoint: Checkpoint | None,
    ) -> None:
        self.operator, self._starts, self._stored, self._checkpoint = operator, starts, stored, checkpoint
        self.alphas, self.norms = np.zeros((2, operator.lanes, MOST_STEPS + 1))
        self.steps = self._newest = self._summed = 0
        self._ones, self._zeros = np.ones(operator.lanes), np.zeros(operator.lanes)
        self._excluded = self._excluded_blocks()
        self._spare: list[Array] = []
        self._sums: list[Array] = []
        self._saved_at = time.monotonic()
        if checkpoint and checkpoint.name in checkpoint.files:
            self._resume(checkpoint.files.read_arrays(checkpoint.name))
        else:
            self._begin()

    def advance(self) -> None:
        self._save_if_due()
        self._step_from(self.steps)
        self.steps += 1

    def coefficients(self, lane: int) -> tuple[Array, Array]:
        return self.alphas[lane, : self.steps], self.norms[lane, 1 : self.steps + 1]

    def finish(self, weights: Array) -> list[Array]:
        """The blocks sum_j weights[n, lane, j] u_j / |u_j|; vectors that were not stored are made again."""
        operator, steps = self.operator, weights.shape[2]
        weights = np.ascontiguousarray((weights / self.norms[:, :steps]).transpose(2, 0, 1))
        self._sums = self._sums or [operator.zeros() for _ in range(weights.shape[1])]
        for step in range(self._summed, steps):
            if step > 0 and step >= len(self._stored):
                self._newest = step - 1
                self._save_if_due()
                self._step_from(step - 1)
            elif not len(self._stored):
                self._begin()
            for total, weight in zip(self._sums, weights[step], strict=True):
                operator.combine(total, self._ones, total, weight, self._block(step))
            self._summed = step + 1
        self._spare = []
        self._save([])
        return self._sums

    def _block(self, step: int) -> Array:
        """Where u_step lives: among the stored vectors, or else in one of two that take turns."""
        if step < len(self._stored):
            return self._stored[step]
        self._spare = self._spare or [self.operator.zeros(), self.operator.zeros()]
        return self._spare[step % 2]

    def _begin(self) -> None:
        block = self._block(0)
        block[:] = 0
        seeds = {start.vector for start in self._starts if isinstance(start.vector, int)}
        random = {seed: _random_vector(seed, self.operator.dimension) for seed in seeds}
        for lane, (vector, _) in enumerate(self._starts):
            self.operator.put(block, lane, random[vector] if isinstance(vector, int) else vector)
        self._close(0)

    def _step_from(self, step: int) -> None:
        operator, norm = self.operator, self.norms[:, step]
        previous, current, following = self._block(max(step - 1, 0)), self._block(step), self._block(step + 1)
        coupling = -(norm**2) / self.norms[:, step - 1] if step else self._zeros
        operator.combine(following, coupling, previous, self._zeros, previous)
        operator.apply(current, following)
        self.alphas[:, step] = alpha = operator.dot(current, following) / norm**2
        operator.combine(following, 1 / norm, following, -alpha / norm, current)
        self._close(step + 1)

    def _close(self, step: int) -> None:
        block, self._newest = self._block(step), step
        for excluded in self._excluded:
            self.operator.combine(block, self._ones, block, -self.operator.dot(excluded, block), excluded)
        self.norms[:, step] = np.maximum(np.sqrt(self.operator.dot(block, block)), 1e-15)

    def _excluded_blocks(self) -> list[Array]:
        """Each excluded vector v as v and i v, so that real inner products suffice to project it out."""
        blocks = [
            self.operator.zeros() for _ in range(2 * max(len(start.excluded) for start in self._starts))
        ]
        for lane, start in enumerate(self._starts):
            for n, vector in enumerate(start.excluded):
                self.operator.put(blocks[2 * n], lane, vector)
                self.operator.put(blocks[2 * n + 1], lane, 1j * vector)
        return blocks

    def _save_if_due(self) -> None:
        if self._checkpoint and self._newest and time.monotonic() > self._saved_at + SECONDS_BETWEEN_SAVES:
            self._save([self._block(self._newest - 1), self._block(self._newest)])

    def _save(self, latest: list[Array]) -> None:
        if self._checkpoint is None:
            return
        blocks = [*self._sums, *latest]
        arrays = {f"block{n}": self.operator.get(block, 0) for n, block in enumerate(blocks)}
        place = np.array([self.steps, self._newest, self._summed, len(self._sums), len(blocks)])
        self._checkpoint.files.write_arrays(
            self._checkpoint.name, {"place": place, "alphas": self.alphas, "norms": self.norms, **arrays}
        )
        self._saved_at = time.monotonic()

    def _resume(self, saved: dict[str, Array]) -> None:
        self.steps, self._newest, self._summed, sums, blocks = saved["place"].tolist()
        self.alphas, self.norms, self._stored = saved["alphas"], saved["norms"], ()
        self._sums = [self.operator.zeros() for _ in range(sums)]
        latest = [self._block(self._newest - 1), self._block(self._newest)] if blocks > sums else []
        for n, block in enumerate([*self._sums, *latest]):
            self.operator.put(block, 0, saved.pop(f"block{n}"))


def _random_vector(seed: int, dimension: int) -> Array:
    return np.random.default_rng(seed).standard_normal(2 * dimension).view(complex)
