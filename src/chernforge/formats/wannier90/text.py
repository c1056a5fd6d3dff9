"""Text files of Fortran programs, as lines of numbers that remember where they stood."""

import gzip
import re
import warnings
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.resources import available_memory

_COMMENT = re.compile(r"[!#][^\n]*")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eEdD][+-]?\d+)?", re.ASCII)
_MEMORY_PER_BYTE = 12


def read_text(path: Path) -> str:
    """The text of a file, unpacked if its name ends in .gz."""
    limit = available_memory() // _MEMORY_PER_BYTE
    pieces: list[str] = []
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        # Only titles and comments hold anything but ASCII.
        with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
            while piece := file.read(2**22):
                pieces.append(piece)
                if "\0" in piece:
                    raise InputError("this is not a UTF-8 text file; unpack it, or save it as UTF-8")
                if 2**22 * (len(pieces) - 1) > limit:
                    raise InputError(f"its text is past the {limit / 1e9:.2g} GB that this memory can read")
    except EOFError:
        raise InputError("the packed file is cut short") from None
    except (OSError, zlib.error) as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}") from None
    return "".join(pieces)


def is_number(word: str) -> bool:
    return _NUMBER.fullmatch(word) is not None


@dataclass(frozen=True)
class Lines:
    """The lines of a file that hold something, without comments, and the number of each in the file."""

    texts: list[str]
    numbers: Array

    @classmethod
    def of(cls, text: str, first: int = 1) -> "Lines":
        if "!" in text or "#" in text:
            text = _COMMENT.sub("", text)
        texts = list(map(str.strip, text.split("\n")))
        filled = np.fromiter(map(bool, texts), dtype=bool, count=len(texts))
        return cls(list(filter(None, texts)), np.flatnonzero(filled) + first)

    @classmethod
    def below_title(cls, text: str) -> "Lines":
        """The lines from the first that starts with a number; the file's first line is always a title."""
        lines = cls.of(text.partition("\n")[2], first=2)
        start = next((n for n, line in enumerate(lines.texts) if is_number(line.split()[0])), len(lines))
        return lines[start:] if start else lines

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, chosen: slice | Array) -> "Lines":
        texts = self.texts[chosen] if isinstance(chosen, slice) else [self.texts[n] for n in chosen.tolist()]
        return Lines(texts, self.numbers[chosen])

    def fault(self, index: int, cause: str) -> InputError:
        return InputError(f"line {self.numbers[index]}: {cause}")

    def require(self, count: int, what: str) -> None:
        """Refuse a file that ends before `count` lines, which hold `what`."""
        if not self.texts:
            raise InputError(f"the file ends before {what}")
        if len(self) < count:
            raise self.fault(
                -1, f"the file is truncated: it ends here, {count - len(self)} lines short of {what}"
            )

    def table(self, columns: int, what: str, whole: int = 0) -> Array:
        """The finite numbers (lines, columns), of which the first `whole` columns are integers."""
        numbers = self._parsed(columns, whole)
        if numbers is None or numbers.shape[1] != columns:
            words = (text.split() for text in self.texts)
            faulty = (n for n, row in enumerate(words) if len(row) != columns or not all(map(is_number, row)))
            raise self.unexpected(next(faulty, 0), what)
        integers = numbers[:, :whole]
        if not np.isfinite(numbers).all():
            raise self.fault(int(np.isfinite(numbers).all(axis=1).argmin()), "a number is not finite")
        if (broken := (integers != np.rint(integers)) | (np.abs(integers) > 1e15)).any():
            raise self.unexpected(int(broken.any(axis=1).argmax()), what)
        return numbers

    def unexpected(self, index: int, what: str) -> InputError:
        return self.fault(index, f"expected {what}, got {' '.join(self.texts[index].split())!r:.80}")

    def _parsed(self, columns: int, whole: int) -> Array | None:
        # Integers read twice as fast as floats. The second try is for 1.0 as an index, and for 1.0D-03.
        # NumPy before 2.3 only warns when it cuts a float down to an integer.
        fields = [(f"f{n}", np.int64 if n < whole else float) for n in range(columns)]
        with suppress(ValueError, DeprecationWarning), warnings.catch_warnings(action="error"):
            records = np.loadtxt(self.texts, fields, comments=None, ndmin=1)
            return np.stack([records[name] for name, _ in fields], axis=1, dtype=float)
        with suppress(ValueError):
            return np.loadtxt((text.lower().replace("d", "e") for text in self.texts), comments=None, ndmin=2)
        return None
