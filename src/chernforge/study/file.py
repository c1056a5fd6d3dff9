"""Reading and checking a study file."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import create_model

from chernforge.bands.invariants.gaps import GAP_NAMES
from chernforge.bands.invariants.selection import chosen_bands
from chernforge.errors import InputError, located
from chernforge.files import as_file_name, as_text
from chernforge.formats.open import ModelSource
from chernforge.label.topology import TopologySettings, check_topology
from chernforge.models.model import Model
from chernforge.models.tight_binding import TightBinding
from chernforge.sampling.plan import Plan
from chernforge.schema import Table, read_toml, slipped_under
from chernforge.study.condition import Condition
from chernforge.study.definition import Study
from chernforge.study.labelling import condition_values
from chernforge.study.stages import stage, stage_names

if TYPE_CHECKING:
    from chernforge.label.manybody import ManyBodySettings


def read_study(source: Path | str | Mapping[str, Any]) -> Study:
    """The study in a file, or in a mapping with a file's content, whose "model" may be a `Model`."""
    if isinstance(source, Mapping):
        return _resolve(source, Path(), None)
    path = Path(source).expanduser()
    with located(path):
        return _resolve(read_toml(path), path.parent, as_text(path.stem))


def _resolve(content: Mapping[str, Any], directory: Path, stem: str | None) -> Study:
    content = dict(content)
    if isinstance(content.get("sample"), Mapping):
        content["sample"] = [content["sample"]]
    if "model" not in content and "lattice" in content:
        raise InputError('this is a model, not a study; name it in one, under [model], as file = "PATH"')
    given = content.pop("model") if isinstance(content.get("model"), Model) else None
    tables: Any = _schema(content, needs_model=given is None).parse(content)
    if any("title" in block for block in tables.sample):
        raise InputError(slipped_under("title", "[sample]"))
    with located("model"):
        model = given or tables.model.open(directory)
    stages = {
        name: _with_paths(settings, directory, name)
        for name in stage_names()
        if (settings := getattr(tables, name)) is not None
    }
    blocks = tables.sample or ([] if stages else [{"method": "points", "points": [{}]}])
    plan = Plan.of(model, blocks)
    where = None if tables.manybody is None else tables.manybody.where
    topology = _topology(model, tables.topology, tables.manybody)
    _check_labellers(model, topology if blocks else tables.topology, tables.manybody)
    study = Study(
        title=tables.title or stem or model.name,
        model=model,
        plan=plan,
        topology=topology,
        manybody=tables.manybody,
        where=None if where is None else _read_condition(where, model, topology),
        stages=stages,
    )
    for name in stages:
        with located(name):
            stage(name).check(study)
    return study


def _schema(content: Mapping[str, Any], needs_model: bool) -> type[Table]:
    """The table of a whole file. It imports only the modules whose tables `content` has."""
    fields: dict[str, Any] = {
        "title": (str | None, None),
        "sample": (list[dict[str, Any]], []),
        **({"model": (ModelSource, ...)} if needs_model else {}),
    }
    for name in ("topology", "manybody", *stage_names()):
        fields[name] = (_settings(name), ...) if name in content else (None, None)
    return create_model("StudyFile", __base__=Table, **fields)


def _settings(name: str) -> type[Table]:
    if name == "manybody":
        from chernforge.label.manybody import ManyBodySettings

        return ManyBodySettings
    return TopologySettings if name == "topology" else stage(name).Settings


def _topology(
    model: Model, given: TopologySettings | None, manybody: "ManyBodySettings | None"
) -> TopologySettings | None:
    """[topology] with its bands spelt out. Beside [manybody], the default is the band diagonalized."""
    if given is None and manybody is not None and manybody.where is None:
        return None
    settings = given or TopologySettings()
    if manybody is not None and settings.plane is None:
        settings = settings.model_copy(update={"plane": manybody.plane})
    if settings.occupied is not None or settings.band is not None:
        return settings
    if manybody is not None and not settings.z2:
        return settings.model_copy(update={"band": int(np.min(manybody.band or 0))})
    if isinstance(model, TightBinding):
        return settings.model_copy(update={"occupied": len(chosen_bands(model, None, None))})
    return settings


def _check_labellers(
    model: Model, topology: TopologySettings | None, manybody: "ManyBodySettings | None"
) -> None:
    if topology is not None:
        with located("topology"):
            check_topology(model, topology)
    if manybody is not None:
        from chernforge.label.manybody import check_manybody

        with located("manybody"):
            check_manybody(model, manybody)


def _read_condition(text: str, model: Model, topology: Any) -> Condition:
    with located("manybody.where"):
        condition = Condition.parse(text)
        results = dict.fromkeys(["chern", *GAP_NAMES, *(["z2"] if topology.z2 else [])], 1.0)
        known = condition_values(model, {}, results)
        for name in {"gap", "splitting", "phase"} & condition.names - known.keys():
            raise InputError(f"{name} is known only after diagonalization; use one of {', '.join(results)}")
        condition.check(known)
    return condition


def _with_paths(settings: Table, directory: Path, name: str) -> Table:
    paths = {key: directory / as_file_name(str(value)) for key, value in settings if isinstance(value, Path)}
    for key, path in paths.items():
        if not path.is_file():
            raise InputError(f"{name}.{key}: there is no file {path}")
    return settings.model_copy(update=paths)
