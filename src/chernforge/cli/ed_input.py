"""What `ed` diagonalizes: a model, a form-factor file or a two-body tensor."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from chernforge.cli.common import open_model
from chernforge.errors import InputError

if TYPE_CHECKING:
    from chernforge.label.evidence import Source


def open_source(
    name: str,
    assignments: Sequence[str] | None,
    cluster: str | None,
    sample: int | None,
    tensor: bool,
    dispersion: Path | None,
    chern: int | None,
) -> tuple["Source", Any]:
    """The model or the bare band that `name` stands for, and the cluster."""
    from chernforge.bands.topology import Topology
    from chernforge.label.exchange import read_diagham

    has_form_factors = not tensor and Path(name).suffix == ".nc"
    for option, given, applies, use in (
        ("--set", assignments or None, not (tensor or has_form_factors), "a model"),
        ("--sample", sample, has_form_factors, "a form-factor file"),
        ("--dispersion", dispersion, tensor, "--tensor"),
        ("--chern", chern, tensor or has_form_factors, "--tensor or a form-factor file"),
    ):
        if given is not None and not applies:
            raise InputError(f"{option} goes only with {use}")
    if has_form_factors:
        from chernforge.learn.form_factors.bands import read_band

        band = read_band(Path(name).expanduser(), sample)
        if chern is not None:
            band = replace(band, topology=Topology(chern=chern, status="converged"))
        return band, cluster or band.cluster
    if cluster is None:
        raise InputError("--cluster is missing: give two sizes (4x6) or two rows of integers (4,1,-1,5)")
    if tensor:
        return read_diagham(Path(name).expanduser(), cluster, dispersion, chern=chern), cluster
    return open_model(name, assignments), cluster
