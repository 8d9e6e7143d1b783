"""Real-time dynamic programming (Barto, Bradtke and Singh, 1995) for grid world and cat and mouse.

The planner plays episodes. In each true state it tries every primitive in the real dynamics, under
each thing that the cat might do, and backs the best outcome up into a table over a grid of states.
The aim is reward per step, so each step is charged the best rate so far. A cell's value starts as
that of the shortest way home with no cat.
"""

import itertools

import numpy as np
from scipy.ndimage import minimum_filter

from polyglue.environments.polyathlon.cat_and_mouse import MOUSE, WANDERING
from polyglue.environments.polyathlon.dynamics import advance, draw, reset
from polyglue.environments.polyathlon.grid_world import SIDE, WALKER, in_goal, walk
from polyglue.environments.polyathlon.state import PolyathlonState
from polyglue.environments.polyathlon_tasks.codes import GHOST, GRID_WORLD, NX, NY, UD, UE
from rlglue_bridge.compiled import Floats, Floats2, State, kernel

_CELL = 2.5  # edges fall on the walls, so a cell tells on which side of one the jitter left a body
_CELLS = int(SIDE / _CELL)
_LONGEST_EPISODE = 1000
_FIRST_ROUND, _SETTLING_ROUND = 25_000, 800_000  # steps
_TOLERANCE = 0.005  # of what the goals and catches add to the rate


class _Planner(State):
    steps_home: Floats2  # from each cell of the body's own grid
    corrections: Floats  # for each cell of the whole state, its value less the starting value
    visits: Floats
    scenarios: Floats2  # rows of probability, then the draws ue, ud, nx and ny
    episode: Floats2  # the states so far
    step_reward: float
    goal_reward: float
    rate: float


def planned_rate(state: PolyathlonState) -> float:
    """Reward per step in the last round of play. Rounds double until the rate stops rising."""
    alone = state.family == GRID_WORLD
    step_reward, goal_reward = (-1.0, 1.0) if alone else (state.step_reward, state.goal_reward)
    cells = _CELLS ** len(state.hidden)
    planner = _Planner(
        # A body is seldom in the middle of its cell, so it may have a neighbour's shorter way.
        steps_home=minimum_filter(_steps_home(state, WALKER if alone else MOUSE), size=3),
        corrections=np.zeros(cells),
        visits=np.zeros(cells),
        scenarios=_scenarios(wanders=not alone and state.cat != GHOST),
        episode=np.zeros((_LONGEST_EPISODE, len(state.hidden))),
        step_reward=step_reward,
        goal_reward=goal_reward,
        rate=step_reward + goal_reward / 100,
    )
    for doublings in itertools.count():
        steps = _FIRST_ROUND * 2**doublings
        rate = _play(state, planner, steps)
        if steps >= _SETTLING_ROUND and rate < planner.rate + _TOLERANCE * abs(rate - step_reward):
            break
        planner.rate = max(planner.rate, rate)
    return rate


def _scenarios(wanders: bool) -> Floats2:
    """Each way in which the cat can move, paired with evenly spread jitters of the agent's body."""
    jitters = [(0.125, 0.625), (0.375, 0.125), (0.625, 0.875), (0.875, 0.375)]
    cat_modes = [(1 - WANDERING, 1.0), (WANDERING, 0.0)] if wanders else [(1.0, 1.0)]
    return np.array(
        [
            (chance / 4, ue, (direction + 0.5) / 4, *jitter)
            for chance, ue in cat_modes
            for direction, jitter in enumerate(jitters)
        ]
    )


@kernel
def _steps_home(state: PolyathlonState, size: float) -> Floats2:
    """From the middle of each cell, with no jitter and no cat."""
    steps = np.full((_CELLS, _CELLS), float(_CELLS))
    for _ in range(_CELLS):
        for i, j in np.ndindex(_CELLS, _CELLS):
            for primitive in range(state.primitive_count):
                x, y = walk(state, (i + 0.5) * _CELL, (j + 0.5) * _CELL, size, primitive, 0.5, 0.5)
                rest = 0.0 if in_goal(state, x, y, size) else steps[int(x / _CELL), int(y / _CELL)]
                steps[i, j] = min(steps[i, j], 1 + rest)
    return steps


@kernel(inline="always")
def _cell(hidden: Floats) -> int:
    index = 0
    for axis in range(len(hidden)):
        index = index * _CELLS + int(hidden[axis] / _CELL)
    return index


@kernel(inline="always")
def _value(planner: _Planner, hidden: Floats) -> float:
    steps = planner.steps_home[int(hidden[0] / _CELL), int(hidden[1] / _CELL)]
    start = planner.goal_reward + (planner.step_reward - planner.rate) * steps
    return float(start + planner.corrections[_cell(hidden)])


@kernel(inline="always")
def _return_to(hidden: Floats, planner: _Planner, step: int) -> None:
    for axis in range(len(hidden)):
        hidden[axis] = planner.episode[step, axis]


@kernel
def _back_up(state: PolyathlonState, planner: _Planner, step: int) -> int:
    """Update the value of the state at one step of the episode, and return its best primitive."""
    hidden, signals, scenarios = state.hidden, state.signals, planner.scenarios
    best, choice = -np.inf, 0
    for primitive in range(state.primitive_count):
        value = 0.0
        for row in range(len(scenarios)):
            _return_to(hidden, planner, step)
            signals[UE], signals[UD] = scenarios[row, 1], scenarios[row, 2]
            signals[NX], signals[NY] = scenarios[row, 3], scenarios[row, 4]
            reward, terminal = advance(state, primitive)
            value += scenarios[row, 0] * (reward if terminal else reward + _value(planner, hidden))
        if value > best:
            best, choice = value, primitive
    _return_to(hidden, planner, step)
    cell = _cell(hidden)
    planner.visits[cell] += 1
    step_size = planner.visits[cell] ** -0.3  # averages over the states that share the cell
    planner.corrections[cell] += step_size * (best - planner.rate - _value(planner, hidden))
    return choice


@kernel
def _play(state: PolyathlonState, planner: _Planner, steps: int) -> float:
    """Reward per step over whole episodes."""
    total, taken = 0.0, 0
    while taken < steps:
        draw(state)
        reset(state)
        for step in range(_LONGEST_EPISODE):
            for axis in range(len(state.hidden)):
                planner.episode[step, axis] = state.hidden[axis]
            primitive = _back_up(state, planner, step)
            draw(state)  # after the choice: the planner knows the state, but not its luck
            reward, terminal = advance(state, primitive)
            total, taken = total + reward, taken + 1
            if terminal:
                break
        for earlier in range(step - 1, -1, -1):  # carries the news back to the start
            _back_up(state, planner, earlier)
    return total / taken
