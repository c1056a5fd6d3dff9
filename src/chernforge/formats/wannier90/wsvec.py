"""seedname_wsvec.dat, which moves each matrix element to the nearest images of its cell."""

import re
from dataclasses import replace

import numpy as np

from chernforge.arrays import Array
from chernforge.formats.wannier90.hamiltonian import Elements
from chernforge.formats.wannier90.text import Lines
from chernforge.models.builder import FARTHEST_CELL
from chernforge.models.links import unique_rows

_ALREADY_APPLIED = re.compile(r"write_ndegen_applied\s*=\s*\.?t", re.IGNORECASE)


def spread_over_images(elements: Elements, text: str) -> Elements:
    """H_ij(k) = sum_R H_ij(R) (1 / N) sum_T exp(2 pi i k.(R + T)), over the N shifts T of (R, i, j)."""
    if _ALREADY_APPLIED.search(text[:500]):
        return elements
    lines = Lines.below_title(text)
    lines.require(3, "its first entry")
    starts = _entry_starts(lines)
    counts = np.diff(starts, append=len(lines)) - 2
    is_shift = np.ones(len(lines), dtype=bool)
    is_shift[starts] = is_shift[starts + 1] = False
    indices = lines[starts].table(5, "5 integers (R1 R2 R3 i j)", whole=5).astype(np.int64) - [0, 0, 0, 1, 1]
    shifts = lines[np.flatnonzero(is_shift)].table(3, "a shift of 3 integers", whole=3).astype(np.int64)
    if (far := np.abs(shifts).max(axis=1) > FARTHEST_CELL).any():
        raise lines.fault(np.flatnonzero(is_shift)[far.argmax()], f"a shift is past {FARTHEST_CELL} cells")
    values = _values_at(indices, elements, lines, starts)
    moved = indices.repeat(counts, axis=0)
    moved[:, :3] += shifts
    return replace(elements, indices=moved, values=(values / counts).repeat(counts))


def _entry_starts(lines: Lines) -> Array:
    """An entry is a line of indices, a line with a count, and that many shifts."""
    texts, starts, start = lines.texts, [], 0
    while start < len(texts):
        starts.append(start)
        count = texts[start + 1] if start + 1 < len(texts) else "1"
        if not (count.isdecimal() and len(count) < 5 and int(count)):
            raise lines.unexpected(start + 1, "a number of shifts")
        start += 2 + int(count)
    lines.require(start, "its last entry")
    return np.array(starts)


def _values_at(indices: Array, elements: Elements, lines: Lines, starts: Array) -> Array:
    if np.array_equal(indices, elements.indices):
        return elements.values
    distinct, where = unique_rows(np.concatenate([elements.indices, indices]))
    own, listed = np.split(where, [len(elements.indices)])
    if len(distinct) > len(own):
        stranger = starts[np.isin(listed, own).argmin()]
        raise lines.fault(stranger, "the Hamiltonian has no such element: is this file from another run?")
    if (np.bincount(listed, minlength=len(own)) != 1).any():
        cause = f"the file is truncated or from another run: it lists {len(listed)} elements for {len(own)}"
        raise lines.fault(-1, cause)
    return elements.values[own.argsort()][listed]
