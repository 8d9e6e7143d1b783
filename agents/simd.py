"""Sixteen float32 numbers as one value inside a kernel.

The operations are plain LLVM vector code with no reordered arithmetic, so each processor runs them
at its own width and gets the same bits. Only `multiply_add` depends on the processor: it rounds
once where there is an instruction for that. Arrays are indexed as if they were flat.
"""

import math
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
Singles2 = Annotated[NDArray[np.float32], 2]
Indices = Annotated[NDArray[np.uint32], 1]
Masks = Annotated[NDArray[np.uint16], 1]

LANES = 16
_CACHE_LINE = 64  # bytes
_INT, _LONG = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_WHOLE = ir.VectorType(_INT, LANES)
_FRACTION_BITS = 23  # of a float32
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


def _llvm(builder: Any, name: str, *operands: Any) -> Any:
    kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
    return builder.call(function, operands)


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, _WHOLE(order))


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _VECTOR(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        value = builder.fadd(builder.fmul(value, x), _VECTOR(coefficient))
    return value


@_operation(_LANES)
def multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c."""
    return _llvm(builder, "fmuladd", a, b, c)


@_operation(_LANES)
def sqrt(builder: Any, lanes: Any) -> Any:
    """Square roots."""
    return _llvm(builder, "sqrt", lanes)


@_operation(_LANES)
def copy_sign(builder: Any, lanes: Any, signs: Any) -> Any:
    """The magnitudes of `lanes` with the signs of `signs`."""
    return _llvm(builder, "copysign", lanes, signs)


@_operation(_LANES)
def where_positive(builder: Any, test: Any, lanes: Any) -> Any:
    """`lanes` where `test` is above zero, and zero elsewhere."""
    return builder.select(builder.fcmp_ordered(">", test, _VECTOR(0.0)), lanes, _VECTOR(0.0))


@_operation(_LANES)
def total(builder: Any, lanes: Any) -> Any:
    """The sum of the lanes, in every lane."""
    for distance in (8, 4, 2, 1):
        partners = [lane ^ distance for lane in range(LANES)]
        lanes = builder.fadd(lanes, _shuffle(builder, lanes, lanes, partners))
    return lanes


@_operation(_LANES)
def exp(builder: Any, lanes: Any) -> Any:
    """e^x for |x| < 87, as 2^n e^r with n whole and r small."""
    twos = _llvm(builder, "rint", builder.fmul(lanes, _VECTOR(1 / math.log(2))))
    rest = builder.fsub(lanes, builder.fmul(twos, _VECTOR(math.log(2))))
    series = _polynomial(builder, rest, [1 / math.factorial(power) for power in range(8)])
    exponent = builder.shl(builder.fptosi(twos, _WHOLE), _WHOLE(_FRACTION_BITS))
    return builder.bitcast(builder.add(builder.bitcast(series, _WHOLE), exponent), _VECTOR)


@_operation(_LANES)
def log(builder: Any, lanes: Any) -> Any:
    """ln x for x > 0. With x = 2^n m and m near 1, it is n ln 2 + 2 atanh((m - 1) / (m + 1))."""
    bits, shift = builder.bitcast(lanes, _WHOLE), _WHOLE(_FRACTION_BITS)
    twos = builder.ashr(builder.sub(bits, builder.bitcast(_VECTOR(0.5**0.5), _WHOLE)), shift)
    rest = builder.bitcast(builder.sub(bits, builder.shl(twos, shift)), _VECTOR)
    ratio = builder.fdiv(builder.fsub(rest, _VECTOR(1.0)), builder.fadd(rest, _VECTOR(1.0)))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / odd for odd in (1, 3, 5, 7, 9)])
    whole = builder.fmul(builder.sitofp(twos, _VECTOR), _VECTOR(math.log(2)))
    return builder.fadd(whole, builder.fmul(ratio, series))


@_operation(types.none)
def transpose_square(
    builder: Any, out: Any, out_offset: Any, out_step: Any, array: Any, offset: Any, step: Any
) -> None:
    """Transpose 16 rows of 16. The rows start at an offset and lie a step apart."""

    def row(data: Any, first: Any, apart: Any, index: int) -> Any:
        return _at(builder, data, builder.add(first, builder.mul(apart, _LONG(index))), _VECTOR)

    rows = [builder.load(row(array, offset, step, index), align=4) for index in range(LANES)]
    zipped = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
    for _ in range(4):  # four perfect shuffles swap the bits of row and column
        rows = [
            _shuffle(builder, upper, lower, half)
            for upper, lower in zip(rows[:8], rows[8:], strict=True)
            for half in (zipped[:LANES], zipped[LANES:])
        ]
    for index, lanes in enumerate(rows):
        builder.store(lanes, row(out, out_offset, out_step, index), align=4)


def tile_product(rows: int, vectors: int) -> Callable[..., None]:
    """An operation that computes `rows` × 16 `vectors` of a matrix product in registers.

    Its arguments are (out, offset, add, left, offset, row step, depth step, right, offset, width,
    depth). Rows of `out` and `right` are `width` apart. With `add`, the tile is added to `out`.
    """

    def emit(builder: Any, *arguments: Any) -> None:
        out, out_at, add, left, left_at, row_step, depth_step = arguments[:7]
        right, right_at, width, depth = arguments[7:]

        def moved(offset: Any, count: Any, step: Any) -> Any:
            return builder.add(offset, builder.mul(count, step))

        def vector(data: Any, offset: Any, index: int) -> Any:
            return _at(builder, data, builder.add(offset, _LONG(index * LANES)), _VECTOR)

        tile = [(row, index) for row in range(rows) for index in range(vectors)]
        places = [vector(out, moved(out_at, _LONG(row), width), index) for row, index in tile]
        sums = [cgutils.alloca_once_value(builder, _VECTOR(0.0)) for _ in tile]
        with builder.if_then(add):
            for place, partial in zip(places, sums, strict=True):
                builder.store(builder.load(place, align=4), partial)
        with cgutils.for_range(builder, depth) as loop:
            column, line = (
                moved(left_at, loop.index, depth_step),
                moved(right_at, loop.index, width),
            )
            loaded = [builder.load(vector(right, line, index), align=4) for index in range(vectors)]
            for (row, index), partial in zip(tile, sums, strict=True):
                number = builder.load(builder.gep(left, [moved(column, _LONG(row), row_step)]))
                terms = _repeated(builder, number, LANES), loaded[index], builder.load(partial)
                builder.store(_llvm(builder, "fmuladd", *terms), partial)
        for place, partial in zip(places, sums, strict=True):
            builder.store(builder.load(partial), place, align=4)

    return _operation(types.none)(emit)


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
_define(operator.truediv, "fdiv")
