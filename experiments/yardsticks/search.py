"""Shortest ways to the goal where motion has no noise: mountain car, acrobot and pole swing-up.

A breadth-first search through the real dynamics. At each depth, a grid is laid over the states that
were reached, and each cell keeps the one farthest from the middle. The fastest trajectories run
along the edge of the reachable set, which this preserves.
"""

import numpy as np

from polyglue.environments.polyathlon.dynamics import advance, reset
from polyglue.environments.polyathlon.state import PolyathlonState
from polyglue.environments.polyathlon_tasks.codes import U0
from rlglue_bridge.compiled import Floats2, kernel

_DEEPEST = 1000


def shortest_path_rate(state: PolyathlonState, starts: int, divisions: int) -> float:
    """Reward per step over evenly spaced starts, with a grid of `divisions` along each variable."""
    total, steps = 0.0, 0
    for start in range(starts):
        state.signals[U0] = (start + 0.5) / starts
        reset(state)
        reward, length = _search(state, divisions)
        total, steps = total + reward, steps + length
    return total / steps


@kernel
def _search(state: PolyathlonState, divisions: int) -> tuple[float, int]:
    """The return and the length of the shortest successful episode that is found."""
    hidden = state.hidden
    frontier, earned = hidden.copy().reshape(1, -1), 0.0
    for depth in range(1, _DEEPEST):
        reached = np.empty((len(frontier) * state.primitive_count, len(hidden)))
        count, step_reward = 0, 0.0
        for row in range(len(frontier)):
            for primitive in range(state.primitive_count):
                for axis in range(len(hidden)):
                    hidden[axis] = frontier[row, axis]
                reward, terminal = advance(state, primitive)
                if terminal and reward >= 0:
                    return earned + reward, depth
                if not terminal:
                    for axis in range(len(hidden)):
                        reached[count, axis] = hidden[axis]
                    count, step_reward = count + 1, reward
        earned += step_reward
        frontier = _thinned(reached[:count], divisions)
    raise RuntimeError("the search found no way to the goal")


@kernel
def _thinned(states: Floats2, divisions: int) -> Floats2:
    count, axes = states.shape
    cells, distances = np.zeros(count, np.int64), np.zeros(count)
    for axis in range(axes):
        low, high = states[:, axis].min(), states[:, axis].max()
        for row in range(count):
            share = (states[row, axis] - low) / (high - low + 1e-12)
            cells[row] = cells[row] * divisions + int(share * divisions)
            distances[row] += (share - 0.5) ** 2
    holders = np.full(divisions**axes, -1, np.int32)
    for row in range(count):
        holder = holders[cells[row]]
        if holder < 0 or distances[row] > distances[holder]:
            holders[cells[row]] = row
    kept, size = np.empty_like(states), 0
    for row in range(count):
        if holders[cells[row]] == row:
            for axis in range(axes):
                kept[size, axis] = states[row, axis]
            size += 1
    return kept[:size]
