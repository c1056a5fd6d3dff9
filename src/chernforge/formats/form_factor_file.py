"""A netCDF-4 file of form factors on one cluster. docs/learning.md describes the layout."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import Array, adjoint
from chernforge.errors import InputError, located
from chernforge.files import Files
from chernforge.lattice.cluster import Cluster
from chernforge.lattice.lattice import Lattice

FORMAT_VERSION = 1
DIMENSIONS = {
    "form_factors": ("sample", "transfer", "channel", "site", "part"),
    "interaction": ("sample", "transfer", "channel", "other_channel", "part"),
    "energies": ("sample", "site"),
    "transfers": ("transfer", "axis"),
    "momenta": ("site", "axis"),
    "cluster": ("vector", "axis"),
    "lattice": ("vector", "axis"),
    "twist": ("vector",),
    "positions": ("channel", "axis"),
}
OPTIONAL = ("energies", "twist", "positions")


@dataclass(frozen=True, eq=False)
class Layout:
    """What the entries of a form factor [q, c, k] mean: k numbers `cluster.momenta`, and c is a channel."""

    cluster: Cluster
    lattice: Lattice
    transfers: Array
    """(transfers, 2): the reduced momenta q, in any zone."""
    positions: Array | None = None
    """(channels, 2): the reduced position of each channel's orbital, in a lattice model."""

    def __post_init__(self) -> None:
        if np.ndim(self.transfers) != 2 or np.shape(self.transfers)[1] != 2:
            raise InputError(f"transfers must have the shape (transfers, 2), got {np.shape(self.transfers)}")
        if not (held := self.cluster.holds(self.transfers, 1e-4)).all():
            stray = self.transfers[~held][0].tolist()
            raise InputError(f"the transfer {stray} is no reduced momentum of the cluster {self.cluster}")
        if len(np.unique(self._keys(self.transfers))) < len(self.transfers):
            raise InputError("a transfer is listed twice")
        if self.find(np.zeros(2)) < 0:
            raise InputError("the transfers lack q = 0; list it, with an interaction of 0 to leave it out")

    @cached_property
    def destinations(self) -> Array:
        """destinations[q, k] numbers the momentum k + q."""
        return self.cluster.add[self.cluster.index(self.transfers)]

    def find(self, q: Array) -> Array:
        """The numbers of the transfers q (..., 2), and -1 for those that the layout lacks."""
        keys, wanted = self._keys(self.transfers), self._keys(q)
        order = np.argsort(keys)
        found = order[np.searchsorted(keys, wanted, sorter=order) % len(keys)]
        return np.where(keys[found] == wanted, found, -1)

    def matches(self, other: "Layout") -> bool:
        keys = self._keys(self.transfers), other._keys(other.transfers)
        return self.cluster == other.cluster and np.array_equal(*keys)

    def _keys(self, q: Array) -> Array:
        return np.rint(q * self.cluster.sites).astype(np.int64) @ [1 << 32, 1]


@dataclass(frozen=True, eq=False)
class FormFactors:
    """Samples in memory, with what diagonalizing them takes. The conventions are those of `ProjectedBand`."""

    layout: Layout
    form_factors: Array
    """(samples, transfers, channels, sites)"""
    interaction: Array
    """(samples, transfers, channels, channels): V(q) over the cluster's area."""
    energies: Array
    """(samples, sites)"""

    @classmethod
    def of(
        cls, layout: Layout, form_factors: ArrayLike, interaction: ArrayLike, energies: ArrayLike = 0.0
    ) -> "FormFactors":
        """Check users' arrays. One channel needs no axis, nor does what all samples share."""
        values, strengths = np.asarray(form_factors), np.asarray(interaction)
        if values.ndim == 3:
            values, strengths = values[:, :, None], strengths[..., None, None]
        transfers, sites = len(layout.transfers), layout.cluster.sites
        if values.ndim != 4 or values.shape[1::2] != (transfers, sites) or not values.size:
            raise InputError(
                f"form_factors must have the shape (samples, {transfers} transfers, [channels,] {sites}"
                f" sites), got {np.shape(form_factors)}"
            )
        strengths = _finite("interaction", strengths, (*values.shape[:3], values.shape[2]))
        if np.abs(strengths - adjoint(strengths)).max() > 1e-6 * np.abs(strengths).max():
            raise InputError("interaction must be real, or with several channels Hermitian in them")
        values = _finite("form_factors", values.astype(np.result_type(values, np.complex64), copy=False))
        return cls(layout, values, strengths, _finite("energies", energies, (len(values), sites)))

    def __len__(self) -> int:
        return len(self.form_factors)

    def __getitem__(self, rows: slice | Array) -> "FormFactors":
        return FormFactors(self.layout, self.form_factors[rows], self.interaction[rows], self.energies[rows])

    def read(self, rows: slice | Array, transfers: slice) -> Array:
        return self.form_factors[rows, transfers]

    def save(self, path: Path | str) -> None:
        """Write the netCDF file, in the precision of the arrays."""
        import xarray as xr

        layout = self.layout
        arrays = {
            "form_factors": _split(self.form_factors),
            "interaction": _split(self.interaction),
            "energies": self.energies,
            "transfers": layout.transfers,
            "momenta": layout.cluster.momenta,
            "cluster": np.array(layout.cluster.rows),
            "lattice": layout.lattice.vectors,
            "twist": np.array(layout.cluster.twist),
            "positions": layout.positions,
        }
        variables = {name: (DIMENSIONS[name], array) for name, array in arrays.items() if array is not None}
        # HDF5 does not recover from a full disk, so the file is made in memory.
        buffer = io.BytesIO()
        xr.Dataset(variables, attrs={"form_factor_format": FORMAT_VERSION}).to_netcdf(
            buffer, engine="h5netcdf"
        )
        Files(Path(path).parent).write_bytes(Path(path).name, buffer.getbuffer())


