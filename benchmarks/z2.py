"""Z2 of a small and of a large model, against Z2Pack."""

import logging
from dataclasses import replace

from harness import Peers, Row, timed

from chernforge.formats.open import model as open_model
from chernforge.label.topology import z2
from chernforge.models.tight_binding import TightBinding


def z2pack_z2(model: TightBinding, occupied: int, across: int) -> int:
    """Z2Pack at its defaults, with chernforge's own H(k), on loops that step `across` momentum 0 or 1."""
    import z2pack

    logging.getLogger("z2pack").setLevel(logging.ERROR)
    size = model.lattice.dimension
    system = z2pack.hm.System(model.hamiltonian, dim=size, bands=occupied, hermitian_tol=None)
    result = z2pack.surface.run(
        system=system, surface=lambda s, t: [*(t, s / 2)[:: 2 * across - 1], 0][:size]
    )
    return z2pack.invariant.z2(result, check_kramers_pairs=False)


def against_z2pack(job: str, model: TightBinding, occupied: int, target: float | None) -> Row:
    assert z2(model, occupied).z2 == z2pack_z2(model, occupied, 0) == 1
    # A copy has none of the tables that are kept for a model.
    ours = timed(lambda: z2(replace(model), occupied))
    theirs = min(timed(lambda across=across: z2pack_z2(model, occupied, across)) for across in (0, 1))
    return Row(job, ours, "Z2Pack, along its faster axis", theirs, target)


def rows(peers: Peers) -> list[Row]:
    if not peers.has("z2pack"):
        return []
    table = [against_z2pack("certified Z2: Kane-Mele", open_model("kane_mele"), 2, None)]
    if peers.wannier90 is not None:
        table.append(
            against_z2pack("certified Z2: 1T'-MoS2, 48 orbitals", open_model(peers.wannier90), 28, 2)
        )
    return table
