"""The tables that link a sector's states to those with one pair fewer."""

from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from chernforge.arrays import Array
from chernforge.manybody.basis import HIGHER, Basis, low_range, pair_on_high, pair_on_low
from chernforge.manybody.space import Pairs
from chernforge.simd import following

_PAIR_BIT, _TERM_BIT = 32, 46
MOST_STATES = 2 ** (_PAIR_BIT - 1)
MOST_PAIRS = 2 ** (_TERM_BIT - _PAIR_BIT - 1)
MOST_TERMS = 2 ** (63 - _TERM_BIT)


class Table(NamedTuple):
    """One row for each state of a piece of the (N-2)-particle space, one entry for each pair that it takes.

    Rows of one block and one length follow each other, so that the kernels' branches are predictable.
    """

    groups: Array
    """Rows (block, entries per row, rows), none of them empty."""
    entries: Array
    """One word each, as the kernels are limited by their loads. See `index_of`, `pair_of` and `term_of`."""


@register_jitable(forceinline=True)
def entry_for(index: int, pair: int, term: int) -> Any:
    """The word for the state `index`. Words add up field by field."""
    return 2 * (index + (pair << _PAIR_BIT)) + (np.int64(term) << _TERM_BIT)


@register_jitable(forceinline=True)
def place_of(entry: Any) -> Any:
    """Where the state that the entry leads to lies in a flat array (states, re | im)."""
    return entry & np.uint64(2 * MOST_STATES - 1)


@register_jitable(forceinline=True)
def pair_place_of(entry: Any) -> Any:
    """Where the entry's pair lies in a flat array (pairs, re | im)."""
    return (entry >> np.uint64(_PAIR_BIT)) & np.uint64(2 * MOST_PAIRS - 1)


@register_jitable(forceinline=True)
def index_of(entry: Any) -> Any:
    return place_of(entry) >> np.uint64(1)


@register_jitable(forceinline=True)
def pair_of(entry: Any) -> Any:
    return pair_place_of(entry) >> np.uint64(1)


@register_jitable(forceinline=True)
def term_of(entry: Any) -> Any:
    """The pair and its amplitude together, as a flat index into `Sector.amplitudes`."""
    return entry >> np.uint64(_TERM_BIT)


@register_jitable(forceinline=True)
def weight_code(weight: int) -> int:
    """The column of `Sector.amplitudes` for a weight of `add_pair`. The only negative one is -1."""
    return 2 if weight < 0 else weight


@njit(cache=True, nogil=True)
def build_table(
    basis: Basis,
    pairs: Pairs,
    offset: Array,
    totals: tuple[int, int, int],
    highs: tuple[int, int],
    codes: int,
) -> tuple[Array, Array]:
    """The fields of the `Table` for the high configurations in range(*highs)."""
    count, up, momentum = totals
    blocks, width = pairs.first.shape
    rows = np.zeros(blocks, dtype=np.int64)
    spans = np.empty((blocks, highs[1] - highs[0], 3), dtype=np.int64)
    most_rows = most_lows = 0
    for block in range(blocks):
        rest = basis.subtract[momentum, pairs.momentum[block]]
        for n in range(spans.shape[1]):
            begin, end = low_range(basis, highs[0] + n, count - 2, up - pairs.up[block], rest)
            spans[block, n, 0], spans[block, n, 1] = begin, end - begin
            rows[block] += end - begin
            most_rows, most_lows = max(most_rows, rows[block]), max(most_lows, end - begin)
    entries = np.empty(rows.sum() * width + 1, dtype=np.uint64)
    groups = np.empty((blocks * width, 3), dtype=np.int64)
    candidates, lengths = np.empty(most_rows * width, dtype=np.uint64), np.empty(most_rows, dtype=np.int32)
    lows, places = np.empty((width, 2, most_lows), dtype=np.int32), np.empty(width + 1, dtype=np.int64)
    filled = grouped = 0
    for block in range(blocks):
        lengths[:] = places[:] = 0
        _list_candidates(
            basis, pairs, offset, block, highs[0], spans[block], codes, lows, candidates, lengths
        )
        for row in range(rows[block]):
            places[np.uint64(lengths[row])] += 1
        for length in range(width + 1):
            members, places[length] = places[length], filled
            if members * length:
                groups[grouped, 0], groups[grouped, 1], groups[grouped, 2] = block, length, members
                filled, grouped = filled + members * length, grouped + 1
        _sort_into_rows(spans[block], candidates, lengths, places, entries)
    return groups[:grouped], entries[:filled]


@njit(cache=True, nogil=True)
def _list_candidates(
    basis: Basis,
    pairs: Pairs,
    offset: Array,
    block: int,
    first_high: int,
    spans: Array,
    codes: int,
    lows: Array,
    candidates: Array,
    lengths: Array,
) -> None:
    """For each high configuration, the entries (pairs that it takes, low configurations), 0 where forbidden.

    `spans` holds its first low configuration and their number, and gets the number of those pairs.
    """
    row = at = np.uint64(0)
    known = np.zeros((pairs.size[block], 2), dtype=np.int64)
    for n in range(len(spans)):
        begin, size, spans[n, 2] = spans[n, 0], np.uint64(spans[n, 1]), 0
        for pair in range(pairs.size[block] if size else 0):
            a, b = pairs.first[block, pair], pairs.second[block, pair]
            high, high_weight = pair_on_high(basis, first_high + n, begin, a, b)
            if high_weight == 0:
                continue
            # Neighbouring high configurations mostly have the same charges, and so the same low part.
            higher = basis.high_charges[high, HIGHER]
            if known[pair, 0] != begin << 32 | spans[n, 1] or known[pair, 1] != higher:
                known[pair, 0], known[pair, 1] = begin << 32 | spans[n, 1], higher
                for state in range(spans[n, 1]):
                    lows[pair, 0, state], lows[pair, 1, state] = pair_on_low(basis, high, begin + state, a, b)
            common = entry_for(offset[high], pair, pair * codes)
            for state in range(size):
                code = weight_code(np.int32(high_weight * lows[pair, 1, state]))
                candidates[at + state] = common + entry_for(lows[pair, 0, state], 0, code) if code else 0
                lengths[row + state] += code != 0
            at += size
            spans[n, 2] += 1
        row += size


@njit(cache=True, nogil=True)
def _sort_into_rows(spans: Array, candidates: Array, lengths: Array, places: Array, entries: Array) -> None:
    """Write each row's allowed candidates at the next of the `places` for its length."""
    row = start = np.uint64(0)
    for n in range(len(spans)):
        size = np.uint64(spans[n, 1])
        stop = start + size * np.uint64(spans[n, 2])
        for state in range(size):
            length = np.uint64(lengths[row + state])
            at = np.uint64(places[length])
            places[length] = at + length
            # Each is written and kept only if allowed, since a branch would be unpredictable.
            source, beyond = start + state, entries[at + length]
            while source < stop:
                entries[at] = entry = candidates[source]
                at, source = at + np.uint64(entry != 0), following(source, size)
            entries[at] = beyond
        row, start = row + size, stop
