"""LLVM's portable vector types for Numba kernels.

A width is given as a tuple of that length, which makes it part of the kernel's type. Loads and stores take
offsets into flat arrays and check no bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def width(count: int) -> tuple[int, ...]:
    return (0,) * count


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any, vector: Vector) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), context.get_value_type(vector).as_pointer())


def _shuffled(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(
        first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    )


@intrinsic
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    vector = Vector(array.dtype, len(lanes))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, signature, arguments, vector), align=4)

    return vector(array, offset, lanes), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments, vector), align=4)

    return types.void(array, offset, vector), generate


@intrinsic
def splat(_: Any, number: Any, lanes: Any) -> Any:
    vector = Vector(number, len(lanes))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
        first = builder.insert_element(empty, arguments[0], cgutils.int32_t(0))
        return _shuffled(builder, first, empty, [0] * vector.count)

    return vector(number, lanes), generate


@intrinsic
def times_i(_: Any, vector: Any) -> Any:
    """i times each of the complex numbers (re, im, re, im, ...)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        order = [n - 1 if n % 2 else vector.count + n + 1 for n in range(vector.count)]
        return _shuffled(builder, arguments[0], builder.fneg(arguments[0]), order)

    return vector(vector), generate


@intrinsic
def unweave(_: Any, vector: Any) -> Any:
    """(re, im, re, im, ...) as (re, re, ..., im, im, ...)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        order = [*range(0, vector.count, 2), *range(1, vector.count, 2)]
        return _shuffled(builder, arguments[0], arguments[0], order)

    return vector(vector), generate


@intrinsic
def weave(_: Any, real: Any, imaginary: Any) -> Any:
    """Two vectors as one of complex numbers (re, im, re, im, ...)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        order = [n // 2 + n % 2 * real.count for n in range(2 * real.count)]
        return _shuffled(builder, arguments[0], arguments[1], order)

    return Vector(real.dtype, 2 * real.count)(real, imaginary), generate


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @type_callable(symbol)
    def _(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    @lower_builtin(symbol, Vector, Vector)
    def _(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        # "contract" lets a product and a sum fuse into one instruction.
        return getattr(builder, instruction)(*arguments, flags=["contract"])


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
