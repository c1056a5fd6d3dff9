"""The example studies that come with the package."""

import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from chernforge.errors import InputError, unknown_name

_PACKAGE = Path(__file__).parents[1]
# A wheel holds the examples inside the package, and a checkout beside src/.
DIRECTORY = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parents[1] / "examples"


def examples() -> dict[str, str]:
    """The name of each example study, with the first line of its description."""
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(DIRECTORY.glob("*.toml"))}
    return {
        name: text.partition("\n")[0].lstrip("# ")
        for name, text in texts.items()
        if "model" in tomllib.loads(text)
    }


def write_example(name: str, folder: Path | str = ".") -> list[Path]:
    """Copy the example study `name`, and the files it needs, into `folder`. Nothing is overwritten."""
    name = name.removesuffix(".toml")
    if name not in (known := examples()):
        raise unknown_name("example", name, known)
    copies = {
        Path(folder, path.relative_to(DIRECTORY)): path.read_bytes()
        for path in _needs(DIRECTORY / f"{name}.toml")
    }
    for target, content in copies.items():
        if target.exists() and not (target.is_file() and target.read_bytes() == content):
            raise InputError(
                f"{target} exists and differs from the example; move it, or choose another folder"
            )
    try:
        for target, content in copies.items():
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(content)
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(f"{folder} is not a folder that can be written: {error.strerror}") from None
    return list(copies)


def _needs(path: Path) -> Iterator[Path]:
    """`path` and the files that it names, with a Wannier90 file's companions."""
    yield path
    if path.suffix == ".toml":
        named = set(_strings(tomllib.loads(path.read_text(encoding="utf-8"))))
        for other in sorted(path.parent.rglob("*.*")):
            if other.relative_to(path.parent).as_posix() in named:
                yield from _needs(other)
    elif seed := path.name.rpartition("_")[0]:
        yield from (other for other in sorted(path.parent.glob(f"{seed}[._]*")) if other.suffix != ".toml")


def _strings(content: Any) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, dict | list):
        for item in content.values() if isinstance(content, dict) else content:
            yield from _strings(item)
