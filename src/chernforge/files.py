"""Files that are either whole or absent."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from chernforge.arrays import Array
from chernforge.plain import plain

UNFINISHED = ".unfinished-"


def as_text(file_name: str) -> str:
    """A file's name as a title. Whatever the locale, names are taken to be UTF-8, like what files hold."""
    return os.fsencode(file_name).decode(errors="replace")


def as_file_name(text: str) -> str:
    """The file's name that `text` in a study stands for, whatever the locale."""
    return os.fsdecode(text.encode(errors="surrogateescape"))


@dataclass(frozen=True)
class Files:
    """A directory whose files are written under another name and then renamed.

    A file that exists is therefore complete, and long work resumes by asking `name in files`.
    """

    directory: Path

    def __contains__(self, name: str) -> bool:
        return self.path(name).exists()

    def path(self, name: str) -> Path:
        return self.directory / name

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A path to write to, with the same suffix, which becomes `name` if the block ends without error."""
        final = self.path(name)
        final.parent.mkdir(parents=True, exist_ok=True)
        draft = final.with_name(UNFINISHED + final.name)
        try:
            yield draft
            # Without this, a power cut could leave the new name on an empty file.
            with draft.open("r+b") as file:
                os.fsync(file)
            draft.replace(final)
        finally:
            draft.unlink(missing_ok=True)

    def write_bytes(self, name: str, content: bytes | memoryview) -> None:
        with self.writing(name) as path:
            path.write_bytes(content)

    def write_text(self, name: str, text: str) -> None:
        self.write_bytes(name, text.encode())

    def write_json(self, name: str, content: Any) -> None:
        """Write `content`, with arrays and dataclasses made plain and NaN as null."""
        self.write_text(name, json.dumps(plain(content), indent=1, allow_nan=False) + "\n")

    def read_json(self, name: str) -> Any:
        return json.loads(self.path(name).read_bytes())

    def write_arrays(self, name: str, arrays: Mapping[str, ArrayLike]) -> None:
        """Write arrays of numbers or strings as NumPy's .npz."""
        with self.writing(name) as path, path.open("wb") as file:
            np.savez(file, **arrays)  # type: ignore[arg-type]

    def read_arrays(self, name: str) -> dict[str, Array]:
        with np.load(self.path(name)) as arrays:
            return dict(arrays)
