"""Tilings of many sizes, over random subsets of the selected signals."""

import numpy as np

from polyglue.agents.ace.feature_selection import QUANTILES, Selection, rank
from polyglue.agents.ace.settings import AceSettings
from polyglue.agents.tiles import Tiles, Tilings, blank_tilings, find_tiles
from rlglue_bridge.compiled import Floats, Floats2, Ints, State, kernel
from rlglue_bridge.taskspec import Space

COARSEST, FINEST, BANDIT_FINEST = 1.7, 18.0, 5.0  # tiles across a range, with two axes
MOST_EXACT_CUTS = 1e5


class TileCoder(State):
    """Maps signals to one row of a table for each tiling."""

    tilings: Tilings
    quantiles: Floats2  # of each signal, when the tilings were laid
    pool: Ints  # its first `pool_size` entries are the signals that tilings draw from
    point: Floats  # the latest signals, warped
    int_count: int  # the first inputs are ints
    rows: int  # tiles are hashed onto this many
    rank_share: float
    pool_size: int = 0


def new_coder(inputs: Space, settings: AceSettings, rows: int) -> TileCoder:
    """A coder whose tilings have one tile each, until they are laid."""
    return TileCoder(
        tilings=blank_tilings(settings.tilings, settings.axes),
        quantiles=np.zeros((2 * inputs.size, QUANTILES)),
        pool=np.arange(2 * inputs.size),
        point=np.zeros(2 * inputs.size),
        int_count=inputs.int_count,
        rows=rows,
        rank_share=settings.rank_share,
    )


@kernel
def locate(coder: TileCoder, signals: Floats, tiles: Tiles) -> None:
    """Find the tiles of a state. The range seen so far maps to [0, 1]; tiles go on beyond it."""
    for i in coder.pool[: coder.pool_size]:
        low, high = coder.quantiles[i, 0], coder.quantiles[i, -1]
        x = (signals[i] - low) / (high - low) if high > low else 0.0
        if i >= coder.int_count:
            x += coder.rank_share * (rank(coder.quantiles[i], signals[i]) - x)
        coder.point[i] = x
    find_tiles(coder.tilings, coder.point, coder.rows, tiles)


@kernel
def lay(coder: TileCoder, selection: Selection, is_bandit: bool, rng: np.random.Generator) -> None:
    """Lay tilings from COARSEST to FINEST tiles across, in equal ratios."""
    tilings, pool, quantiles, size = coder.tilings, coder.pool, coder.quantiles, 0
    for i, sample in enumerate(selection.quantiles):
        margin = 10 * (sample[-5] - sample[4]) or np.inf  # a wild value must not set the range
        for place in range(QUANTILES):
            is_wild = not sample[4] - margin <= sample[place] <= sample[-5] + margin
            quantiles[i, place] = sample[min(max(place, 4), QUANTILES - 5) if is_wild else place]
        if selection.used[i] and sample[0] < sample[-1]:
            pool[size], size = i, size + 1
    coder.pool_size, count = size, len(tilings.cuts)
    most = min(max(size - 1, 4), tilings.cuts.shape[1])  # one useless signal must not spoil all
    ratio = (BANDIT_FINEST if is_bandit else FINEST) / COARSEST
    tilings.cuts.fill(0.0)
    for tiling in range(count):
        axes = min(size, most if tiling % 2 else 1 + int((most - 1) * rng.random()))
        cuts = COARSEST * ratio ** ((tiling + 0.5) / count)
        cuts *= min(np.sqrt(2 / max(axes, 2)), 2.8 / max(axes, 1))
        for axis in range(axes):
            pick = axis + int((size - axis) * rng.random())
            i = pool[pick]
            pool[pick], pool[axis] = pool[axis], i
            exact = i < coder.int_count and (size == 1 or tiling % 4 == 3)  # a tile for each value
            span = min(quantiles[i, -1] - quantiles[i, 0], MOST_EXACT_CUTS)
            tilings.source[tiling, axis], tilings.offset[tiling, axis] = i, rng.random()
            tilings.cuts[tiling, axis] = span if exact else cuts
