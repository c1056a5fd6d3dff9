"""The condition that picks samples for diagonalization. It is parsed, never evaluated as Python."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from chernforge.arrays import Array
from chernforge.errors import InputError
from chernforge.models.expression import LONGEST, Expression

# Kleene's logic: a comparison with NaN is OPEN, "and" is the minimum and "or" the maximum.
FALSE, OPEN, TRUE = 0, 1, 2
DEEPEST = 30

_COMPARISONS = {
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    ">": np.greater,
}


@dataclass(frozen=True)
class Condition:
    """Comparisons of arithmetic expressions, joined by `and`, `or`, `not` and brackets."""

    text: str
    operator: str
    operands: tuple[Any, ...]
    """Expressions under a comparison, and conditions under the other operators."""

    @classmethod
    def parse(cls, text: str, depth: int = 0) -> "Condition":
        text = " ".join(text.split())
        if len(text) > LONGEST or depth > DEEPEST:
            raise InputError(f"a condition may have {LONGEST} characters and {DEEPEST} levels at most")
        if text.count("(") != text.count(")"):
            raise InputError(f"a bracket is missing in {text!r:.80}")
        if re.search(r"[&|]|(?<![<>=!])=(?!=)", text):
            raise InputError(f"{text!r:.80}: write the operators as and, or, not, ==, !=, <, <=, > and >=")
        for word in ("or", "and"):
            if len(pieces := _split(text, rf"\b{word}\b")[::2]) > 1:
                return cls(text, word, tuple(cls.parse(piece, depth + 1) for piece in pieces))
        if re.match(r"not\b", text):
            return cls(text, "not", (cls.parse(text[3:], depth + 1),))
        if len(pieces := _split(text, "|".join(_COMPARISONS))) > 1:
            sides = [Expression.parse(piece) for piece in pieces[::2]]
            links = [cls(text, sign, (sides[n], sides[n + 1])) for n, sign in enumerate(pieces[1::2])]
            return cls(text, "and", tuple(links))
        if text.startswith("(") and text.endswith(")"):
            return cls.parse(text[1:-1], depth + 1)
        raise InputError(f"{text!r:.80} is not a comparison, such as chern != 0")

    @property
    def names(self) -> frozenset[str]:
        return frozenset().union(*(operand.names for operand in self.operands))

    def check(self, examples: Mapping[str, Any]) -> None:
        """Refuse names that are not among `examples`, and comparisons of complex numbers."""
        for operand in self.operands:
            if isinstance(operand, Condition):
                operand.check(examples)
                continue
            operand.require_names(examples)
            if np.iscomplexobj(operand(examples)) and any(
                np.iscomplexobj(examples[n]) for n in operand.names
            ):
                raise InputError(f"{operand.text!r} is complex: compare its abs(), real(), imag() or arg()")

    def __call__(self, values: Mapping[str, Any]) -> Array:
        """FALSE, OPEN or TRUE for each sample."""
        results = [operand(values) for operand in self.operands]
        if self.operator == "not":
            return TRUE - results[0]
        if self.operator in ("and", "or"):
            return reduce(np.minimum if self.operator == "and" else np.maximum, results)
        left, right = (np.where(np.imag(side) == 0, np.real(side), np.nan) for side in results)
        return np.where(
            np.isnan(left) | np.isnan(right), OPEN, TRUE * _COMPARISONS[self.operator](left, right)
        )


def _split(text: str, pattern: str) -> list[str]:
    """Like `re.split` with the separators kept, but only outside brackets."""
    depths = list(accumulate((character == "(") - (character == ")") for character in text))
    cuts = [
        edge for match in re.finditer(pattern, text) if depths[match.start()] == 0 for edge in match.span()
    ]
    return [text[start:stop] for start, stop in zip([0, *cuts], [*cuts, None], strict=True)]
