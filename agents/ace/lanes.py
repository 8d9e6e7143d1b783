"""Sums and updates of table rows, 16 floats at a time.

Replay spends its time in these two loops, which numba does not vectorise by itself. Each lane is
added in plain order, so the results do not depend on the width of the processor's vectors.
"""

from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from agents.tiles import Tiles

Singles = Annotated[NDArray[np.float32], 1]
Singles2 = Annotated[NDArray[np.float32], 2]

LANES = 16
_BLOCK = ir.VectorType(ir.FloatType(), LANES)
_FIRST_LANE_EVERYWHERE = ir.VectorType(ir.IntType(32), LANES)(None)


def whole_blocks(width: int) -> int:
    """The width that a table or vector must have, to hold `width` numbers."""
    return -(-width // LANES) * LANES


def new_table(rows: int, width: int) -> Singles2:
    """Zeros, with each row starting on a cache line."""
    width = whole_blocks(width)
    flat = np.zeros(rows * width + LANES, dtype=np.float32)
    skip = -flat.ctypes.data // flat.itemsize % LANES
    return flat[skip : skip + rows * width].reshape(rows, width)


def _row_loop(into_table: bool) -> Callable[[Singles2, Tiles, Singles], None]:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table, rows, vector = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        width = builder.extract_value(table.shape, 1)
        word = width.type

        def block(start: Any, lane: Any) -> Any:
            return builder.bitcast(builder.gep(start, [lane]), _BLOCK.as_pointer())

        held = cgutils.alloca_once(builder, _BLOCK)  # ends up in a register
        with cgutils.for_range_slice(builder, word(0), vector.nitems, word(LANES)) as (lane, _):
            builder.store(builder.load(block(vector.data, lane), align=4), held)
            with cgutils.for_range(builder, rows.nitems) as loop:
                number = builder.sext(builder.load(builder.gep(rows.data, [loop.index])), word)
                row = builder.gep(table.data, [builder.mul(number, width)])
                term = builder.load(held)
                if into_table:
                    head = builder.load(block(row, word(0)), align=4)
                    factor = builder.shuffle_vector(head, head, _FIRST_LANE_EVERYWHERE)
                    term = builder.fmul(term, factor)
                total = builder.fadd(term, builder.load(block(row, lane), align=4))
                builder.store(total, block(row, lane) if into_table else held, align=4)
            builder.store(builder.load(held), block(vector.data, lane), align=4)

    def row_loop(typing_context: Any, table: Any, rows: Any, vector: Any) -> Any:
        return types.none(table, rows, vector), generate

    compiled: Callable[[Singles2, Tiles, Singles], None] = intrinsic(row_loop)
    return compiled


# Both take (table, rows, vector), and touch only the first len(vector) columns.
add_from_rows = _row_loop(into_table=False)  # for each row: vector += table[row]
add_to_rows = _row_loop(into_table=True)  # for each row: table[row] += table[row, 0] * vector
