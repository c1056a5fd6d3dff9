"""The files that hold H(R): seedname_hr.dat and seedname_tb.dat."""

from dataclasses import dataclass, replace

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.formats.wannier90.text import Lines, is_number
from chernforge.models.builder import FARTHEST_CELL, MOST_ORBITALS
from chernforge.models.links import unique_rows

MOST_CELLS = 10**6


@dataclass(frozen=True)
class Elements:
    """values[n] = <i, 0|H|j, R> for indices[n] = (R1, R2, R3, i, j), with orbitals numbered from 0."""

    size: int
    indices: Array
    values: Array
    vectors: Array | None = None
    centres: Array | None = None


def read_elements(text: str) -> Elements:
    """The content of an hr or a tb file, which differ in whether the lattice vectors come first."""
    lines = Lines.below_title(text)
    lines.require(3, "the numbers of orbitals and of cells")
    elements = _read_tb(lines) if len(lines.texts[0].split()) == 3 else _read_hr(lines)
    if not text.endswith("\n"):
        _require_whole_last_number(lines)
    return elements


def _read_hr(lines: Lines) -> Elements:
    size, weights, rows = _read_header(lines)
    _require_length(rows, len(weights) * size**2, size, len(weights))
    table = rows.table(7, "7 numbers (R1 R2 R3 i j re im)", whole=5)
    return _elements(size, weights, table, rows)


def _read_tb(lines: Lines) -> Elements:
    vectors = lines[:3].table(3, "a lattice vector")
    lines.require(6, "the numbers of orbitals and of cells")
    size, weights, rows = _read_header(lines[3:])
    _require_length(rows, 2 * len(weights) * (1 + size**2), size, len(weights))
    energies, positions = np.arange(len(rows)).reshape(2, len(weights), 1 + size**2)
    cells = rows[energies[:, 0]].table(3, "a cell (R1 R2 R3)", whole=3)
    body = rows[energies[:, 1:].ravel()]
    table = np.hstack([cells.repeat(size**2, axis=0), body.table(4, "4 numbers (i j re im)", whole=2)])
    elements = replace(_elements(size, weights, table, body), vectors=vectors)
    for home in np.flatnonzero(~cells.any(axis=1)):
        moments = rows[positions[home, 1:]].table(8, "8 numbers (i j and a complex position)", whole=2)
        diagonal = moments[moments[:, 0] == moments[:, 1]]
        if sorted(diagonal[:, 0]) != list(range(1, size + 1)):
            raise rows.fault(positions[home, 0], "this block lacks the position of an orbital")
        elements = replace(elements, centres=diagonal[diagonal[:, 0].argsort(), 2::2] / weights[home])
    return elements


def _read_header(lines: Lines) -> tuple[int, Array, Lines]:
    """The number of orbitals, each cell's degeneracy, and the lines that follow."""
    size, count = _count(lines, 0, "orbitals", MOST_ORBITALS), _count(lines, 1, "cells", MOST_CELLS)
    weights: list[int] = []
    end = 2
    while len(weights) < count:
        lines.require(end + 1, f"the degeneracies of its {count} cells")
        words = lines.texts[end].split()
        if not all(map(_is_count, words)):
            raise lines.unexpected(end, f"{count - len(weights)} more degeneracies (positive integers)")
        weights += [int(float(word)) for word in words]
        end += 1
    # Scripts often write a full line of ones, however few the cells.
    if len(weights) > count and len(set(weights)) > 1:
        raise lines.fault(end - 1, f"there are {len(weights)} degeneracies for {count} cells")
    lines.require(end + 1, "its matrix elements")
    return size, np.array(weights[:count]), lines[end:]


def _is_count(word: str) -> bool:
    return (
        is_number(word) and "d" not in word.lower() and float(word).is_integer() and 1 <= float(word) < 1e15
    )


def _count(lines: Lines, index: int, what: str, limit: int) -> int:
    word, *rest = lines.texts[index].split()
    if not _is_count(word) or any(map(is_number, rest)):
        raise lines.unexpected(index, f"the number of {what}")
    if float(word) > limit:
        raise lines.fault(index, f"the header claims {word} {what}; the limit is {limit}")
    return int(float(word))


def _require_length(rows: Lines, count: int, size: int, cells: int) -> None:
    what = f"the {size} orbitals and {cells} cells of its header"
    rows.require(count, what)
    if len(rows) > count:
        raise rows.fault(count, f"the file goes on past {what}")


def _require_whole_last_number(lines: Lines) -> None:
    """A file cut inside its last number shows it only by that number's missing digits."""
    widths = [
        len(word.lstrip("+-").partition(".")[2]) for text in lines.texts[-4:] for word in text.split()[-2:]
    ]
    if len(set(widths[:-1])) == 1 and widths[-1] < widths[0] and widths[0] >= 4:
        raise lines.fault(-1, "the file is truncated inside its last number")


def _elements(size: int, weights: Array, table: Array, rows: Lines) -> Elements:
    indices = table[:, :5].astype(np.int64) - [0, 0, 0, 1, 1]
    low, high = [*[-FARTHEST_CELL] * 3, 0, 0], [*[FARTHEST_CELL] * 3, size - 1, size - 1]
    if (outside := (indices < low) | (indices > high)).any():
        cause = f"orbitals run from 1 to {size}, and cells up to {FARTHEST_CELL}"
        raise rows.fault(int(outside.any(axis=1).argmax()), cause)
    cells, cell_of = unique_rows(indices[:, :3])
    if len(cells) != len(weights):
        raise InputError(f"the header claims {len(weights)} cells, but the file lists {len(cells)}")
    places = (cell_of * size + indices[:, 3]) * size + indices[:, 4]
    if (repeated := np.bincount(places)[places] > 1).any():
        raise rows.fault(int(np.flatnonzero(repeated)[-1]), "this matrix element is given twice")
    # The degeneracies are in the order in which the cells first appear.
    appearance = np.unique(cell_of, return_index=True)[1].argsort().argsort()
    return Elements(size, indices, (table[:, 5] + 1j * table[:, 6]) / weights[appearance[cell_of]])
