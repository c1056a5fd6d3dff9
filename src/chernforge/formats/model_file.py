"""Model files: TOML that holds a model's `document()`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from chernforge.errors import located
from chernforge.models.builder import tight_binding
from chernforge.models.model import Model
from chernforge.schema import read_toml


def model_from_document(document: Mapping[str, Any]) -> Model:
    return tight_binding(**document)


def read_model(path: Path) -> Model:
    with located(path):
        return model_from_document({"name": path.stem, **read_toml(path)})


def write_model(model: Model, path: Path | str) -> None:
    """Save `model`, at its present parameters, as a model file."""
    Path(path).write_text(tomli_w.dumps(model.document()), encoding="utf-8")
