"""Single-particle labels: the Chern number, Z2 and the gaps of a group of bands."""

from typing import Annotated

import numpy as np
from pydantic import Field

from chernforge.arrays import Array, Coded, Columns, Samples, sample_count, take_samples
from chernforge.bands.continuum_topology import continuum_topology
from chernforge.bands.invariants.chern import chern_numbers
from chernforge.bands.invariants.gaps import GAP_NAMES, SIGN_ONLY, band_gaps
from chernforge.bands.invariants.harmonics import Family, family_of
from chernforge.bands.invariants.outcomes import VERDICTS, Outcome
from chernforge.bands.invariants.selection import chosen_bands, on_plane
from chernforge.bands.invariants.time_reversal import MOST_BROKEN, find_time_reversal, kramers_splitting
from chernforge.bands.invariants.z2 import z2_invariants
from chernforge.bands.landau import landau_topology
from chernforge.bands.topology import GAP_TOLERANCE, STATUSES, Z2, Topology
from chernforge.cuda import require_device
from chernforge.errors import InputError
from chernforge.models.continuum import Continuum
from chernforge.models.landau import LandauLevel
from chernforge.models.model import Model, require_model
from chernforge.models.plane import is_layer, read_plane
from chernforge.models.tight_binding import TightBinding
from chernforge.schema import Table

SAMPLE_BUDGET = 20_000
"""The patches of the zone that one sample of a study may take."""
SINGLE_BUDGET = 30_000_000
"""Over the square of the orbitals, the patches that a single model may take."""
SAMPLE_FAULTS = (InputError, ArithmeticError, np.linalg.LinAlgError)
"""The physical and numerical failures of one sample. Any other stops a run, which can be resumed."""
COEFFICIENTS_AT_ONCE = 2**18
"""So many stay in the processor's cache, and take no fresh memory."""

_REASONS = tuple(reason for _, reason in VERDICTS.values())
_STATUS_CODES = np.array([STATUSES.index(status) for status, _ in VERDICTS.values()], dtype=np.int8)


class TopologySettings(Table):
    """Which bands to label: the lowest `occupied`, or one `band`, counted from 0."""

    occupied: Annotated[int, Field(ge=1)] | None = None
    band: int | None = None
    z2: bool = False
    gaps: bool = False
    plane: str | None = None


def check_topology(model: Model, settings: TopologySettings) -> None:
    """Refuse settings that do not fit the model."""
    require_model(model)
    if isinstance(model, TightBinding) or settings.z2 or settings.plane is not None:
        family, _, coefficients, _ = _prepare(model, {}, settings)
        if settings.z2:
            _require_kramers_pairs(model, settings)
            _refuse_magnet(find_time_reversal(family.harmonics(coefficients))[1][0])
    elif settings.occupied not in (None, 1) or None not in (settings.occupied, settings.band):
        raise InputError("a continuum model is labelled one band at a time: give band alone, or neither")


def topology(
    model: Model,
    occupied: int | None = None,
    *,
    band: int | None = None,
    gaps: bool = True,
    plane: str | None = None,
) -> Topology:
    """The Chern number and the gaps of the lowest `occupied` bands, or of one `band`.

    The default is the lower half of a lattice model's bands, and the usual band of a continuum model.
    `plane`, like "k3=1/2", cuts the zone of a three-dimensional model.
    """
    settings = TopologySettings.parse({"occupied": occupied, "band": band, "plane": plane})
    check_topology(model, settings)
    if not isinstance(model, TightBinding):
        return _continuum_topology(model, settings.band, gaps)
    family, bands, coefficients, _ = _prepare(model, {}, settings)
    (chern,), (outcome,) = chern_numbers(family, coefficients, bands, _single_budget(family))
    status, reason = VERDICTS[Outcome(outcome)]
    # A small model is cheap enough to deserve the digits that are printed.
    tolerance = 1e-5 if family.orbitals <= 8 else GAP_TOLERANCE
    sizes = band_gaps(family, coefficients, bands, (tolerance,) * 3)[0].tolist() if gaps else [np.inf] * 3
    direct, indirect, width = (size if np.isfinite(size) else None for size in sizes)
    return Topology(
        chern=int(chern) if outcome == Outcome.PROVED else None,
        status=status,
        direct_gap=direct,
        indirect_gap=indirect,
        bandwidth=width,
        reason=reason,
    )


