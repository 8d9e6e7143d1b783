"""Action values and visit counts. A tile has one row of a table, and a state sums its tiles."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from polyglue.agents.simd import LANES, Singles, aligned_zeros, load, repeat, store
from polyglue.agents.tiles import Tiles
from rlglue_bridge.compiled import Floats, Floats2, State, kernel

# The columns of a row. SHARED is a weight of all the actions. From OWN on each action has a
# weight, and after those each has its uncertainty, 1 / (1 + tries).
STEP_SIZE, VISITS, NOVELTY, SHARED, OWN = range(5)
SHARE = 0.7  # of an update, the part that goes to the shared weights
MOST_ROWS, MOST_CELLS = 2**18, 2**24
FEW_TILES = 55  # a new tile says less in a tiling that has had more than this many visited
MOST_SIMILAR = 32  # with more actions, each learns for itself


class Values(State):
    """Rows are padded to whole cache lines."""

    table: Annotated[NDArray[np.float32], 2]
    sums: Singles  # over the tiles last read
    change: Singles  # an update, to the columns up to the actions' weights
    similarity: Floats2  # how far an update to one action moves another
    occupied: Floats  # per tiling: how many of its tiles were visited
    actions: int


def new_values(actions: int, tilings: int) -> Values:
    """Zeros."""
    part, whole = (-(-(OWN + count * actions) // LANES) * LANES for count in (1, 2))
    table = aligned_zeros(min(MOST_ROWS, MOST_CELLS // whole) * whole, np.float32)
    return Values(
        table=table.reshape(-1, whole),
        sums=aligned_zeros(whole, np.float32),
        change=aligned_zeros(part, np.float32),
        similarity=np.eye(actions if actions <= MOST_SIMILAR else 0),
        occupied=np.zeros(tilings),
        actions=actions,
    )


@kernel(inline="always")
def read(values: Values, tiles: Tiles, whole: bool) -> None:
    """Sum the tiles' rows, with the uncertainties if `whole`. Replay spends its time here."""
    for lane in range(0, len(values.sums if whole else values.change), LANES):
        total = repeat(0.0)
        for i in range(len(tiles)):
            total = total + load(values.table, tiles[i] * values.table.shape[1] + lane)
        store(values.sums, lane, total)


@kernel(inline="always")
def update(values: Values, tiles: Tiles, choice: int, amount: float) -> None:
    """Add up to `amount` to an action's value, in the visited state that was last read."""
    table, sums, change = values.table, values.sums, values.change
    amount /= sums[STEP_SIZE]
    change[SHARED], change[OWN + choice] = SHARE * amount, (1 - SHARE) * amount
    for other in range(len(values.similarity)):
        change[OWN + other] = (1 - SHARE) * amount * values.similarity[choice, other]
    for lane in range(0, len(change), LANES):
        term = load(change, lane)
        for i in range(len(tiles)):
            place, step_size = tiles[i] * table.shape[1] + lane, table[np.uint32(tiles[i]), 0]
            store(table, place, term * repeat(step_size) + load(table, place))
        store(sums, lane, term * repeat(sums[STEP_SIZE]) + load(sums, lane))
    change[OWN + choice] = 0


@kernel
def count_try(values: Values, tiles: Tiles, choice: int) -> None:
    """A tile's step size and novelty fall with its visits, and an uncertainty with its tries."""
    for tiling, tile in enumerate(tiles):
        row = values.table[tile]
        values.occupied[tiling] += row[VISITS] == 0
        row[VISITS] += 1
        row[STEP_SIZE] = np.sqrt(np.sqrt(np.float32(8 / (8 + row[VISITS]))))
        row[NOVELTY] = FEW_TILES / max(values.occupied[tiling], FEW_TILES) / (0.3 + row[VISITS])
        row[OWN + values.actions + choice] /= 1 + row[OWN + values.actions + choice]


@kernel(inline="always")
def value_and_gap(values: Values, choice: int) -> tuple[float, float]:
    """An action's value, and how far it is below the best, in the state that was last read."""
    best = own = values.sums[OWN + choice]
    for other in range(values.actions):
        best = max(best, values.sums[OWN + other])
    return float(values.sums[SHARED] + own), float(best - own)
