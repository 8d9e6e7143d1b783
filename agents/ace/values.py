"""Action values and visit counts. A tile has one row of a table, and a state sums its tiles."""

import numpy as np

from polyglue.agents.ace.rows import Singles2, add_from_rows, add_to_rows, new_table
from polyglue.agents.simd import Singles
from polyglue.agents.tiles import Tiles
from rlglue_bridge.compiled import State, kernel

# The columns of a row. PACE is the tile's own step size, and SHARED a weight that all actions
# share. From OWN on each action has a weight, and after those each has its doubt, 1 / (1 + tries).
PACE, VISITS, NOVELTY, SHARED, OWN = range(5)
SHARE = 0.62  # of an update, the part that goes to the shared weights
MOST_ROWS, MOST_CELLS = 2**18, 2**24


class Values(State):
    table: Singles2
    sums: Singles  # over the tiles last read, up to the actions' weights
    whole_sums: Singles  # the same, with every column
    change: Singles  # an update, laid out as `sums` is
    actions: int


def new_values(actions: int) -> Values:
    sums, change = new_table(2, OWN + actions)
    whole_sums = new_table(1, OWN + 2 * actions)[0]
    table = new_table(min(MOST_ROWS, MOST_CELLS // len(whole_sums)), len(whole_sums))
    table[:, OWN + actions :] = 1
    return Values(table=table, sums=sums, whole_sums=whole_sums, change=change, actions=actions)


@kernel
def clear(values: Values) -> None:
    for row in range(len(values.table)):
        for column in range(values.table.shape[1]):
            values.table[row, column] = column >= OWN + values.actions


@kernel(inline="always")
def read(values: Values, tiles: Tiles, sums: Singles) -> None:
    for column in range(len(sums)):
        sums[column] = 0
    add_from_rows(values.table, tiles, sums)


@kernel(inline="always")
def nudge(values: Values, tiles: Tiles, choice: int, amount: float) -> None:
    """Add `amount` to the value of an action, in the visited state that was last read."""
    sums, change = values.sums, values.change
    shared, own = SHARE * amount, (1 - SHARE) * amount
    change[SHARED], change[OWN + choice] = shared / sums[PACE], own / sums[PACE]
    add_to_rows(values.table, tiles, change)
    change[OWN + choice] = 0
    sums[SHARED] += shared
    sums[OWN + choice] += own


@kernel
def count_visit(values: Values, tiles: Tiles) -> None:
    table = values.table
    for row in tiles:
        visits = table[row, VISITS] + np.float32(1)
        table[row, VISITS] = visits
        table[row, PACE] = np.float32(10 / (10 + visits)) ** np.float32(0.35)
        table[row, NOVELTY] = 1 / (0.3 + visits)


@kernel
def count_try(values: Values, tiles: Tiles, choice: int) -> None:
    column = OWN + values.actions + choice
    for row in tiles:
        values.table[row, column] /= 1 + values.table[row, column]


@kernel(inline="always")
def value_of(values: Values, choice: int) -> float:
    """In the state that was last read."""
    return float(values.sums[SHARED] + values.sums[OWN + choice])


@kernel(inline="always")
def best_own(values: Values) -> float:
    """The greatest of the actions' own sums, in the state that was last read."""
    best = values.sums[OWN]
    for choice in range(1, values.actions):
        best = max(best, values.sums[OWN + choice])
    return float(best)
