"""Names for the arrays that pass between packages."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]

Samples = Mapping[str, Array]
"""The varied parameters: one real or complex array for each, all of one length."""


class Coded(NamedTuple):
    """A column of strings held as indices into `names`, which is cheap for millions of samples."""

    codes: Array
    names: tuple[str, ...]


Columns = dict[str, Array | Coded]
"""Results by name; the first axis of each is the sample."""


def sample_count(samples: Samples) -> int:
    """How many samples there are; varying nothing leaves the one reference point."""
    return len(next(iter(samples.values()))) if samples else 1


def take_samples(samples: Samples, rows: Any) -> dict[str, Array]:
    return {name: values[rows] for name, values in samples.items()}


def adjoint(matrices: Array) -> Array:
    """The Hermitian conjugate of each matrix in a stack."""
    return matrices.conj().swapaxes(-1, -2)
