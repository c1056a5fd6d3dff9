"""The `ed` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from chernforge.cli.common import (
    Device,
    DeviceOption,
    JsonOption,
    PlaneOption,
    SetOption,
    ThreadsOption,
    assigned,
    emit,
)
from chernforge.cli.ed_input import open_source
from chernforge.cli.ed_output import rows, summary
from chernforge.cli.job_options import (
    BandsOption,
    BosonsOption,
    CapOption,
    FlatOption,
    InteractionOption,
    MemoryOption,
    PartnerOption,
    PolarisationOption,
    inline_table,
    memory_bytes,
)

MODEL = "A catalogue name, a model or Wannier90 file, a form-factor file (.nc), or a file for --tensor."
MEASURE = "spectral_flow, occupation, structure_factor, pair_correlation, quasiholes, charge_gap or all."
HARTREE_FOCK = """Use Hartree-Fock bands: '' for the defaults, or as in 'subtraction="average", above=2'."""


def ed(
    model: Annotated[str, Argument(metavar="MODEL", help=MODEL)],
    particles: Annotated[int, Option(help="How many particles the band holds.")],
    cluster: Annotated[str | None, Option(help="Two sizes (4x6), or a supercell's rows (4,1,-1,5).")] = None,
    levels: Annotated[int, Option(help="How many levels to list in each sector.")] = 3,
    flat: FlatOption = False,
    sector: Annotated[list[str] | None, Option(help="Only this total momentum (0,1/3); repeatable.")] = None,
    hall: Annotated[bool, Option("--hall", help="Add the many-body Chern number per ground state.")] = False,
    band: BandsOption = None,
    cap: CapOption = None,
    bosons: BosonsOption = False,
    partner: PartnerOption = None,
    polarisation: PolarisationOption = None,
    twist: Annotated[str | None, Option(metavar="0,1/2", help="Boundary phases, in turns.")] = None,
    interaction: InteractionOption = None,
    normal_order: Annotated[bool, Option(help="Whether the interaction is normal-ordered.")] = True,
    hartree_fock: Annotated[str | None, Option(metavar="TABLE", help=HARTREE_FOCK)] = None,
    plane: PlaneOption = None,
    kept: Annotated[int | None, Option(help="Particles kept in the entanglement spectrum.")] = None,
    degeneracy: Annotated[int | None, Option(help="Ground states for --hall and --measure.")] = None,
    measure: Annotated[list[str] | None, Option(metavar="NAME", help=f"{MEASURE} Repeatable.")] = None,
    overlap: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Overlap with the ground states at these values.")
    ] = None,
    also: Annotated[list[str] | None, Option(metavar="CLUSTER", help="Judge this cluster too.")] = None,
    sample: Annotated[int | None, Option(help="Which sample of a form-factor file.")] = None,
    tensor: Annotated[bool, Option("--tensor", help="MODEL is a DiagHam interaction file.")] = False,
    dispersion: Annotated[Path | None, Option(metavar="FILE", help="`kx ky E` for --tensor.")] = None,
    chern: Annotated[
        int | None, Option(help="The Chern number of a band that comes without a model.")
    ] = None,
    diagham: Annotated[str | None, Option(metavar="PREFIX", help="Write DiagHam's files.")] = None,
    assignments: SetOption = None,
    threads: ThreadsOption = None,
    memory: MemoryOption = None,
    device: DeviceOption = Device.cpu,
    checkpoint: Annotated[Path | None, Option(metavar="DIR", help="Save and resume long runs here.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Diagonalize particles in a band, and judge their phase."""
    from chernforge.label.diagonalization import diagonalize
    from chernforge.label.exchange import diagham_paths, write_diagham
    from chernforge.label.gather import EvidenceSettings, check_evidence, gather
    from chernforge.label.manybody_settings import ManyBodySettings, space_of

    source, shape = open_source(model, assignments, cluster, sample, tensor, dispersion, chern)
    keys = {"cluster": shape, "particles": particles, "levels": levels, "flat": flat, "hall": hall}
    keys |= {"band": band[0] if band and len(band) == 1 else band, "cap": cap, "bosons": bosons}
    keys |= {"partner": partner, "polarisation": polarisation, "twist": twist, "plane": plane}
    keys |= {"kept": kept, "degeneracy": degeneracy, "normal_order": normal_order}
    keys |= {"interaction": inline_table("--interaction", interaction)}
    keys |= {"hartree_fock": inline_table("--hartree-fock", hartree_fock)}
    settings = ManyBodySettings.parse(keys)
    wanted = EvidenceSettings.parse(
        {"measure": measure or (), "overlap": assigned("--overlap", overlap) or None, "clusters": also or ()}
    )
    check_evidence(source, settings, wanted, all_sectors=not sector)
    if diagham is not None:
        diagham_paths(diagham, space_of(source, settings))
    result = diagonalize(
        source,
        sectors=sector or (),
        threads=threads,
        memory=memory_bytes(memory),
        device=device.value,
        checkpoint=checkpoint,
        **keys,
    )
    if diagham is not None:
        write_diagham(result, diagham)
    found = gather(result, wanted)
    emit(summary(result, not sector) | found, as_json, rows(result, not sector, found))
