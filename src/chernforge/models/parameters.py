"""Parameter values: real when given as a number, complex when given as a string."""

import cmath
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from chernforge.errors import InputError, unknown_name
from chernforge.models.expression import CONSTANTS, NAME, Expression

Value = float | complex


def read_number(given: object) -> complex:
    """The finite value of a number, or of a constant expression such as "pi/2" or "0.2i"."""
    if isinstance(given, float | complex) and cmath.isfinite(given):
        return complex(given)
    expression = Expression.parse(given)
    expression.require_names({})
    number = complex(expression({}))
    if not np.isfinite(number):
        raise InputError(f"{expression.text} is not a finite number")
    return number


def read_real(given: object) -> float:
    number = read_number(given)
    if abs(number.imag) > 1e-14 * abs(number.real):
        raise InputError(f"expected a real number, got {given}")
    return number.real


def read_value(given: object) -> Value:
    """A parameter's declared value, whose form fixes its type."""
    is_complex = isinstance(given, str | complex) or (hasattr(given, "dtype") and np.iscomplexobj(given))
    return read_number(given) if is_complex else read_real(given)


def write_value(value: Value) -> float | str:
    """`value` as a model file holds it, exactly."""
    return f"{float(value.real)!r}{float(value.imag):+}j" if isinstance(value, complex) else float(value)


def write_values(values: Mapping[str, Value]) -> dict[str, float | str]:
    return {name: write_value(value) for name, value in values.items()}


def matching(pattern: str, names: Collection[str]) -> list[str]:
    """The parameters that a name stands for; it may hold the wildcards * and ?."""
    found = [pattern] if pattern in names else [name for name in names if fnmatchcase(name, pattern)]
    if not found:
        raise unknown_name("parameter", pattern, names)
    return found


def read_name(name: Any) -> str:
    if not isinstance(name, str) or not NAME.fullmatch(name) or name in CONSTANTS:
        raise InputError(f"{name!r} cannot name a parameter: use letters, digits and _, and not 'pi'")
    return name


# Field types for tables.
RealField = Annotated[float, PlainValidator(read_real)]
ValueField = Annotated[Value, PlainValidator(read_value), PlainSerializer(write_value)]
NameField = Annotated[str, PlainValidator(read_name)]
ExpressionField = Annotated[
    Expression, PlainValidator(Expression.parse), PlainSerializer(lambda expression: expression.text)
]
