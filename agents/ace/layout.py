"""Tilings of many sizes over random subsets of the signals that are worth tiling."""

import numpy as np

from agents.ace.memory import below
from agents.ace.relevance import KNOTS, Relevance, new_relevance, rank
from agents.tiles import Tiles, Tilings, blank_tilings, find_tiles
from rlglue_bridge.compiled import Floats, Ints, State, kernel

AXES = 4


class Layout(State):
    relevance: Relevance
    tilings: Tilings
    int_count: int  # the first inputs are ints
    rows: int  # tiles are hashed onto this many
    pool: Ints  # the signals that tilings draw from
    point: Floats  # the latest signals, warped
    select: bool
    mix: float = 0.2
    omin: float = 3.0
    cmin: float = 3.0
    cmax: float = 20.0


def new_layout(inputs: int, int_count: int, tilings: int, rows: int, select: bool, changes: bool) -> Layout:
    return Layout(
        relevance=new_relevance(inputs, changes),
        tilings=blank_tilings(tilings, AXES),
        int_count=int_count,
        rows=rows,
        pool=np.zeros(2 * inputs, dtype=np.int64),
        point=np.zeros(2 * inputs),
        select=select,
    )


@kernel
def locate(layout: Layout, signals: Floats, tiles: Tiles) -> None:
    knots = layout.relevance.knots
    for i in range(len(signals)):
        low, high = knots[i, 0], knots[i, KNOTS - 1]
        x = (signals[i] - low) / (high - low) if high > low else 0.0
        if i >= layout.int_count:
            x += layout.mix * (rank(knots[i], signals[i]) - x)
        layout.point[i] = x
    find_tiles(layout.tilings, layout.point, layout.rows, tiles)


@kernel
def _fill_pool(layout: Layout, everything: bool) -> int:
    knots, kept, size = layout.relevance.knots, layout.relevance.kept, 0
    for i in range(len(kept)):
        if (kept[i] or (everything and i < len(kept) // 2)) and knots[i, 0] < knots[i, KNOTS - 1]:
            layout.pool[size] = i
            size += 1
    return size


@kernel
def lay_tilings(layout: Layout, rng: np.random.Generator) -> None:
    tilings, pool, knots = layout.tilings, layout.pool, layout.relevance.knots
    count = used = len(tilings.cuts)
    size = _fill_pool(layout, not layout.select)
    if size == 0:  # no input is known to matter, but some might in combination
        size, used = _fill_pool(layout, size == 0), count // 4
    tilings.cuts.fill(0.0)
    for tiling in range(used):
        axes = min(size, int(layout.omin) + below(rng, AXES + 1 - int(layout.omin)))
        cuts = layout.cmin * (layout.cmax / layout.cmin) ** ((tiling + 0.5) / count)
        cuts *= np.sqrt(2 / max(axes, 2))
        for axis in range(axes):
            pick = axis + below(rng, size - axis)
            i = pool[pick]
            pool[pick], pool[axis] = pool[axis], i
            exact = i < layout.int_count and tiling % 4 == 3  # a tile for each value
            tilings.source[tiling, axis] = i
            tilings.cuts[tiling, axis] = min(knots[i, KNOTS - 1] - knots[i, 0], 1e3) if exact else cuts
            tilings.offset[tiling, axis] = rng.random()
