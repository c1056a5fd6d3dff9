"""A model from whatever names one."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from chernforge.errors import InputError, located
from chernforge.files import as_file_name
from chernforge.formats.foreign import foreign_model
from chernforge.formats.model_file import read_model
from chernforge.formats.wannier90.read import is_wannier90, read_wannier90
from chernforge.models.catalogue import NAMES, catalogue_model, structure_keys
from chernforge.models.generate import GeneratorTable, generate
from chernforge.models.knobs import STRONGEST, add_electric_field, add_exchange, free_strongest, interpolate
from chernforge.models.model import Model
from chernforge.models.parameters import RealField
from chernforge.models.plane import plane
from chernforge.models.spin_order import SpinOrder
from chernforge.models.ties import tie
from chernforge.models.tight_binding import TightBinding
from chernforge.schema import Table, listed

MOST_FREE_HOPPINGS = 2000

Knob = Literal["electric", "exchange_x", "exchange_y", "exchange_z"]
PathField = Annotated[
    str, BeforeValidator(lambda given: as_file_name(str(given)) if isinstance(given, str | Path) else given)
]


def model(source: Any, /, **values: object) -> Model:
    """The model that `source` gives, with `values` for its parameters.

    `source` is a catalogue name, a model file, a Wannier90 hr or tb file, or a PythTB or TBmodels model.
    The last three have their on-site energies and strongest hoppings as parameters.
    """
    if isinstance(source, Model):
        return source.set(**values)
    if not isinstance(source, str | os.PathLike):
        return free_strongest(foreign_model(source)).set(**values)
    if isinstance(source, str) and (source in NAMES or not (Path(source).suffix or Path(source).is_file())):
        return catalogue_model(source, **values)
    path = _within(Path(), os.fspath(source))
    opened = free_strongest(read_wannier90(path)) if is_wannier90(path) else _read(path)
    return opened.set(**values)


class FreeTable(Table):
    onsite: bool = True
    hoppings: int = Field(default=STRONGEST, ge=0, le=MOST_FREE_HOPPINGS)
    time_reversal: bool = False


class ModelSource(Table):
    """The [model] table of a study. Its keys act in the order in which they stand here."""

    name: str | None = None
    file: PathField | None = None
    lattice: str | list[list[RealField]] | None = None
    orbitals: dict[str, list[RealField]] | None = None
    shells: int | None = None
    spinful: bool | None = None
    symmetry: Annotated[list[str] | None, BeforeValidator(listed)] = None
    spin: SpinOrder | None = None
    towards: PathField | None = None
    knobs: Annotated[list[Knob], BeforeValidator(listed)] = Field(default_factory=list)
    plane: str | None = None
    free: FreeTable | None = None
    parameters: dict[str, Any] = Field(default_factory=dict)
    tie: dict[str, Any] = Field(default_factory=dict)
    set: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(source is not None for source in (self.name, self.file, self.lattice)) != 1:
            raise InputError(
                "give one of `name` (a catalogue model), `file` and `lattice` (a generated model)"
            )
        if self.lattice is None and (stray := self._generator_keys):
            raise InputError(
                f"`{next(iter(stray))}` belongs to a generated model, which starts from `lattice`"
            )
        if self.parameters and not self.tie:
            raise InputError(
                "`parameters` declares new ones for `tie`; change a parameter's value with `set`"
            )
        return self

    def open(self, folder: Path) -> Model:
        """The model; files are looked for relative to `folder`."""
        values = dict(self.set)
        opened: Model
        free = self.free
        if self.name is not None:
            structure = {key: values.pop(key) for key in structure_keys(self.name) & values.keys()}
            opened = catalogue_model(self.name, **structure)
        elif self.file is not None:
            path = _within(folder, self.file)
            opened = _read(path)
            if is_wannier90(path) and not (free or self.knobs or self.towards):
                free = FreeTable()
        else:
            opened = generate(**self._generator_keys)
        if free or self.towards or self.knobs or self.plane or self.tie:
            opened = self._adapted(_as_tight_binding(opened), folder, free)
        with located("set"):
            return opened.set(**values)

    @property
    def _generator_keys(self) -> dict[str, Any]:
        return {
            key: getattr(self, key) for key in GeneratorTable.model_fields if getattr(self, key) is not None
        }

    def _adapted(self, opened: TightBinding, folder: Path, free: FreeTable | None) -> TightBinding:
        if self.towards is not None:
            with located("towards"):
                opened = interpolate(opened, _as_tight_binding(_read(_within(folder, self.towards))))
        for knob in dict.fromkeys(self.knobs):
            with located("knobs"):
                if knob == "electric":
                    opened = add_electric_field(opened)
                else:
                    opened = add_exchange(opened, knob[-1], self.spin)
        if self.plane is not None:
            with located("plane"):
                opened = plane(opened, self.plane)
        if free is not None:
            with located("free"):
                opened = free_strongest(opened, **dict(free), spin=self.spin)
        return tie(opened, self.tie, self.parameters) if self.tie else opened


def _within(folder: Path, name: str) -> Path:
    # A study written on Windows separates folders with backslashes.
    path = Path(name.replace("\\", "/"))
    return path.expanduser() if path.parts[:1] == ("~",) else folder / path


def _read(path: Path) -> Model:
    if path.suffix.lower() in (".win", ".xyz") or "_wsvec.dat" in path.name:
        raise InputError(f"{path}: give the _hr.dat or _tb.dat file; this one is used when it lies beside it")
    return read_wannier90(path) if is_wannier90(path) else read_model(path)


def _as_tight_binding(opened: Model) -> TightBinding:
    if not isinstance(opened, TightBinding):
        raise InputError(
            f"towards, knobs, plane, free and tie need a tight-binding model; {opened.name} is none"
        )
    return opened
