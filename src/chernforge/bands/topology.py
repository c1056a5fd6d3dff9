"""What is known about a group of bands."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["certified", "converged", "gapless", "undetermined"]
STATUSES: tuple[Status, ...] = ("certified", "converged", "gapless", "undetermined")

TOUCHING = 1e-9
"""Bands touch where their gap is under this share of the model's summed terms."""
GAP_TOLERANCE = 0.009
"""The relative error to which gaps and bandwidths are refined."""


@dataclass(frozen=True, kw_only=True)
class Topology:
    """The Chern number of a group of bands, which is None unless it is certified or converged.

    The gaps are those to the nearest bands outside the group, and None where there are none or they were
    not computed. `reason` says why there is no integer.
    """

    chern: int | None
    status: Status
    direct_gap: float | None = None
    indirect_gap: float | None = None
    bandwidth: float | None = None
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Z2:
    """The Z2 invariant of the filled bands, which is None unless it is certified.

    `time_reversal_error` is |T H T^-1 - H| over the norm of the hoppings, and `kramers_splitting` the
    largest splitting of a Kramers pair at an invariant momentum. Both vanish if time reversal is exact.
    """

    z2: int | None
    status: Status
    time_reversal_error: float
    kramers_splitting: float
    reason: str = ""
