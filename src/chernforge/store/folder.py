"""Taking a folder for one study."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from platform import python_version
from typing import Any

from filelock import FileLock, Timeout

from chernforge.errors import InputError
from chernforge.files import UNFINISHED, Files
from chernforge.plain import plain
from chernforge.store.results import (
    FORMAT_VERSION,
    MANIFEST,
    MANYBODY,
    REPORT,
    REPRESENTATIVE,
    SAMPLES,
    SUMMARY,
    fingerprint,
    read_manifest,
)

LOCK = ".chernforge.lock"
LABEL_TABLES = ("sample", "topology", "manybody")
"""The tables that fix, with the model, what the chunks hold."""
LARGEST_EMBEDDED_MODEL = 100_000


def new_manifest(
    title: str, model: Mapping[str, Any], study: Mapping[str, Any], parameters: tuple[str, ...], count: int
) -> dict[str, Any]:
    versions = {name: version(name) for name in ("chernforge", "numpy", "scipy", "numba")}
    return plain(
        {
            "chernforge_format": FORMAT_VERSION,
            "title": title,
            "versions": {**versions, "python": python_version()},
            "count": count,
            "parameters": parameters,
            "study": study,
            "model": model,
        }
    )


def provenance(manifest: Mapping[str, Any]) -> dict[str, str | int]:
    """The attributes of every chunk. A large model is named there only by its hash."""
    model = json.dumps(manifest["model"])
    study = json.dumps({key: table for key, table in manifest["study"].items() if key in LABEL_TABLES})
    texts = {"study": study, "model": model}
    return {
        "format_version": manifest["chernforge_format"],
        "versions": json.dumps(manifest["versions"]),
        **{
            key: text
            if len(text) <= LARGEST_EMBEDDED_MODEL
            else json.dumps({"sha256": fingerprint(manifest[key])})
            for key, text in texts.items()
        },
    }


def check_folder(folder: Path, manifest: Mapping[str, Any]) -> None:
    """Refuse, without touching it, a folder in which this study would mix with or overwrite anything."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    ours = (MANIFEST, SUMMARY, REPORT, REPRESENTATIVE, SAMPLES, MANYBODY)
    if not (taken := [name for name in ours if (folder / name).exists()]):
        return
    if MANIFEST not in taken:
        raise InputError(f"{folder} is not a study's folder, but holds {taken[0]}; choose another folder")
    stored, wanted = _identity(read_manifest(folder)), _identity(manifest)
    if different := [f"[{key}]" for key in wanted if stored[key] != wanted[key]]:
        raise InputError(
            f"{folder} holds a different study (it differs in {', '.join(different)}); choose another folder"
        )


def check_space(folder: Path, needed: int) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if needed > (free := shutil.disk_usage(nearest).free):
        raise InputError(
            f"the results need about {describe_size(needed)} more of disk, "
            f"and {describe_size(free)} are free at {nearest}"
        )


def describe_size(size: float) -> str:
    unit, scale = next((pair for pair in (("TB", 1e12), ("GB", 1e9)) if size >= pair[1]), ("MB", 1e6))
    return f"{size / scale:,.1f} {unit}"


@contextmanager
def claim(folder: Path, manifest: Mapping[str, Any]) -> Iterator[Files]:
    """Hold `folder` for this study. The system frees the lock however the process ends."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / LOCK)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"{folder} is in use by another run") from None
    except (PermissionError, NotADirectoryError, FileExistsError, FileNotFoundError) as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}") from None
    try:
        check_folder(folder, manifest)
        for layer in (SAMPLES, MANYBODY):
            for draft in (folder / layer).glob(f"{UNFINISHED}*"):
                draft.unlink()
        files = Files(folder)
        files.write_json(MANIFEST, manifest)
        yield files
    finally:
        lock.release()


def _identity(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """What fixes the labels: not the model's name, which may be its file's, nor the order of its links."""
    study, model = manifest["study"], _without_spaces(manifest["model"])
    model.pop("name", None)
    for links in model.keys() & {"hoppings", "bonds"}:
        model[links] = sorted(json.dumps(link, sort_keys=True) for link in model[links])
    identity = {"model": model, **{key: _without_spaces(study.get(key)) for key in LABEL_TABLES}}
    if (topology := identity["topology"]) and topology.get("occupied") == 1:
        topology["band"] = topology.pop("occupied") - 1
    if (manybody := identity["manybody"]) and manybody.get("band") == 0:
        del manybody["band"]
    # Dictionaries compare without regard to order, but that of a grid's axes numbers the samples.
    identity["sample"] = [(block, list(block.get("axes", ()))) for block in identity["sample"]]
    return identity


def _without_spaces(content: Any) -> Any:
    return json.loads(json.dumps(content).replace(" ", ""))
