"""Sums and updates of table rows, 16 floats at a time. Replay spends its time in these loops.

Both touch only the first `len(vector)` columns.
"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from polyglue.agents.simd import LANES, Singles, aligned_zeros, load, repeat, store
from polyglue.agents.tiles import Tiles
from rlglue_bridge.compiled import kernel

Singles2 = Annotated[NDArray[np.float32], 2]


def whole_blocks(width: int) -> int:
    """The width that a table or vector must have, to hold `width` numbers."""
    return -(-width // LANES) * LANES


def new_table(rows: int, width: int) -> Singles2:
    """Zeros, with each row starting on a cache line."""
    return aligned_zeros(rows * whole_blocks(width), np.float32).reshape(rows, -1)


@kernel(inline="always")
def add_from_rows(table: Singles2, rows: Tiles, vector: Singles) -> None:
    """For each row: vector += table[row]."""
    for lane in range(0, len(vector), LANES):
        total = load(vector, lane)
        for i in range(len(rows)):
            total = total + load(table, rows[i] * table.shape[1] + lane)
        store(vector, lane, total)


@kernel(inline="always")
def add_to_rows(table: Singles2, rows: Tiles, vector: Singles) -> None:
    """For each row: table[row] += table[row, 0] * vector."""
    for lane in range(0, len(vector), LANES):
        term = load(vector, lane)
        for i in range(len(rows)):
            place = rows[i] * table.shape[1] + lane
            store(table, place, term * repeat(table[np.uint32(rows[i]), 0]) + load(table, place))
