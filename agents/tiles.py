"""Hashed tile coding, in which each tiling is a grid over a few of the inputs."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from rlglue_bridge.compiled import Floats, Floats2, Ints2, State, kernel

Tiles = Annotated[NDArray[np.int32], 1]

_FAR = 1e15  # cell numbers are held within this, so that they fit an integer


class Tilings(State):
    """The arrays have shape (tilings, axes). An axis with 0 cuts is not in use."""

    source: Ints2  # the input that the axis reads
    cuts: Floats2  # tiles per unit of that input
    offset: Floats2  # in tiles


def blank_tilings(count: int, axes: int) -> Tilings:
    """Tilings in which no axis is in use yet."""
    source = np.zeros((count, axes), dtype=np.int64)
    return Tilings(source=source, cuts=np.zeros((count, axes)), offset=np.zeros((count, axes)))


@kernel
def find_tiles(tilings: Tilings, point: Floats, size: int, tiles: Tiles) -> None:
    """Hash the tile that holds `point`, in each tiling, onto 0..size-1. `size` is under 2^31."""
    for tiling in range(len(tiles)):
        code = np.uint64(tiling + 1) * np.uint64(0x9E3779B97F4A7C15)
        for axis in range(tilings.cuts.shape[1]):
            x = point[tilings.source[tiling, axis]]
            x = x if abs(x) < _FAR else _FAR
            cell = math.floor(x * tilings.cuts[tiling, axis] + tilings.offset[tiling, axis])
            code ^= (code >> np.uint64(29)) ^ np.uint64(cell)
            code *= np.uint64(0xBF58476D1CE4E5B9)
        tiles[tiling] = (code >> np.uint64(32)) * np.uint64(size) >> np.uint64(32)
