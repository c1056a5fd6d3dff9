"""Occupation states, each the product of a configuration of the low and one of the high orbitals.

The halves are few (about the square root of the states), so adding a particle is a look-up for fermions,
bosons and capped bands alike, and a state's index in its sector is offset[high] + low.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numba import njit
from numba.extending import register_jitable

from chernforge.arrays import Array
from chernforge.manybody.space import Space

COUNT, UP, MOMENTUM, HIGHER = range(4)
MOST_CONFIGURATIONS = 2**23


class Basis(NamedTuple):
    """Configuration 0 of either half stands for a forbidden state, and 1 is the empty one."""

    low_steps: Array
    """[configuration, orbital] = 256 * (the configuration with one more particle there) + weight.

    The weight is a signed byte: the fermions' sign, the bosons' new occupation, or 0 if forbidden.
    """
    high_steps: Array
    low_charges: Array
    """[configuration, COUNT | UP | MOMENTUM | HIGHER]; the low half is sorted by them."""
    high_charges: Array
    low_bounds: Array
    """[count, up, momentum, n]: where the low configurations with n or more in higher bands begin."""
    subtract: Array
    cap: int
    sign: int


@lru_cache(maxsize=4)
def basis_of(space: Space) -> Basis:
    cluster, middle = space.cluster, low_orbitals(space)
    low_steps, low_charges = _half(space, space.charges[:, :middle])
    high_steps, high_charges = _half(space, space.charges[:, middle:])
    shape = (space.particles + 1, space.particles_up + 1, cluster.sites, space.cap + 2)
    keys = np.ravel_multi_index(tuple(low_charges[1:].T), shape)
    bounds = 1 + np.searchsorted(keys, np.arange(np.prod(shape))).reshape(shape)
    subtract = np.ascontiguousarray(cluster.add[:, cluster.negative])
    return Basis(
        low_steps, high_steps, low_charges, high_charges, bounds, subtract, space.cap, space.exchange_sign
    )


def low_orbitals(space: Space) -> int:
    return (space.cluster.sites + 1) // 2 * space.flavours


@register_jitable(forceinline=True)
def add_to_half(steps: Array, configuration: int, orbital: int) -> tuple[int, int]:
    """The configuration and weight after adding a particle, if `orbital` belongs to this half."""
    if not 0 <= orbital < steps.shape[1]:
        return configuration, 1
    step = steps[np.uint64(configuration), np.uint64(orbital)]
    return step >> 8, ((step & 255) ^ 128) - 128


@register_jitable(forceinline=True)
def passing_sign(basis: Basis, low: int, orbital: int) -> int:
    """The sign that a creator of a high orbital picks up on its way past the low half."""
    passes = (orbital >= basis.low_steps.shape[1]) & basis.low_charges[np.uint64(low), COUNT]
    return basis.sign if passes & 1 else 1


@register_jitable(forceinline=True)
def add_particle(basis: Basis, high: int, low: int, orbital: int) -> tuple[int, int, int]:
    """a^dagger |high, low> = sign(weight) sqrt|weight| |high', low'>. Returns high', low', weight."""
    new_high, high_weight = add_to_half(basis.high_steps, high, orbital - basis.low_steps.shape[1])
    new_low, low_weight = add_to_half(basis.low_steps, low, orbital)
    return new_high, new_low, high_weight * low_weight * passing_sign(basis, low, orbital)


@register_jitable(forceinline=True)
def within_cap(basis: Basis, high: int, low: int) -> bool:
    if basis.cap == 0:
        return True
    higher = basis.high_charges[np.uint64(high), HIGHER] + basis.low_charges[np.uint64(low), HIGHER]
    return higher <= basis.cap


@register_jitable(forceinline=True)
def pair_on_high(basis: Basis, high: int, low: int, a: int, b: int) -> tuple[int, int]:
    """The first part of `add_pair`, which is the same for every `low` with as many particles."""
    middle = basis.low_steps.shape[1]
    high, inner = add_to_half(basis.high_steps, high, b - middle)
    high, outer = add_to_half(basis.high_steps, high, a - middle)
    return high, (inner * outer * passing_sign(basis, low, a) * passing_sign(basis, low, b)) >> (
        a == b >= middle
    )


@register_jitable(forceinline=True)
def pair_on_low(basis: Basis, high: int, low: int, a: int, b: int) -> tuple[int, int]:
    """The second part of `add_pair`, which depends on the first one's `high` only through the cap."""
    low, inner = add_to_half(basis.low_steps, low, b)
    low, outer = add_to_half(basis.low_steps, low, a)
    return low, ((inner * outer) >> (a == b < basis.low_steps.shape[1])) * within_cap(basis, high, low)


