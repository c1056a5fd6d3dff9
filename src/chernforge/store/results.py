"""Reading the folder of a study."""

import hashlib
import json
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from chernforge.arrays import Array, Coded, Columns
from chernforge.errors import InputError, unknown_name
from chernforge.files import Files
from chernforge.store import chunk
from chernforge.store.columns import Assembly, absent_value, take

if TYPE_CHECKING:
    from chernforge.models.model import Model
    from chernforge.sampling.plan import Plan

FORMAT_VERSION = 1
MANIFEST, SUMMARY, REPORT = "study.json", "summary.json", "report.html"
REPRESENTATIVE = "representative.json"
SAMPLES, MANYBODY = "samples", "manybody"
"""The two layers of chunks: every sample with its single-particle labels, and the diagonalized ones."""
PARAMETER = "param_"
SELECTED = "selected"
WINDOW = 1 << 17


class Part(NamedTuple):
    """A chunk file, which holds all of its layer's samples numbered from `start` to before `stop`."""

    start: int
    stop: int
    path: Path


class Chunk(NamedTuple):
    """Some samples: their numbers, their varied parameters, and their results."""

    numbers: Array
    samples: dict[str, Array]
    columns: Columns


class Results:
    """A stored study, as it is when this object first looks.

    Parameters keep their own names here, apart from the results. Columns of strings come as `Coded`, whose
    `names` may differ from one read to the next; `store.columns.decoded` gives the strings.
    """

    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).expanduser().absolute()
        self.manifest = read_manifest(self.folder)

    @property
    def study(self) -> dict[str, Any]:
        """The resolved tables of the study, without the model and without keys left at their defaults."""
        return self.manifest["study"]

    @property
    def count(self) -> int:
        return self.manifest["count"]

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the varied parameters."""
        return tuple(self.manifest["parameters"])

    @cached_property
    def model(self) -> "Model":
        """The model at the study's reference point."""
        from chernforge.formats.model_file import model_from_document

        return model_from_document(self.manifest["model"])

    @cached_property
    def plan(self) -> "Plan":
        from chernforge.sampling.plan import Plan

        return Plan.of(self.model, self.study["sample"])

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        if not (self.folder / SUMMARY).exists():
            raise InputError(f"{self.folder}: the study is not finished; run it again to resume")
        return Files(self.folder).read_json(SUMMARY)

    @property
    def representative(self) -> dict[str, Any] | None:
        """The sample that the report shows: its number, parameters, results and perhaps its spectra."""
        files = Files(self.folder)
        return files.read_json(REPRESENTATIVE) if REPRESENTATIVE in files else None

    def files(self, stage: str) -> Files:
        """The files of `stage`, which are kept apart for each choice of its settings."""
        return Files(self.folder / f"{stage}-{fingerprint(self.study[stage])[:8]}")

    def common_files(self, stage: str) -> Files:
        """The files of `stage` that depend on the samples alone, and so outlive a change of its settings."""
        return Files(self.folder / f"{stage}-common")

    @cached_property
    def parts(self) -> dict[str, list[Part]]:
        # In this order, a run that is writing cannot show diagonalized samples without their parameters.
        manybody = list_parts(self.folder / MANYBODY)
        return {SAMPLES: list_parts(self.folder / SAMPLES), MANYBODY: manybody}

    @property
    def columns(self) -> tuple[str, ...]:
        """The names of the stored results."""
        return tuple(name for name in self.kinds if not name.startswith(PARAMETER) and name != SELECTED)

    def read(
        self,
        columns: Sequence[str] | None = None,
        parameters: Sequence[str] | None = None,
        numbers: range | Array | None = None,
    ) -> Chunk:
        """The named results and parameters (by default all) of the samples with the ascending `numbers`."""
        numbers = range(self.count) if numbers is None else numbers
        columns = self.columns if columns is None else columns
        parameters = self.parameters if parameters is None else parameters
        stored: dict[str, Any] = self.read_stored([*columns, *(PARAMETER + n for n in parameters)], numbers)
        samples = {name: stored.pop(PARAMETER + name) for name in parameters}
        return Chunk(as_array(numbers), samples, stored)

    def chunks(
        self,
        columns: Sequence[str] | None = None,
        parameters: Sequence[str] | None = None,
        size: int = WINDOW,
    ) -> Iterator[Chunk]:
        """All samples in order, `size` at a time, however the files were cut."""
        for start in range(0, self.count, size):
            yield self.read(columns, parameters, range(start, min(start + size, self.count)))

    def selected(self) -> range | Array:
        """The numbers of the stored samples that go on to diagonalization."""
        if "manybody" not in self.study:
            return range(0)
        if SELECTED not in self.kinds:
            return range(self.count)
        flags = ((part, chunk.read(part.path, [SELECTED])[SELECTED]) for part in self.parts[SAMPLES])
        return np.concatenate([part.start + np.flatnonzero(np.asarray(flag)) for part, flag in flags])

    def missing(self, layer: str) -> list[range | Array]:
        """The numbers that `layer` still lacks, in stretches between its files."""
        wanted = range(self.count) if layer == SAMPLES else self.selected()
        edges = [0, *(edge for part in self.parts[layer] for edge in part[:2]), self.count]
        cuts = [bisect_left(wanted, edge) for edge in edges]
        return [wanted[start:stop] for start, stop in zip(cuts[::2], cuts[1::2], strict=True) if start < stop]

    def finished(self) -> range | Array:
        """The numbers of the samples that have all their results."""
        if not (missing := [*self.missing(SAMPLES), *self.missing(MANYBODY)]):
            return range(self.count)
        done = np.ones(self.count, dtype=bool)
        for numbers in missing:
            done[slice(numbers.start, numbers.stop) if isinstance(numbers, range) else numbers] = False
        return np.flatnonzero(done)

    def read_stored(self, names: Sequence[str], numbers: range | Array) -> Columns:
        """Variables by the names that they have in the files."""
        for name in set(names) - self.kinds.keys():
            raise unknown_name("variable", name, self.kinds)
        filled = {name: Assembly(self.kinds[name][1], len(numbers), absent_value(name)) for name in names}
        for layer in (SAMPLES, MANYBODY):
            wanted = [name for name in names if self.kinds[name][0] == layer]
            for part in self._overlapping(layer, numbers) if wanted else ():
                rows, columns = (_read_dense if layer == SAMPLES else _read_sparse)(part, wanted, numbers)
                for name, column in columns.items():
                    filled[name].put(rows, column)
        return {name: assembly.column() for name, assembly in filled.items()}

    @cached_property
    def kinds(self) -> dict[str, tuple[str, Array | Coded]]:
        """For each stored variable, its layer and an empty column of its type."""
        kinds: dict[str, tuple[str, Array | Coded]] = {}
        for layer, parts in self.parts.items():
            # A batch in which every diagonalization failed has fewer columns than the others.
            for part in parts[:1] if layer == SAMPLES else _largest(parts):
                for name, empty in chunk.read(part.path, rows=slice(0)).items():
                    kinds.setdefault(name, (layer, empty))
        if "manybody" in self.study and self.count:
            kinds.setdefault("phase", (MANYBODY, Coded(np.empty(0, np.int8), ())))
            for name in ("gap", "splitting"):
                kinds.setdefault(name, (MANYBODY, np.empty(0)))
        return kinds

    def _overlapping(self, layer: str, numbers: range | Array) -> list[Part]:
        parts = self.parts[layer]
        if not len(numbers):
            return []
        first = bisect_right(parts, numbers[0], key=lambda part: part.stop)
        nearby = parts[first : bisect_right(parts, numbers[-1], key=lambda part: part.start)]
        return [part for part in nearby if bisect_left(numbers, part.start) < bisect_left(numbers, part.stop)]


