"""Jobs to and from DiagHam's files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.files import Files
from chernforge.formats import diagham
from chernforge.label.diagonalization import Diagonalization
from chernforge.lattice.cluster import Cluster
from chernforge.manybody.cycles import cyclic_grid
from chernforge.manybody.diagnostics.pictures import physical
from chernforge.manybody.hamiltonian import pair_blocks, scattering
from chernforge.manybody.space import Space
from chernforge.manybody.tensor import BareTensor, tensor_band

PARTS = ("interaction", "dispersion", "spectrum")


def read_diagham(
    interaction: Path | str,
    cluster: Cluster | str | Sequence[Any],
    dispersion: Path | str | None = None,
    **keys: Any,
) -> BareTensor:
    """The band of an interaction file and perhaps one of energies; `keys` are those of `tensor_band`."""
    cluster = Cluster.of(cluster)
    grid = momentum_grid(cluster)
    momenta, values = diagham.read_interaction(interaction, grid.shape)
    tensor, energies = np.zeros((cluster.sites,) * 3, dtype=complex), np.zeros(cluster.sites)
    np.add.at(tensor, tuple(grid[momenta[:, :3, 0], momenta[:, :3, 1]].T), values)
    if dispersion is not None:
        energies[grid] = diagham.read_dispersion(dispersion, grid.shape)
    return tensor_band(cluster, tensor, energies, **keys)


def diagham_paths(prefix: Path | str, space: Space) -> list[Path]:
    """Where `write_diagham` writes. Refuses a job that the format cannot hold, and files that exist."""
    if space.flavours > 1:
        raise InputError("DiagHam's interaction file holds one band, without spin or valley")
    paths = [Path(f"{prefix}_{part}.dat").expanduser() for part in PARTS]
    for path in paths:
        if path.exists():
            raise InputError(f"{path} exists; remove it or choose another prefix")
    if not paths[0].parent.is_dir():
        raise InputError(f"there is no folder {paths[0].parent}")
    return paths


def write_diagham(result: Diagonalization, prefix: Path | str) -> list[Path]:
    """Write PREFIX_interaction.dat, PREFIX_dispersion.dat and PREFIX_spectrum.dat."""
    space, cluster = physical(result.spectrum.hamiltonian.space), result.cluster
    paths, grid = diagham_paths(prefix, space), momentum_grid(cluster)
    labels = np.column_stack(np.unravel_index(np.argsort(grid.ravel()), grid.shape))
    steps = [cluster.momenta[np.roll(grid, -1, axis)[0, 0]].round(12).tolist() for axis in range(2)]
    notes = [f"{grid.shape[0]}x{grid.shape[1]} momenta: k = kx {steps[0]} + ky {steps[1]} in reduced units"]
    orbitals, values = _terms(space, pair_blocks(space, scattering(result.band)))
    sectors = [cluster.index(sector.momentum) for sector in result.sectors for _ in sector.energies]
    texts = (
        diagham.interaction_text(labels[orbitals], values, notes),
        diagham.energies_text(labels, result.band.energies[:, 0], notes),
        diagham.energies_text(labels[sectors], np.concatenate([s.energies for s in result.sectors]), notes),
    )
    for path, text in zip(paths, texts, strict=True):
        Files(path.parent).write_text(path.name, text)
    return paths


def momentum_grid(cluster: Cluster) -> Array:
    """grid[kx, ky] numbers the cluster's momenta; a tilted cluster becomes a product of two cycles."""
    (a, b), (c, d) = cluster.rows
    return np.arange(cluster.sites).reshape(abs(a), abs(d)) if b == c == 0 else cyclic_grid(cluster)


def _terms(space: Space, blocks: Array) -> tuple[Array, Array]:
    """The orbitals (terms, 4) and the coefficients of c+ c+ c c, each pair of pairs once."""
    pairs = space.pairs
    block, out, into = np.nonzero(pairs.used[:, :, None] & pairs.used[:, None])
    a, b, c, d = (members[block, pair] for pair in (out, into) for members in pairs[:2])
    return np.column_stack([a, b, d, c]), blocks[block, out, into] / np.sqrt((1 + (a == b)) * (1 + (c == d)))
