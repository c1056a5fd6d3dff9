"""Single-particle labels: the Chern number, Z2 and the gaps of a group of bands."""

from typing import Annotated

import numpy as np
from pydantic import Field

from chernforge.arrays import Array, Coded, Columns, Samples, sample_count
from chernforge.bands.invariants.chern import chern_numbers
from chernforge.bands.invariants.gaps import GAP_NAMES, band_gaps
from chernforge.bands.invariants.harmonics import Family, family_of
from chernforge.bands.invariants.outcomes import VERDICTS, Outcome
from chernforge.bands.invariants.plane import Plane
from chernforge.bands.topology import STATUSES, Topology
from chernforge.errors import InputError
from chernforge.models.model import Model
from chernforge.models.tight_binding import TightBinding
from chernforge.schema import Table

SAMPLE_BUDGET = 20_000
"""The patches of the zone that one sample of a study may take."""
GAP_TOLERANCE = 0.009

_REASONS = tuple(dict.fromkeys(reason for _, reason in VERDICTS.values()))
_STATUS_CODES = np.array([STATUSES.index(status) for status, _ in VERDICTS.values()], dtype=np.int8)
_REASON_CODES = np.array([_REASONS.index(reason) for _, reason in VERDICTS.values()], dtype=np.int8)


class TopologySettings(Table):
    """Which bands to label: the lowest `occupied`, or one `band`, counted from 0."""

    occupied: Annotated[int, Field(ge=1, strict=True)] | None = None
    band: Annotated[int, Field(strict=True)] | None = None
    z2: bool = False
    gaps: bool = False
    plane: str | None = None


def chosen_bands(model: TightBinding, settings: TopologySettings) -> range:
    """The bands that `settings` names; by default the lower half."""
    size = len(model.orbitals)
    if settings.band is not None:
        if not 0 <= settings.band < size:
            raise InputError(f"there is no band {settings.band}: the model's bands are 0 to {size - 1}")
        return range(settings.band, settings.band + 1)
    if (occupied := settings.occupied or max(size // 2, 1)) > size:
        raise InputError(f"occupied is {occupied}, but the model has only {size} bands")
    return range(occupied)


def check_topology(model: Model, settings: TopologySettings) -> None:
    """Refuse settings that do not fit the model."""
    if settings.occupied is not None and settings.band is not None:
        raise InputError("give either occupied or band, not both")
    Plane.parse(settings.plane, model.lattice.dimension)
    if isinstance(model, TightBinding):
        chosen_bands(model, settings)
    elif settings.occupied not in (None, 1):
        raise InputError("a continuum model is labelled one band at a time: give band, or leave occupied out")


def topology(
    model: Model,
    occupied: int | None = None,
    *,
    band: int | None = None,
    gaps: bool = True,
    plane: str | None = None,
) -> Topology:
    """The Chern number and the gaps of the lowest `occupied` bands, or of one `band`."""
    settings = TopologySettings.parse({"occupied": occupied, "band": band, "gaps": gaps, "plane": plane})
    check_topology(model, settings)
    if not isinstance(model, TightBinding):
        from chernforge.bands.continuum_topology import continuum_topology

        return continuum_topology(model, band, gaps)
    family, bands, coefficients = (
        _family(model, settings),
        chosen_bands(model, settings),
        model.coefficients({}),
    )
    (chern,), (outcome,) = chern_numbers(family, coefficients, bands, SAMPLE_BUDGET)
    status, reason = VERDICTS[Outcome(outcome)]
    sizes = band_gaps(family, coefficients, bands, (GAP_TOLERANCE,) * 3)[0] if gaps else ()
    return Topology(
        chern=int(chern) if outcome == Outcome.PROVED else None,
        status=status,
        reason=reason,
        **{name: float(size) for name, size in zip(GAP_NAMES, sizes, strict=False) if np.isfinite(size)},
    )


def label_topology(model: Model, samples: Samples, settings: TopologySettings) -> Columns:
    """`chern`, `status` and `reason` for each sample, and the gaps if `settings` asks for them."""
    if not isinstance(model, TightBinding):
        return _label_one_by_one(model, samples, settings)
    coefficients, finite = _finite_coefficients(model, samples)
    chern, outcome = chern_numbers(
        _family(model, settings), coefficients, chosen_bands(model, settings), SAMPLE_BUDGET
    )
    outcome[~finite] = Outcome.NOT_FINITE
    columns: Columns = {
        "chern": np.where(outcome == Outcome.PROVED, chern, np.nan).astype(np.float32),
        "status": Coded(_STATUS_CODES[outcome], STATUSES),
        "reason": Coded(_REASON_CODES[outcome], _REASONS),
    }
    return columns | (label_gaps(model, samples, settings) if settings.gaps else {})


def label_gaps(model: Model, samples: Samples, settings: TopologySettings) -> Columns:
    """`direct_gap`, `indirect_gap` and `bandwidth` for each sample, refined to 1 %."""
    if not isinstance(model, TightBinding):
        columns = _label_one_by_one(model, samples, settings.model_copy(update={"gaps": True}))
        return {name: columns[name] for name in GAP_NAMES}
    return dict(zip(GAP_NAMES, _gaps(model, samples, settings, (GAP_TOLERANCE,) * 3).T, strict=True))


def label_insulators(model: Model, samples: Samples, settings: TopologySettings) -> Array:
    """Whether each sample's indirect gap is positive, which is much cheaper to decide than its size."""
    if not isinstance(model, TightBinding):
        return np.asarray(label_gaps(model, samples, settings)["indirect_gap"]) > 0
    return _gaps(model, samples, settings, (np.inf, 1.0, np.inf))[:, 1] > 0


def _family(model: TightBinding, settings: TopologySettings) -> Family:
    return family_of(model, Plane.parse(settings.plane))


def _finite_coefficients(model: TightBinding, samples: Samples) -> tuple[Array, Array]:
    """The coefficients, with zeros for a sample that has none, and which samples do have them."""
    coefficients = model.coefficients(samples)
    with np.errstate(all="ignore"):
        finite = np.isfinite(coefficients.sum(axis=1))
    coefficients[~finite] = 0
    return coefficients, finite


def _gaps(
    model: TightBinding, samples: Samples, settings: TopologySettings, tolerances: tuple[float, ...]
) -> Array:
    coefficients, finite = _finite_coefficients(model, samples)
    gaps = band_gaps(_family(model, settings), coefficients, chosen_bands(model, settings), tolerances)
    return np.where(finite[:, None] & np.isfinite(gaps), gaps, np.nan)


def _label_one_by_one(model: Model, samples: Samples, settings: TopologySettings) -> Columns:
    found = []
    for index in range(sample_count(samples)):
        try:
            found.append(
                topology(model.at(samples, index), settings.occupied, band=settings.band, gaps=settings.gaps)
            )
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
