"""DiagHam's text files for one band on Nx x Ny momenta: the two-body interaction, and lists of energies."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError, located

INTERACTION_COLUMNS = "kx1 ky1 kx2 ky2 kx3 ky3 kx4 ky4 (re,im)"
ENERGY_COLUMNS = "kx ky E"

Shape = tuple[int, ...]


def interaction_text(momenta: Array, values: Array, notes: Iterable[str] = ()) -> str:
    """One line for each term values[n] c+_1 c+_2 c_3 c_4, with the integer momenta (terms, 4, 2)."""
    words = (f"({value.real!r},{value.imag!r})" for value in values.tolist())
    return _text(momenta, words, [*notes, INTERACTION_COLUMNS])


def energies_text(momenta: Array, energies: Array, notes: Iterable[str] = ()) -> str:
    """One line for each energy, with the integer momenta (energies, 2)."""
    return _text(momenta, map(repr, energies.tolist()), [*notes, ENERGY_COLUMNS])


def read_interaction(path: Path | str, shape: Shape) -> tuple[Array, Array]:
    """The momenta (terms, 4, 2) and the values of the terms."""
    with located(path):
        lines, momenta, values = _read(Path(path), INTERACTION_COLUMNS, shape)
        excess = (momenta[:, :2] - momenta[:, 2:]).sum(axis=1) % shape
        for line in lines[excess.any(axis=1)]:
            raise InputError(f"line {line}: the term does not conserve momentum on {shape[0]}x{shape[1]}")
    return momenta, values


def read_dispersion(path: Path | str, shape: Shape) -> Array:
    """The energy (Nx, Ny) of each momentum."""
    with located(path):
        lines, momenta, values = _read(Path(path), ENERGY_COLUMNS, shape)
        for line in lines[values.imag != 0]:
            raise InputError(f"line {line}: an energy must be real")
        places = np.ravel_multi_index(tuple(momenta[:, 0].T), shape)
        if sorted(places) != list(range(np.prod(shape))):
            raise InputError(f"each of the {shape[0]}x{shape[1]} momenta needs exactly one energy")
    return values.real[np.argsort(places)].reshape(shape)


def _text(momenta: Array, words: Iterable[str], notes: Iterable[str]) -> str:
    rows = zip(momenta.reshape(len(momenta), -1).tolist(), words, strict=True)
    lines = [f"# {note}" for note in notes] + [" ".join([*map(str, row), word]) for row, word in rows]
    return "\n".join(lines) + "\n"


def _read(path: Path, columns: str, shape: Shape) -> tuple[Array, Array, Array]:
    """The number, the momenta and the value of each line that is no comment."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text") from None
    rows = []
    for number, line in enumerate(text.splitlines(), 1):
        if content := line.partition("#")[0].strip():
            with located(f"line {number}"):
                rows.append((number, *_row(content, columns, shape)))
    if not rows:
        raise InputError(f"the file holds no line of the form {columns}")
    numbers, momenta, values = map(np.array, zip(*rows, strict=True))
    return numbers, momenta.reshape(len(rows), -1, 2), values


def _row(content: str, columns: str, shape: Shape) -> tuple[list[int], complex]:
    count = len(columns.split()) - 1
    *words, last = content.split(maxsplit=count)
    pair = re.fullmatch(r"\((.+),(.+)\)", last)
    try:
        momenta, value = (
            [int(word) for word in words],
            complex(*map(float, pair.groups() if pair else [last])),
        )
    except ValueError:
        momenta, value = [], 0j
    if len(momenta) != count or not np.isfinite(value):
        raise InputError(f"expected {columns} with finite numbers, got {content!r:.80}")
    if not all(0 <= k < shape[n % 2] for n, k in enumerate(momenta)):
        raise InputError(
            f"a momentum lies outside 0..{shape[0] - 1}, 0..{shape[1] - 1}; is the cluster right?"
        )
    return momenta, value
