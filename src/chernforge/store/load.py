"""A stored study as an xarray data set."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from chernforge.arrays import Array
from chernforge.errors import unknown_name
from chernforge.store.chunk import axis_name
from chernforge.store.columns import decoded
from chernforge.store.folder import provenance
from chernforge.store.results import PARAMETER, Results

RESULT_NAMES = frozenset(
    {"sample", "chern", "z2", "status", "reason", "direct_gap", "indirect_gap", "bandwidth"}
    | {"phase", "gap", "splitting", "entanglement_gap"}
)
"""Names that no parameter takes in any study, whether or not it has that result."""
READ_AT_ONCE_BYTES = 4_000_000


def load(folder: Path | str, variables: Sequence[str] | str | None = None) -> xarray.Dataset:
    """The samples and results in `folder`, along the dimension `sample`.

    The variables of a large study are read from the folder when first used. `variables` picks some and reads
    them now. Of an unfinished study come the finished samples, and the attribute `complete` is 0.
    """
    data = xarray.open_dataset(Results(folder).folder, engine=_Backend)
    if variables is None:
        return data.load() if data.nbytes <= READ_AT_ONCE_BYTES else data
    names = [variables] if isinstance(variables, str) else list(variables)
    for name in set(names) - set(data.data_vars):
        raise unknown_name("variable", name, map(str, data.data_vars))
    return data[names].load()


class _Backend(BackendEntrypoint):
    def open_dataset(self, folder: Path, *, drop_variables: Any = None) -> xarray.Dataset:
        import pandas

        results = Results(folder)
        numbers = results.finished()
        units = results.manifest["model"].get("units", {})
        stored = [PARAMETER + name for name in results.parameters]
        taken = RESULT_NAMES.union(results.columns, stored)
        names = {
            full if name in taken else name: full
            for name, full in zip(results.parameters, stored, strict=True)
            if full in results.kinds
        }
        variables = {}
        for name, full in (names | {name: name for name in results.columns}).items():
            array = _Variable(results, full, numbers)
            unit = units.get(full.removeprefix(PARAMETER) if name in names else _unit_key(name))
            dimensions = [axis_name(name, axis) for axis in range(len(array.shape))]
            variables[name] = (
                dimensions,
                indexing.LazilyIndexedArray(array),
                {"units": unit} if unit else {},
            )
        attributes = {**provenance(results.manifest), "complete": int(len(numbers) == results.count)}
        return xarray.Dataset(variables, {"sample": pandas.Index(numbers)}, attributes)


def _unit_key(result: str) -> str | None:
    is_energy = result.endswith(("gap", "energy", "splitting", "bandwidth")) and result != "entanglement_gap"
    return "energy" if is_energy else None


class _Variable(BackendArray):
    def __init__(self, results: Results, name: str, numbers: range | Array) -> None:
        self.results, self.name, self.numbers = results, name, numbers
        empty = decoded(results.kinds[name][1])
        self.dtype, self.shape = empty.dtype, (len(numbers), *empty.shape[1:])

    def __getitem__(self, key: Any) -> Array:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.BASIC, self._read)

    def _read(self, key: tuple[Any, ...]) -> Array:
        rows, *others = key
        numbers = self.numbers[rows] if isinstance(rows, slice) else np.array([self.numbers[rows]])
        values = decoded(self.results.read_stored([self.name], numbers)[self.name])
        return values[slice(None) if isinstance(rows, slice) else 0, *others, ...]
