"""Data sets of form factors, which are read a piece at a time and always in one gauge."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.formats.form_factor_file import FormFactorFile, FormFactors
from chernforge.learn.form_factors.gauge import Gauge, choose_gauge
from chernforge.learn.form_factors.settings import GaugeName
from chernforge.resources import require_memory

PIECE_ENTRIES = 1 << 22
"""How many complex numbers are read at once."""
REFERENCE_SAMPLES = 48
ROUNDING_VARIANCE = 1e-13
"""Variance below this share of the squared norm is the rounding of single-precision storage."""


class FormFactorSet:
    """The samples of `parts`, one after another. They are regauged as they are read."""

    def __init__(self, *parts: FormFactors | FormFactorFile, gauge: GaugeName = "wu") -> None:
        if not parts:
            raise InputError("a data set needs form factors")
        self.layout, self.parts, self._gauge_name = parts[0].layout, parts, gauge
        if not all(self.layout.matches(part.layout) for part in parts):
            raise InputError("the parts of a data set must share their cluster and their transfers")
        self._starts = np.cumsum([0, *map(len, parts)])

    @classmethod
    def open(cls, path: Path | str, gauge: GaugeName = "wu") -> "FormFactorSet":
        """The data set in one file, or in all .nc files of a folder in the order of their names."""
        path = Path(path).expanduser()
        if not (files := sorted(path.glob("[!.]*.nc")) if path.is_dir() else [path]):
            raise InputError(f"{path} holds no .nc file")
        return cls(*map(FormFactorFile, files), gauge=gauge)

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, rows: Sequence[int] | Array | slice) -> FormFactors:
        """Some samples (by indices, a slice or a mask), in memory."""
        stored = self._stored(rows)
        return replace(stored, form_factors=self.gauge.apply(stored.form_factors, self._phases[rows]))

    def like(self, rows: Array, form_factors: Array) -> FormFactors:
        """Other `form_factors`, with the interactions and the dispersions of the samples `rows`."""
        _, interaction, energies = self._summaries
        return FormFactors(self.layout, form_factors, interaction[rows], energies[rows])

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """(transfers, channels, sites)"""
        return self.parts[0].read(slice(1), slice(None)).shape[1:]

    @cached_property
    def gauge(self) -> Gauge:
        rows = evenly(np.arange(len(self)), REFERENCE_SAMPLES)
        return choose_gauge(self._gauge_name, self.layout, lambda: self._stored(rows).form_factors)

    def chunks(self, members: Array | None = None) -> Iterator[Array]:
        """The form factors of `members` (indices or a mask; all by default), some samples at a time."""
        rows = np.arange(len(self))[slice(None) if members is None else members]
        for chunk in self._cut(rows):
            yield self[chunk].form_factors

    @cached_property
    def gram(self) -> Array:
        """gram[m, n] = <x_m|x_n>, in double precision."""
        from scipy.linalg.blas import zherk

        require_memory(100 * len(self) ** 2, f"the Gram matrix of {len(self)} samples")
        upper = np.zeros((len(self), len(self)), dtype=complex, order="F")
        for _, slab in self._slabs():
            upper = zherk(1.0, slab.reshape(len(self), -1).T, beta=1.0, c=upper, trans=2, overwrite_c=True)
        return upper + np.triu(upper, 1).conj().T

    def varies(self, rows: Array) -> bool:
        """Whether the samples `rows` differ by well over their rounding."""
        gram = self.gram[np.ix_(rows, rows)].real
        norm = gram.diagonal().mean()
        return bool(norm - gram.mean() > 1e3 * ROUNDING_VARIANCE * norm)

    def fingerprint(self) -> str:
        """A digest of the gauge's name and of a few samples as they are stored."""
        digest, some = (
            hashlib.sha256(self._gauge_name.encode()),
            self._stored(evenly(np.arange(len(self)), 4)),
        )
        for array in (some.form_factors, some.interaction, some.energies):
            digest.update(array.tobytes())
        return digest.hexdigest()

    def combine(self, weights: Array) -> Array:
        """sum_n weights[j, n] x_n for each j, in single precision."""
        result = np.empty((len(weights), *self.shape), dtype=np.complex64)
        for transfers, slab in self._slabs():
            if np.iscomplexobj(weights):
                result[:, transfers] = np.tensordot(weights, slab, axes=1)
            else:
                result[:, transfers] = np.tensordot(weights, slab.view(float), axes=1).view(complex)
        return result

    @cached_property
    def _summaries(self) -> list[Array]:
        """Of each sample, what is small enough to keep: the gauge's phases, the interaction, the energies."""
        chunks = map(self._stored, self._cut(np.arange(len(self))))
        parts = [(self.gauge.phases(each.form_factors), each.interaction, each.energies) for each in chunks]
        return [np.concatenate(part) for part in zip(*parts, strict=True)]

    @property
    def _phases(self) -> Array:
        return self._summaries[0]

    def _slabs(self) -> Iterator[tuple[slice, Array]]:
        """All samples, some transfers at a time."""
        width = max(1, 2 * PIECE_ENTRIES // (len(self) * math.prod(self.shape[1:])))
        for start in range(0, self.shape[0], width):
            transfers = slice(start, start + width)
            slab = np.concatenate([part.read(slice(None), transfers) for part in self.parts])
            yield (
                transfers,
                np.ascontiguousarray(self.gauge.apply(slab, self._phases, transfers), dtype=complex),
            )

    def _cut(self, rows: Array) -> list[Array]:
        size = max(1, PIECE_ENTRIES // math.prod(self.shape))
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def _stored(self, rows: Sequence[int] | Array | slice) -> FormFactors:
        unique, order = np.unique(np.arange(len(self))[rows], return_inverse=True)
        homes = np.searchsorted(self._starts, unique, side="right") - 1
        pieces = [self.parts[home][unique[homes == home] - self._starts[home]] for home in np.unique(homes)]
        arrays = zip(
            *((piece.form_factors, piece.interaction, piece.energies) for piece in pieces), strict=True
        )
        return FormFactors(self.layout, *map(np.concatenate, arrays))[order]


def evenly(rows: Array, count: int) -> Array:
    """At most `count` of `rows`, evenly spaced."""
    return rows if len(rows) <= count else rows[((np.arange(count) + 0.5) * len(rows) / count).astype(int)]
