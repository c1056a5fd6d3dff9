"""What is known about a group of bands."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["certified", "converged", "gapless", "undetermined"]
STATUSES: tuple[Status, ...] = ("certified", "converged", "gapless", "undetermined")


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
