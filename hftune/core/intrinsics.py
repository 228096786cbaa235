"""The few operations that kernels need and numba lacks."""

from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, type_callable

T = TypeVar("T")


def borrowed(value: T) -> T:
    """A kernel's argument, or a tuple of them, for whose arrays numba then counts no references in inner loops.

    The kernel must not return those arrays, nor a slice of them.
    """
    return value


type_callable(borrowed)(lambda _: lambda value: value)


@lower_builtin(borrowed, numba.types.Any)  # type: ignore[untyped-decorator]
def _disowned(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    def disown(kind: Any, data: Any) -> Any:
        if isinstance(kind, numba.types.Array):
            array = context.make_array(kind)(context, builder, data)
            array.meminfo = array.meminfo.type(None)
            return array._getvalue()
        for i, part in enumerate(kind if isinstance(kind, numba.types.BaseTuple) else ()):
            data = builder.insert_value(data, disown(part, builder.extract_value(data, i)), i)
        return data

    return disown(signature.return_type, arguments[0])


@intrinsic  # type: ignore[untyped-decorator]
def load_bytes(typing: Any, data: Any, p: Any, count: Any) -> Any:
    """Up to eight bytes at p as an integer, without a check of the bounds."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(data)(context, builder, arguments[0]).data, [arguments[1]])
        eight = cgutils.alloca_once_value(builder, ir.IntType(64)(0))
        cgutils.raw_memcpy(builder, eight, address, arguments[2], 1)
        return builder.load(eight)

    return (numba.uint64(data, numba.int64, numba.int64), generate) if data.layout == "C" else None


@intrinsic  # type: ignore[untyped-decorator]
def trailing_zeros(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return numba.int64(numba.uint64), generate


@intrinsic  # type: ignore[untyped-decorator]
def larger(typing: Any, x: Any, y: Any) -> Any:
    """max(x, y) for floats that aren't NaN. Unlike `max`, it lets a loop be vectorised."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        maximum = cgutils.get_or_insert_function(builder.module, kind, "llvm.maxnum.f64")
        return builder.call(maximum, arguments, fastmath=("nnan", "nsz"))

    return numba.float64(numba.float64, numba.float64), generate


@intrinsic  # type: ignore[untyped-decorator]
def add_in_any_order(typing: Any, x: Any, y: Any) -> Any:
    """x + y, in a sum that may be vectorised. Its rounding is then the same on each run, but not on each processor."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fadd(*arguments, flags=("reassoc",))

    return numba.float64(numba.float64, numba.float64), generate


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(typing: Any, array: Any, i: Any) -> Any:
    """Start loading element i of a contiguous array into the processor's second cache. Any i is safe."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        to_read, level, as_data = map(cgutils.int32_t, (0, 2, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), to_read, level, as_data])

    return numba.void(array, numba.int64), generate
