"""Model files: TOML that holds a model's `document()`."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tomli_w

from chernforge.errors import InputError, located, unknown_name
from chernforge.files import as_text
from chernforge.models.builder import tight_binding
from chernforge.models.continuum import continuum
from chernforge.models.landau import landau_level
from chernforge.models.model import Model, require_model
from chernforge.schema import read_toml

_BUILDERS: dict[str, Callable[..., Model]] = {
    "tight_binding": tight_binding,
    "continuum": continuum,
    "landau": landau_level,
}


def model_from_document(document: Mapping[str, Any]) -> Model:
    description = dict(document)
    kind = str(description.pop("kind", "continuum" if "components" in document else "tight_binding"))
    if kind not in _BUILDERS:
        raise unknown_name("kind of model", kind, _BUILDERS)
    return _BUILDERS[kind](**description)


def read_model(path: Path) -> Model:
    with located(path):
        document = read_toml(path)
        if "model" in document and "lattice" not in document:
            raise InputError("this is a study, not a model file; `chernforge run` takes it")
        return model_from_document({"name": as_text(path.stem), **document})


def write_model(model: Model, path: Path | str) -> None:
    """Save `model`, at its present parameters, as a model file."""
    require_model(model)
    text = tomli_w.dumps(model.document(), multiline_strings=True)
    Path(path).expanduser().write_text(text, encoding="utf-8")
