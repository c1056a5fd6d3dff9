"""Arithmetic expressions of a model's parameters. They are parsed, never evaluated as Python."""

import ast
import cmath
import operator
import re
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from numbers import Number
from typing import Any

import numpy as np

from chernforge.errors import InputError, unknown_name

LONGEST = 2000
DEEPEST = 200

FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    "sqrt": np.emath.sqrt,
    "log": np.emath.log,
    "arg": np.angle,
    "abs": np.abs,
    **{name: getattr(np, name) for name in ("exp", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("arctan", "conj", "real", "imag")},
}
CONSTANTS = dict.fromkeys(("pi", "\u03c0"), np.float64(np.pi))
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: np.emath.power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}

NAME = re.compile(r"[^\W\d]\w*")
_TOKEN = re.compile(
    rf"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eEdD][+-]?\d+)?)(?P<imaginary>[ijIJ]\b)?|(?P<name>{NAME.pattern})|\s+|."
)
_SPELLINGS = {"^": "**", "\u2212": "-", "\u2013": "-", "\u00d7": "*", "\u00b7": "*"}


@dataclass(frozen=True)
class Expression:
    """An arithmetic expression; call it with numbers or arrays for its names."""

    text: str
    names: frozenset[str] = field(compare=False, repr=False)
    tree: ast.expr = field(compare=False, repr=False)

    @classmethod
    def parse(cls, value: object) -> "Expression":
        if isinstance(value, Expression):
            return value
        if getattr(value, "shape", None) == ():
            # One element of an array, or of a loaded study.
            value = np.asarray(value).item()
        if isinstance(value, bool) or not isinstance(value, str | Number):
            raise InputError(f"expected a number or an expression in quotes, got {value!r:.80}")
        if not isinstance(value, str) and not _is_finite(value):
            shown = "an integer of over 300 digits" if isinstance(value, int) else value
            raise InputError(f"{shown} is not a finite number")
        text = " ".join(str(value).split())
        tree = parse_tree(text)
        return cls(text, frozenset(_check(tree, text, 0)), tree)

    def __call__(self, values: Mapping[str, Any]) -> Any:
        with np.errstate(all="ignore"):
            return _evaluate(self.tree, values)

    def substitute(self, replacements: Mapping[str, "Expression"]) -> "Expression":
        """The expression with others in place of some of its names."""
        if self.names.isdisjoint(replacements):
            return self
        if self.text in replacements:
            return replacements[self.text]

        def replaced(token: re.Match[str]) -> str:
            is_called = self.text[token.end() :].lstrip().startswith("(")
            if token["name"] not in replacements or is_called:
                return token[0]
            text = replacements[token["name"]].text
            return text if NAME.fullmatch(text) else f"({text})"

        return Expression.parse(_TOKEN.sub(replaced, self.text))

    def require_names(self, known: Mapping[str, Any]) -> None:
        """Refuse the expression if it uses a name that is not in `known`."""
        for name in sorted(self.names - known.keys()):
            if name.lower() in ("nan", "inf"):
                raise InputError(f"{name} is not a finite number")
            if name in ("i", "j", "I"):
                raise InputError(f"unknown parameter {name!r} (write the imaginary unit as 1j or 1i)")
            raise unknown_name("parameter", name, known)


def parse_tree(text: str) -> ast.expr:
    """The syntax tree of `text`, in which every number is a float and any word may be a name."""
    if len(text) > LONGEST:
        raise InputError(f"an expression of {len(text)} characters is past the limit of {LONGEST}")
    if max(accumulate((letter == "(") - (letter == ")") for letter in text), default=0) >= DEEPEST:
        raise InputError(f"{text!r:.80} is nested past the limit of {DEEPEST} levels")
    names: list[str] = []

    def as_python(token: re.Match[str]) -> str:
        if token["number"]:
            digits = token["number"].lower().replace("d", "e")
            return (
                f"{digits}{'' if '.' in digits or 'e' in digits else '.'}{'j' if token['imaginary'] else ''} "
            )
        if token["name"]:
            names.append(token["name"])
            return f"_{len(names) - 1}"
        # Python would read the rest of the line as a comment.
        return "?" if token[0] == "#" else _SPELLINGS.get(token[0], token[0])

    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            tree = ast.parse(_TOKEN.sub(as_python, text), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise InputError(
            f"{text!r:.80} is not an arithmetic expression (is a * or a bracket missing?)"
        ) from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = names[int(node.id[1:])]
    return tree


def _is_finite(number: Any) -> bool:
    try:
        return cmath.isfinite(number)
    except OverflowError:
        return False


def _check(node: ast.expr, text: str, depth: int) -> set[str]:
    """The names under `node`, which must hold nothing but arithmetic."""
    if depth > DEEPEST:
        raise InputError(f"{text!r:.80} is nested past the limit of {DEEPEST} levels")
    match node:
        case ast.Constant(value=float() | complex()):
            return set()
        case ast.Name(id=name):
            return {name} - CONSTANTS.keys()
        case ast.UnaryOp(op=op, operand=operand) if type(op) in OPERATORS:
            return _check(operand, text, depth + 1)
        case ast.BinOp(left=left, op=op, right=right) if type(op) in OPERATORS:
            return _check(left, text, depth + 1) | _check(right, text, depth + 1)
        case ast.Call(func=ast.Name(id=name), args=[argument], keywords=[]):
            if name not in FUNCTIONS:
                raise unknown_name("function", name, FUNCTIONS)
            return _check(argument, text, depth + 1)
        case ast.Tuple():
            raise InputError(f"{text!r:.80} holds a comma; write decimals with a point")
    raise InputError(
        f"{text!r:.80} may hold only numbers, parameters, + - * / ** and functions of one argument"
    )


def _evaluate(node: ast.expr, values: Mapping[str, Any]) -> Any:
    match node:
        case ast.Constant(value=number):
            return np.asarray(number)
        case ast.Name(id=name):
            return CONSTANTS[name] if name in CONSTANTS else np.asarray(values[name])
        case ast.UnaryOp(op=op, operand=operand):
            return OPERATORS[type(op)](_evaluate(operand, values))
        case ast.BinOp(left=left, op=op, right=right):
            return OPERATORS[type(op)](_evaluate(left, values), _evaluate(right, values))
        case ast.Call(func=ast.Name(id=name), args=[argument]):
            return FUNCTIONS[name](_evaluate(argument, values))
    raise AssertionError(ast.dump(node))
