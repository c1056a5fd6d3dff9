"""How much memory the parts of a job take, on the host and on a card."""

from math import ceil

from chernforge.errors import InputError
from chernforge.manybody.basis import MOST_CONFIGURATIONS
from chernforge.manybody.sector import weight_codes
from chernforge.manybody.space import Space
from chernforge.manybody.table import MOST_PAIRS, MOST_STATES, MOST_TERMS
from chernforge.resources import require_memory

LARGE_DIMENSION = 200_000
"""Sectors beyond this are solved one Hamiltonian at a time, and sparingly."""
CARD_LANES = 32
"""A warp's worth of Hamiltonians, whose threads then read and write neighbouring addresses."""
CARD_SHARE = 0.85
"""Of a card's free memory, what a budget counts on. The rest is lost between the arrays."""
LABEL_LEVELS = 4
"""The levels of a sector for which a label leaves room."""
CARD_PAGE_BYTES = 2**26
"""The most for a page of several Lanczos vectors, and for the threads' entries where no table is kept."""


def vector_bytes(space: Space) -> int:
    return 16 * ceil(space.states() / space.cluster.sites)


def is_large(space: Space) -> bool:
    return vector_bytes(space) > 16 * LARGE_DIMENSION


def least_bytes(space: Space, levels: int) -> int:
    """What one sector needs without tables: the basis, the recurrence, and the levels' vectors."""
    return _basis_bytes(space) + (2 + 4 * levels) * vector_bytes(space)


def least_card_bytes(space: Space, levels: int) -> int:
    """Beyond `least_bytes`: a product's rows, entries and sums, a vector on its way, and two pages."""
    # Any job on small sectors may fill all lanes, as with twists: four levels in each, in single precision.
    levels = min(levels if is_large(space) else max(levels, 2 * CARD_LANES), vector_bytes(space) // 16)
    return least_bytes(space, levels) + _basis_bytes(space) + 2 * vector_bytes(space) + 3 * CARD_PAGE_BYTES


def card_column_words(space: Space) -> int:
    """A column of the card's table holds a state's block, its number of entries, and those."""
    return 2 + space.pairs.first.shape[1]


def card_table_bytes(space: Space) -> int:
    return 8 * card_column_words(space) * space.states(space.particles - 2)


def card_storage_bytes(space: Space) -> int:
    """Room for 300 Lanczos steps: of one lane in double precision, or of all lanes in single."""
    return 300 * vector_bytes(space) * (1 if is_large(space) else CARD_LANES // 2)


def check_size(space: Space, levels: int) -> None:
    """Refuse a job that cannot fit, before any work."""
    dimension = space.states() // space.cluster.sites
    job = f"a sector of about {dimension:.3g} states"
    require_memory(least_bytes(space, min(levels, max(dimension, 1))), job)
    if (
        dimension >= 0.99 * MOST_STATES
        or _configurations(space) >= MOST_CONFIGURATIONS
        or space.pairs.first.shape[1] > min(MOST_PAIRS, MOST_TERMS // weight_codes(space))
    ):
        raise InputError(f"{job} in {space.orbitals} orbitals is beyond the limit of the state tables")


def _configurations(space: Space) -> int:
    half = (space.cluster.sites + 1) // 2
    return sum(space.states_within(half, count) for count in range(space.particles + 1))


def _basis_bytes(space: Space) -> int:
    return _configurations(space) * (8 * space.orbitals + 64)
