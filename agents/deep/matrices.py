"""Products and transposes of small float32 matrices, whose rows are whole vectors of 16.

Each element of a product is summed in order, so the size of a tile changes no result.
"""

from typing import cast

import numpy as np
from numba.core.registry import cpu_target

from polyglue.agents.simd import LANES, Singles2, aligned_zeros, tile_product, transpose_square
from rlglue_bridge.compiled import kernel

# AVX-512's registers hold a tile of 4 rows by 4 vectors. Elsewhere a vector takes several.
_ROOMY = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
_VECTORS, _NARROW_ROWS = (4, 8) if _ROOMY else (1, 4)
_WIDE_ROWS = 4
_wide_tile, _wide_row = tile_product(_WIDE_ROWS, _VECTORS), tile_product(1, _VECTORS)
_narrow_tile, _narrow_row = tile_product(_NARROW_ROWS, 1), tile_product(1, 1)
# numba compiles a kernel again for each literal that it is passed, but not for these.
NO, YES = cast(bool, np.False_), cast(bool, np.True_)
ZERO, ONE = cast(int, np.int64(0)), cast(int, np.int64(1))


def padded(size: int) -> int:
    """`size`, rounded up to whole vectors."""
    return -(-size // LANES) * LANES


def matrix(rows: int, columns: int) -> Singles2:
    """Zeros that start on a cache line."""
    return aligned_zeros(rows * columns, np.float32).reshape(rows, columns)


@kernel
def multiply(
    out: Singles2, left: Singles2, right: Singles2, rows: int, depth: int, flip: bool, add: bool
) -> None:
    """out[:rows] = left[:rows, :depth] @ right[:depth], or += with `add`.

    With `flip`, left's transpose takes its place. `out` is as wide as `right`.
    """
    width = right.shape[1]
    down, along = (1, left.shape[1]) if flip else (left.shape[1], 1)
    column = 0
    while column < width:
        wide, row = column + _VECTORS * LANES <= width, 0
        while row < rows:
            at, start = row * width + column, row * down
            if wide and row + _WIDE_ROWS <= rows:
                _wide_tile(out, at, add, left, start, down, along, right, column, width, depth)
                row += _WIDE_ROWS
            elif wide:
                _wide_row(out, at, add, left, start, down, along, right, column, width, depth)
                row += 1
            elif row + _NARROW_ROWS <= rows:
                _narrow_tile(out, at, add, left, start, down, along, right, column, width, depth)
                row += _NARROW_ROWS
            else:
                _narrow_row(out, at, add, left, start, down, along, right, column, width, depth)
                row += 1
        column += _VECTORS * LANES if wide else LANES


@kernel
def transpose(out: Singles2, source: Singles2) -> None:
    """Fill `out` with the transpose of as many of `source`'s rows as it has columns."""
    height, width = out.shape
    for row in range(0, height, LANES):
        for column in range(0, width, LANES):
            transpose_square(
                out, row * width + column, width, source, column * height + row, height
            )
