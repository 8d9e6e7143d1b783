"""Sixteen float32 numbers as one value inside a kernel.

The operations are plain LLVM vector code with no fused or reordered arithmetic, so each processor
runs them at its own width and gets the same bits. Arrays are indexed as if they were flat.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.typing import NDArray

Singles = Annotated[NDArray[np.float32], 1]
Indices = Annotated[NDArray[np.uint32], 1]
Masks = Annotated[NDArray[np.uint16], 1]

LANES = 16
_CACHE_LINE = 64  # bytes
_INT, _LONG = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
# For each byte, the positions of its set bits, padded to eight.
_SET_BITS = b"".join(
    bytes(bit for bit in range(8) if byte >> bit & 1).ljust(8, b"\0") for byte in range(256)
)


def aligned_zeros(size: int, dtype: type[np.generic]) -> NDArray[Any]:
    """A flat array that starts on a cache line."""
    itemsize = np.dtype(dtype).itemsize
    padded = np.zeros(size + _CACHE_LINE // itemsize, dtype)
    skip = -padded.ctypes.data % _CACHE_LINE // itemsize
    return padded[skip : skip + size]


class _LanesType(types.Type):  # type: ignore[misc]
    pass


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _LanesType("Lanes")


def _operation(result: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `emit(builder, *arguments)` into a function for kernels.

    An array reaches `emit` as the address of its data, an int as 64 bits and a float as 32.
    """

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def lowered(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Number):
                    wanted = types.float32 if isinstance(kind, types.Float) else types.int64
                    return context.cast(builder, value, kind, wanted)
                return value

            arguments = cgutils.unpack_tuple(builder, values[0])
            value = emit(builder, *map(lowered, signature.args[0], arguments))
            return context.get_dummy_value() if result is types.none else value

        def operation(typing_context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        compiled: Callable[..., Any] = intrinsic(operation)
        return compiled

    return decorate


def _at(builder: Any, data: Any, offset: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [offset]), kind.as_pointer())


def _repeated(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


@_operation(_LANES)
def load(builder: Any, array: Any, offset: Any) -> Any:
    """The 16 numbers from `offset` on."""
    return builder.load(_at(builder, array, offset, _VECTOR), align=4)


@_operation(types.none)
def store(builder: Any, array: Any, offset: Any, lanes: Any) -> None:
    """Write 16 numbers from `offset` on."""
    builder.store(lanes, _at(builder, array, offset, _VECTOR), align=4)


@_operation(_LANES)
def repeat(builder: Any, number: Any) -> Any:
    """One number in every lane."""
    return _repeated(builder, number, LANES)


@_operation(_LANES)
def clamp(builder: Any, lanes: Any, low: Any, high: Any) -> Any:
    """Each lane, held between those of `low` and `high`."""
    lanes = builder.select(builder.fcmp_ordered("<", lanes, high), lanes, high)
    return builder.select(builder.fcmp_ordered(">", lanes, low), lanes, low)


@_operation(types.int64)
def at_most(builder: Any, lanes: Any, limit: Any) -> Any:
    """A mask with a bit set for each lane that does not exceed `limit`."""
    flags = builder.fcmp_ordered("<=", lanes, _repeated(builder, limit, LANES))
    return builder.zext(builder.bitcast(flags, ir.IntType(LANES)), _LONG)


@_operation(types.int64)
def count_bits(builder: Any, mask: Any) -> Any:
    """How many bits of a mask are set."""
    return builder.ctpop(mask)


@_operation(types.int64)
def append_bits(builder: Any, places: Any, count: Any, masks: Any, first: Any) -> Any:
    """Append the place of each bit set in `masks[first : first + 4]`, and return the new count.

    Bit j of mask i has the place 16 i + j. It may scribble on eight entries past the new count.
    """
    table = builder.module.globals.get("set_bits") or cgutils.global_constant(
        builder.module, "set_bits", cgutils.make_bytearray(_SET_BITS)
    )
    rows = builder.bitcast(table, ir.VectorType(ir.IntType(8), 8).as_pointer())
    eight = ir.VectorType(_INT, 8)
    word = builder.load(_at(builder, masks, first, _LONG), align=2)
    start = _repeated(builder, builder.trunc(builder.mul(first, _LONG(LANES)), _INT), 8)
    writes = []
    for shift in range(0, 64, 8):
        byte = builder.and_(builder.lshr(word, _LONG(shift)), _LONG(255))
        bits = builder.zext(builder.load(builder.gep(rows, [byte]), align=1), eight)
        writes.append((builder.add(bits, builder.add(start, eight([shift] * 8))), count))
        count = builder.add(count, builder.ctpop(byte))
    for numbers, offset in writes:  # last, because a load may have to wait for a store before it
        builder.store(numbers, _at(builder, places, offset, eight), align=4)
    return count


@_operation(types.none)
def prefetch(builder: Any, array: Any, offset: Any) -> None:
    """Start fetching the cache line that holds this element."""
    address = _at(builder, array, offset, ir.IntType(8))
    kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [address, _INT(0), _INT(3), _INT(1)])  # to read, keep close, data


def _define(symbol: Any, instruction: str) -> None:
    apply = _operation(_LANES)(lambda builder, a, b: getattr(builder, instruction)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
