"""How the search for one sample's invariant can end."""

from enum import IntEnum

from chernforge.bands.topology import Status


class Outcome(IntEnum):
    """Of two outcomes for one sample, the later in this list prevails."""

    PROVED = 0
    OVER_BUDGET = 1
    UNRESOLVED = 2
    FRAGILE = 3
    MAGNETIC = 4
    TOUCHING = 5
    NOT_FINITE = 6


VERDICTS: dict[Outcome, tuple[Status, str]] = {
    Outcome.PROVED: ("certified", ""),
    Outcome.OVER_BUDGET: ("undetermined", "the gap is too small over too much of the zone to be proved open"),
    Outcome.UNRESOLVED: ("undetermined", "the gap is too small to be told from rounding"),
    Outcome.FRAGILE: ("undetermined", "time reversal is broken by more than the gap can bear"),
    Outcome.MAGNETIC: ("undetermined", "time reversal is broken"),
    Outcome.TOUCHING: ("gapless", "the bands touch a neighbour"),
    Outcome.NOT_FINITE: ("undetermined", "a hopping is not finite, or an on-site energy not real"),
}
