"""The operations on SIMD vectors of doubles that eigenvalue bounds need beyond sums and products."""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic


def _by_register(operation: Callable[..., Any]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, vectors: Any) -> Any:
        registers = zip(*(cgutils.unpack_tuple(builder, vector) for vector in vectors), strict=True)
        return cgutils.pack_array(builder, [operation(builder, *operands) for operands in registers])

    return generate


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, *operands: Any) -> Any:
        register = operands[0].type
        kind = ir.FunctionType(register, [register] * len(operands))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{register.count}f64")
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
def divide(_: Any, numerator: Any, denominator: Any) -> Any:
    return numerator(numerator, denominator), _by_register(ir.IRBuilder.fdiv)


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The largest lane."""

    def generate(context: Any, builder: Any, signature: Any, vectors: Any) -> Any:
        registers = cgutils.unpack_tuple(builder, vectors[0])
        lanes = [
            builder.extract_element(part, cgutils.int32_t(n))
            for part in registers
            for n in range(vector.part)
        ]
        return reduce(lambda first, second: _larger(builder, first, second), lanes)

    return vector.dtype(vector), generate
