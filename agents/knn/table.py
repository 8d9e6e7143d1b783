"""Action values at the points, with eligibility traces that cost O(k) a step.

The dense rule is `Q += α δ e`, then `e *= γ λ`, over every point. Here the decay goes into one
number, `scale`, and the updates into another, `paid = Σ α δ scale`. The table holds B and E, with

    e = E scale,    Q = B + E paid.

Before `scale` gets small enough to cost digits, the live traces are settled and it returns to 1.
"""

import numpy as np

from polyglue.agents.simd import Indices, aligned_zeros, prefetch
from rlglue_bridge.compiled import Floats, State, kernel

_SMALLEST_SCALE = 1e-5
_SMALLEST_TRACE = 1e-12  # a smaller one is dropped
_AHEAD = 16  # traces between a prefetch and its use


class Table(State):
    """A point's row is B for each action, then its traces, each as E and the action it is for.

    If a visit clears the other actions' traces, a point needs only one, and with six actions
    its row is then one cache line.
    """

    actions: int
    traces: int  # for each point
    cells: Floats  # (points, actions + 2 traces), flat
    live: Indices  # where in `cells` the traces above zero are
    live_rows: Indices  # where their rows start
    live_count: int = 0
    scale: float = 1.0
    paid: float = 0.0


def table_bytes(points: int, actions: int, clear_others: bool) -> int:
    """The memory that `new_table` takes."""
    return points * 8 * (actions + 3 * (1 if clear_others else actions))


def new_table(points: int, actions: int, value: float, clear_others: bool) -> Table:
    """A table in which every Q is `value`."""
    traces = 1 if clear_others else actions
    cells = aligned_zeros(points * (actions + 2 * traces), np.float64)
    cells.reshape(points, -1)[:] = [value] * actions + [0, 0] * traces
    live, live_rows = np.zeros((2, points * traces + _AHEAD), np.uint32)
    return Table(actions=actions, traces=traces, cells=cells, live=live, live_rows=live_rows)


@kernel
def read_values(table: Table, points: Indices, shares: Floats, values: Floats) -> None:
    """values[a] = Σ shares[i] Q[points[i], a]."""
    cells, actions, paid = table.cells, len(values), table.paid
    width = actions + 2 * table.traces
    for action in range(actions):
        total = 0.0
        for i in range(len(shares)):
            total += shares[i] * cells[np.uint64(points[i] * width + action)]
        values[action] = total
    for trace in range(actions, width, 2):
        for i in range(len(shares)):
            at = points[i] * width + trace
            values[np.uint32(cells[np.uint64(at + 1)])] += shares[i] * cells[np.uint64(at)] * paid


@kernel(inline="always")
def prefetch_rows(table: Table, points: Indices, count: int) -> None:
    """Start fetching the rows of the first `count` points."""
    width = table.actions + 2 * table.traces
    for i in range(count):
        prefetch(table.cells, points[i] * width)


@kernel
def set_traces(table: Table, points: Indices, shares: Floats, action: int) -> float:
    """e[points[i], action] = shares[i]. Returns the action's value, Σ shares[i] Q."""
    cells, paid, boost = table.cells, table.paid, 1 / table.scale
    width = table.actions + 2 * table.traces
    place = table.actions + (2 * action if table.traces > 1 else 0)
    value, count = 0.0, table.live_count
    for i in range(len(shares)):
        row = points[i] * width
        trace, traced = np.uint64(row + place), np.uint64(row + place + 1)
        old, new = cells[trace], shares[i] * boost
        cells[np.uint64(row + np.int64(cells[traced]))] += old * paid
        value += shares[i] * cells[np.uint64(row + action)]
        cells[np.uint64(row + action)] -= new * paid
        cells[trace], cells[traced] = new, action
        table.live[count], table.live_rows[count] = trace, row
        count += old == 0
    table.live_count = count
    return value


@kernel(inline="always")
def update(table: Table, change: float, decay: float) -> None:
    """Q += change e, then e *= decay."""
    table.paid += change * table.scale
    table.scale *= decay
    if table.scale < _SMALLEST_SCALE:
        _settle(table)


@kernel(inline="always")
def clear_traces(table: Table) -> None:
    """Every trace becomes 0."""
    table.scale = 0.0
    _settle(table)


@kernel
def fill(table: Table, value: float) -> None:
    """Every Q becomes `value`, and every trace 0."""
    clear_traces(table)
    for row in range(0, len(table.cells), table.actions + 2 * table.traces):
        for action in range(table.actions):
            table.cells[row + action] = value


@kernel
def _settle(table: Table) -> None:
    cells, live, rows = table.cells, table.live, table.live_rows
    paid, scale, kept = table.paid, table.scale, 0
    for i in range(table.live_count):
        prefetch(cells, live[i + _AHEAD])
        trace, row = live[i], rows[i]
        cells[np.uint64(row + np.int64(cells[trace + 1]))] += cells[trace] * paid
        left = cells[trace] * scale
        alive = left >= _SMALLEST_TRACE
        cells[trace] = left * alive
        live[kept], rows[kept] = trace, row
        kept += alive
    table.live_count, table.scale, table.paid = kept, 1.0, 0.0
