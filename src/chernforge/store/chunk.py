"""One netCDF-4 file of results, with the dimension `sample`.

The files are made with h5py, ten times faster than through a netCDF library, and in memory, since HDF5
does not recover from a full disk.
"""

import io
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from chernforge.arrays import Array, Coded, Columns
from chernforge.errors import InputError

# The name under which netCDF libraries recognise complex numbers.
_COMPLEX = "_PFNC_DOUBLE_COMPLEX_TYPE"


def encode(numbers: Array, columns: Columns, attributes: Mapping[str, str | int]) -> memoryview:
    """The file that holds `columns` for the samples `numbers`."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", track_order=True) as file:
        file.attrs.update(attributes)
        file[_COMPLEX] = np.dtype(complex)
        scale = file.create_dataset("sample", data=numbers)
        scale.make_scale("sample")
        for name, column in columns.items():
            values = np.asarray(column.codes if isinstance(column, Coded) else column)
            values = values.view(np.int8) if values.dtype == bool else values
            kind = file[_COMPLEX] if values.dtype == complex else None
            variable = file.create_dataset(name, data=values, dtype=kind)
            for axis, size in enumerate(values.shape):
                variable.dims[axis].attach_scale(_scale(file, axis_name(name, axis), size) if axis else scale)
            if isinstance(column, Coded):
                variable.attrs["names"] = list(column.names)
    return buffer.getbuffer()


def axis_name(column: str, axis: int) -> str:
    """The dimension of a column with several numbers a sample."""
    return f"{column}_axis{axis}" if axis else "sample"


def read(path: Path, names: Iterable[str] | None = None, rows: slice = slice(None)) -> Columns:
    """Those of `names` (by default all columns) that the file holds; "sample" gives the sample numbers."""
    with _opened(path) as file:
        if names is None:
            names = [name for name in file if name != _COMPLEX and not file[name].is_scale]
        return {name: _column(file[name], rows) for name in names if name in file}


def _scale(file: h5py.File, name: str, size: int) -> h5py.Dataset:
    scale = file.create_dataset(name, data=np.arange(size))
    scale.make_scale(name)
    return scale


def _column(variable: h5py.Dataset, rows: slice) -> Array | Coded:
    values = variable[rows]
    return Coded(values, tuple(variable.attrs["names"])) if "names" in variable.attrs else values


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r") as file:
            yield file
    except OSError as error:
        raise InputError(
            f"{path} cannot be read ({error}); if it is damaged, delete it and run the study again"
        ) from None
