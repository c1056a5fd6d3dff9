"""The Hall number against the full spectrum, and bosons and two bands against the CSR baseline."""

from functools import partial

import numpy as np
from baseline_ed import baseline_levels
from diagonalization import BASELINE, CHECKERBOARD
from harness import Peers, Row, timed

import chernforge
from chernforge.manybody import workspace

LEVELS = 4
SECTORS = {
    "7 bosons on 3x6": ("3x6", 7, {"bosons": True}),
    "6 fermions in two bands on 3x5": ("3x5", 6, {"band": [0, 1]}),
}


def sector_row(name: str, cluster: str, particles: int, keys: dict) -> Row:
    def ours() -> chernforge.Diagonalization:
        workspace.shared_tables.cache_clear()
        return chernforge.diagonalize(
            CHECKERBOARD, cluster, particles, levels=LEVELS, sectors=["0,0"], threads=1, **keys
        )

    result = ours()
    theirs = partial(baseline_levels, result.spectrum.hamiltonian, 0, LEVELS)
    np.testing.assert_allclose(theirs(), result.sectors[0].energies, atol=1e-9)
    job = f"one sector of {name}, {LEVELS} levels"
    return Row(job, timed(ours, 2, warm_up=False), BASELINE, timed(theirs, 1, warm_up=False), 3)


def hall_row() -> Row:
    """The time of `ed --hall` includes that of the spectrum."""
    job = partial(chernforge.diagonalize, chernforge.model("qbcp"), flat=True, threads=1)
    job("3x6", 6, hall=True)
    without, with_hall = (
        timed(partial(job, "4x6", 8, hall=hall), 1, warm_up=False) for hall in (False, True)
    )
    return Row("`qbcp` on 4x6 with the Hall number", with_hall, "the full spectrum alone", without, 1 / 3)


def rows(peers: Peers) -> list[Row]:
    return [hall_row(), *(sector_row(name, *job) for name, job in SECTORS.items())]
