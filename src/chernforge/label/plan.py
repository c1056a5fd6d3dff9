"""What a many-body job will take, worked out without doing it."""

from dataclasses import dataclass, replace
from math import ceil

from chernforge.errors import InputError
from chernforge.label.band import labelled_band
from chernforge.label.manybody_settings import ManyBodySettings, space_of
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.sector import table_bytes, table_entries
from chernforge.manybody.sizes import (
    CARD_SHARE,
    LABEL_LEVELS,
    check_size,
    is_large,
    least_bytes,
    least_card_bytes,
    vector_bytes,
)
from chernforge.manybody.symmetry import representatives
from chernforge.manybody.workspace import share_out
from chernforge.models.model import Model
from chernforge.resources import available_cores

# Seconds on a 3 GHz core with AVX2: for one table entry in a product with H, for each pair of a block;
# and to build one entry.
_ALONE, _IN_LANES, _BUILDING = 0.26e-9, 0.08e-9, 3e-9
# Typical numbers of products: for the first level of a sector, each further one, and a label's sector.
_FIRST_LEVEL, _FURTHER_LEVEL, _LABEL = 90, 35, 110
_LABEL_OVERHEAD, _OVERHEAD = 0.02, 0.1


@dataclass(frozen=True, kw_only=True)
class JobPlan:
    """Memory is in bytes. Times are rough, and None if the job is refused for the reason `refusal`."""

    states: int
    sectors: int
    dimension: int
    """Of an average sector."""
    least_memory: int
    refusal: str = ""
    solved_sectors: int | None = None
    """Those that symmetry does not supply."""
    tables: bool | None = None
    memory: int | None = None
    least_card_memory: int | None = None
    """What must be free on the card for `device="cuda"`. The times are those of the CPU."""
    label_card_memory: int | None = None
    """The same for a study's labels."""
    sector_seconds: float | None = None
    seconds: float | None = None
    """For all sectors."""
    label_seconds: float | None = None
    """For each sample of a study."""
    dilute: bool | None = None
    """Below the first Laughlin filling a flat band's levels crowd, and the times may be far too short."""


def plan(
    model: Model, settings: ManyBodySettings, threads: int | None = None, memory: int | None = None
) -> JobPlan:
    space = space_of(model, settings).smaller_picture()
    states, sectors, levels = space.states(), space.cluster.sites, settings.levels
    least = least_bytes(space, levels)
    size = JobPlan(states=states, sectors=sectors, dimension=states // sectors, least_memory=least)
    try:
        check_size(space, levels)
    except InputError as refusal:
        return replace(size, refusal=str(refusal))
    band = labelled_band(model, settings)
    hamiltonian = band_hamiltonian(band, space_of(model, settings))
    solved = len(set(representatives(hamiltonian, band.lattice, band.accuracy)))
    threads = threads or available_cores()
    budget = share_out(space, levels, solved, threads, memory)
    entries, pairs = table_entries(space), max(space.pairs.first.shape[1], 8)
    product = entries * (pairs * _ALONE + _BUILDING * (not budget.keeps_tables))
    products = _FIRST_LEVEL + _FURTHER_LEVEL * (levels - 1)
    needs_vectors = levels > 1 or not is_large(space)
    sector = product * products * (2 if needs_vectors and not budget.lanczos else 1)
    stored = min(budget.lanczos, products * vector_bytes(space)) * needs_vectors
    each_job = least + table_bytes(space) * budget.keeps_tables + stored
    return replace(
        size,
        solved_sectors=solved,
        tables=budget.keeps_tables,
        memory=int(budget.jobs * each_job + budget.keeps_vectors * solved * levels * vector_bytes(space)),
        dilute=space.particles * (2 if space.bosons else 3) < sectors,
        least_card_memory=ceil(least_card_bytes(space, levels) / CARD_SHARE),
        label_card_memory=ceil(least_card_bytes(space, LABEL_LEVELS) / CARD_SHARE),
        sector_seconds=sector / threads,
        seconds=_OVERHEAD + ceil(solved / budget.jobs) * sector / budget.threads,
        label_seconds=_LABEL_OVERHEAD
        + solved * _LABEL * (product if is_large(space) else entries * pairs * _IN_LANES) / threads,
    )
