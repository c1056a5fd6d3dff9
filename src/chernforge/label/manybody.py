"""Many-body labels for many samples at once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from chernforge.arrays import Coded, Columns, Samples, sample_count
from chernforge.bands.projected import ProjectedBand
from chernforge.cuda import require_device
from chernforge.errors import ShortOfMemory
from chernforge.label.band import labelled_band, projector
from chernforge.label.diagonalization import Diagonalization, diagonalize
from chernforge.label.manybody_settings import ManyBodySettings, check_manybody, space_of
from chernforge.label.topology import SAMPLE_FAULTS
from chernforge.manybody.case import Case
from chernforge.manybody.diagnostics.twists import Projector
from chernforge.manybody.hamiltonian import band_hamiltonian
from chernforge.manybody.hypotheses import examine
from chernforge.manybody.kernels import LANES
from chernforge.manybody.sizes import LABEL_LEVELS
from chernforge.manybody.space import Space
from chernforge.manybody.spectrum import Spectrum
from chernforge.manybody.symmetry import representatives
from chernforge.manybody.verdict import PHASES, rests_on_precision, verdict_on
from chernforge.manybody.workspace import Budget, batch_size, share_out
from chernforge.models.model import Model
from chernforge.resources import map_threads

__all__ = [
    "PHASES",
    "Diagonalization",
    "ManyBodySettings",
    "check_manybody",
    "diagonalize",
    "label_bands",
    "label_manybody",
]

NUMBERS = (
    "gap",
    "splitting",
    "entanglement_gap",
    "ground_energy",
    "band_chern",
    "band_gap",
    "interaction_scale",
)
SYMMETRY_TOLERANCE = 1e-7
"""How far sectors that stand in for each other may differ in a label, in units of the interaction scale."""

Row = dict[str, Any]
Maker = Callable[[], tuple[ProjectedBand, int | None, Projector | None]]


def label_manybody(
    model: Model, samples: Samples, settings: ManyBodySettings, threads: int = 1, device: str = "cpu"
) -> Columns:
    """`phase`, `phase_reason` and NUMBERS for each sample. One that fails is `undetermined`."""
    return _columns(label_rows(model, samples, settings, threads, device), settings)


def label_rows(
    model: Model, samples: Samples, settings: ManyBodySettings, threads: int = 1, device: str = "cpu"
) -> list[Row]:
    """For each sample the fields of its `Verdict` and NUMBERS, or only `phase` and `reason` if it fails."""

    def make(index: int) -> tuple[ProjectedBand, int | None, Projector | None]:
        sample = model.at(samples, index)
        band = labelled_band(sample, settings)
        return band, band.topology.chern if band.topology else None, projector(sample, settings)

    makers = [partial(make, index) for index in range(sample_count(samples))]
    return _label(makers, space_of(model, settings), settings, threads, device)


def label_bands(
    bands: Sequence[ProjectedBand],
    cherns: Sequence[int | None],
    settings: ManyBodySettings,
    threads: int = 1,
    device: str = "cpu",
) -> Columns:
    """The columns of `label_manybody` for bands that are already projected, all on one cluster."""
    if not len(bands):
        return _columns([], settings)

    def make(index: int) -> tuple[ProjectedBand, int | None, None]:
        return bands[index], cherns[index], None

    check_manybody(bands[0], settings)
    makers = [partial(make, index) for index in range(len(bands))]
    return _columns(_label(makers, space_of(bands[0], settings), settings, threads, device), settings)


def _label(
    makers: Sequence[Maker], space: Space, settings: ManyBodySettings, threads: int, device: str
) -> list[Row]:
    require_device(device)
    solved = space.smaller_picture()
    size = min(batch_size(solved, threads, device), LANES * -(-len(makers) // (LANES * threads)) or 1)
    batches = [makers[start : start + size] for start in range(0, len(makers), size)]
    budget = share_out(solved, LABEL_LEVELS * size, max(len(batches), 1), threads, device=device)
    with threadpool_limits(1):
        labelled = map_threads(
            lambda batch: _label_batch(batch, space, settings, budget), batches, budget.jobs
        )
    return [row for rows in labelled for row in rows]


def _label_batch(
    makers: Sequence[Maker], space: Space, settings: ManyBodySettings, budget: Budget
) -> list[Row]:
    prepared = [_prepare(make, space) for make in makers]
    cases = [case for case in prepared if isinstance(case, Case)]
    examine(cases, settings.kept, budget)
    close = [case for case in cases if rests_on_precision(case)]
    for case in close:
        case.spectrum = _spectrum(case.band, space, precise=True)
    examine(close, settings.kept, budget)
    return [
        _row(case, settings, budget) if isinstance(case, Case) else {"phase": "undetermined", "reason": case}
        for case in prepared
    ]


def _prepare(make: Maker, space: Space) -> Case | str:
    """A sample ready to be examined, or why it cannot be."""
    try:
        band, chern, project = make()
        spectrum = _spectrum(band, space, precise=False)
        return Case(spectrum, band, None if chern is None else int(chern), project=project)
    except ShortOfMemory:
        raise
    except SAMPLE_FAULTS as error:
        return str(error)


def _spectrum(band: ProjectedBand, space: Space, precise: bool) -> Spectrum:
    hamiltonian = band_hamiltonian(band, space)
    tolerance = max(band.accuracy, 0.0 if precise else SYMMETRY_TOLERANCE * hamiltonian.interaction_scale)
    return Spectrum(hamiltonian, representatives(hamiltonian, band.lattice, tolerance), precise)


def _row(case: Case, settings: ManyBodySettings, budget: Budget) -> Row:
    hall = None
    if settings.hall and case.spectrum.converged:
        hall = case.hall(settings.degeneracy or case.degeneracy(budget), replace(budget, jobs=1))
    lowest = case.spectrum.lowest(1) if case.spectrum.converged else []
    return vars(replace(verdict_on(case, hall), entanglement=None)) | {
        "ground_energy": lowest[0].energy if lowest else None,
        "band_chern": case.chern,
        "band_gap": case.band.topology.direct_gap if case.band.topology else None,
        "interaction_scale": case.spectrum.hamiltonian.interaction_scale,
    }


def _columns(rows: Sequence[Row], settings: ManyBodySettings) -> Columns:
    names = (*NUMBERS, "hall") if settings.hall else NUMBERS
    reasons, codes = np.unique(np.array([row["reason"] for row in rows], dtype=str), return_inverse=True)
    return {
        "phase": Coded(np.array([PHASES.index(row["phase"]) for row in rows], dtype=np.int8), PHASES),
        "phase_reason": Coded(codes, tuple(reasons.tolist())),
        **{name: np.array([row.get(name) for row in rows], dtype=float) for name in names},
    }