class FormFactorFile:
    """A file of form factors, which is read only where it is indexed."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        with self._opened() as file:
            if file.attrs.get("form_factor_format", FORMAT_VERSION) != FORMAT_VERSION:
                raise InputError("its format needs a newer chernforge")
            _check_variables(file)
            self.layout, self._count = _read_layout(file), file.sizes["sample"]

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, rows: slice | Array) -> FormFactors:
        with self._opened() as file:
            some = file.isel(sample=rows)
            energies = _values(some, "energies") if "energies" in file else 0.0
            return FormFactors.of(
                self.layout, _values(some, "form_factors"), _values(some, "interaction"), energies
            )

    def read(self, rows: slice | Array, transfers: slice) -> Array:
        """Some transfers of some samples' form factors."""
        with self._opened() as file:
            return _finite(
                "form_factors", _values(file.isel(sample=rows, transfer=transfers), "form_factors")
            )

    @contextmanager
    def _opened(self) -> Iterator[Any]:
        import xarray as xr

        with located(self.path):
            if not self.path.is_file():
                raise InputError("there is no such file")
            try:
                file = xr.open_dataset(self.path, engine="h5netcdf", cache=False, decode_times=False)
            except (OSError, ValueError) as error:
                raise InputError(f"cannot be read as netCDF-4: {error}") from None
            with file:
                yield file


def _check_variables(file: Any) -> None:
    for name, dimensions in DIMENSIONS.items():
        if name not in file and name not in OPTIONAL:
            raise InputError(f"the variable {name!r}, with the dimensions {dimensions}, is missing")
        if name in file and set(file[name].dims) != set(dimensions):
            raise InputError(f"the variable {name!r} has the dimensions {file[name].dims}, not {dimensions}")
        if name in file and file[name].dtype.kind not in "fiu":
            raise InputError(f"the variable {name!r} holds no numbers, or no real ones")
    for name in ("part", "axis", "vector"):
        if file.sizes[name] != 2:
            raise InputError(f"the dimension {name!r} has the size {file.sizes[name]}, not 2")


def _read_layout(file: Any) -> Layout:
    twist = tuple(_finite("twist", _values(file, "twist")).tolist()) if "twist" in file else (0.0, 0.0)
    cluster = Cluster(Cluster.of(_values(file, "cluster").tolist()).rows, twist)
    momenta = _values(file, "momenta")
    if not cluster.holds(momenta, 1e-4).all() or cluster.index(momenta).tolist() != [*range(cluster.sites)]:
        raise InputError(
            f"momenta must be the {cluster.sites} reduced momenta of the cluster {cluster}, in ascending"
            " order of their first and then their second component in [0, 1)"
        )
    positions = _finite("positions", _values(file, "positions")) if "positions" in file else None
    return Layout(cluster, Lattice(_values(file, "lattice")), _values(file, "transfers"), positions)


def _values(file: Any, name: str) -> Array:
    values = file[name].load().transpose(*DIMENSIONS[name]).values
    return values[..., 0] + 1j * values[..., 1] if "part" in DIMENSIONS[name] else values


def _split(values: Array) -> Array:
    return np.stack([values.real, values.imag], axis=-1)


def _finite(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> Array:
    if not np.isfinite(values).all():
        raise InputError(f"{name} holds NaN or infinity")
    try:
        return np.broadcast_to(values, shape or np.shape(values))
    except ValueError:
        raise InputError(f"{name} has the shape {np.shape(values)}, which does not fit {shape}") from None
