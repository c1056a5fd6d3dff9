"""Parameter values: real when given as a number, complex when given as a string."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from chernforge.errors import InputError
from chernforge.models.expression import CONSTANTS, NAME, Expression

Value = float | complex


def read_number(given: object) -> complex:
    """The finite value of a number, or of a constant expression such as "pi/2" or "0.2i"."""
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
    return read_number(given) if isinstance(given, str | complex) else read_real(given)


def write_value(value: Value) -> float | str:
    """`value` as a model file holds it, exactly."""
    return f"{float(value.real)!r}{float(value.imag):+}j" if isinstance(value, complex) else float(value)


def write_values(values: Mapping[str, Value]) -> dict[str, float | str]:
    return {name: write_value(value) for name, value in values.items()}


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
