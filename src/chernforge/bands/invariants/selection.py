"""Which bands of a tight-binding model, on which plane, an invariant is asked of."""

from functools import lru_cache

from chernforge.errors import InputError
from chernforge.models.model import Model
from chernforge.models.plane import plane
from chernforge.models.tight_binding import TightBinding, require_tight_binding


@lru_cache(maxsize=8)
def on_plane(model: Model, where: str | None) -> TightBinding:
    """The two-dimensional model, kept so that the chunks of a study share its tables."""
    return plane(require_tight_binding(model), where)


def chosen_bands(model: TightBinding, occupied: int | None, band: int | None) -> range:
    """The lowest `occupied` bands or one `band`; by default the lower half."""
    size = len(model.orbitals)
    if occupied is not None and band is not None:
        raise InputError("give either occupied or band, not both")
    if band is not None:
        model.require_band(band)
        return range(band, band + 1)
    if occupied is not None and not 1 <= occupied <= size:
        raise InputError(f"occupied is {occupied}, but must be from 1 to {size}, the model's number of bands")
    return range(occupied or max(size // 2, 1))


def axis_of(along: int) -> int:
    """The index of lattice vector number `along`."""
    if along not in (1, 2):
        raise InputError(f"along is 1 or 2, the number of a lattice vector in the plane; got {along!r}")
    return along - 1