Source = Results | Path | str
"""A stored study, or its folder."""


def opened(source: Source) -> Results:
    return source if isinstance(source, Results) else Results(source)


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = Files(folder).read_json(MANIFEST)
        version = manifest["chernforge_format"]
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, KeyError, TypeError):
        raise InputError(f"{folder} holds no study: it has no {MANIFEST} written by chernforge") from None
    if version != FORMAT_VERSION:
        raise InputError(f"{folder} has format version {version}, which needs a newer chernforge")
    return manifest


def fingerprint(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def part_name(start: int, stop: int) -> str:
    return f"{start:012}-{stop:012}.nc"


def list_parts(directory: Path) -> list[Part]:
    matches = [(re.fullmatch(r"(\d+)-(\d+)\.nc", path.name), path) for path in directory.glob("*.nc")]
    return sorted(Part(int(match[1]), int(match[2]), path) for match, path in matches if match)


def _largest(parts: list[Part]) -> list[Part]:
    return [max(parts, key=lambda part: part.path.stat().st_size)] if parts else []


def as_array(numbers: range | Array) -> Array:
    return np.arange(numbers.start, numbers.stop, numbers.step) if isinstance(numbers, range) else numbers


def _read_dense(part: Part, names: list[str], numbers: range | Array) -> tuple[slice, Columns]:
    rows = slice(bisect_left(numbers, part.start), bisect_left(numbers, part.stop))
    inside = numbers[rows]
    columns = chunk.read(part.path, names, slice(inside[0] - part.start, inside[-1] + 1 - part.start))
    picks = slice(None, None, inside.step) if isinstance(inside, range) else inside - inside[0]
    return rows, {name: take(column, picks) for name, column in columns.items()}


def _read_sparse(part: Part, names: list[str], numbers: range | Array) -> tuple[Array, Columns]:
    columns = chunk.read(part.path, ["sample", *names])
    held = np.asarray(columns.pop("sample"))
    first, last = (
        np.array([side(numbers, number) for number in held]) for side in (bisect_left, bisect_right)
    )
    return first[first < last], {name: take(column, first < last) for name, column in columns.items()}
