"""A model from whatever names one."""

from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from chernforge.errors import InputError
from chernforge.formats.model_file import read_model
from chernforge.models.catalogue import NAMES, catalogue_model
from chernforge.models.model import Model
from chernforge.schema import Table


def model(source: str | Path, /, **values: object) -> Model:
    """The catalogue model or model file `source`, with `values` for its parameters."""
    path = Path(source)
    if isinstance(source, str) and (source in NAMES or not (path.suffix or path.is_file())):
        return catalogue_model(source, **values)
    return read_model(path).set(**values)


class ModelSource(Table):
    """The [model] table of a study."""

    name: str | None = None
    file: str | None = None
    set: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.name is None) == (self.file is None):
            raise InputError("give either `name`, for a catalogue model, or `file`")
        return self

    def open(self, folder: Path) -> Model:
        """The model; files are looked for relative to `folder`."""
        if self.name is not None:
            return catalogue_model(self.name, **self.set)
        return model(folder / str(self.file), **self.set)
