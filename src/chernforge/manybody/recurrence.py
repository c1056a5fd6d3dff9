"""The Lanczos recurrence, which can be saved and taken up again."""

import hashlib
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from chernforge.arrays import Array
from chernforge.files import Files
from chernforge.manybody.operator import Operator

if TYPE_CHECKING:
    from chernforge.manybody.cuda_operator import CudaOperator

AnyOperator: TypeAlias = "Operator | CudaOperator"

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
    """Lanczos vectors u_j in each lane, which the operator makes a page at a time."""

    def __init__(
        self,
        operator: AnyOperator,
        starts: Sequence[Start],
        stored: Sequence[Array],
        checkpoint: Checkpoint | None,
    ) -> None:
        self.operator, self._starts, self._stored, self._checkpoint = operator, starts, stored, checkpoint
        self._length, self._rounding = operator.page_length, 1e3 * float(np.finfo(operator.dtype).eps)
        self.alphas, self.norms = np.zeros((2, operator.lanes, MOST_STEPS + self._length))
        self.steps = self._newest = self._summed = 0
        self._excluded, self._sums = self._excluded_blocks(), operator.zeros(0)
        self._spare: list[Array] = []
        self._saved_at = time.monotonic()
        if checkpoint and checkpoint.name in checkpoint.files:
            self._resume(checkpoint.files.read_arrays(checkpoint.name))
        else:
            self._make(0)

    def advance(self, last: int) -> None:
        """Go to the end of a page, but not beyond the step `last` or one that exhausts a lane."""
        if self.steps == self._newest:
            self._make(self.steps + 1)
        self.steps += 1
        while self.steps < min(self._newest, last) and not self.exhausted.any():
            self.steps += 1

    @property
    def exhausted(self) -> Array:
        """For each lane, whether its vectors span all that its start can reach."""
        return self.norms[:, self.steps] < self._rounding

    def coefficients(self, lane: int) -> tuple[Array, Array]:
        return self.alphas[lane, : self.steps], self.norms[lane, 1 : self.steps + 1]

    def finish(self, weights: Array) -> Array:
        """The blocks sum_j weights[n, lane, j] u_j / |u_j|; vectors that were not stored are made again."""
        steps = weights.shape[2]
        weights = np.ascontiguousarray((weights / self.norms[:, :steps]).transpose(2, 0, 1))
        if not len(self._sums):
            self._sums = self.operator.zeros(weights.shape[1])
        for first in range(self._summed, steps, self._length):
            if first >= len(self._stored) * self._length:
                self._make(first)
            self._summed = first + self._length
            self.operator.add_up(self._sums, weights[first : self._summed], self._page(first))
        self._spare = []
        self._save([])
        return self._sums

    def _page(self, step: int) -> Array:
        """Where u_step lives: on a stored page, or else on one of two that take turns."""
        number = step // self._length
        if number < len(self._stored):
            return self._stored[number]
        self._spare = self._spare or [self.operator.zeros(self._length) for _ in range(2)]
        return self._spare[number % 2]

    def _block(self, step: int) -> Array:
        return self._page(step)[step % self._length]

    def _make(self, first: int) -> None:
        """The page that begins with u_first."""
        earlier, last = max(first - 2, 0), max(first - 1, 0)
        latest = [self._block(earlier), self._block(last)]
        latest_norms = self.norms[:, earlier], self.norms[:, last]
        if first == 0:
            self._put_starts(self._block(0))
        elif first > 1 and self._checkpoint and time.monotonic() > self._saved_at + SECONDS_BETWEEN_SAVES:
            self._newest = first - 1
            self._save(latest)
        alphas, norms = self.operator.recur(first, latest, self._page(first), self._excluded, latest_norms)
        self._newest = first + self._length - 1
        self.alphas.T[last : self._newest] = alphas if first else alphas[1:]
        self.norms.T[first : self._newest + 1] = norms

    def _put_starts(self, block: Array) -> None:
        block[:] = 0
        seeds = {start.vector for start in self._starts if isinstance(start.vector, int)}
        random = {seed: _random_vector(seed, self.operator.dimension) for seed in seeds}
        for lane, (vector, _) in enumerate(self._starts):
            self.operator.put(block, lane, random[vector] if isinstance(vector, int) else vector)

    def _excluded_blocks(self) -> Array:
        """Each excluded vector v as v and i v, so that real inner products suffice to project it out."""
        blocks = self.operator.zeros(2 * max(len(start.excluded) for start in self._starts))
        for lane, start in enumerate(self._starts):
            for n, vector in enumerate(start.excluded):
                self.operator.put(blocks[2 * n], lane, vector)
                self.operator.put(blocks[2 * n + 1], lane, 1j * vector)
        return blocks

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
        """With pages of one block, which fit a run that was saved at any step and on either device."""
        self.steps, self._newest, self._summed, sums, blocks = saved["place"].tolist()
        self.alphas, self.norms, self._stored, self._length = saved["alphas"], saved["norms"], (), 1
        self._sums = self.operator.zeros(sums)
        latest = [self._block(self._newest - 1), self._block(self._newest)] if blocks > sums else []
        for n, block in enumerate([*self._sums, *latest]):
            self.operator.put(block, 0, saved.pop(f"block{n}"))


def _random_vector(seed: int, dimension: int) -> Array:
    return np.random.default_rng(seed).standard_normal(2 * dimension).view(complex)
