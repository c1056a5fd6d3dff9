"""LLVM's portable vector types for Numba kernels.

A width is given as a tuple of that length, which makes it part of the kernel's type. Loads and stores take
offsets into flat arrays and check no bounds.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_PART_BITS = 256


class Vector(types.Type):
    """`count` numbers in whole registers: LLVM handles one long vector badly unless it is a power of two."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        self.part = min(count, _PART_BITS // dtype.bitwidth)
        super().__init__(f"Vector({dtype}, {count})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        part = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.part)
        super().__init__(manager, vector, ir.ArrayType(part, vector.count // vector.part))


def width(count: int) -> tuple[int, ...]:
    return (0,) * count


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(data, [context.cast(builder, arguments[1], signature.args[1], types.intp)])


def _places(context: Any, builder: Any, address: Any, vector: Vector) -> list[Any]:
    parts = context.get_value_type(vector)
    first = builder.bitcast(address, parts.element.as_pointer())
    return [builder.gep(first, [cgutils.intp_t(n)]) for n in range(parts.count)]


def _parts(builder: Any, value: Any) -> list[Any]:
    return cgutils.unpack_tuple(builder, value)


def _shuffled(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    indices = ir.Constant(ir.VectorType(cgutils.int32_t, len(order)), order)
    return builder.shuffle_vector(first, second, indices)


@intrinsic
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    vector = Vector(array.dtype, len(lanes))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = _places(context, builder, _address(context, builder, signature, arguments), vector)
        return cgutils.pack_array(builder, [builder.load(place, align=4) for place in places])

    return vector(array, offset, lanes), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        places = _places(context, builder, _address(context, builder, signature, arguments), vector)
        for part, place in zip(_parts(builder, arguments[2]), places, strict=True):
            builder.store(part, place, align=4)

    return types.void(array, offset, vector), generate


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.bitcast(_address(context, builder, signature, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_reading, into_nearest_cache, as_data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        builder.call(function, [address, for_reading, into_nearest_cache, as_data])

    return types.void(array, offset), generate


@intrinsic
def splat(_: Any, number: Any, lanes: Any) -> Any:
    vector = Vector(number, len(lanes))

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        parts = context.get_value_type(vector)
        empty = ir.Constant(parts.element, ir.Undefined)
        first = builder.insert_element(empty, arguments[0], cgutils.int32_t(0))
        return cgutils.pack_array(
            builder, [_shuffled(builder, first, empty, [0] * vector.part)] * parts.count
        )

    return vector(number, lanes), generate


@intrinsic
def add_complex_product(_: Any, sums: Any, array: Any, offset: Any, real: Any, imaginary: Any) -> Any:
    """`sums` (re, im) + (real + i imaginary) times the vectors (re | im) at `offset`.

    It goes register by register. With operators, all loads would come first and the sums would spill.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, types.void(array, offset), arguments[1:])
        places = _places(context, builder, address, Vector(real.dtype, 2 * real.count))
        re, im, a, b = (
            _parts(builder, vector) for vector in (*_parts(builder, arguments[0]), *arguments[3:])
        )
        fused = partial(_llvm("fmuladd"), builder)
        for n in range(len(re)):
            v = builder.load(places[n], align=4)
            re[n], im[n] = fused(v, a[n], re[n]), fused(v, b[n], im[n])
        for n in range(len(re)):
            v = builder.load(places[len(re) + n], align=4)
            re[n], im[n] = fused(builder.fneg(v), b[n], re[n]), fused(v, a[n], im[n])
        return context.make_tuple(builder, sums, [cgutils.pack_array(builder, part) for part in (re, im)])

    return sums(sums, array, offset, real, imaginary), generate


def weaving_order(count: int, bits: int) -> list[int]:
    """Each register's middle quarters swapped, so that `weave` needs no slow shuffle across its halves."""
    quarter = _PART_BITS // bits // 4
    return [n + quarter * (0, 1, -1, 0)[n // quarter % 4] for n in range(count)]


@intrinsic
def weave(_: Any, real: Any, imaginary: Any) -> Any:
    """Two vectors, each in `weaving_order`, as one of complex numbers (re, im, re, im, ...)."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        places = weaving_order(real.part, real.dtype.bitwidth)
        order = [places[n // 2] + n % 2 * real.part for n in range(2 * real.part)]
        halves = order[: real.part], order[real.part :]
        operands = zip(*(_parts(builder, argument) for argument in arguments), strict=True)
        return cgutils.pack_array(
            builder, [_shuffled(builder, a, b, half) for a, b in operands for half in halves]
        )

    return Vector(real.dtype, 2 * real.count)(real, imaginary), generate


@intrinsic
def following(_: Any, index: Any, step: Any) -> Any:
    """index + step, hidden from the optimiser: unrolling a loop of five or six turns only slows it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.add(*arguments)
        return builder.asm(ir.FunctionType(value.type, [value.type]), "", "=r,0", [value], side_effect=False)

    return index(index, index), generate


def _by_register(operation: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, vectors: Any) -> Any:
        registers = zip(*(_parts(builder, vector) for vector in vectors), strict=True)
        return cgutils.pack_array(builder, [operation(builder, *operands) for operands in registers])

    return generate


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, *operands: Any) -> Any:
        register = operands[0].type
        kind = ir.FunctionType(register, [register] * len(operands))
        name_in_llvm = f"llvm.{name}.v{register.count}{register.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(builder.module, kind, name_in_llvm)
        return builder.call(function, operands)

    return call


def _larger(builder: Any, first: Any, second: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", first, second), first, second)


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return vector(vector), _by_register(_llvm("sqrt"))


@intrinsic
def copysign(_: Any, size: Any, sign: Any) -> Any:
    return size(size, sign), _by_register(_llvm("copysign"))


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    return first(first, second), _by_register(_larger)


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    def smaller(builder: Any, one: Any, other: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", one, other), one, other)

    return first(first, second), _by_register(smaller)


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane."""

    def generate(context: Any, builder: Any, signature: Any, vectors: Any) -> Any:
        registers = _parts(builder, vectors[0])
        lanes = [
            builder.extract_element(part, cgutils.int32_t(n))
            for part in registers
            for n in range(vector.part)
        ]
        return reduce(lambda first, second: _larger(builder, first, second), lanes)

    return vector.dtype(vector), generate


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @type_callable(symbol)
    def _(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) and left == right else None

    @lower_builtin(symbol, Vector, Vector)
    def _(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(*(_parts(builder, argument) for argument in arguments), strict=True)
        # "contract" lets a product and a sum fuse into one instruction.
        parts = [getattr(builder, instruction)(left, right, flags=["contract"]) for left, right in operands]
        return cgutils.pack_array(builder, parts)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
