"""Tilings of many sizes, over random subsets of the signals that are worth tiling."""

import numpy as np

from polyglue.agents.ace.memory import below
from polyglue.agents.ace.relevance import KNOTS, Relevance, new_relevance, rank
from polyglue.agents.ace.settings import AceSettings
from polyglue.agents.tiles import Tiles, Tilings, blank_tilings, find_tiles
from rlglue_bridge.compiled import Floats, Ints, State, kernel
from rlglue_bridge.taskspec import Space

AXES = 4
COARSEST = 2.0  # tiles across a signal's range, in a tiling with two axes
MOST_EXACT_CUTS = 1e5


class Layout(State):
    relevance: Relevance
    tilings: Tilings
    pool: Ints  # the signals that tilings draw from
    point: Floats  # the latest signals, warped
    int_count: int  # the first inputs are ints
    labelled: bool  # the only input is an int, which is taken to be the state's label
    rows: int  # tiles are hashed onto this many
    select_inputs: bool
    use_changes: bool
    rank_share: float


def new_layout(settings: AceSettings, inputs: Space, rows: int) -> Layout:
    labelled = inputs.size == inputs.int_count == 1
    return Layout(
        relevance=new_relevance(inputs.size),
        tilings=blank_tilings(settings.tilings, AXES),
        pool=np.zeros(2 * inputs.size, dtype=np.int64),
        point=np.zeros(2 * inputs.size),
        int_count=inputs.int_count,
        labelled=labelled,
        rows=rows,
        select_inputs=settings.select_inputs,
        use_changes=settings.use_changes and not labelled,
        rank_share=settings.rank_share,
    )


@kernel
def locate(layout: Layout, signals: Floats, tiles: Tiles) -> None:
    """Find the tiles of a state. The range seen so far maps to [0, 1]; tiles go on beyond it."""
    knots = layout.relevance.knots
    for i in range(len(signals)):
        low, high = knots[i, 0], knots[i, KNOTS - 1]
        x = (signals[i] - low) / (high - low) if high > low else 0.0
        if i >= layout.int_count:
            x += layout.rank_share * (rank(knots[i], signals[i]) - x)
        layout.point[i] = x
    find_tiles(layout.tilings, layout.point, layout.rows, tiles)


@kernel
def _fill_pool(layout: Layout, every_input: bool) -> int:
    knots, kept, size = layout.relevance.knots, layout.relevance.kept, 0
    for i in range(len(kept)):
        if (kept[i] or (every_input and i < len(kept) // 2)) and knots[i, 0] < knots[i, KNOTS - 1]:
            layout.pool[size] = i
            size += 1
    return size


@kernel
def lay_tilings(layout: Layout, finest: float, rng: np.random.Generator) -> None:
    tilings, pool, knots = layout.tilings, layout.pool, layout.relevance.knots
    count = used = len(tilings.cuts)
    size = _fill_pool(layout, not layout.select_inputs)
    if size == 0:  # no input is known to matter, but some might in combination
        size, used = _fill_pool(layout, size == 0), count // 4
    tilings.cuts.fill(0.0)
    for tiling in range(used):
        axes = min(size, AXES if tiling % 3 else 1 + below(rng, AXES - 1))
        cuts = COARSEST * (finest / COARSEST) ** ((tiling + 0.5) / count)
        cuts *= np.sqrt(2 / max(axes, 2))
        for axis in range(axes):
            pick = axis + below(rng, size - axis)
            i = pool[pick]
            pool[pick], pool[axis] = pool[axis], i
            exact = i < layout.int_count and (layout.labelled or tiling % 4 == 3)  # a tile a value
            span = min(knots[i, KNOTS - 1] - knots[i, 0], MOST_EXACT_CUTS)
            tilings.source[tiling, axis] = i
            tilings.cuts[tiling, axis] = span if exact else cuts
            tilings.offset[tiling, axis] = rng.random()