@register_jitable(forceinline=True)
def add_pair(basis: Basis, offset: Array, high: int, low: int, a: int, b: int) -> tuple[int, int]:
    """The index and weight (as in `add_particle`) of the normalised pair a <= b added to a state."""
    high, high_weight = pair_on_high(basis, high, low, a, b)
    low, low_weight = pair_on_low(basis, high, low, a, b)
    return offset[np.uint64(high)] + low, high_weight * low_weight


@register_jitable
def low_range(basis: Basis, high: int, count: int, up: int, momentum: int) -> tuple[int, int]:
    """The low configurations that complete `high` to a state with these totals."""
    charges = basis.high_charges
    count, up = count - charges[high, COUNT], up - charges[high, UP]
    if high == 0 or count < 0 or up < 0:
        return 0, 0
    momentum = basis.subtract[momentum, charges[high, MOMENTUM]]
    room = basis.cap - charges[high, HIGHER]
    return basis.low_bounds[count, up, momentum, 0], basis.low_bounds[count, up, momentum, room + 1]


@njit(cache=True, nogil=True)
def low_ranges(basis: Basis, count: int, up: int, momentum: int) -> Array:
    """`low_range` of every high configuration, as rows (2, configurations)."""
    ranges = np.empty((2, len(basis.high_charges)), dtype=np.int64)
    for high in range(ranges.shape[1]):
        ranges[0, high], ranges[1, high] = low_range(basis, high, count, up, momentum)
    return ranges


def list_states(basis: Basis, count: int, up: int, momentum: int) -> tuple[Array, Array]:
    """The high and the low configuration of every state with these totals, in the order of their indices."""
    begin, end = low_ranges(basis, count, up, momentum)
    high = np.repeat(np.arange(len(begin)), end - begin)
    return high, np.arange(len(high)) - (np.cumsum(end - begin) - end)[high]


def occupations_of(basis: Basis, high: Array, low: Array) -> Array:
    """The occupation (states, orbitals) of the states (high, low)."""
    halves = (basis.low_steps, basis.low_charges, low), (basis.high_steps, basis.high_charges, high)
    return np.hstack([half_occupations(*half[:2], half[2].max(initial=0))[half[2]] for half in halves])


def half_occupations(steps: Array, charges: Array, last: int = -1) -> Array:
    """The occupation (configurations, orbitals) of one half's configurations, at least up to `last`."""
    counts = charges[:, COUNT]
    occupations = np.zeros((np.searchsorted(counts, counts[last], "right"), steps.shape[1]), dtype=np.int8)
    for count in range(counts[last]):
        parents = np.arange(*np.searchsorted(counts, [count, count + 1]))
        row, orbital = np.nonzero(steps[parents])
        children, one = np.unique(steps[parents[row], orbital] >> 8, return_index=True)
        occupations[children] = occupations[parents[row[one]]]
        occupations[children, orbital[one]] += 1
    return occupations


def _half(space: Space, orbitals: Array) -> tuple[Array, Array]:
    """Steps and charges of all configurations of `orbitals`, grown one particle at a time."""
    momentum, is_up, is_higher = orbitals
    index = np.arange(len(momentum))
    charges = [np.zeros((1, 4), dtype=np.int16), np.zeros((1, 4), dtype=np.int16)]
    steps = [np.zeros((1, len(index)), dtype=np.int32)]
    start, last, inherited = 1, np.array([[-1]]), steps[0]
    for count in range(space.particles):
        level = charges[-1][:, :, None]
        up, higher = level[:, UP] + is_up, level[:, HIGHER] + is_higher
        allowed = (up <= space.particles_up) & (count + 1 - up <= space.particles - space.particles_up)
        allowed &= higher <= space.cap
        appended = index >= last if space.bosons else index > last
        parent, added = np.nonzero(allowed & appended)
        total = space.cluster.add[level[parent, MOMENTUM, 0], momentum[added]]
        grown = np.stack([np.full_like(added, count + 1), up[parent, added], total, higher[parent, added]])
        order = np.lexsort(grown[::-1])
        parent, added = parent[order], added[order]
        target = np.zeros(allowed.shape, dtype=np.int32)
        target[parent, added] = start + len(level) + np.arange(len(parent))
        # An orbital below the last is added by way of the parent: first that orbital, then the last again.
        row, orbital = np.nonzero(allowed & ~appended & (inherited != 0) & (index != last))
        target[row, orbital] = target[(inherited[row, orbital] >> 8) - start, last[row, 0]]
        weight = inherited.astype(np.int8) + (index == last)
        weight = np.where(index > last, space.exchange_sign**count, weight)
        steps.append(np.where(target > 0, target << 8 | weight.astype(np.uint8), 0).astype(np.int32))
        charges.append(grown.T[order].astype(np.int16))
        start, last, inherited = start + len(level), added[:, None], steps[-1][parent]
    return np.concatenate(steps), np.ascontiguousarray(np.concatenate(charges))
