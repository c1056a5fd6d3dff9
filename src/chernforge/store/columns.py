"""Joining and slicing columns, whether they hold numbers or coded strings."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from chernforge.arrays import Array, Coded

Column = Array | Coded


def take(column: Column, rows: Any) -> Column:
    return Coded(column.codes[rows], column.names) if isinstance(column, Coded) else column[rows]


def decoded(column: Column) -> Array:
    """Strings for a coded column, which share their memory; any other column as it is."""
    return np.array(column.names, dtype=object)[column.codes] if isinstance(column, Coded) else column


class Assembly:
    """A column of `count` rows that is filled piece by piece, with the type of `like`.

    Rows that no piece covers hold NaN (0 for integers) or, in a coded column, the string `absent`.
    """

    def __init__(self, like: Column, count: int, absent: str = "") -> None:
        self.names = {absent: 0} if isinstance(like, Coded) else None
        if isinstance(like, Coded):
            self.values = np.zeros(count, dtype=np.int32)
        else:
            fill = np.nan if like.dtype.kind in "fc" else 0
            self.values = np.full((count, *like.shape[1:]), fill, dtype=like.dtype)

    def put(self, rows: Any, piece: Column) -> None:
        if isinstance(piece, Coded):
            assert self.names is not None
            codes = [self.names.setdefault(name, len(self.names)) for name in piece.names]
            self.values[rows] = np.array(codes, dtype=np.int32)[piece.codes]
        else:
            self.values[rows] = piece

    def column(self) -> Column:
        return self.values if self.names is None else Coded(self.values, tuple(self.names))


def assemble(pieces: Iterable[tuple[Any, Mapping[str, Column]]], count: int) -> dict[str, Column]:
    """Columns of `count` rows from pieces (rows, columns), which need not all have the same columns."""
    assemblies: dict[str, Assembly] = {}
    for rows, columns in pieces:
        for name, column in columns.items():
            if name not in assemblies:
                assemblies[name] = Assembly(column, count, absent_value(name))
            assemblies[name].put(rows, column)
    return {name: assembly.column() for name, assembly in assemblies.items()}


def absent_value(name: str) -> str:
    """What a column of strings holds for a sample that was not diagonalized."""
    return "skipped" if name == "phase" else ""
