"""A model from whatever names one."""

from pathlib import Path

from chernforge.formats.model_file import read_model
from chernforge.models.catalogue import NAMES, catalogue_model
from chernforge.models.model import Model


def model(source: str | Path, /, **values: object) -> Model:
    """The catalogue model or model file `source`, with `values` for its parameters."""
    path = Path(source)
    if isinstance(source, str) and (source in NAMES or not (path.suffix or path.is_file())):
        return catalogue_model(source, **values)
    return read_model(path).set(**values)