def z2(model: Model, occupied: int | None = None, *, plane: str | None = None) -> Z2:
    """The Z2 invariant of the lowest `occupied` bands, by default half of them. A magnet is refused."""
    require_model(model)
    settings = TopologySettings.parse({"occupied": occupied, "plane": plane})
    family, bands, coefficients, _ = _prepare(model, {}, settings)
    _require_kramers_pairs(model, settings)
    budget = _single_budget(family)
    (index,), (outcome,), (error,) = z2_invariants(family, coefficients, len(bands), budget)
    _refuse_magnet(error)
    if outcome != Outcome.PROVED:
        (chern,), (ending,) = chern_numbers(family, coefficients, bands, budget)
        if ending == Outcome.PROVED and chern:
            raise InputError(f"the model is a magnet, with Chern number {chern}, so it has no Z2 invariant")
        outcome = _why_no_z2(outcome, ending)
    status, reason = VERDICTS[Outcome(int(outcome))]
    return Z2(
        z2=int(index) if outcome == Outcome.PROVED else None,
        status=status,
        time_reversal_error=float(error),
        kramers_splitting=float(kramers_splitting(family.harmonics(coefficients))[0]),
        reason=reason,
    )


def label_topology(
    model: Model, samples: Samples, settings: TopologySettings, device: str = "cpu"
) -> Columns:
    """`chern`, `status` and `reason` for each sample, with `z2` and the gaps if `settings` asks for them.

    `status` is that of the Chern number. `reason` also says why a sample has no Z2.
    """
    require_device(device)
    if not isinstance(model, TightBinding):
        return _label_one_by_one(model, samples, settings)
    step = max(1, COEFFICIENTS_AT_ONCE // max(len(model.hoppings.values), 1))
    parts = (slice(start, start + step) for start in range(0, max(sample_count(samples), 1), step))
    found = (_invariants(model, take_samples(samples, part), settings, device) for part in parts)
    chern, outcome, index, cause = map(np.concatenate, zip(*found, strict=True))
    columns: Columns = {"z2": _where_proved(index, cause)} if settings.z2 else {}
    columns["chern"] = _where_proved(chern, outcome)
    columns["status"], columns["reason"] = Coded(_STATUS_CODES[outcome], STATUSES), Coded(cause, _REASONS)
    return columns | (label_gaps(model, samples, settings) if settings.gaps else {})


def label_gaps(model: Model, samples: Samples, settings: TopologySettings, width: bool = True) -> Columns:
    """`direct_gap`, `indirect_gap` and, with `width`, `bandwidth` for each sample, refined to 1 %."""
    names = GAP_NAMES if width else GAP_NAMES[:2]
    if not isinstance(model, TightBinding):
        columns = _label_one_by_one(model, samples, settings.model_copy(update={"gaps": True}))
        return {name: columns[name] for name in names}
    family, bands, coefficients, finite = _prepare(model, samples, settings)
    tolerances = (GAP_TOLERANCE, GAP_TOLERANCE, GAP_TOLERANCE if width else np.inf)
    gaps = band_gaps(family, coefficients, bands, tolerances).T
    return dict(zip(names, np.where(finite & np.isfinite(gaps), gaps, np.nan), strict=False))


def label_insulators(model: Model, samples: Samples, settings: TopologySettings) -> Array:
    """Whether each sample's indirect gap is positive, which is much cheaper to decide than its size."""
    if not isinstance(model, TightBinding):
        return np.asarray(label_gaps(model, samples, settings)["indirect_gap"]) > 0
    family, bands, coefficients, finite = _prepare(model, samples, settings)
    return finite & (band_gaps(family, coefficients, bands, (np.inf, SIGN_ONLY, np.inf))[:, 1] > 0)


def _invariants(
    model: Model, samples: Samples, settings: TopologySettings, device: str
) -> tuple[Array, Array, Array, Array]:
    """The Chern numbers with their outcomes, and then Z2 with its own, or else the first two again."""
    family, bands, coefficients, finite = _prepare(model, samples, settings)
    if not settings.z2:
        chern, outcome = chern_numbers(family, coefficients, bands, SAMPLE_BUDGET, device)
        outcome[~finite] = Outcome.NOT_FINITE
        return chern, outcome, chern, outcome
    index, cause, _ = z2_invariants(family, coefficients, len(bands), SAMPLE_BUDGET)
    # Bands that have a Z2 invariant have no Chern number but 0.
    chern, outcome, left = np.zeros_like(index), np.zeros_like(cause), cause != Outcome.PROVED
    chern[left], outcome[left] = chern_numbers(family, coefficients[left], bands, SAMPLE_BUDGET)
    outcome[~finite] = Outcome.NOT_FINITE
    return chern, outcome, index, _why_no_z2(cause, outcome)


def _prepare(
    model: Model, samples: Samples, settings: TopologySettings
) -> tuple[Family, range, Array, Array]:
    """The family, the bands, the coefficients (zeros where they are not finite) and which are finite."""
    flat = on_plane(model, settings.plane)
    bands = chosen_bands(flat, settings.occupied, settings.band)
    coefficients = flat.coefficients(samples)
    with np.errstate(all="ignore"):
        finite = np.isfinite(coefficients.sum(axis=1))
    coefficients[~finite] = 0
    return family_of(flat), bands, coefficients, finite


def _single_budget(family: Family) -> int:
    return max(SINGLE_BUDGET // max(family.orbitals, 4) ** 2, SAMPLE_BUDGET)


def _where_proved(values: Array, outcome: Array) -> Array:
    return np.where(outcome == Outcome.PROVED, values.astype(np.float32), np.float32(np.nan))


def _require_kramers_pairs(model: Model, settings: TopologySettings) -> None:
    flat = on_plane(model, settings.plane)
    if len(flat.orbitals) % 2:
        raise InputError(f"Z2 needs spin, but the model has an odd number of orbitals, {len(flat.orbitals)}")
    if settings.band is not None:
        raise InputError("Z2 belongs to Kramers pairs of bands: give occupied, not band")
    if (occupied := len(chosen_bands(flat, settings.occupied, None))) % 2:
        raise InputError(f"Z2 needs an even number of occupied bands (Kramers pairs), got the odd {occupied}")
    axis, k = read_plane(settings.plane)
    if 2 * k % 1 and isinstance(model, TightBinding) and not is_layer(model, axis):
        raise InputError(f"time reversal maps only the planes k{axis}=0 and k{axis}=1/2 to themselves")


def _refuse_magnet(error: float) -> None:
    if error > MOST_BROKEN:
        raise InputError(
            f"the model is a magnet or has no spin, so it has no Z2 invariant: time reversal with T^2 = -1 "
            f"is broken by {error:.0%} of its hoppings, and the limit is {MOST_BROKEN:.0%}"
        )


def _why_no_z2(symmetric: Array, itself: Array) -> Array:
    """The outcome for Z2, from those for the symmetric part of H and for H itself."""
    fragile = (symmetric == Outcome.TOUCHING) & (itself == Outcome.PROVED)
    return np.maximum(np.where(fragile, np.int8(Outcome.FRAGILE), symmetric), itself)


def _continuum_topology(model: Model, band: int | None, gaps: bool) -> Topology:
    if isinstance(model, Continuum):
        return continuum_topology(model, band, gaps)
    assert isinstance(model, LandauLevel)
    if band:
        raise InputError(f"there is no band {band}: a Landau level is a single band, number 0")
    return landau_topology(model)


def _label_one_by_one(model: Model, samples: Samples, settings: TopologySettings) -> Columns:
    found = []
    for index in range(sample_count(samples)):
        try:
            found.append(_continuum_topology(model.at(samples, index), settings.band, settings.gaps))
        except (InputError, np.linalg.LinAlgError) as error:
            found.append(Topology(chern=None, status="undetermined", reason=str(error)))
    reasons, codes = np.unique([one.reason for one in found], return_inverse=True)
    sizes = GAP_NAMES if settings.gaps else ()
    return {
        "chern": np.array([one.chern for one in found], dtype=np.float32),
        "status": Coded(np.array([STATUSES.index(one.status) for one in found], dtype=np.int8), STATUSES),
        "reason": Coded(codes, tuple(reasons.tolist())),
        **{name: np.array([getattr(one, name) for one in found], dtype=float) for name in sizes},
    }
